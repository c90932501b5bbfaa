"""Survival: Kaplan-Meier curves of held-out risk groups, and calibration."""

from typing import Any, ClassVar

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from widefit._core.arrays import Array
from widefit._core.wording import brief, counted
from widefit.families.survival import kaplan_meier
from widefit.report.drawing import ACCENT, GREY, MAIN, PALETTE, guide, key, label, plain
from widefit.report.held_out import Predictions, equal_groups
from widefit.report.targets.base import Panel, TargetView, draw_intervals, levels_of

_MOST_STEPS = 300
_MOST_MARKS = 100
_MOST_CURVES = 5
_MOST_TIMES = 2
_EVENTS_IN_A_GROUP = 15  # With fewer, a group's interval covers most of the panel.
_FEW_EVENTS = 30
_SMALLEST_PART = 6  # that can be cut in thirds by itself


def _survival(y: Array, at: Array) -> Array:
    return kaplan_meier(y, np.ones(len(y)), at)


def _draw_curve(ax: Axes, y: Array, colour: str, marked: bool = False) -> Any:
    times = np.unique(y[:, 0])
    times = np.r_[times[:: -(-len(times) // _MOST_STEPS)], times[-1]]
    censored = y[y[:, 1] == 0, 0]
    if marked and 0 < len(censored) <= _MOST_MARKS:
        ax.plot(censored, _survival(y, censored), "|", color=colour, markersize=5, markeredgewidth=0.8)
    ax.set_ylim(0, 1.03)
    return ax.plot(np.r_[0, times], np.r_[1, _survival(y, times)], drawstyle="steps-post", color=colour)[0]


def risk_groups(held_out: Predictions) -> pd.DataFrame:
    """Each sample's time, event and third of the risk. Risks are ranked within a fit, as fits differ in their scale."""
    rows, parts = held_out.rows, held_out.parts
    if np.bincount(parts).min() < _SMALLEST_PART:
        parts = rows["repeat"].to_numpy()
    risks = rows.risk.groupby(parts)
    samples = held_out.by_sample(
        time=rows.observed, event=rows.event, risk=(risks.rank() - 0.5) / risks.transform("size")
    )
    return samples.assign(group=equal_groups(samples.risk.round(12), 3))


def draw_risk_groups(ax: Axes, held_out: Predictions) -> None:
    samples = risk_groups(held_out)
    styles = {
        1: {"all": GREY},
        2: {"low risk": MAIN, "high risk": ACCENT},
        3: {"low risk": MAIN, "middle": GREY, "high risk": ACCENT},
    }[samples.group.nunique()]
    lines = {}
    for (name, colour), (_, group) in zip(styles.items(), samples.groupby("group")):
        text = f"{name}: {counted(int(group.event.sum()), 'event')} in {len(group):,}"
        lines[text] = _draw_curve(ax, group[["time", "event"]].to_numpy(), colour, marked=True)
    _key_to_curves(ax, lines, samples[["time", "event"]].to_numpy())
    label(ax, "Kaplan-Meier curves by predicted risk", plain(held_out.outcome.target), "share without the event")


def _key_to_curves(ax: Axes, lines: dict[str, Any], y: Array) -> None:
    halfway = _survival(y, np.array([y[:, 0].max() / 2]))[0]
    key(ax, list(lines.values()), lines, "lower left" if halfway > 0.45 else "upper right")


def survival_interval(y: Array, time: float) -> tuple[float, float, float]:
    """The Kaplan-Meier estimate, with Greenwood's 95% interval on the log-log scale where that exists."""
    estimate = float(_survival(y, np.array([time]))[0])
    if not 0 < estimate < 1:
        return estimate, estimate, estimate
    times, events = np.unique(y[(y[:, 1] > 0) & (y[:, 0] <= time), 0], return_counts=True)
    at_risk = len(y) - np.searchsorted(np.sort(y[:, 0]), times)
    factor = np.exp(1.96 * np.sqrt(np.sum(events / at_risk / (at_risk - events))) / -np.log(estimate))
    return estimate, estimate**factor, estimate ** (1 / factor)


def draw_calibration(ax: Axes, held_out: Predictions) -> None:
    rows = held_out.rows
    columns = [name for name in rows if name.startswith("survival_")]
    lines = {}
    lowest = 1.0
    for column, colour in zip(columns[-_MOST_TIMES:], PALETTE):
        time = float(column.removeprefix("survival_"))
        samples = held_out.by_sample(time=rows.observed, event=rows.event, stated=rows[column])
        groups = samples.groupby(
            equal_groups(samples.stated, int(np.clip(samples.event.sum() // _EVENTS_IN_A_GROUP, 2, 6)))
        )
        seen = np.transpose([survival_interval(group[["time", "event"]].to_numpy(), time) for _, group in groups])
        lines[f"at time {brief(time)}"] = draw_intervals(ax, groups.stated.mean(), seen[0], seen[1], seen[2], colour)
        lowest = min(lowest, seen.min(), groups.stated.mean().min())
    guide(ax, 0.5, 0.5)
    key(ax, list(lines.values()), lines, "upper left")
    ax.set(xlim=(lowest - 0.05, 1.02), ylim=(lowest - 0.05, 1.02))
    label(ax, "Calibration", "predicted share without the event", "observed share without the event")


class SurvivalView(TargetView):
    regression = "Cox regression with Efron's ties"
    loss_source = "cox"
    cited_scores: ClassVar = {"c_index": "Harrell's C-index", "brier": "the integrated Brier score"}
    effect_scale = "log hazard ratio"
    stratification = "stratified by event"
    glossary = (
        "The deviance measures how badly the predicted risks fit the order of the events: lower is better. The C-index "
        "is the chance that, of two samples, the one with the earlier event gets the higher risk: 0.5 is guessing and "
        "1 is perfect. The integrated Brier score is the squared error of the predicted survival curves: lower is "
        "better."
    )
    predictions_caption = (
        "Left: samples are cut into thirds by their predicted risk, and each curve shows what then happened to a "
        "third. Curves that lie apart mean that the risks are informative. Small ticks are censored samples. Right: "
        "samples are grouped by their predicted survival at a time; where the points follow the dashed line, within "
        "their 95% bars, the predictions mean what they say."
    )
    features_caption = "Kaplan-Meier curves of the samples with high and with low values."

    def title(self) -> str:
        return f"Predicting the time to an event ({self.outcome.target})"

    def summary(self) -> str:
        events = int(self.y[:, 1].sum())
        return (
            f"The target is a time to an event, followed for up to {brief(self.y[:, 0].max())}: {events:,} had the "
            f"event and {len(self.y) - events:,} were censored."
        )

    def scarcity(self) -> str:
        events = int(self.y[:, 1].sum())
        text = f"There are only {counted(events, 'event')}. It is they, and not the samples, that set the precision."
        return text if events < _FEW_EVENTS else ""

    def panels(self) -> list[Panel]:
        return [draw_risk_groups, draw_calibration]

    def draw_feature(self, ax: Axes, values: pd.Series) -> None:
        present = values.notna().to_numpy()
        values, y = values[present], self.y[present]
        codes, names = levels_of(values) or (equal_groups(values, 2), ["low", "high"])
        lines = {
            name: _draw_curve(ax, y[codes == k], PALETTE[k])
            for k, name in enumerate(names[:_MOST_CURVES])
            if (codes == k).any()
        }
        if lines:
            _key_to_curves(ax, lines, y)
        ax.set_xlabel(plain(self.outcome.target, 26), fontsize=9)
        ax.set_ylabel("share without the event", fontsize=9)

    def subject(self, label: int) -> str:
        return "hazard"
