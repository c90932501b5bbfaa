"""Counts, under the Poisson likelihood with a log link. A count with an exposure is its rate, weighted by it."""

from dataclasses import dataclass

import numpy as np
from scipy.special import kl_div, xlogy

from widefit._core.arrays import Array
from widefit.families.base import Family
from widefit.families.batched import Poisson
from widefit.families.likelihood import LARGEST_ETA, POISSON, Likelihood
from widefit.families.numeric import errors

_SMALLEST_MEAN = 1e-10  # A mean of zero would make one count's deviance infinite.


@dataclass(frozen=True)
class Counts(Family):
    name = "counts"
    loss = "deviance"
    loss_label = "Poisson deviance"
    baseline_label = "the mean"
    has_dispersion = True

    def strata(self, y: Array) -> Array:
        """Where most counts are zero, no training set may be left without the others."""
        return (y > 0).astype(np.intp)

    def null(self, y: Array, weights: Array) -> Array:
        return self.link(np.array([np.average(y, weights=weights)]))[0]

    def limits(self, y: Array, weights: Array) -> tuple[float, float]:
        """No set of n rows can show that a rate is less than an n-th of their mean."""
        return float(np.average(y, weights=weights)) / len(y), 2 * y.max()

    def response(self, eta: Array) -> Array:
        return np.exp(np.minimum(eta[:, 0], LARGEST_ETA))

    def link(self, prediction: Array) -> Array:
        return np.log(np.maximum(prediction, _SMALLEST_MEAN))[:, None]

    def batched(self, y: Array) -> Poisson:
        return Poisson(y)

    def likelihood(self, y: Array, weights: Array) -> Likelihood:
        weights = weights / weights.sum()
        return Likelihood.of(POISSON, y, weights, 2 * weights @ (xlogy(y, y) - y))

    def losses(self, y: Array, prediction: Array, weights: Array | None = None) -> Array:
        return 2 * kl_div(y, np.maximum(prediction, _SMALLEST_MEAN))

    def regression_scores(self, y: Array, weights: Array) -> Array:
        """Logarithms, after adding half the mean so that zeros have one."""
        logs = np.log1p(2 * y / (np.average(y, weights=weights) or 1.0))
        return logs[:, None] - np.average(logs, weights=weights)

    def score_slope(self, y: Array, weights: Array) -> float:
        return 1.0

    def without(self, y: Array, weights: Array, baseline: Array) -> tuple[Array, Array]:
        """The baseline's rate acts as one more exposure, which is the same likelihood as an offset."""
        relative = np.maximum(baseline / np.average(baseline, weights=weights), _SMALLEST_MEAN)
        return y / relative, weights * relative

    def metrics(self, y: Array, prediction: Array, weights: Array, parts: Array) -> dict[str, float]:
        return errors(y, prediction, weights)

    def sample(self, eta: Array, rng: np.random.Generator) -> Array:
        return rng.poisson(self.response(eta)).astype(np.float64)
