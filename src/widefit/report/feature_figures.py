"""Figures of the leading features: how steadily methods choose them, and how they relate to the target."""

from typing import Any

import numpy as np
from matplotlib.figure import Figure

from widefit._core.arrays import ranking
from widefit._core.checks import whole_number
from widefit._core.errors import InputError
from widefit.comparison.result import Comparison, Outcome
from widefit.models.base import feature_names
from widefit.report.drawing import ACCENT, MAIN, Margins, Where, label, panels, plain, room_for
from widefit.report.features import shown_names, stability_table
from widefit.report.held_out import outcome_of, require_fitted
from widefit.report.targets import view_of

_WIDE_MARGIN = 1.1  # inches, which four panels in a row cannot spare


def _plot_stability(outcome: Outcome, count: int, ax: Where) -> Figure:
    table = stability_table(outcome, count)
    stars = [" ★" * bool(selected) for selected in outcome.rankings.selected[table.index]]
    names = [plain(name) + star for name, star in zip(shown_names(outcome, table.index, 28), stars)]
    margins = room_for(names)._replace(top=0.45, bottom=0.4)
    height = 0.9 + 0.25 * max(len(table), 1)
    width = margins.left + max(1.1 * table.shape[1], 3.0)
    figure, (ax,) = panels(1, 3, height, ax, margins, width)
    ax.spines[:].set_visible(False)
    ax.tick_params(length=0, labeltop=True, labelbottom=False)
    ax.set_xticks(range(table.shape[1]), [plain(method, 14) for method in table.columns])
    ax.set_yticks(range(len(table)), names)
    if table.size:
        shares = table.to_numpy()
        # Edges and not centres, from which a lone row or column would get no width.
        edges = (np.arange(size + 1) - 0.5 for size in shares.shape[::-1])
        ax.pcolormesh(*edges, shares, cmap="Blues", vmin=0, vmax=1.15)
        for row, column in np.argwhere(shares > 0):
            ink = "white" if shares[row, column] > 0.65 else "black"
            ax.text(column, row, f"{shares[row, column]:.0%}", ha="center", va="center", fontsize=8, color=ink)
        ax.set_ylim(len(table) - 0.5, -0.5)
    label(ax, x="share of training sets in which it was chosen" if table.size else "No method ranks the features")
    return figure


def _plot_importances(model: Any, count: int, ax: Where) -> Figure:
    require_fitted(model)
    if not hasattr(model, "feature_importances_"):
        raise InputError(f"{type(model).__name__} has no feature_importances_ to draw.")
    importances = np.asarray(model.feature_importances_)
    best = ranking(importances)[:count]
    names = [plain(name, 28) for name in feature_names(model)[best]]
    coef = np.ravel(getattr(model, "coef_", []))
    negative = coef[best] < 0 if len(coef) == len(importances) else np.zeros(len(best), dtype=bool)
    figure, (ax,) = panels(1, height=1.0 + 0.25 * max(len(best), 1), ax=ax, margins=room_for(names))
    ax.barh(range(len(best)), importances[best], color=np.where(negative, ACCENT, MAIN))
    ax.set_yticks(range(len(best)), names)
    ax.set_ylim(max(len(best), 1) - 0.5, -0.5)
    title = type(model).__name__ if len(best) else "The model uses no feature"
    label(ax, title, "importance" + " (orange: a negative coefficient)" * bool(negative.any()))
    return figure


def plot_top_features(result: Any, count: int = 20, *, ax: Where = None) -> Figure:
    """How often each method chose the leading features, with a star on discoveries; or an estimator's importances.

    Parameters
    ----------
    result : Comparison or estimator
        What `compare` returned, or a fitted estimator with `feature_importances_`.
    count : int, default 20
        The most features to show. A comparison keeps 50.
    """
    count = whole_number("count", count, 1)
    if isinstance(result, Comparison):
        return _plot_stability(result.outcome, count, ax)
    return _plot_importances(result, count, ax)


def plot_features_against_target(result: Comparison, count: int = 8, *, ax: Where = None) -> Figure:
    """The leading features against the target, with their values as they were modelled.

    Parameters
    ----------
    count : int, default 8
        The most features to show, discoveries first. A comparison keeps the values of 12.
    """
    outcome = outcome_of(result)
    values = outcome.exhibits.values.iloc[:, : whole_number("count", count, 1)]
    names = shown_names(outcome, outcome.rankings.leading[: values.shape[1]], 22)
    view = view_of(outcome)
    left = max(room_for(view.target_ticks()).left, 0.8)
    columns = 2 if left > _WIDE_MARGIN else 3 if len(names) in (5, 6, 9) else 4
    figure, axes = panels(len(names), columns, 2.4, ax, Margins(left=left, bottom=0.5, right=0.1))
    for one, name, (_, column) in zip(axes, names, values.items()):
        one.locator_params(nbins=3)
        label(one, plain(name))
        view.draw_feature(one, column)
    if not names:
        label(axes[0], "No method ranks the features")
    return figure
