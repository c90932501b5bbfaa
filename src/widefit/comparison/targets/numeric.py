"""Numbers, with conformal intervals whose width follows the prediction."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from widefit._core.arrays import Array
from widefit._core.errors import InputError
from widefit._core.wording import brief
from widefit.comparison.targets.base import HeldOut, OutputOptions, Target
from widefit.families import Counts
from widefit.families.numeric import floor
from widefit.models.line import fit_line
from widefit.models.records import saved
from widefit.tuning.stacking import agreement_within

# The spread of the log of an absolute error changes by about this much for a standard deviation of the prediction.
_PRIOR_TREND = 0.5


def _effective_rows(held_out: HeldOut, residuals: Array) -> float:
    """Between the number of groups and that of rows, by how much of their error the rows of a group share."""
    by_row = pd.DataFrame({"unit": held_out.units, "residual": residuals}).groupby(held_out.rows).mean()
    groups, means = pd.factorize(by_row.unit)[0], by_row.residual.to_numpy()
    size = len(groups) / (groups.max() + 1)
    return float(len(groups) / (1 + (size - 1) * agreement_within(means, groups, np.mean(means**2))))


@saved("intervals")
class Intervals(NamedTuple):
    """Errors scale with exp(trend z) sqrt(1 + (z / far)²), for a standardised prediction z within `span`."""

    errors: Array  # absolute held-out residuals over their scales
    rows: int
    units: float  # the number of independent rows that they are worth
    centre: float
    spread: float
    trend: float
    span: tuple[float, float]
    floor: float
    # Few rows lie at either end, so the model and the trend are least sure there. At this z the variance is doubled.
    far: float = 3.0

    def scale(self, prediction: Array) -> Array:
        z = (np.clip(prediction, *self.span) - self.centre) / self.spread
        return np.exp(self.trend * z) * np.hypot(1, z / self.far)

    def _quantile(self, level: float) -> float:
        """The conformal quantile: of n independent errors, the one of rank (n + 1) x level."""
        n = self.rows
        if (n + 1) * level - 1e-9 > n:
            most = np.floor(1000 * n / (n + 1)) / 1000
            raise InputError(f"{n} training rows cannot support --level {level:g}. The most is {most}.")
        reach = min(level, self.units / (self.units + 1))
        rank = np.ceil((n + n / self.units) * reach - 1e-9)
        # Few groups cannot reach a high level, and the rest of the way is as for a normal prediction interval.
        wanted, reached = stdtrit(self.units - 1, (1 + np.array([level, reach])) / 2)
        return float(np.quantile(self.errors, (rank - 0.5) / n, method="hazen") * wanted / reached)

    def columns(self, prediction: Array, request: OutputOptions) -> dict[str, Any]:
        half = self._quantile(request.checked_level()) * self.scale(prediction)
        return {"predicted": prediction, "lower": np.maximum(prediction - half, self.floor), "upper": prediction + half}

    def tolerance(self) -> float:
        return float(np.median(self.errors))


class NumericTarget(Target):
    def output(self, held_out: HeldOut, prediction: Array, times: Array | None = None) -> Intervals:
        errors = np.abs(held_out.y - prediction)
        low, high = np.quantile(prediction, [0.01, 0.99])
        inner = np.clip(prediction, low, high)
        trend, rows, units = 0.0, len(set(held_out.rows)), _effective_rows(held_out, held_out.y - prediction)
        if high > low and errors.any():
            # A Poisson fit is the usual quasi-likelihood for a mean that is log-linear. Scaled to mean 2, absolute
            # normal errors have about the variance that it assumes.
            standard = (inner[:, None] - inner.mean()) / inner.std()
            weights = held_out.weights_once * units / rows
            trend, _ = fit_line(Counts(), 2 * errors / errors.mean(), standard, weights, spread=_PRIOR_TREND)
        found = Intervals(
            errors, rows, max(2, units), inner.mean(), inner.std() or 1.0, trend, (low, high), floor(held_out.y)
        )
        return found._replace(errors=errors / found.scale(prediction))

    def in_words(self, scores: pd.Series, interval: Callable[[str], tuple[float, float]]) -> str:
        low, high = (brief(np.sqrt(limit)) for limit in interval("mse"))
        return f"an RMSE of {brief(scores.rmse)} (95% interval {low} to {high}) and an R² of {scores.r2:.2f}"

    def baseline_in_words(self, scores: pd.Series) -> str:
        return f"an RMSE of {brief(scores.rmse)}"
