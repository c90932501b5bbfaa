"""Censored times, with survival curves calibrated on held-out rows."""

from collections.abc import Callable
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from widefit._core.arrays import Array
from widefit._core.errors import InputError
from widefit._core.wording import brief
from widefit.comparison.targets.base import HeldOut, OutputOptions, Target, often
from widefit.families.survival import Baseline
from widefit.models.line import fit_line
from widefit.models.records import saved


def checked_times(times: Any) -> Array | None:
    try:
        values = np.atleast_1d(np.asarray([] if times is None else times, dtype=np.float64))
    except ValueError as error:
        raise InputError(f"--times takes numbers separated by commas, as in 12,24,60: {error}.") from error
    if not np.all(values >= 0):
        raise InputError("--times must be zero or more, in the units of the target.")
    return values if len(values) else None


def _usual_times(y: Array) -> Array:
    """The quartiles of the event times, rounded down to two digits."""
    quartiles = np.quantile(y[y[:, 1] > 0, 0], [0.25, 0.5, 0.75])
    unit = 10.0 ** (np.floor(np.log10(np.where(quartiles > 0, quartiles, 1))) - 1)
    return np.unique([float(f"{time:.2g}") for time in np.floor(quartiles / unit + 1e-9) * unit])


def _survival_columns(risk: Array, survival: Array, times: Array) -> dict[str, Any]:
    return {"predicted": risk, "risk": risk} | {f"survival_{time:g}": at for time, at in zip(times, survival.T)}


@saved("survival_curves")
class SurvivalCurves(NamedTuple):
    """Breslow's baseline hazard for the held-out risks times `slope`."""

    slope: float
    event_times: Array
    cumulative_hazard: Array
    usual_times: Array
    follow_up: float

    def survival(self, risk: Array, times: Array) -> Array:
        if times.max() > self.follow_up:
            raise InputError(
                f"--times has {times.max():g}, but the training data end at {self.follow_up:g} and say nothing beyond."
            )
        return Baseline(self.event_times, self.cumulative_hazard).survival(self.slope * risk, times)

    def columns(self, prediction: Array, request: OutputOptions) -> dict[str, Any]:
        times = self.usual_times if request.times is None else request.times
        return _survival_columns(prediction, self.survival(prediction, times), times)

    def tolerance(self) -> float:
        return 0.4  # a hazard ratio of 1.5


class SurvivalTarget(Target):
    ranking = "c_index"
    takes_times = True

    def output(self, held_out: HeldOut, prediction: Array, times: Array | None = None) -> SurvivalCurves:
        y, weights, follow_up = held_out.y, held_out.weights_once, held_out.y[:, 0].max()
        slope, _ = fit_line(self.family, y, prediction[:, None], weights, 1.0, least=0.0)
        times = _usual_times(y) if times is None or times.min() > follow_up else times[times <= follow_up]
        return SurvivalCurves(slope, *Baseline.breslow(y, slope * prediction, weights), times, follow_up)

    @cached_property
    def _saved_curves(self) -> SurvivalCurves | None:
        return self.validated and self.output(*self.validated)

    def _survival(self, held_out: HeldOut, prediction: Array, times: Array) -> Array:
        """A test set gets the curves that the saved model would predict, and so has no say in its own hazard."""
        if curves := self._saved_curves:
            return curves.survival(prediction, np.minimum(times, curves.follow_up))
        survival = np.empty((len(prediction), len(times)))
        for repeat in np.unique(held_out.repeats):
            own = held_out.repeats == repeat
            rows = held_out.take(own)
            survival[own] = self.family.curves(rows.y, prediction[own], rows.weights, rows.parts, times)
        return survival

    def metrics(self, held_out: HeldOut, prediction: Array, baseline: Array) -> dict[str, float]:
        curves = partial(self._survival, held_out, prediction)
        return self.family.metrics(held_out.y, prediction, held_out.weights, held_out.parts, curves)

    def columns(self, held_out: HeldOut, prediction: Array, times: Array | None) -> dict[str, Any]:
        times = _usual_times(held_out.y) if times is None else times
        observed = {"observed": held_out.y[:, 0], "event": held_out.y[:, 1].astype(int)}
        return observed | _survival_columns(prediction, self._survival(held_out, prediction, times), times)

    def in_words(self, scores: pd.Series, interval: Callable[[str], tuple[float, float]]) -> str:
        low, high = interval("c_index")
        least, most = map(brief, interval("integrated_brier"))
        return (
            f"a C-index of {scores.c_index:.2f} (95% interval {low:.2f} to {high:.2f}), which means that of two "
            f"samples it picks the one with the earlier event {often(scores.c_index)}, where guessing gives "
            f"50%, and an integrated Brier score of {brief(scores.integrated_brier)} ({least} to {most})"
        )

    def baseline_in_words(self, scores: pd.Series) -> str:
        return f"a C-index of {scores.c_index:.2f}"
