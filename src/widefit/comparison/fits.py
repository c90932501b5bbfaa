"""One method fitted to one training set, reduced to what the tables, the report and the store keep of it."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, clone

from widefit._core.arrays import Array, ranking, shares
from widefit.comparison.methods import ComparedMethod
from widefit.comparison.problem import Problem
from widefit.comparison.training import Training
from widefit.models import fitting, inspection
from widefit.models.adjusting import Fitted, fit_method
from widefit.models.base import Estimator, TuningCurve
from widefit.models.records import saved

TOP = 10  # a method that selects nothing counts this many of its highest features as chosen
_PATHS = 60  # more lines than this cannot be told apart in a figure
_CELLS_IN_A_PATH = 2**24

saved("tuning_curve")(TuningCurve)


@saved("paths")
class Paths(NamedTuple):
    """Standardised coefficients along the tuning curve, for the features that matter most, best first."""

    features: Array
    effects: Array  # points x features


@saved("description")
class Description(NamedTuple):
    """What a method's fit to all rows shows. Arrays have a value for each feature."""

    importance: Array | None
    coefficient: Array | None
    tuned: dict[str, Any]
    account: str
    curve: TuningCurve | None
    paths: Paths | None
    terms: pd.DataFrame | None  # of an additive model; its `features` are encoded columns


@saved("fit")
class MethodFit(NamedTuple):
    seconds: float = np.nan
    n_selected: float = np.nan
    chosen: Array | None = None  # feature numbers
    predicted: Array | None = None  # of the held-out rows
    description: Description | None = None  # of the fit to all rows
    warnings: tuple[str, ...] = ()
    error: str | None = None


def fit_compared(problem: Problem, training: Training, compared: ComparedMethod, seed: int) -> tuple[Fitted, float]:
    """The fitted estimator, and the seconds that it took beyond what other methods had computed already."""
    model, workspace = clone(compared.estimator), training.workspace
    if compared.seeded:
        fitting.set_seed(model, seed)
    if (factors := model.get_params().get("penalty_factor")) is not None:
        model.set_params(penalty_factor=np.asarray(factors)[training.predictor.encoder.source])
    with fitting.stopwatch() as seconds:
        fitted = fit_method(model, workspace if compared.adjusted else replace(workspace, covariates=None), seed)
    return fitted, seconds[0]


def _paths(path: Array, importance: Array, training: Training) -> Paths:
    """Of the features that matter most in the chosen model, and then of those that enter first."""
    X, shown = training.workspace.matrix, np.lexsort((-np.count_nonzero(path, axis=0), -importance))[:_PATHS]
    shown = shown[path[:, shown].any(axis=0)]
    return Paths(training.predictor.encoder.source[shown], path[:, shown] * X.standard[1][shown])


def _describe(model: BaseEstimator, training: Training, importance: Array | None, count: int) -> Description:
    source = training.predictor.encoder.source
    coef, coefficient = inspection.coefficients_of(model, len(source)), None
    if coef is not None:  # A feature that became several columns has no one coefficient.
        coefficient = np.where(np.bincount(source, minlength=count) == 1, np.bincount(source, coef, count), np.nan)
    tuned = {
        name: value if np.isscalar(value) else str(value) for name, value in inspection.chosen_parameters(model).items()
    }
    if not isinstance(model, Estimator):
        return Description(importance, coefficient, tuned, "", None, None, None)
    curve, paths = model.tuning_curve(), None
    if curve is not None and coef is not None and len(curve.values) * len(coef) <= _CELLS_IN_A_PATH:
        path = getattr(model, "coef_path_", None)
        if path is not None:
            paths = _paths(path.reshape(len(path), -1), model.feature_importances_, training)
    return Description(importance, coefficient, tuned, model.account(), curve, paths, getattr(model, "terms_", None))


def summarise(model: BaseEstimator, problem: Problem, training: Training, seconds: float, whole: bool) -> MethodFit:
    source, X = training.predictor.encoder.source, training.workspace.matrix
    (n, p), count = X.shape, problem.values.shape[1]
    importance, selected = inspection.importances_of(model, X), inspection.selection_of(model, p)
    importance = None if importance is None else shares(np.bincount(source, importance, count))
    chosen = None if selected is None else np.flatnonzero(np.bincount(source, selected, count))
    n_selected = np.nan if chosen is None else len(chosen)
    selects = hasattr(model, "support_") or n_selected < n < p
    if importance is not None and not (selects and n_selected <= n):
        chosen = ranking(importance, problem.seed)[: min(TOP, count // 4 + 1)]
    if not n_selected and importance is not None and importance.any():
        n_selected = int(np.count_nonzero(importance))  # It is sure of no one feature, but predicts from many.
    return MethodFit(
        seconds, n_selected, chosen, None, _describe(model, training, importance, count) if whole else None
    )
