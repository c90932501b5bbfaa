"""Figures of a comparison's scores: by method, by the number of features, and by sample."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator, PercentFormatter

from widefit._core.errors import InputError
from widefit._core.wording import brief
from widefit.comparison.result import Comparison, Outcome
from widefit.comparison.verdict import LEVEL
from widefit.report.drawing import (
    ACCENT,
    GREY,
    MAIN,
    Margins,
    Where,
    guide,
    key,
    label,
    log_scale_if_wide,
    name_points,
    panels,
    plain,
    points,
    room_for,
)
from widefit.report.held_out import flagged_samples, outcome_of

_DWARFING = 4.0  # A bar that begins this many times beyond the others would squeeze them into a blot.


def _draw_rows(ax: Axes, names: list[str], centres: Any, limits: Any, colours: list[str], filled: Any = True) -> None:
    places = np.arange(len(names))
    ax.hlines(places, *limits, color=colours, linewidth=1.5)
    ax.scatter(centres, places, s=32, c=np.where(filled, colours, "white"), edgecolors=colours, zorder=3)
    ax.set_yticks(places, names)
    ax.set_ylim(len(names) - 0.5, -0.5)


def _draw_differences(ax: Axes, outcome: Outcome, methods: Any, names: list[str], colours: list[str]) -> None:
    paired = outcome.paired[outcome.paired.versus == outcome.best].set_index("method")
    difference, se, p_value = (
        paired[["difference", "se", "p_value"]].reindex(methods).astype(float).fillna(0.0).T.values
    )
    low, high = difference - 1.96 * se, difference + 1.96 * se
    _draw_rows(ax, names, difference, (low, high), colours, p_value < LEVEL)
    guide(ax, x=0)
    reach = high[methods.isin(list(outcome.descriptions))].max(initial=0)
    if reach > 0 and (far := low > _DWARFING * reach).any():
        left, right = low[~far].min(), high[~far].max()
        ax.set_xlim(left - 0.05 * (right - left), right + 0.05 * (right - left))
        for place in np.flatnonzero(far).tolist():
            text = f"{brief(difference[place])} →"
            ax.text(1, place, text, transform=ax.get_yaxis_transform(), ha="right", va="center", size=8.5, color=GREY)
    label(ax, x=f"difference from {plain(outcome.best, 24)}")


def plot_scores(result: Comparison, *, ax: Where = None) -> Figure:
    """Each method's loss, and its paired difference from the best method's, with 95% intervals.

    A hollow point marks a difference that the paired test cannot tell from chance.
    """
    outcome = outcome_of(result)
    losses = outcome.scores.set_index("method")[outcome.family.loss].sort_values(kind="stable")
    names = [plain(method, 24) for method in losses.index]
    colours = [ACCENT if m == outcome.best else MAIN if m in outcome.descriptions else GREY for m in losses.index]
    figure, axes = panels(2, height=1.0 + 0.27 * len(names), ax=ax, margins=room_for(names)._replace(top=0.1))
    _draw_rows(axes[0], names, losses, np.transpose([outcome.intervals[method] for method in losses.index]), colours)
    log_scale_if_wide(axes[0], "x", losses, 10)
    label(axes[0], x=f"{outcome.family.loss_label} (lower is better)")
    for right in axes[1:]:
        _draw_differences(right, outcome, losses.index, names, colours)
    return figure


def plot_panel(result: Comparison, *, ax: Where = None) -> Figure:
    """Held-out loss against the number of features in a panel, beside the best method's and the baseline's."""
    outcome = outcome_of(result)
    if (table := outcome.panel) is None:
        raise InputError("This comparison has no panels.")
    figure, (ax,) = panels(1, ax=ax, margins=Margins(left=0.85, top=0.1))
    sizes, loss = table["size"], table[outcome.family.loss]
    ax.fill_between(sizes, loss - table.se, loss + table.se, color=MAIN, alpha=0.15, linewidth=0)
    lines = {"panel": ax.plot(sizes, loss, "o-", color=MAIN, markersize=4)[0]}
    if not outcome.settings["external"]:
        baseline = outcome.scores.set_index("method")[outcome.family.loss][outcome.baseline]
        lines["baseline"] = ax.axhline(baseline, color=GREY, linewidth=1, linestyle=":")
    best = (loss - table.difference).iloc[0]  # on the splits that the panels had
    lines[f"{plain(outcome.best, 24)}, on all features"] = ax.axhline(best, color=ACCENT, linewidth=1, linestyle="--")
    if table.as_good.any():
        first = table.as_good.to_numpy().argmax()
        ring = ax.plot(sizes.iloc[first], loss.iloc[first], "o", markersize=11, fillstyle="none", color=ACCENT)
        lines["smallest that is as good"] = ring[0]
    log_scale_if_wide(ax, "y", [*loss, best], 10)
    ax.set_xscale("log")
    ax.set_xticks(sizes, list(map(str, sizes)))
    ax.xaxis.set_minor_locator(NullLocator())
    key(ax, list(lines.values()), lines, "best")
    label(ax, x="features in the panel", y=outcome.family.loss_label)
    return figure


def plot_samples(result: Comparison, *, ax: Where = None) -> Figure:
    """How unusual each sample's features are, against its share of the error. Doubtful samples are named."""
    outcome = outcome_of(result)
    samples, flagged = outcome.samples, flagged_samples(outcome)
    figure, (ax,) = panels(1, ax=ax, margins=Margins(left=0.85, top=0.15))
    points(ax, samples.distance, samples.loss_share, MAIN)
    name_points(ax, flagged.distance, flagged.loss_share, (plain(name, 18) for name in flagged.id))
    ax.yaxis.set_major_formatter(PercentFormatter(1))
    label(ax, x="distance from the other samples (nine in ten are within 1)", y="share of the held-out error")
    return figure
