"""What a fitted estimator shows of the features, by scikit-learn's conventions, whoever wrote it."""

from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.pipeline import Pipeline

from widefit._core.arrays import Array, shares
from widefit.matrix import Matrix
from widefit.models.base import Estimator


def _per_feature(model: BaseEstimator, attribute: str, p: int) -> Array | None:
    """A fitted attribute as outputs x features, looked for inside searches and pipelines too."""
    while not hasattr(model, attribute) and (hasattr(model, "best_estimator_") or isinstance(model, Pipeline)):
        model = model[-1] if isinstance(model, Pipeline) else model.best_estimator_
    values = np.atleast_2d(getattr(model, attribute, []))
    if values.shape == (p, 1):
        return values.T
    return values if values.shape[1] == p else None


def _in_units_of_features(model: BaseEstimator) -> bool:
    """A pipeline may have rescaled them."""
    return not isinstance(getattr(model, "best_estimator_", model), Pipeline)


def coefficients_of(model: BaseEstimator, p: int) -> Array | None:
    """One slope a feature, in its units. A model of many classes has several, and so none."""
    coef = _per_feature(model, "coef_", p)
    return coef[0] if coef is not None and len(coef) == 1 and _in_units_of_features(model) else None


def importances_of(model: BaseEstimator, X: Matrix) -> Array | None:
    """Shares from `feature_importances_`, else from standardised `coef_`."""
    p = X.shape[1]
    if (importances := _per_feature(model, "feature_importances_", p)) is not None:
        return shares(importances[0])
    if (coef := _per_feature(model, "coef_", p)) is not None:
        return shares(np.linalg.norm(coef, axis=0) * (X.standard[1] if _in_units_of_features(model) else 1.0))
    return None


def selection_of(model: BaseEstimator, p: int) -> Array | None:
    """A mask from `support_`, else from non-zero `coef_`."""
    support = _per_feature(model, "support_", p)
    if support is not None and support.dtype == bool:
        return support[0]
    coef = _per_feature(model, "coef_", p)
    return None if coef is None else np.asarray(coef.any(axis=0))


def chosen_parameters(model: BaseEstimator) -> dict[str, Any]:
    """What the model's own tuning settled on."""
    if isinstance(model, Estimator):
        chosen = model.chosen()
    else:
        tuned = {name: getattr(model, f"{name}_", None) for name in ("alpha", "l1_ratio")}
        chosen = {name: value for name, value in tuned.items() if np.isscalar(value)}
        chosen |= getattr(model, "best_params_", {})
    return {name: value.item() if isinstance(value, np.generic) else value for name, value in chosen.items()}
