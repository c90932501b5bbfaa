"""Spectra as they were modelled, what the methods make of each wavelength, and a chemometrician's scores."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from widefit._core.arrays import Array
from widefit._core.errors import InputError
from widefit._core.wording import counted
from widefit.comparison.figure_data import Spectra
from widefit.comparison.result import Comparison, Outcome
from widefit.models.base import feature_names
from widefit.report.drawing import ACCENT, MAIN, Margins, Where, guide, key, label, panels, plain
from widefit.report.features import bands, discovered
from widefit.report.held_out import Predictions, outcome_of, require_fitted
from widefit.report.targets import view_of
from widefit.tables.wavelengths import numbers_in

_MOST_CHANNELS = 800  # A panel is about as many points wide.
_MARGINS = Margins(left=0.95, bottom=0.5, top=0.35)


def spectra_of(outcome: Outcome) -> Spectra:
    if outcome.exhibits.spectra is None:
        raise InputError("The features are not a spectrum. Name each column by its wavelength, as in 1100, 1102, ...")
    return outcome.exhibits.spectra


def draw_line(ax: Axes, axis: Array, values: Array, **style: Any) -> None:
    """Broken where a stretch of the axis was cut out. Of very many channels, each few give their extremes."""
    step = 2 * len(axis) // _MOST_CHANNELS
    if step > 2:
        starts = np.arange(0, len(axis), step)
        values = np.column_stack([np.fmin.reduceat(values, starts), np.fmax.reduceat(values, starts)]).ravel()
        axis = np.repeat(axis[starts], 2)
    gaps = np.flatnonzero(np.diff(axis) > max(np.ptp(axis) / 50, 10 * np.median(np.diff(axis)))) + 1
    ax.plot(np.insert(axis, gaps, np.nan), np.insert(values, gaps, np.nan), **style)


def label_spectrum(ax: Axes, outcome: Outcome, title: str, y: str) -> None:
    """Also shades the discoveries."""
    spectra = spectra_of(outcome)
    half = max(np.median(np.diff(spectra.axis)) / 2, np.ptp(spectra.axis) / 600)
    covered = [band for members in discovered(outcome).features for band in bands(outcome, members)]
    stretches = [(low - half, high - low + 2 * half) for low, high in covered]
    if stretches:
        shading = PolyCollection(
            [[(x, 0), (x + width, 0), (x + width, 1), (x, 1)] for x, width in stretches],
            transform=ax.get_xaxis_transform(), color=ACCENT, alpha=0.2, linewidth=0,
        )  # fmt: skip
        ax.add_collection(shading, autolim=False)
    ax.set_xlim(spectra.axis[0] - half, spectra.axis[-1] + half)
    ax.locator_params("x", nbins=10)
    label(ax, title, "wavelength or wavenumber" if spectra.measured else "channel", y)


def _draw_spectra(ax: Axes, outcome: Outcome) -> None:
    spectra = spectra_of(outcome)
    shades, meanings = view_of(outcome).shades(spectra.rows)
    for values, shade in zip(spectra.values, shades):
        draw_line(ax, spectra.axis, values, color=shade, linewidth=0.6)
    key(ax, [Line2D([], [], color=shade) for shade in meanings.values()], meanings, "upper left")
    steps = ", ".join(outcome.settings["preprocess"])
    title = f"Spectra after {steps}" if steps else "Spectra"
    title += f", each the mean of {spectra.averaged} samples of like target" if spectra.averaged > 1 else ""
    label_spectrum(ax, outcome, title, "value")


def linear_method(outcome: Outcome) -> str | None:
    """The best of the methods that have a coefficient for each feature."""
    by_loss = outcome.scores.sort_values(outcome.family.loss, kind="stable").method
    linear = [name for name, found in outcome.descriptions.items() if found.coefficient is not None]
    return next((name for name in by_loss if name in linear), None)


def _draw_coefficients(ax: Axes, outcome: Outcome, method: str | None = None) -> None:
    spectra, method = spectra_of(outcome), method or linear_method(outcome)
    found = outcome.descriptions.get(method or "")
    if found is None or found.coefficient is None:
        raise InputError(
            f"{repr(method) + ' has no' if method else 'No method has a'} coefficient for each wavelength."
        )
    guide(ax, y=0)
    coefficients, unit = found.coefficient, "coefficient"
    if outcome.settings["standardize"]:  # In its own units, a channel that holds only noise would tower over the rest.
        coefficients, unit = coefficients * outcome.exhibits.spread, "standardised coefficient"
    draw_line(ax, spectra.axis, coefficients[spectra.features], color=MAIN, linewidth=1)
    label_spectrum(ax, outcome, f"Coefficients of {plain(method)}", unit)


def _draw_vip(ax: Axes, outcome: Outcome) -> None:
    spectra = spectra_of(outcome)
    assert spectra.vip is not None
    guide(ax, y=1)
    draw_line(ax, spectra.axis, spectra.vip, color=MAIN, linewidth=1)
    label_spectrum(
        ax, outcome, f"Variable importance in projection, of PLS with {counted(spectra.components, 'component')}", "VIP"
    )


def plot_spectra(result: Comparison, *, ax: Where = None) -> Figure:
    """Spectra as they were modelled, the best linear method's coefficients, and PLS's VIP, with discoveries as bands.

    Parameters
    ----------
    result : Comparison
        What `compare` returned for features that are named by their wavelengths.
    """
    outcome = outcome_of(result)
    wanted: list[Any] = [_draw_spectra]
    wanted += [_draw_coefficients] * (linear_method(outcome) is not None)
    wanted += [_draw_vip] * (spectra_of(outcome).vip is not None)
    figure, axes = panels(len(wanted), 1, 2.4, ax, _MARGINS)
    for one, draw in zip(axes, wanted):
        draw(one, outcome)
    return figure


def plot_coefficients(result: Any, method: str | None = None, *, ax: Where = None) -> Figure:
    """A linear model's coefficients against wavelength.

    A comparison's are standardised if its features were. An estimator's are in the features' units.

    Parameters
    ----------
    result : Comparison or estimator
        What `compare` returned for spectra, or a fitted estimator such as `PLSCV`. If the estimator's features were not
        named by numbers, the axis counts them.
    method : str, optional
        Of a comparison; by default its best linear method.
    """
    figure, (ax,) = panels(1, 1, 2.6, ax, _MARGINS)
    if isinstance(result, Comparison):
        _draw_coefficients(ax, result.outcome, method)
        return figure
    require_fitted(result)
    if not hasattr(result, "coef_"):
        raise InputError(f"{type(result).__name__} has no coefficients. plot_top_features draws importances.")
    axis = numbers_in(feature_names(result))
    axis = np.arange(len(axis), dtype=np.float64) if np.isnan(axis).all() else axis
    order = np.argsort(axis)[: np.isfinite(axis).sum()]
    guide(ax, y=0)
    for coef in np.atleast_2d(result.coef_):
        draw_line(ax, axis[order], coef[order], linewidth=1)
    label(ax, type(result).__name__, "wavelength or wavenumber" if axis[order[0]] > 1 else "feature", "coefficient")
    return figure


def calibration_scores(outcome: Outcome) -> pd.DataFrame:
    """For each method: the RMSE, the target's deviation over it, the mean error, and the slope on the observed."""
    rows = []
    for method in outcome.scores.sort_values("rmse", kind="stable").method:
        if method in outcome.descriptions:
            held_out = Predictions.of(outcome, method)
            observed, predicted = held_out.rows.observed, held_out.rows.predicted
            spread = observed[~held_out.rows.id.duplicated()].std()
            rmse = held_out.scores.rmse
            slope = predicted.cov(observed) / (observed.var() or np.nan)
            rows.append((method, rmse, spread / (rmse or np.nan), (predicted - observed).mean(), slope))
    error = "RMSEP" if outcome.settings["external"] else "RMSECV"
    return pd.DataFrame(rows, columns=["method", error, "RPD", "bias", "slope"])
