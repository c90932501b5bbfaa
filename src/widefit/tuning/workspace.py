"""One training set, with everything that has been computed from it."""

import json
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Protocol, Self, cast

import numpy as np
from sklearn.base import clone

from widefit._core.arrays import Array
from widefit._core.seeds import Seed
from widefit._runtime.fingerprint import describe
from widefit.families import Family
from widefit.matrix import Matrix
from widefit.tuning.splits import Folds, Split, make_splits


class Fittable(Protocol):
    def get_params(self, deep: bool) -> dict[str, object]: ...

    def fit_on(self, workspace: Workspace) -> Self: ...


class Covariates(NamedTuple):
    """The columns that stand for the covariates, and the model of the target on them alone."""

    columns: Array  # centred
    coef: Array  # columns x outputs
    intercept: Array
    held_out: Array  # each row's eta from such a model without it
    need_prior: bool  # whether the rows say too little of them to leave them unpenalised

    @property
    def eta(self) -> Array:
        return self.columns @ self.coef + self.intercept

    def on_rows(self, rows: Array) -> Covariates:
        return self._replace(columns=self.columns[rows], held_out=self.held_out[rows])


@dataclass(frozen=True, eq=False)
class Workspace:
    """Checked data that nobody may change: the features, and a target for them.

    The matrix keeps what follows from the features alone, such as ranks and Gram matrices. The workspace keeps what
    follows from the target too, such as designs and fits.
    """

    matrix: Matrix
    y: Array  # as `family` holds it. Some of the family's classes may have no row.
    family: Family
    weights: Array
    groups: Array | None = None  # codes
    offset: Array | None = None  # rows x outputs of a known part of eta, which a model leaves out of what it predicts
    covariates: Covariates | None = None  # see models/adjusting.py
    assay: str | None = None  # what kind of measurement the features are, if that has been judged
    is_cohort: bool = False  # whether the rows are from a large table of genotypes
    _known: dict[Hashable, object] = field(default_factory=dict, init=False, repr=False)

    @property
    def X(self) -> Array:
        """The whole table as doubles, for a simple method of one's own. widefit's read `matrix`."""
        return self.matrix.dense()

    def cached[T](self, key: Hashable, compute: Callable[[], T]) -> T:
        """`key` must name all that the value depends on besides the data."""
        if key not in self._known:
            self._known[key] = compute()
        return cast(T, self._known[key])

    def splits(self, cv: Folds, random_state: Seed) -> list[Split]:
        """The splits that `cv` stands for. A number gives folds that are stratified and keep groups whole."""
        return make_splits(cv, self.y, self.weights, self.groups, random_state, self.family.strata(self.y))

    def fit[T: Fittable](self, estimator: T) -> T:
        """A fitted copy of one of widefit's estimators. Equal estimators get the same copy."""
        model: T = clone(estimator)
        key = type(model), json.dumps(describe(model.get_params(deep=False)))
        return self.cached(key, lambda: model.fit_on(self))

    def with_features(self, key: Hashable, compute: Callable[[], Matrix]) -> Workspace:
        """The same rows with other features, which `key` names."""
        return self.cached(("features", key), lambda: replace(self, matrix=compute()))

    def on_rows(self, rows: Array) -> Workspace:
        """A copy of some rows, which shares nothing."""
        groups = None if self.groups is None else np.unique(self.groups[rows], return_inverse=True)[1]
        offset = None if self.offset is None else self.offset[rows]
        target = self.y[rows], self.family, self.weights[rows], groups, offset
        return Workspace(
            self.matrix.subset(rows),
            *target,
            self.covariates and self.covariates.on_rows(rows),
            self.assay,
            self.is_cohort,
        )

    @property
    def width(self) -> int:
        """Of the `inputs`."""
        return self.matrix.shape[1] + (len(self.covariates.coef) if self.covariates else 0)

    @property
    def inputs(self) -> Matrix:
        """What a record takes: the features, and then any columns of the covariates."""
        covariates = self.covariates
        return self.cached("inputs", lambda: self.matrix.beside(covariates.columns)) if covariates else self.matrix

    def residual_scores(self) -> Array:
        """The target as centred numbers for least squares, rows x outputs: what any offset leaves unexplained."""
        if self.offset is None:
            return self.family.regression_scores(self.y, self.weights)
        scores = self.family.scores(self.y, self.weights, self.offset)
        return scores - np.average(scores, axis=0, weights=self.weights)

    def weighted_rows(self) -> Workspace:
        """Without the rows of no weight."""
        if self.weights.all():
            return self
        return self.cached("weighted rows", lambda: self.on_rows(np.flatnonzero(self.weights)))
