"""Counts, with negative binomial intervals."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.optimize import minimize_scalar
from scipy.special import betaln, nbdtrik, xlogy

from widefit._core.arrays import Array
from widefit._core.wording import brief
from widefit.comparison.targets.base import HeldOut, OutputOptions, Target
from widefit.models.records import saved

_DISPERSIONS = (1e-6, 1e2)  # From all but Poisson to a spread of ten times the mean.


@saved("count_intervals")
class CountIntervals(NamedTuple):
    """A count with the predicted mean m has variance m + dispersion m². That includes the error of the prediction."""

    dispersion: float

    def columns(self, prediction: Array, request: OutputOptions) -> dict[str, Any]:
        size, tail = 1 / self.dispersion, (1 - request.checked_level()) / 2
        lower, upper = (np.ceil(nbdtrik(share, size, size / (size + prediction))) for share in (tail, 1 - tail))
        return {"predicted": prediction, "lower": lower, "upper": upper}

    def tolerance(self) -> float:
        return max(0.1, float(np.sqrt(np.log1p(self.dispersion))))


class CountTarget(Target):
    def output(self, held_out: HeldOut, prediction: Array, times: Array | None = None) -> CountIntervals:
        y = held_out.y

        def misfit(log_dispersion: float) -> float:
            size = np.exp(-log_dispersion)
            share = prediction / (size + prediction)
            ways = -betaln(size, y + 1) - np.log(size + y)
            return -float(held_out.weights @ (ways + size * np.log1p(-share) + xlogy(y, share)))

        return CountIntervals(float(np.exp(minimize_scalar(misfit, bounds=np.log(_DISPERSIONS)).x)))

    def in_words(self, scores: pd.Series, interval: Callable[[str], tuple[float, float]]) -> str:
        low, high = map(brief, interval("deviance"))
        return (
            f"a Poisson deviance of {brief(scores.deviance)} (95% interval {low} to {high}) "
            f"and a mean absolute error of {brief(scores.mae)}"
        )

    def baseline_in_words(self, scores: pd.Series) -> str:
        return f"a deviance of {brief(scores.deviance)}"
