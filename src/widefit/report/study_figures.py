"""The figures of a study. Each function takes a `StudyResult` and returns a Matplotlib figure."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from widefit.report.drawing import GREY, PALETTE, colours, label, legend, log_scale_if_wide, panels, plain
from widefit.study.findings import varying_keys
from widefit.study.metrics import MOST_LISTED
from widefit.study.summary import StudyResult

MOST_PANELS, MOST_LEVELS = 24, 12
_AXIS_NAMES = {
    "mse": "test MSE",
    "fit_seconds": "seconds to tune and fit",
    "top5": "top-5 accuracy",
    "top10": "top-10 accuracy",
    "rank_agreement": "rank correlation",
}


def fixed_methods(result: StudyResult) -> list[str]:
    """The methods that are not points of a sweep."""
    return list(result.methods.label[result.methods.swept.isna()])


def _text(value: Any) -> str:
    return plain(f"{value:g}" if isinstance(value, float) else value, 24)


def _facets(result: StudyResult, along: str | None) -> list[tuple[str, pd.DataFrame]]:
    """The scenarios in groups that differ only in one key, each with a title."""
    keys = [key for key in varying_keys(result) if key != along]
    if not keys:
        return [("", result.scenarios)]
    titled = []
    for values, part in result.scenarios.groupby(keys, dropna=False, sort=False):
        words = [_text(v) if key == "signal" else f"{key} {_text(v)}" for key, v in zip(keys, values) if not pd.isna(v)]
        titled.append((",\n".join(", ".join(words[k : k + 2]) for k in range(0, len(words), 2)), part))
    return titled[:MOST_PANELS]


def _main_key(result: StudyResult) -> str:
    keys = varying_keys(result)
    return next(
        (key for key in ("n_features", "correlation", "n_train", "snr", "noise") if key in keys),
        (keys or ["signal"])[-1],
    )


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


def plot_metric(result: StudyResult, metric: str = "mse") -> Figure:
    """Box plots of any column of `results`, by informative ratio if that varies."""
    along, palette = _main_key(result), colours(fixed_methods(result))
    facets, table = _facets(result, along), result.results[["method", metric]].dropna()
    palette = {method: colour for method, colour in palette.items() if (table.method == method).any()}
    figure, axes = panels(len(facets))
    for ax, (title, scenarios) in zip(axes, facets):
        scenarios = scenarios.head(MOST_LEVELS)
        rows, step = table[table.index.isin(scenarios.index) & table.method.isin(palette)], 0.8 / max(1, len(palette))
        for k, (method, colour) in enumerate(palette.items()):
            own = rows[rows.method == method][metric]
            values = [own[own.index == number].to_numpy() for number in scenarios.index]
            _draw_boxes(ax, values, np.arange(len(scenarios)) + (k + 0.5) * step - 0.4, 0.8 * step, colour)
        ticks = [_text(value) for value in scenarios[along]]
        if along == "n_features":
            ticks = [
                f"{len(result.true_importances[number]) / p:.2g}\n({p:,})" for number, p in scenarios[along].items()
            ]
        ax.set_xticks(range(len(ticks)), ticks)
        label(
            ax,
            title,
            "informative ratio (features)" if along == "n_features" else along,
            _AXIS_NAMES.get(metric, metric),
        )
        if metric.startswith("top") or metric in ("precision", "recall", "fdr"):
            ax.set_ylim(-0.04, 1.04)
        else:
            log_scale_if_wide(ax, "y", rows[metric].quantile([0.05, 0.95]))
    legend(figure, palette or {"no method has this metric": GREY})
    return figure


def _means(result: StudyResult, metric: str) -> pd.DataFrame:
    return result.summary[result.summary.metric == metric]


def plot_trend(result: StudyResult, along: str = "noise", metric: str = "mse") -> Figure:
    """Each method's mean, with two standard errors, against a numeric scenario key."""
    facets, palette, means = _facets(result, along), colours(fixed_methods(result)), _means(result, metric)
    facets = [(title, part) for title, part in facets if means.n[means.index.isin(part.index)].any()]
    figure, axes = panels(len(facets))
    for ax, (title, scenarios) in zip(axes, facets):
        rows = means[means.index.isin(scenarios.index) & means.method.isin(palette)].sort_values(along)
        for method, own in rows.groupby("method"):
            ax.errorbar(own[along], own["mean"], 2 * own.se, color=palette[method], marker="o", markersize=3.5)
        limit = result.best_linear[scenarios.index[0]]
        if along == "n_train" and metric == "mse" and limit is not None:
            floor = scenarios.noise.iloc[0] ** 2
            for level, style in ((floor, ":"), (floor + limit["approximation_error"], "--")):
                ax.axhline(level, color=GREY, linestyle=style, linewidth=1)
        label(ax, title, along, _AXIS_NAMES.get(metric, metric))
        log_scale_if_wide(ax, "x", rows[along])
        log_scale_if_wide(ax, "y", rows["mean"])
    legend(figure, palette)
    return figure


def plot_importances(result: StudyResult) -> Figure:
    """The mean relative importance that each method gives each informative feature, beside the truth."""
    facets, palette = _facets(result, None), colours(fixed_methods(result))
    figure, axes = panels(len(facets), height=2.3)
    for ax, (title, scenarios) in zip(axes, facets):
        truth = result.true_importances[scenarios.index[0]][:MOST_LISTED]
        rows, at = result.summary[result.summary.index == scenarios.index[0]], np.arange(1, len(truth) + 1)
        table = rows.pivot(index="method", columns="metric", values="mean").reindex(
            columns=[f"importance_{j}" for j in at]
        )
        step = 0.8 / max(1, len(palette))
        for k, (method, colour) in enumerate(palette.items()):
            ax.bar(at + (k + 0.5) * step - 0.4, table.loc[method], step, color=colour)
        ax.hlines(truth, at - 0.45, at + 0.45, color="black", linewidth=1.5)
        ax.set_xticks(at, [f"x{j}" for j in at])
        label(ax, title, "", "share of importance")
    legend(figure, palette | {"truth": "black"})
    return figure


def plot_convergence(result: StudyResult) -> Figure:
    """The intercept and first slopes against the training size, with one standard deviation and their limits."""
    scenarios, palette = _facets(result, "n_train")[0][1], colours(fixed_methods(result))
    limit = result.best_linear[scenarios.index[0]] or {"intercept": np.nan, "coefficients": []}
    limits = {
        "intercept": limit["intercept"],
        **{f"coef_{j + 1}": slope for j, slope in enumerate(limit["coefficients"][:5])},
    }
    figure, axes = panels(len(limits))
    for ax, (metric, value) in zip(axes, limits.items()):
        rows = _means(result, metric)
        rows = rows[rows.index.isin(scenarios.index) & rows.method.isin(palette) & (rows.n > 0)].sort_values("n_train")
        for method, own in rows.groupby("method"):
            ax.plot(own.n_train, own["mean"], color=palette[method], marker="o", markersize=3.5)
            ax.fill_between(
                own.n_train, own["mean"] - own.sd, own["mean"] + own.sd, color=palette[method], alpha=0.2, linewidth=0
            )
        ax.axhline(value, color=GREY, linestyle="--", linewidth=1)
        label(ax, "", "n_train", metric.replace("coef_", "slope of x"))
        log_scale_if_wide(ax, "x", scenarios.n_train)
    legend(figure, {method: palette[method] for method in rows.method.unique()} | {"best linear predictor": GREY})
    return figure


def plot_sweeps(result: StudyResult) -> Figure:
    """Training and test error along each swept parameter, with squared bias and variance if they were measured."""
    swept = result.methods.dropna(subset="swept")
    cases = [
        (title, part.index[0], family) for title, part in _facets(result, None) for family in swept.family.unique()
    ][:MOST_PANELS]
    lines = {"test MSE": PALETTE[0], "training MSE": PALETTE[5]}
    lines |= {"squared bias": PALETTE[1], "variance": PALETTE[2], "noise": GREY} if len(result.bias_variance) else {}
    figure, axes = panels(len(cases))
    for ax, (title, number, family) in zip(axes, cases):
        points, rows = swept[swept.family == family], result.summary[result.summary.index == number]
        means = rows.pivot(index="method", columns="metric", values="mean").loc[points.label]
        values = [value for _, value in points.swept]
        numeric = all(isinstance(value, int | float) for value in values)
        at, curves = values if numeric else [_text(value) for value in values], [means.mse, means.train_mse]
        split = result.bias_variance
        if len(split) and len(own := split[(split.index == number) & (split.method == family)]) == len(at):
            curves += [own.bias2, own.variance, own.noise_variance]
        for curve, colour in zip(curves, lines.values()):
            ax.plot(at, curve, color=colour, marker="o", markersize=2.5)
        label(ax, ", ".join(filter(None, [plain(family), title])), plain(points.swept.iloc[0][0]), "mean squared error")
        if numeric:
            log_scale_if_wide(ax, "x", values)
    legend(figure, lines)
    return figure


def plot_bias_variance(result: StudyResult) -> Figure:
    """Each method's expected test error as noise, squared bias and variance."""
    facets, table = _facets(result, None), result.bias_variance
    parts = {
        "noise": ("noise_variance", GREY),
        "squared bias": ("bias2", PALETTE[1]),
        "variance": ("variance", PALETTE[2]),
    }
    figure, axes = panels(len(facets))
    for ax, (title, scenarios) in zip(axes, facets):
        rows, left = table[(table.index == scenarios.index[0]) & table.parameter.isna()], 0.0
        for column, colour in parts.values():
            ax.barh(range(len(rows)), rows[column].clip(lower=0), left=left, color=colour)
            left += rows[column].clip(lower=0).to_numpy()
        ax.set_yticks(range(len(rows)), list(map(plain, rows.method)))
        ax.invert_yaxis()
        label(ax, title, "expected test MSE")
    legend(figure, {name: colour for name, (_, colour) in parts.items()})
    return figure
