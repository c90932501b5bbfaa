"""Classes: ROC curves, calibration and the confusion matrix."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from widefit._core.arrays import Array
from widefit._core.wording import counted
from widefit.comparison.result import Outcome
from widefit.report.drawing import MAIN, PALETTE, guide, key, label, plain, points
from widefit.report.held_out import Predictions, calibration_groups
from widefit.report.targets.base import Panel, TargetView, along_x, draw_intervals, jittered

_FALSE_POSITIVE_RATES = np.linspace(0, 1, 401)
_MOST_NAMED = 10  # classes, for which there are colours
_MOST_NUMBERED = 11  # classes, whose confusion matrix has room for numbers
_FEW = 10


def _labels(outcome: Outcome) -> list[Any]:
    return list(outcome.family.labels)  # type: ignore[attr-defined]


def short_names(outcome: Outcome) -> list[str]:
    return [plain(name, 20) for name in _labels(outcome)]


def is_crowded(names: list[str]) -> bool:
    """Whether they are too long to stand side by side under a panel."""
    return len(names) * max(map(len, names)) > 30


def _arrays(held_out: Predictions) -> tuple[Array, Array]:
    """Each row's class, and rows x classes of probabilities."""
    labels = _labels(held_out.outcome)
    observed = pd.Index(np.array(labels)).get_indexer(held_out.rows.observed)
    return observed, held_out.rows[[f"p_{name}" for name in labels]].to_numpy()


def roc_curve(cases: Array, scores: Array, parts: Array) -> Array | None:
    """The true-positive rate at `_FALSE_POSITIVE_RATES`, averaged over the parts by their pairs, as the AUC is.

    Pooling the parts would compare the scores of different fits, which biases the curve downwards.
    """
    curves = []
    pairs = []
    for rows in pd.Series(parts).groupby(parts).indices.values():
        own = cases[rows]
        if own.any() and not own.all():
            ranks = np.unique(-scores[rows], return_inverse=True)[1]
            hits, misses = (np.r_[0, np.bincount(ranks, kind).cumsum()] for kind in (own, ~own))
            curves.append(np.interp(_FALSE_POSITIVE_RATES, misses / misses[-1], hits / hits[-1]))
            pairs.append(hits[-1] * misses[-1])
    if curves:
        return np.average(curves, axis=0, weights=pairs)
    return roc_curve(cases, scores, np.zeros_like(parts)) if parts.any() else None


def draw_roc(ax: Axes, held_out: Predictions) -> None:
    labels, parts = _labels(held_out.outcome), held_out.parts
    observed, probabilities = _arrays(held_out)
    lines = {}
    for k in [1] if len(labels) == 2 else range(len(labels)):
        if (curve := roc_curve(observed == k, probabilities[:, k], parts)) is not None:
            colour = MAIN if len(labels) == 2 else PALETTE[k % len(PALETTE)]
            lines[k] = ax.plot(np.r_[0, _FALSE_POSITIVE_RATES], np.r_[0, curve], color=colour)[0]
    if 2 < len(labels) <= _MOST_NAMED:
        key(ax, list(lines.values()), [plain(labels[k], 22) for k in lines], "lower right")
    guide(ax, 0.5, 0.5)
    ax.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02))
    label(ax, f"ROC (AUC {held_out.scores.auc:.3f})", "false alarms (1 - specificity)", "cases found (sensitivity)")


def wilson_interval(share: Any, count: Any) -> tuple[Any, Any]:
    z = 1.96
    centre = (share + z**2 / (2 * count)) / (1 + z**2 / count)
    reach = z * np.sqrt(share * (1 - share) / count + (z / (2 * count)) ** 2) / (1 + z**2 / count)
    return centre - reach, centre + reach


def draw_calibration(ax: Axes, held_out: Predictions) -> None:
    labels = _labels(held_out.outcome)
    observed, probabilities = _arrays(held_out)
    if len(labels) == 2:
        samples = held_out.by_sample(stated=probabilities[:, 1], true=observed == 1)
        axes = f"predicted probability of {plain(labels[1], 14)}", f"share that are {plain(labels[1], 14)}"
    else:
        samples = held_out.by_sample(stated=probabilities.max(axis=1), true=probabilities.argmax(axis=1) == observed)
        axes = "probability of the predicted class", "share that are right"
    groups = samples.groupby(calibration_groups(samples.stated))
    means = groups.mean()
    guide(ax, 0.5, 0.5)
    draw_intervals(ax, means.stated, means.true, *wilson_interval(means.true, groups.size()), MAIN)
    ax.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02))
    label(ax, "Calibration", *axes)


def draw_confusion(ax: Axes, held_out: Predictions) -> None:
    names = short_names(held_out.outcome)
    observed, probabilities = _arrays(held_out)
    places = np.arange(len(names))
    counts = np.zeros((len(names), len(names)))
    np.add.at(counts, (observed, probabilities.argmax(axis=1)), 1)
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    ax.pcolormesh(places, places, shares, cmap="Blues", vmin=0, vmax=1.2, shading="nearest")
    for row, column in np.argwhere(shares >= 0.005 * (len(names) > 3)) if len(names) <= _MOST_NUMBERED else ():
        ink = "white" if shares[row, column] > 0.7 else "black"
        size = 9 if len(names) < 6 else 7
        ax.text(column, row, f"{shares[row, column]:.0%}", ha="center", va="center", fontsize=size, color=ink)
    step = -(-len(names) // 15)
    crowded = is_crowded(names)
    ax.set_xticks(places[::step], names[::step], rotation=45 * crowded, ha="right" if crowded else "center")
    ax.set_yticks(places[::step], names[::step])
    ax.set_ylim(len(names) - 0.5, -0.5)
    ax.tick_params(length=0, labelsize=7.5 if crowded else 8.5)
    ax.spines[:].set_visible(False)
    label(ax, "Confusion matrix", "predicted", "observed")


class ClassView(TargetView):
    regression = "logistic regression"
    effect_scale = "log odds ratio"
    stratification = "stratified by class"
    glossary = (
        "Log loss and the Brier score measure how far the predicted probabilities are from what was observed: lower is "
        "better. AUC is the chance that a sample of a class gets a higher probability of it than a sample of another: "
        "0.5 is guessing and 1 is perfect. Accuracy is the share of samples that are labelled rightly, and balanced "
        "accuracy is that share averaged over the classes, so that a rare class counts as much as a common one."
    )
    predictions_caption = (
        "ROC: the share of a class that is found, against the share of other samples that raise a false alarm, as the "
        "threshold moves. Guessing follows the dashed line. Calibration: samples are grouped by their probability; "
        "where the points follow the dashed line, within their 95% bars, probabilities mean what they say. Confusion "
        "matrix: each row shows how the samples of one class were labelled."
    )
    features_caption = "Each point is a sample."

    def _sizes(self) -> Array:
        return np.bincount(self.y, minlength=len(_labels(self.outcome)))

    def summary(self) -> str:
        labels = _labels(self.outcome)
        named = [f"{name} ({size:,})" for name, size in zip(labels[:_MOST_NAMED], self._sizes())]
        rest = f" and {len(labels) - _MOST_NAMED} more" if len(labels) > _MOST_NAMED else ""
        return f"The target has {len(labels)} classes: {', '.join(named)}{rest}."

    def scarcity(self) -> str:
        sizes = self._sizes()
        if sizes.min() >= _FEW:
            return ""
        name = _labels(self.outcome)[sizes.argmin()]
        return f"The class {name} has only {counted(sizes.min(), 'sample')}, so how well it is recognised is uncertain."

    def panels(self) -> list[Panel]:
        return [draw_roc, draw_calibration, draw_confusion]

    def target_ticks(self) -> list[str]:
        return short_names(self.outcome)

    def draw_feature(self, ax: Axes, values: pd.Series) -> None:
        labels = _labels(self.outcome)
        x, height = along_x(ax, values), jittered(self.y, 1)
        points(ax, x, height, MAIN, cells=(30, 25), size=3.4)
        step = -(-len(labels) // _MOST_NAMED)
        ax.set_yticks(range(0, len(labels), step), self.target_ticks()[::step])

    def subject(self, label: int) -> str:
        return f"odds of {str(_labels(self.outcome)[label])!r}"

    def shades(self, rows: Array) -> tuple[list[Any], dict[str, Any]]:
        labels = _labels(self.outcome)[:_MOST_NAMED]
        return [PALETTE[k % len(PALETTE)] for k in self.y[rows]], dict(
            zip((plain(name, 16) for name in labels), PALETTE)
        )
