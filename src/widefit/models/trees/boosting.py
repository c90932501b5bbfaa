"""Boosted shallow trees for every family."""

import math
from dataclasses import KW_ONLY, dataclass
from itertools import islice
from typing import Any, ClassVar, NamedTuple

import numpy as np
from scipy import linalg

from widefit._core.arrays import Array, shares
from widefit._core.checks import real_number, whole_number
from widefit._core.seeds import Seed, seed_from
from widefit.families import Family
from widefit.models.base import Classifier, CountRegressor, Estimator, Regressor, SurvivalModel, TuningCurve
from widefit.models.records import Record, saved
from widefit.models.trees.growing import Limits
from widefit.models.trees.nodes import Trees
from widefit.models.trees.parameters import features_per_split, is_auto, row_count
from widefit.models.trees.rounds import Round, Shrinkage, boost
from widefit.tuning.splits import Folds, Split, training_weights
from widefit.tuning.workspace import Workspace

_PATIENCE = 2.0  # The rounds without progress before stopping, times the learning rate.
_PROGRESS = 0.002  # The share of the loss by which it must fall to count.
_FEATURES_FOR_A_ROOT = 10  # "auto" draws at most this many times the square root of the features.


@saved("boosted")
class Boosted(NamedTuple):
    """A family's response to eta = intercept + the mean of the trees, whose values have a column for each output."""

    family: Family
    intercept: Array
    trees: Trees

    def predict(self, X: Array) -> Array:
        return self.family.response(self.intercept + self.trees.predict(X))

    def used(self, p: int) -> Array:
        return self.trees.used(p)


def _joined(rounds: list[Trees], outputs: int) -> Trees:
    """Trees whose mean is the average over the folds of the summed steps."""
    trees = Trees.empty()
    for more in rounds:
        trees.extend(more)
    if not rounds:
        trees = Trees.leaf()
    nodes = np.arange(len(trees.child))
    value = np.zeros((len(nodes), outputs))
    value[nodes, (np.searchsorted(trees.roots, nodes, side="right") - 1) % outputs] = trees.value
    return trees._replace(value=value * len(rounds) * outputs)


class _HeldOut:
    """The held-out loss after each round, and the eta of the best."""

    def __init__(self, workspace: Workspace, splits: list[Split]) -> None:
        tests = np.array([np.bincount(test, minlength=len(workspace.y)) for _, test in splits])
        self.rows = tests.any(axis=0)
        self._mix = tests / np.maximum(tests.sum(axis=0), 1)
        self._family = workspace.family
        self._y, self._weights = workspace.y[self.rows], workspace.weights[self.rows]
        self._share = self._weights / self._weights.sum()
        self.mean: list[float] = []
        self.se: list[float] = []
        self.best = self.last_progress = 0

    def add(self, eta: Array) -> None:
        mixed = np.einsum("fi,fik->ik", self._mix, eta)
        losses = self._family.losses(self._y, self._family.response(mixed[self.rows]), self._weights)
        loss, now = self._share @ losses, len(self.mean)
        self.mean.append(loss)
        self.se.append(float(linalg.norm(self._share * (losses - loss), check_finite=False)))
        if now == 0 or loss < self.mean[self.best]:
            self.best, self.eta = now, mixed
        if loss < self.mean[self.last_progress] - _PROGRESS * abs(loss):
            self.last_progress = now


@dataclass(eq=False, repr=False)
class _Boosting(Estimator):
    """Shallow trees that each take a step on the loss.

    Parameters
    ----------
    n_estimators : int
        The most rounds. Boosting stops earlier once the held-out loss has stopped falling.
    learning_rate : float
        The share of each leaf's Newton step that is taken.
    max_depth : int
        The most splits between a root and a leaf.
    min_samples_leaf : int or float
        The fewest rows in a leaf, or their share of all rows.
    max_features : "auto", int, float, "sqrt", "log2" or None
        How many features each node draws. "auto" is a third of them, and less where there are very many.
    subsample : float
        The chance that a row, or a group, takes part in a round.
    cv : int, splitter or list of splits
        The folds. Each has its own sequence of trees, and the model is their average.

    Attributes
    ----------
    n_estimators_ : int
        The number of rounds with the lowest held-out loss, which may be 0.
    cv_mean_ : ndarray of shape (n_rounds + 1,)
        That loss after 0, 1, ... rounds.
    cv_se_ : ndarray of shape (n_rounds + 1,)
        Its standard error over the rows.
    held_out_ : ndarray
        Each row's prediction by the folds that held it out. NaN if none did.
    feature_importances_ : ndarray of shape (n_features,)
        Each feature's share of the fall in the gradients' squared error.
    """

    takes_compact = True
    # On a log scale, a Newton step from a rate or probability near zero overshoots without limit.
    _largest_step: ClassVar[float] = 4.0

    n_estimators: int = 300
    _: KW_ONLY
    learning_rate: float = 0.1
    max_depth: int = 3
    min_samples_leaf: float = 3
    max_features: float | str | None = "auto"
    subsample: float = 0.7
    cv: Folds = 5
    random_state: Seed = 0

    def _limits(self, n: int, p: int, outputs: int) -> Limits:
        if is_auto(self.max_features):
            features = math.ceil(min(p / 3, _FEATURES_FOR_A_ROOT * math.sqrt(p / outputs)))
        else:
            features = features_per_split(self.max_features, p)
        depth = whole_number("max_depth", self.max_depth, 1)
        return Limits(features, depth, 2, row_count("min_samples_leaf", self.min_samples_leaf, n, 1), 0.0)

    def _fit(self, workspace: Workspace) -> None:
        family, (n, p) = workspace.family, workspace.matrix.shape
        most_rounds, limits = whole_number("n_estimators", self.n_estimators, 1), self._limits(n, p, family.outputs)
        rate = real_number("learning_rate", self.learning_rate, 1e-6, 1)
        pace = Shrinkage(rate, self._largest_step, real_number("subsample", self.subsample, 1e-6, 1))
        seed = seed_from(self.random_state)
        splits = workspace.splits(self.cv, seed)
        training = np.array([training_weights(workspace.weights, train) for train, _ in splits])
        # One start for all folds: a fold that lacks a rare class would start it at a probability of zero.
        intercept = family.null(workspace.y, workspace.weights)
        start = np.tile(intercept, (n, 1)) if workspace.offset is None else workspace.offset
        held_out = _HeldOut(workspace, splits)
        held_out.add(np.broadcast_to(start, (len(splits), n, family.outputs)))
        rounds: list[Round] = []
        for latest in islice(boost(workspace, training, start, limits, pace, seed), most_rounds):
            rounds.append(latest)
            held_out.add(latest.eta)
            if len(rounds) - held_out.last_progress >= _PATIENCE / rate:
                break
        self.n_estimators_ = held_out.best
        self.cv_mean_, self.cv_se_ = np.array(held_out.mean), np.array(held_out.se)
        self.held_out_ = family.response(np.where(held_out.rows[:, None], held_out.eta - start + intercept, np.nan))
        kept = rounds[: held_out.best]
        self._record = Boosted(family, intercept, _joined([each.trees for each in kept], family.outputs))
        decrease = np.zeros(p)
        for each in kept:
            np.add.at(decrease, each.trees.feature, each.decrease)
        self.feature_importances_ = shares(decrease)

    def record(self) -> Record:
        return self._record

    def chosen(self) -> dict[str, Any]:
        return {"n_estimators": self.n_estimators_}

    def tuning_curve(self) -> TuningCurve:
        rounds = np.arange(len(self.cv_mean_))
        return TuningCurve("n_estimators", rounds, self.cv_mean_, self.cv_se_, self.n_estimators_)


class BoostedRegressor(Regressor, _Boosting):
    """Boosted shallow trees under squared error."""

    _largest_step = np.inf


class BoostedPoisson(CountRegressor, _Boosting):
    """Boosted shallow trees for counts, under the Poisson likelihood.

    Give exposures as the weights of rates.
    """


class BoostedClassifier(Classifier, _Boosting):
    """Boosted shallow trees for two or more classes, under log loss."""


class BoostedSurvival(SurvivalModel, _Boosting):
    """Boosted shallow trees for right-censored times, under Cox's partial likelihood."""

    def _fit(self, workspace: Workspace) -> None:
        super()._fit(workspace)
        self._set_held_out_baseline(workspace)
