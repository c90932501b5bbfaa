"""One training set, with everything that has been computed from it."""

import json
from collections.abc import Callable, Hashable
from typing import Any

import numpy as np
from sklearn.base import clone

from widefit._core.arrays import Array
from widefit._runtime.fingerprint import describe
from widefit.families import Family
from widefit.matrix import Matrix, as_matrix
from widefit.tuning.splits import Split, make_splits


class Workspace:
    """Checked data that nobody may change. Models that are fitted on the same one share designs, ranks and fits.

    `y` is as `family` holds it. `groups` are codes, or None. Some of the family's classes may have no row.
    """

    def __init__(self, X: Any, y: Array, family: Family, weights: Array, groups: Array | None = None) -> None:
        self.X = X
        self.y = y
        self.family = family
        self.weights = weights
        self.groups = groups
        self._cache: dict[Hashable, Any] = {}

    def cached[T](self, key: Hashable, compute: Callable[[], T]) -> T:
        """`key` must name all that the value depends on besides the data."""
        if key not in self._cache:
            self._cache[key] = compute()
        return self._cache[key]

    @property
    def matrix(self) -> Matrix:
        return self.cached("matrix", lambda: as_matrix(self.X, self.weights))

    def splits(self, cv: Any, random_state: Any) -> list[Split]:
        """The splits that `cv` stands for. A number gives folds that are stratified and keep groups whole."""
        return make_splits(cv, self.X, self.y, self.weights, self.groups, random_state, self.family.strata(self.y))

    def fit[T](self, estimator: T) -> T:
        """A fitted copy of one of widefit's estimators. Equal estimators get the same copy."""
        model: Any = clone(estimator)
        key: Any = type(model), json.dumps(describe(model.get_params(deep=False)))
        return self.cached(key, lambda: model.fit_on(self))

    def with_features(self, key: Hashable, compute: Callable[[], Any]) -> Workspace:
        """The same rows with other features, which `key` names."""
        return self.cached(
            ("features", key), lambda: Workspace(compute(), self.y, self.family, self.weights, self.groups)
        )

    def on_rows(self, rows: Array) -> Workspace:
        """A copy of some rows, which shares nothing."""
        groups = None if self.groups is None else np.unique(self.groups[rows], return_inverse=True)[1]
        return Workspace(self.X[rows], self.y[rows], self.family, self.weights[rows], groups)
