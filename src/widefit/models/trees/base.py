"""Fitting a tree or a forest, whatever the target."""

from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from widefit._core.arrays import Array, shares
from widefit._core.checks import one_of
from widefit._core.seeds import Seed, seed_from
from widefit.models.base import Estimator
from widefit.models.records import Record
from widefit.models.trees.bagging import Response, grow_batches, ranks_on
from widefit.models.trees.draws import bootstrap_plan, tree_keys
from widefit.models.trees.importance import add_permuted_loss, shadow_corrected
from widefit.models.trees.nodes import Trees
from widefit.models.trees.parameters import forest_plan, tree_count, tree_limits
from widefit.tuning.workspace import Workspace


@dataclass(eq=False, repr=False)
class Tree(Estimator):
    """One tree on all the rows. A subclass says what its response is."""

    takes_compact = True

    _: KW_ONLY
    max_depth: int | None = None
    min_samples_split: float | str = 2
    min_samples_leaf: float = 1
    max_features: float | str | None = None
    min_impurity_decrease: float = 0.0
    random_state: Seed = 0

    def fit(
        self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None, groups: ArrayLike | None = None
    ) -> Self:
        return self.fit_on(self._workspace(X, y, sample_weight, groups))

    def _grow(self, workspace: Workspace, response: Response) -> None:
        limits = tree_limits(self, *workspace.matrix.shape)
        plan, keys = bootstrap_plan(workspace.weights, None, None), tree_keys(seed_from(self.random_state), 1)
        [(grown, _)] = grow_batches(ranks_on(workspace.matrix, limits.max_features), response, plan, keys, limits, None)
        self.trees_ = Trees.empty()
        self.trees_.extend(Trees.from_grown(grown, workspace.matrix.cells))
        self.feature_importances_ = shares(np.bincount(grown.feature, grown.decrease, self.n_features_in_))

    def record(self) -> Record:
        return self.trees_


@dataclass(eq=False, repr=False)
class Forest(Estimator):
    """A subclass says what its response is, and turns the trees' mean into its family's prediction."""

    takes_compact = True

    n_estimators: int | str = 500
    _: KW_ONLY
    max_features: float | str | None = 1 / 3
    max_depth: int | None = None
    min_samples_split: float | str = 2
    min_samples_leaf: float = 1
    min_impurity_decrease: float = 0.0
    bootstrap: bool = True
    max_samples: float | None = None
    oob_score: bool = False
    importance: str = "impurity"
    n_jobs: int | None = None
    random_state: Seed = 0

    def fit(
        self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None, groups: ArrayLike | None = None
    ) -> Self:
        return self.fit_on(self._workspace(X, y, sample_weight, groups))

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

    def record(self) -> Any:
        return self.trees_

    def _prediction(self, X: ArrayLike) -> Array:
        return self._by_block(X, lambda block: self.record().predict(block, self.n_jobs), checks=False)


def scored_rows(out_of_bag: Array, weights: Array) -> Array:
    """A mask of the rows that have both an out-of-bag prediction and a weight."""
    return ~np.isnan(out_of_bag[:, 0]) & (weights > 0)
