"""A number, under squared error."""

from dataclasses import dataclass

import numpy as np

from widefit._core.arrays import Array
from widefit.families.base import Family
from widefit.families.batched import BatchedLikelihood
from widefit.families.likelihood import GAUSSIAN, Likelihood


def floor(y: Array) -> float:
    """A target that was never negative is taken to be an amount."""
    return 0.0 if y.min() >= 0 else -np.inf


def errors(y: Array, prediction: Array, weights: Array) -> dict[str, float]:
    residuals = np.abs(y - prediction)
    return {
        "rmse": float(np.sqrt(np.average(residuals**2, weights=weights))),
        "mae": float(np.average(residuals, weights=weights)),
    }


@dataclass(frozen=True)
class Numeric(Family):
    name = "numeric"
    loss = "mse"
    loss_label = "mean squared error"
    baseline_label = "the mean"
    has_dispersion = True
    is_least_squares = True

    def null(self, y: Array, weights: Array) -> Array:
        return np.array([np.average(y, weights=weights)])

    def limits(self, y: Array, weights: Array) -> tuple[float, float]:
        """The training range, widened by itself each way."""
        return max(y.min() - np.ptp(y), floor(y)), y.max() + np.ptp(y)

    def batched(self, y: Array) -> BatchedLikelihood:
        return BatchedLikelihood(y)

    def likelihood(self, y: Array, weights: Array) -> Likelihood:
        return Likelihood.of(GAUSSIAN, y, weights / weights.sum())

    def losses(self, y: Array, prediction: Array, weights: Array | None = None) -> Array:
        return (y - prediction) ** 2

    def without(self, y: Array, weights: Array, baseline: Array) -> tuple[Array, Array]:
        return y - baseline, weights

    def metrics(self, y: Array, prediction: Array, weights: Array, parts: Array) -> dict[str, float]:
        covariance = np.cov(y, prediction, aweights=weights, ddof=0)
        variance = covariance[0, 0] if np.ptp(y) > 0 else np.nan
        spread = np.sqrt(covariance[1, 1]) if np.ptp(prediction) > 0 else np.nan
        return errors(y, prediction, weights) | {
            "r2": float(1 - self.mean_loss(y, prediction, weights) / variance),
            "correlation": float(covariance[0, 1] / np.sqrt(variance) / spread),
        }

    def sample(self, eta: Array, rng: np.random.Generator) -> Array:
        return eta[:, 0] + rng.standard_normal(len(eta))
