"""The figures of a study. Each function takes a `StudyResult` and returns a Matplotlib figure."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from widefit.report.drawing import GREY, PALETTE, Where, colours, label, log_scale_if_wide, panels, plain
from widefit.report.study_panels import (
    MOST_LEVELS,
    MOST_PANELS,
    add_legend,
    facets_of,
    main_key,
    palette_of,
    require_column,
    require_study,
    set_scale,
    value_text,
)
from widefit.study.answer import ENOUGH_POWER
from widefit.study.findings import LOSS, fixed_methods, key_words, means, metric_in
from widefit.study.metrics import MOST_LISTED, meaning
from widefit.study.result import StudyResult


def _draw_boxes(ax: Axes, values: list[Any], positions: Any, width: float, colour: str) -> None:
    """Quartile boxes with whiskers over the middle 90%, drawn as three collections: far quicker than `boxplot`."""
    shown = [k for k, sample in enumerate(values) if len(sample)]
    if shown:
        low, first, median, third, high = np.array(
            [np.quantile(values[k], [0.05, 0.25, 0.5, 0.75, 0.95]) for k in shown]
        ).T
        at = positions[shown]
        ax.vlines(at, low, high, color=colour, linewidth=1)
        for bar in ax.bar(at, third - first, width, first, color=colour, alpha=0.4, edgecolor=colour):
            bar.sticky_edges.y.clear()
        ax.hlines(median, at - width / 2, at + width / 2, color=colour, linewidth=2.2)


def plot_metric(result: StudyResult, metric: str = LOSS, ax: Where = None) -> Figure:
    """Box plots of a metric over the replicates, by informative ratio if that varies.

    Parameters
    ----------
    metric : str
        A column of `result.results`. "loss" is each family's own, such as the test MSE.
    """
    require_study(result)
    along = main_key(result)
    palette = palette_of(result, metric)
    facets = facets_of(result, along)
    figure, axes = panels(len(facets), ax=ax)
    step = 0.8 / max(1, len(palette))
    for panel, (title, scenarios) in zip(axes, facets):
        scenarios = scenarios.head(MOST_LEVELS)
        name = metric_in(result, scenarios.index[0], metric)
        rows = result.results.loc[result.results.index.isin(scenarios.index), ["method", name]].dropna()
        for k, (method, colour) in enumerate(palette.items()):
            own = rows[rows.method == method][name]
            values = [own[own.index == number].to_numpy() for number in scenarios.index]
            _draw_boxes(panel, values, np.arange(len(scenarios)) + (k + 0.5) * step - 0.4, 0.8 * step, colour)
        ticks = [value_text(value) for value in scenarios[along]]
        x_label = key_words(along)
        if along == "n_features":
            ticks = [
                f"{len(result.true_importances[number]) / p:.2g}\n({p:,})" for number, p in scenarios[along].items()
            ]
            x_label = "informative ratio (features)"
        panel.set_xticks(range(len(ticks)), ticks)
        label(panel, title, x_label, meaning(name).words)
        set_scale(panel, name, rows[name][rows.method.isin(palette)].quantile([0.05, 0.95]))
    add_legend(axes, palette or {"no method has this metric": GREY}, ax is None)
    return figure


def _draw_limits(ax: Axes, result: StudyResult, scenarios: pd.DataFrame, along: str) -> None:
    """The loss of the true signal, and of the best line where that is worse."""
    oracle = means(result, "oracle_loss")
    oracle = oracle[oracle.index.isin(scenarios.index)].groupby(along)["mean"].mean()
    if along != "n_train":
        ax.plot(oracle.index, oracle, color=GREY, linestyle=":", linewidth=1)
        return
    if len(oracle):
        ax.axhline(oracle.mean(), color=GREY, linestyle=":", linewidth=1)
    if (line := result.best_linear[scenarios.index[0]]) and line["approximation_error"]:
        ax.axhline(scenarios.noise.iloc[0] ** 2 + line["approximation_error"], color=GREY, linestyle="--", linewidth=1)


def plot_trend(result: StudyResult, along: str = "noise", metric: str = LOSS, ax: Where = None) -> Figure:
    """Each method's mean, with two standard errors, against a numeric key of the scenarios.

    Parameters
    ----------
    along : str
        The key, such as `noise` or `n_train`.
    metric : str
        A column of `result.results`. "loss" is each family's own, such as the test MSE.
    """
    require_study(result)
    require_column(along, list(result.scenarios), "scenario key")
    palette = palette_of(result, metric)
    table = means(result, metric)
    facets = [(title, part) for title, part in facets_of(result, along) if table.index.isin(part.index).any()]
    figure, axes = panels(len(facets), ax=ax)
    for panel, (title, scenarios) in zip(axes, facets):
        name = metric_in(result, scenarios.index[0], metric)
        rows = table[table.index.isin(scenarios.index) & table.method.isin(palette)].sort_values(along)
        for method, own in rows.groupby("method"):
            panel.errorbar(own[along], own["mean"], 2 * own.se, color=palette[method], marker="o", markersize=3.5)
        if name == metric_in(result, scenarios.index[0], LOSS) and along in ("n_train", "snr"):
            _draw_limits(panel, result, scenarios, along)
        if name == "power":
            panel.axhline(ENOUGH_POWER, color=GREY, linestyle=":", linewidth=1)
        label(panel, title, key_words(along), meaning(name).words)
        log_scale_if_wide(panel, "x", rows[along])
        set_scale(panel, name, rows["mean"])
    add_legend(axes, palette or {"no method has this metric": GREY}, ax is None)
    return figure


def plot_importances(result: StudyResult, ax: Where = None) -> Figure:
    """The mean relative importance that each method gives each informative feature, beside the truth."""
    require_study(result)
    facets = facets_of(result, None)
    palette = palette_of(result, "importance_top5")
    figure, axes = panels(len(facets), ax=ax, height=2.3)
    for panel, (title, scenarios) in zip(axes, facets):
        truth = result.true_importances[scenarios.index[0]][:MOST_LISTED]
        rows, at = result.summary[result.summary.index == scenarios.index[0]], np.arange(1, len(truth) + 1)
        table = rows.pivot(index="method", columns="metric", values="mean").reindex(
            columns=[f"importance_{j}" for j in at]
        )
        step = 0.8 / max(1, len(palette))
        for k, (method, colour) in enumerate(palette.items()):
            panel.bar(at + (k + 0.5) * step - 0.4, table.loc[method], step, color=colour)
        panel.hlines(truth, at - 0.45, at + 0.45, color="black", linewidth=1.5)
        panel.set_xticks(at, [f"x{j}" for j in at])
        label(panel, title, "", "share of importance")
    add_legend(axes, palette | {"truth": "black"}, ax is None)
    return figure


def plot_convergence(result: StudyResult, ax: Where = None) -> Figure:
    """The intercept and first slopes against the training size, with one standard deviation and their limits."""
    require_study(result)
    scenarios, palette = facets_of(result, "n_train")[0][1], colours(fixed_methods(result))
    limit = result.best_linear[scenarios.index[0]] or {"intercept": np.nan, "coefficients": []}
    limits = {
        "intercept": limit["intercept"],
        **{f"coef_{j + 1}": slope for j, slope in enumerate(limit["coefficients"][:5])},
    }
    figure, axes = panels(len(limits), ax=ax)
    for panel, (metric, value) in zip(axes, limits.items()):
        rows = means(result, metric)
        rows = rows[rows.index.isin(scenarios.index) & rows.method.isin(palette) & (rows.n > 0)].sort_values("n_train")
        for method, own in rows.groupby("method"):
            panel.plot(own.n_train, own["mean"], color=palette[method], marker="o", markersize=3.5)
            panel.fill_between(
                own.n_train, own["mean"] - own.sd, own["mean"] + own.sd, color=palette[method], alpha=0.2, linewidth=0
            )
        panel.axhline(value, color=GREY, linestyle="--", linewidth=1)
        label(panel, "", "n_train", metric.replace("coef_", "slope of x"))
        log_scale_if_wide(panel, "x", scenarios.n_train)
    add_legend(
        axes, {method: palette[method] for method in rows.method.unique()} | {"best linear predictor": GREY}, ax is None
    )
    return figure


def plot_sweeps(result: StudyResult, ax: Where = None) -> Figure:
    """Training and test error along each swept parameter, with squared bias and variance if they were measured."""
    require_study(result)
    swept = result.methods.dropna(subset="swept")
    swept = swept[swept.label.isin(means(result, LOSS).method)]
    cases = [
        (title, part.index[0], family) for title, part in facets_of(result, None) for family in swept.family.unique()
    ][:MOST_PANELS]
    lines = {"test error": PALETTE[0], "training error": PALETTE[5]}
    lines |= {"squared bias": PALETTE[1], "variance": PALETTE[2], "noise": GREY} if len(result.bias_variance) else {}
    figure, axes = panels(len(cases), ax=ax)
    for panel, (title, number, family) in zip(axes, cases):
        points, rows = swept[swept.family == family], result.summary[result.summary.index == number]
        table = rows.pivot(index="method", columns="metric", values="mean").loc[points.label]
        loss = metric_in(result, number, LOSS)
        values = [value for _, value in points.swept]
        numeric = all(isinstance(value, int | float) for value in values)
        at = values if numeric else [value_text(value) for value in values]
        curves = [table[loss], table[f"train_{loss}"]]
        split = result.bias_variance
        if len(split) and len(own := split[(split.index == number) & (split.method == family)]) == len(at):
            curves += [own.bias2, own.variance, own.noise_variance]
        for curve, colour in zip(curves, lines.values()):
            panel.plot(at, curve, color=colour, marker="o", markersize=2.5)
        label(
            panel,
            ", ".join(filter(None, [plain(family), title])),
            plain(points.swept.iloc[0][0]),
            meaning(loss).words.removeprefix("test "),
        )
        if numeric:
            log_scale_if_wide(panel, "x", values)
    add_legend(axes, lines, ax is None)
    return figure


def plot_bias_variance(result: StudyResult, ax: Where = None) -> Figure:
    """Each method's expected test error as noise, squared bias and variance."""
    require_study(result)
    facets, table = facets_of(result, None), result.bias_variance
    parts = {
        "noise": ("noise_variance", GREY),
        "squared bias": ("bias2", PALETTE[1]),
        "variance": ("variance", PALETTE[2]),
    }
    figure, axes = panels(len(facets), ax=ax)
    for panel, (title, scenarios) in zip(axes, facets):
        rows, left = table[(table.index == scenarios.index[0]) & table.parameter.isna()], 0.0
        for column, colour in parts.values():
            panel.barh(range(len(rows)), rows[column].clip(lower=0), left=left, color=colour)
            left += rows[column].clip(lower=0).to_numpy()
        panel.set_yticks(range(len(rows)), list(map(plain, rows.method)))
        panel.invert_yaxis()
        label(panel, title, "expected test MSE")
    add_legend(axes, {name: colour for name, (_, colour) in parts.items()}, ax is None)
    return figure
