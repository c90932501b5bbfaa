"""Figures of how methods were tuned, from a comparison or from one fitted estimator."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from widefit._core.arrays import Array
from widefit._core.checks import whole_number
from widefit._core.errors import InputError
from widefit.comparison.result import Comparison
from widefit.models.base import Estimator, TuningCurve, feature_names
from widefit.report.drawing import (
    LIGHT_GREY,
    MAIN,
    PALETTE,
    Margins,
    Where,
    guide,
    key,
    label,
    lines_in_one,
    log_scale_if_wide,
    panels,
    plain,
)
from widefit.report.held_out import require_fitted

_MOST_PATHS = 60


def _curve_of(model: Any) -> TuningCurve:
    require_fitted(model)
    curve = model.tuning_curve() if isinstance(model, Estimator) else None
    if curve is None:
        raise InputError(
            f"{type(model).__name__} has no tuning curve. Give a comparison, or one of widefit's estimators that "
            "cross-validates a parameter, such as LassoCV."
        )
    return curve


def _mark_axis(ax: Axes, curve: TuningCurve, title: str, y: str) -> None:
    guide(ax, x=curve.chosen)
    if curve.values.dtype.kind in "iu":
        ax.xaxis.set_major_locator(MaxNLocator(5, integer=True))
    else:
        log_scale_if_wide(ax, "x", curve.values, 5)
    label(ax, plain(title), curve.parameter, y)


def plot_tuning(result: Any, *, ax: Where = None) -> Figure:
    """The inner cross-validated loss along a tuning parameter, with its standard error and the value chosen.

    Parameters
    ----------
    result : Comparison or estimator
        What `compare` returned, which gives a panel for each tuned method, or a fitted estimator such as `LassoCV`.
    """
    if isinstance(result, Comparison):
        curves = {name: found.curve for name, found in result.outcome.descriptions.items() if found.curve is not None}
    else:
        curves = {type(result).__name__: _curve_of(result)}
    figure, axes = panels(len(curves), height=2.6, ax=ax, margins=Margins(left=0.8))
    for one, (name, curve) in zip(axes, curves.items()):
        one.fill_between(
            curve.values, curve.mean - curve.se, curve.mean + curve.se, color=MAIN, alpha=0.15, linewidth=0
        )
        one.plot(curve.values, curve.mean, color=MAIN)
        log_scale_if_wide(one, "y", curve.mean, 10)
        _mark_axis(one, curve, name, "cross-validated loss")
    if not curves:
        label(axes[0], "No method was tuned along a parameter")
    return figure


def _paths_of(model: Any) -> tuple[TuningCurve, Array, Array]:
    """The curve, and the coefficients and names of the features that matter most, best first."""
    curve = _curve_of(model)
    if (path := getattr(model, "coef_path_", None)) is None:
        raise InputError(f"{type(model).__name__} has no coefficient path. Try LassoCV, RidgeCV or LogisticNetCV.")
    path = path.reshape(len(path), -1, model.n_features_in_)
    sizes = np.abs(path).max(axis=0)
    shown = np.lexsort((-sizes.max(axis=0), -model.feature_importances_))[:_MOST_PATHS]
    shown = shown[sizes[:, shown].any(axis=0)]
    return curve, path[:, sizes[:, shown].argmax(axis=0), shown], feature_names(model)[shown]


def plot_paths(result: Any, count: int = 5, *, ax: Where = None) -> Figure:
    """Coefficients against the penalty, with the value chosen.

    A comparison's are standardised. An estimator's are in the features' units, and with more than two classes each
    feature is drawn for the class that it affects most.

    Parameters
    ----------
    result : Comparison or estimator
        What `compare` returned, which gives a panel for each method with a path, or a fitted estimator such as
        `LassoCV`.
    count : int, default 5
        How many of the most important features to name.
    """
    count = whole_number("count", count, 0)
    paths: dict[str, Any] = {}
    if isinstance(result, Comparison):
        unit = "standardised coefficient"
        for name, found in result.outcome.descriptions.items():
            if found.paths is not None:
                paths[name] = found.curve, found.paths.effects, result.outcome.rankings.names[found.paths.features]
    else:
        unit = "coefficient"
        paths[type(result).__name__] = _paths_of(result)
    figure, axes = panels(len(paths), height=3.0, ax=ax, margins=Margins(left=0.8))
    for one, (name, (curve, effects, features)) in zip(axes, paths.items()):
        lines_in_one(one, curve.values, effects[:, count:].T, color=LIGHT_GREY, linewidth=0.6)
        named = effects[:, :count].T
        lines = [one.plot(curve.values, line, color=PALETTE[k % len(PALETTE)])[0] for k, line in enumerate(named)]
        if lines:
            key(one, lines, [plain(feature, 18) for feature in features[:count]], "upper right")
        _mark_axis(one, curve, name, unit)
    if not paths:
        label(axes[0], "No method has a coefficient path")
    return figure
