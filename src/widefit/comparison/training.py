"""Some rows made ready for every method, with everything that is learned kept inside those rows."""

from typing import NamedTuple

import numpy as np

from widefit._core.arrays import Array
from widefit._core.checks import group_codes
from widefit.comparison.predictor import Adjustment, Predictor
from widefit.comparison.problem import Problem
from widefit.matrix import Matrix, as_matrix
from widefit.models import registry
from widefit.models.covariates import Basis, Residualiser, choose_basis
from widefit.tuning.workspace import Workspace

_FEATURES_TESTED = 5000  # A covariate's shape shows in this many features if it shows in any large share of them.
# The covariates' standardised effects have a prior deviation of 1.25 on the link's scale. That is weak, and keeps a
# batch with a single class or no event finite.
_PRIOR_PRECISION = 1.25**-2


class Training(NamedTuple):
    predictor: Predictor
    workspace: Workspace
    offset: Array | None = None  # of the covariates, for the workspace's rows, if their effect is still in its target


def usable_rows(problem: Problem, rows: Array) -> Array:
    """A row that lacks a covariate cannot be adjusted for it, and features would stand in for the covariate there."""
    return rows[(problem.weights[rows] > 0) & ~np.isnan(problem.covariates[rows]).any(axis=1)]


def covariate_basis(problem: Problem, rows: Array, X: Matrix) -> Basis:
    scores = problem.family.scores(problem.y[rows], problem.weights[rows])
    is_text = problem.schema.is_text[problem.schema.is_covariate]
    groups = None if problem.groups is None else problem.groups[rows]
    return choose_basis(problem.covariates[rows], is_text, scores, X.spaced(_FEATURES_TESTED), groups)


def _adjusted(problem: Problem, rows: Array, plain: Workspace) -> tuple[Adjustment | None, Workspace, Array | None]:
    family, X = problem.family, plain.matrix
    basis = covariate_basis(problem, rows, X)
    columns = basis.columns(problem.covariates[rows])
    if not columns.any():
        return None, plain, None
    ridge = registry.build("ridge", {"alpha": _PRIOR_PRECISION / len(rows)}, family.name)
    baseline = Workspace(as_matrix(columns), plain.y, family, plain.weights).fit(ridge).record()
    y, weights = family.without(plain.y, plain.weights, baseline.predict(columns))
    still_in_target = y is plain.y
    residualise = Residualiser(columns, weights, plain.groups)
    residuals, slopes = residualise(X.dense())
    kept = residualise.kept
    # Only a number has residuals that are linear in it, and so needs the same reflection as the features.
    y = residualise(y[:, None])[0][:, 0] if family.is_least_squares else y[kept]
    groups = None if plain.groups is None else group_codes(plain.groups[kept], len(kept))
    adjustment = Adjustment(basis, residualise.centre, slopes, baseline, family.null(y, weights[kept]))
    offset = adjustment.offset(family, columns[kept]) if still_in_target else None
    return adjustment, Workspace(as_matrix(residuals), y, family, weights[kept], groups), offset


def train_on(problem: Problem, rows: Array) -> Training:
    rows = usable_rows(problem, rows)
    encoder, X = problem.encode(rows)
    y, weights = problem.y[rows], problem.weights[rows]
    groups = None if problem.groups is None else group_codes(problem.groups[rows], len(rows))
    adjustment, workspace, offset = None, Workspace(X, y, problem.family, weights, groups), None
    low, high = X.range
    if problem.covariates.shape[1]:
        adjustment, workspace, offset = _adjusted(problem, rows, workspace)
    limits = problem.family.limits(y, weights)
    return Training(Predictor(problem.family, encoder, low, high, limits, adjustment), workspace, offset)
