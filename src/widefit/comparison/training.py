"""Some rows made ready for every method, with everything that is learned kept inside those rows."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from widefit._core.arrays import Array
from widefit._core.checks import group_codes
from widefit.comparison.predictor import Predictor
from widefit.comparison.problem import Problem
from widefit.matrix import Matrix, as_matrix
from widefit.models import registry
from widefit.models.adjusting import fit_method, held_out_by_folds
from widefit.models.covariates import Basis, choose_basis
from widefit.tuning.workspace import Covariates, Workspace

_FEATURES_TESTED = 5000  # A covariate's shape shows in this many features if it shows in any large share of them.
_CELLS_TESTED = 2**22  # With many rows it shows in fewer.
# The covariates' standardised effects have a prior deviation of 1.25 on the link's scale. That is weak, and keeps a
# batch with a single class or no event finite.
_PRIOR_PRECISION = 1.25**-2
_ALL_BUT_FLAT = 1e-5  # times that precision
_WORTH_A_PRIOR = 1.05  # the held-out loss without it, over that with it
_DIVERGING = 5.0  # in eta. A prior moves a finite estimate less, and one that is infinite by about ten.
_SHALLOW = 0.02  # One failed training sample must not set the depth that a new one needs.
_FOLDS = 5


class Training(NamedTuple):
    predictor: Predictor
    workspace: Workspace


def usable_rows(problem: Problem, rows: Array) -> Array:
    """A row that lacks a covariate cannot be adjusted for it, and features would stand in for the covariate there."""
    return rows[(problem.weights[rows] > 0) & ~np.isnan(problem.covariates[rows]).any(axis=1)]


def covariate_basis(problem: Problem, rows: Array, X: Matrix) -> Basis:
    scores = problem.family.scores(problem.y[rows], problem.weights[rows])
    is_text = problem.schema.is_text[problem.schema.is_covariate]
    groups = None if problem.groups is None else problem.groups[rows]
    return choose_basis(
        problem.covariates[rows],
        is_text,
        scores,
        X.spaced(min(_FEATURES_TESTED, _CELLS_TESTED // len(rows) + 1)),
        groups,
    )


def _covariates(columns: Array, workspace: Workspace) -> Covariates:
    family, y, weights = workspace.family, workspace.y, workspace.weights
    alone = replace(workspace, matrix=as_matrix(columns))
    ridge, flat = (
        registry.build("ridge", {"alpha": share * _PRIOR_PRECISION / len(y)}, family.name)
        for share in (1, _ALL_BUT_FLAT)
    )
    held_out, model = held_out_by_folds(ridge, alone, _FOLDS, 0), fit_method(ridge, alone, 0).model
    need_prior = False
    if not family.is_least_squares:
        losses = [family.mean_loss(y, some, weights) for some in (held_out_by_folds(flat, alone, _FOLDS, 0), held_out)]
        apart = columns @ np.atleast_2d(fit_method(flat, alone, 0).model.coef_ - model.coef_).T
        need_prior = losses[0] > _WORTH_A_PRIOR * losses[1] or np.abs(apart).max() > _DIVERGING
    coef, intercept = np.atleast_2d(model.coef_).T, np.atleast_1d(model.intercept_)
    return Covariates(columns, coef, intercept, family.link(held_out), need_prior)


def train_on(problem: Problem, rows: Array) -> Training:
    rows = usable_rows(problem, rows)
    encoder, X = problem.encode(rows)
    y, weights = problem.y[rows], problem.weights[rows]
    groups = None if problem.groups is None else group_codes(problem.groups[rows], len(rows))
    workspace = Workspace(X, y, problem.family, weights, groups, assay=problem.assay, is_cohort=problem.is_cohort)
    basis = covariate_basis(problem, rows, X) if problem.covariates.shape[1] else None
    if basis is not None and (columns := basis.columns(problem.covariates[rows])).any():
        workspace = replace(workspace, covariates=_covariates(columns, workspace))
    basis = basis if workspace.covariates else None
    predictor = Predictor(problem.family, encoder, X.range, problem.family.limits(y, weights), basis)
    predictor = predictor._replace(is_genetic=problem.assay == "genotypes" and problem.family.outputs == 1)
    if problem.assay == "counts":
        reads = encoder.reads(problem.table(rows))
        predictor = predictor._replace(least_reads=float(np.quantile(reads, _SHALLOW)) / 2)
    return Training(predictor, workspace)
