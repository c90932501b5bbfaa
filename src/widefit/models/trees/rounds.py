"""Boosting one model for each fold in step, so that the held-out rows can say when to stop.

A round fits a tree to the gradient of each output by least squares. A leaf then takes a damped Newton step.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from widefit._core.arrays import Array
from widefit.models.trees.bagging import Response, ranks_on
from widefit.models.trees.growing import Grower, Limits
from widefit.models.trees.nodes import Trees
from widefit.tuning.workspace import Workspace

_PRIOR_ROWS = 1.0  # Each leaf is damped by the curvature of this many average rows under the null model.


class Shrinkage(NamedTuple):
    learning_rate: float
    largest_step: float  # of a leaf, before the learning rate
    subsample: float


class Round(NamedTuple):
    trees: Trees  # one for each fold and output, with the steps as values
    decrease: Array  # by node
    eta: Array  # folds x rows x outputs after the round, which the next round overwrites


def _subsamples(training: Array, groups: Array | None, share: float, rng: np.random.Generator) -> Array:
    """Each fold's weights on the rows or groups that it keeps with the chance `share`; on all if it keeps none."""
    if groups is None:
        kept = training * (rng.random(training.shape) < share)
    else:
        kept = training * (rng.random((len(training), groups.max() + 1)) < share)[:, groups]
    empty = kept.max(axis=1) == 0
    kept[empty] = training[empty]
    return kept


def boost(
    workspace: Workspace, training: Array, start: Array, limits: Limits, pace: Shrinkage, seed: int
) -> Iterator[Round]:
    """Rounds without end. `training` is folds x rows of weights, and `start` the rows' eta before the first."""
    family, y, X = workspace.family, workspace.y, workspace.matrix.cells
    (folds, n), outputs = training.shape, family.outputs
    grower = Grower(ranks_on(workspace.matrix, limits.max_features), limits, 1)
    rng = np.random.default_rng(seed)
    eta = np.tile(start, (folds, 1, 1))
    gradient, curvature = family.quadratic(y, eta[0], workspace.weights)
    scale = Response(gradient.reshape(1, -1) / workspace.weights.mean()).scale()
    damping = _PRIOR_ROWS * (curvature.sum() / (outputs * workspace.weights.sum()) or 1.0)
    training = training / training.max()
    per_weight = np.divide(1.0, training, out=np.zeros_like(training), where=training > 0)
    responses = np.empty((folds, outputs, 2, n))
    while True:
        for fold in range(folds):
            gradient, curvature = family.quadratic(y, eta[fold], training[fold])
            np.multiply(gradient.T / scale, per_weight[fold], out=responses[fold, :, 0])
            np.multiply(curvature.T, per_weight[fold], out=responses[fold, :, 1])
        bags = np.repeat(_subsamples(training, workspace.groups, pace.subsample, rng), outputs, axis=0)
        grown = grower.grow(responses.reshape(-1, 2, n), bags, rng.bit_generator.random_raw(len(bags)))
        newton = grown.value[:, 0] * scale / (grown.value[:, 1] + damping / grown.size)
        steps = pace.learning_rate * newton.clip(-pace.largest_step, pace.largest_step)
        trees = Trees.from_grown(grown, X)._replace(value=steps)
        eta += trees.each_value(X, n).reshape(folds, outputs, n).transpose(0, 2, 1)
        yield Round(trees, grown.decrease, eta)
