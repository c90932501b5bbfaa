"""Fitting a tree or a forest, whatever the target."""

from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from widefit._core.arrays import Array, shares
from widefit._core.checks import one_of
from widefit._core.seeds import Seed, seed_from
from widefit.models.base import Estimator
from widefit.models.line import fit_line
from widefit.models.trees.bagging import Response, grow_batches, ranks_on
from widefit.models.trees.draws import bootstrap_plan, tree_keys
from widefit.models.trees.importance import add_permuted_loss, shadow_corrected
from widefit.models.trees.nodes import Trees
from widefit.models.trees.parameters import forest_plan, tree_count, tree_limits
from widefit.tuning.workspace import Workspace

_LEAST_SLOPE = 0.05  # A slope of zero or less would erase or reverse the order of the predictions.


@dataclass(eq=False, repr=False)
class _Trees(Estimator):
    """One tree or many.

    Parameters
    ----------
    max_depth : int or None
        The most splits between the root and a leaf. None sets no limit.
    min_samples_split : int, float or "auto"
        The fewest distinct rows in a node that is split, or their share of all rows. "auto" is a third of the cube root
        of the rows.
    min_samples_leaf : int or float
        The fewest distinct rows in a leaf, or their share of all rows.
    max_features : int, float, "sqrt", "log2" or None
        How many features each node draws: a count, a share or a function of their number. None takes all.
    min_impurity_decrease : float
        The least by which a split must lower the tree's impurity.
    random_state : int, Generator or None
        Seeds every draw, and the choice among equal splits.

    Attributes
    ----------
    trees_ : Trees
        The nodes, as flat arrays.
    feature_importances_ : ndarray of shape (n_features,)
        Each feature's share of the fall in impurity.
    """

    takes_compact = True

    _: KW_ONLY
    max_features: float | str | None = None
    max_depth: int | None = None
    min_samples_split: float | str = 2
    min_samples_leaf: float = 1
    min_impurity_decrease: float = 0.0
    random_state: Seed = 0

    def record(self) -> Any:
        return self.trees_


class Tree(_Trees):
    """One tree on all the rows. A subclass says what its response is."""

    def _grow(self, workspace: Workspace, response: Response) -> None:
        limits = tree_limits(self, *workspace.matrix.shape)
        plan, keys = bootstrap_plan(workspace.weights, None, None), tree_keys(seed_from(self.random_state), 1)
        [(grown, _)] = grow_batches(ranks_on(workspace.matrix, limits.max_features), response, plan, keys, limits, None)
        self.trees_ = Trees.empty()
        self.trees_.extend(Trees.from_grown(grown, workspace.matrix.cells))
        self.feature_importances_ = shares(np.bincount(grown.feature, grown.decrease, self.n_features_in_))


@dataclass(eq=False, repr=False)
class Forest(_Trees):
    """A subclass says what its response is, and turns the trees' mean into its family's prediction.

    Parameters
    ----------
    n_estimators : int or "auto"
        The number of trees. "auto" grows 500 on a small table, and as few as 100 on a large one.
    bootstrap : bool
        Whether each tree gets its own sample. Weights are then its probabilities, and groups are drawn whole.
    max_samples : int, float or None
        The size of that sample, as a count or a share. None draws as many rows as there are.
    oob_score : bool
        Whether to score the out-of-bag predictions.
    importance : {"impurity", "permutation", "corrected"}
        The fall in impurity, the rise in out-of-bag error when a feature is shuffled, or the fall in impurity less that
        of a shuffled copy. The first favours features with many values.
    n_jobs : int or None
        Threads. They do not change the result.

    Attributes
    ----------
    importance_scores_ : ndarray of shape (n_features,)
        The chosen importance with its sign, as a change in one tree's mean squared error on the target, the scores or
        the indicators of the classes.
    feature_importances_ : ndarray of shape (n_features,)
        The positive scores as shares.
    held_out_ : ndarray
        Each row's prediction, probabilities or risk from the trees that did not draw it. NaN if all did.
    """

    n_estimators: int | str = 500
    _: KW_ONLY
    max_features: float | str | None = 1 / 3
    bootstrap: bool = True
    max_samples: float | None = None
    oob_score: bool = False
    importance: str = "impurity"
    n_jobs: int | None = None

    def _grow(self, workspace: Workspace, response: Response) -> Array:
        """Set the trees and the importances. Returns rows x columns of out-of-bag means, NaN for a row with none."""
        n, p = workspace.matrix.shape
        importance = one_of("importance", self.importance, ("impurity", "permutation", "corrected"))
        limits = tree_limits(self, n, p)
        keys = tree_keys(seed_from(self.random_state), tree_count(self.n_estimators, n, limits))
        plan = forest_plan(self, workspace.weights, workspace.groups)
        ranks, X = ranks_on(workspace.matrix, limits.max_features, self.n_jobs), workspace.matrix.cells
        forest, scores = Trees.empty(), np.zeros(p)
        sums, votes = np.zeros((n, len(response.columns))), np.zeros((n, 1))
        for grown, left_out in grow_batches(ranks, response, plan, keys, limits, self.n_jobs):
            trees = Trees.from_grown(grown, X)
            if importance == "impurity":
                np.add.at(scores, grown.feature, grown.decrease)
            elif importance == "permutation":
                add_permuted_loss(trees, X, response, workspace.weights, left_out, keys[len(forest.roots) :], scores)
            trees.add_values(X, sums, left_out)
            votes[:, 0] += left_out.sum(axis=0)
            forest.extend(trees)
        if importance == "corrected":
            scores = shadow_corrected(ranks, response, plan, keys, limits, self.n_jobs)
        self.trees_ = forest
        self.feature_importances_ = shares(scores)
        with np.errstate(over="ignore"):
            self.importance_scores_ = scores / len(keys) * response.scale() * response.scale()
        return np.divide(sums, votes, out=np.full_like(sums, np.nan), where=votes > 0)

    def _prediction(self, X: ArrayLike) -> Array:
        return self._by_block(X, lambda block: self.record().predict(block, self.n_jobs), checks=False)


def scored_rows(out_of_bag: Array, weights: Array) -> Array:
    """A mask of the rows that have both an out-of-bag prediction and a weight."""
    return ~np.isnan(out_of_bag[:, 0]) & (weights > 0)


def calibration_line(workspace: Workspace, scores: Array, spread: float) -> tuple[float, Array]:
    """The slope and offsets from out-of-bag scores to eta. The slope's prior has mean 1 and deviation `spread`."""
    family, rows = workspace.family, scored_rows(scores, workspace.weights)
    if not rows.any():
        return 1.0, np.zeros(family.outputs)
    y, scores, weights = workspace.y[rows], scores[rows], workspace.weights[rows]
    return fit_line(family, y, scores, weights / weights.mean(), 1.0, spread, _LEAST_SLOPE)
