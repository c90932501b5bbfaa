"""Fitting any estimator to a workspace, with its covariates given in one of two ways.

A linear model takes their columns as unpenalised terms. Any other learns beside the model of the covariates alone,
from features out of which they were projected where that is harmless. For numbers and counts that model is taken out
of the target, and for classes and survival it is an offset. The two parts are then weighed on held-out rows: alone, the
covariates also fit some of what the features do, and in a logistic or a Cox model every effect looks too small.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from sklearn.base import BaseEstimator, clone

from widefit._core.arrays import Array
from widefit.families import Family
from widefit.models import fitting
from widefit.models.base import Estimator
from widefit.models.blend import blend_of
from widefit.models.line import fit_slopes
from widefit.models.projection import projected
from widefit.models.records import Record, predicted, saved
from widefit.tuning.splits import Folds
from widefit.tuning.workspace import Covariates, Workspace

_SPREADS = np.array([0.7, 1.5])  # of the priors, with mean 1, on the two weights. A method has tuned its own scale.
_FIXED_SCALE = np.array([1e-3, 1.5])  # Where the covariates were taken out of the target, its scale is right already.
_LEAST_WEIGHTS = np.array([0.05, 0.0])  # A small weight costs nothing, and keeps a method's order of the rows.
_FOLDS = 5


@saved("adjusted")
class Adjusted(NamedTuple):
    """A record of the features, made one of the features X and then the covariates' columns C.

    eta = weights[0] x link(part(X - (C - centre) slopes)) + weights[1] x C coef + shift
    """

    family: Family
    part: Record
    features: Array  # those that have slopes
    slopes: Array
    centre: Array
    coef: Array
    weights: Array
    shift: Array

    def predict(self, X: Array) -> Array:
        features, columns = np.split(X, [-len(self.centre)], axis=1)
        features = features.copy()
        features[:, self.features] -= (columns - self.centre) @ self.slopes
        own = self.family.link(self.part.predict(features))
        return self.family.response(self.weights[0] * own + self.weights[1] * columns @ self.coef + self.shift)

    def used(self, p: int) -> Array:
        return np.r_[self.part.used(p - len(self.centre)), np.ones(len(self.centre), dtype=bool)]


class Fitted(NamedTuple):
    model: BaseEstimator
    record: Record  # It takes the workspace's `inputs`.
    held_out: Array | None


class Remainder:
    """What the covariates leave to a method that cannot take them as terms."""

    def __init__(self, whole: Workspace, covariates: Covariates) -> None:
        family, self._whole, self._covariates = whole.family, whole, covariates
        self._centre = np.average(covariates.columns, axis=0, weights=whole.weights)
        columns = covariates.columns - self._centre
        matrix, self._features, self._slopes = projected(whole.matrix, columns, whole.weights, whole.groups)
        left = family.without(whole.y, whole.weights, family.response(covariates.eta))
        y, weights = left or (whole.y, whole.weights)
        self.is_offset, self._null = left is None, family.null(y, weights)
        offset = covariates.eta if self.is_offset else None
        self.workspace = replace(whole, matrix=matrix, y=y, weights=weights, offset=offset, covariates=None)

    def _weights(self, own: Array, theirs: Array) -> tuple[Array, Array]:
        """Those of the method's held-out eta and of the covariates', and the shift of their sum."""
        family, rows = self._whole.family, ~np.isnan(own).any(axis=1)
        y, weights, etas = self._whole.y[rows], self._whole.weights[rows], np.array([own, theirs])[:, rows]
        if self.is_offset:
            return fit_slopes(family, y, etas, weights / weights.mean(), 1.0, _SPREADS, _LEAST_WEIGHTS)
        dispersion = family.mean_loss(y, family.response(etas.sum(axis=0) - self._null), weights) or 1.0
        return fit_slopes(family, y, etas, weights / weights.mean() / dispersion, 1.0, _FIXED_SCALE, _LEAST_WEIGHTS)

    def joined(self, record: Record, held_out: Array) -> tuple[Record, Array]:
        """A record that was fitted to `workspace`, and its held-out predictions, with the covariates' part added."""
        family, y, covariates = self._whole.family, self._whole.y, self._covariates
        own, theirs = family.link(held_out), covariates.held_out if self.is_offset else covariates.eta
        uses_features = record.used(self.workspace.matrix.shape[1]).any()
        weights, shift = self._weights(own, theirs) if uses_features else (np.ones(2), -self._null)
        held_out = family.response(weights[0] * own + weights[1] * theirs + shift)
        if not self.is_offset:  # The covariates' fit has seen every row, and each column shrinks an error by 1 / n.
            held_out = y - (y - held_out) / (1 - len(self._centre) / len(y))
        parts = self._features, self._slopes, self._centre, covariates.coef
        return Adjusted(family, record, *parts, weights, shift + weights[1] * covariates.intercept), held_out


def remainder_of(workspace: Workspace) -> Remainder | None:
    covariates = workspace.covariates
    return workspace.cached("remainder", lambda: Remainder(workspace, covariates)) if covariates else None


def _fitted(estimator: BaseEstimator, workspace: Workspace, seed: int) -> Fitted:
    if isinstance(estimator, Estimator):
        model = workspace.fit(estimator)
        held_out, record = model.held_out(), model.record()
        if held_out is None and not record.used(workspace.width).any():  # It has nothing to hold out.
            held_out = np.repeat(record.predict(np.zeros((1, workspace.width))), len(workspace.y), axis=0)
        return Fitted(model, record, held_out)
    model, kept = clone(estimator), workspace.weighted_rows()
    fitting.fit(model, np.array(kept.matrix.dense()), kept.y.copy(), kept.groups, seed, kept.weights)
    return Fitted(model, fitting.Foreign(model, workspace.family), None)


def held_out_by_folds(estimator: BaseEstimator, workspace: Workspace, cv: Folds, seed: int) -> Array:
    """Each row's mean prediction from fits to the folds that leave it out, or NaN if none does."""
    family = workspace.family
    totals, counts = np.zeros((2, *family.response(np.zeros((len(workspace.y), family.outputs))).shape))
    for train, test in workspace.splits(cv, seed):
        fold = workspace.on_rows(train)
        bounded = blend_of(fold, np.ones(1), (fit_method(estimator, fold, seed).record,))
        totals[test] += predicted(bounded, workspace.inputs.subset(test))
        counts[test] += 1
    return totals / np.where(counts > 0, counts, np.nan)


def fit_method(estimator: BaseEstimator, workspace: Workspace, seed: int) -> Fitted:
    """`seed` is for what someone else's estimator leaves to chance."""
    covariates = workspace.covariates
    if covariates is None or (isinstance(estimator, Estimator) and estimator.takes(covariates)):
        return _fitted(estimator, workspace, seed)
    remainder = workspace.cached("remainder", lambda: Remainder(workspace, covariates))
    model, record, held_out = _fitted(estimator, remainder.workspace, seed)
    if held_out is None:
        held_out = held_out_by_folds(estimator, remainder.workspace, _FOLDS, seed)
    return Fitted(model, *remainder.joined(record, held_out))
