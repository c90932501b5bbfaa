"""The families' likelihoods with their full second derivatives, for many small regressions at once."""

from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit

from widefit._core.arrays import Array

_LARGEST_ETA = 100.0


def _exp(eta: Array) -> Array:
    return np.exp(np.clip(eta, -_LARGEST_ETA, _LARGEST_ETA))


class BatchedDesign(NamedTuple):
    """The columns x rows that all regressions share, then regressions x columns x rows of their own.

    An array of regressions x rows may have one line that stands for all.
    """

    shared: Array
    own: Array

    def times(self, coefficients: Array) -> Array:
        return self.combined(coefficients[:, None])[:, 0]

    def combined(self, mixtures: Array) -> Array:
        """Regressions x mixtures x rows, from regressions x mixtures x columns."""
        count = len(self.shared)
        result = np.einsum("bmc,bci->bmi", mixtures[:, :, count:], self.own)
        result += np.tensordot(mixtures[:, :, :count], self.shared, 1)
        return result

    def products(self, values: Array) -> Array:
        shared = np.broadcast_to(values @ self.shared.T, (len(self.own), len(self.shared)))
        return np.hstack([shared, (self.own @ values[:, :, None])[:, :, 0]])

    def gram(self, weights: Array) -> Array:
        count = len(self.shared)
        gram = np.empty((len(self.own), *[count + self.own.shape[1]] * 2))
        for column, values in enumerate(self.shared):
            gram[:, column, :count] = weights @ (self.shared * values).T
        weighted = self.own * weights[:, None]
        gram[:, count:, :count] = np.tensordot(weighted, self.shared.T, 1)
        gram[:, :count, count:] = gram[:, count:, :count].swapaxes(1, 2)
        gram[:, count:, count:] = weighted @ self.own.swapaxes(1, 2)
        return gram


class BatchedLikelihood:
    """Least squares, and what the other likelihoods share with it."""

    is_quadratic = True
    has_dispersion = True
    can_separate = False  # whether a few terms may fit the rows perfectly

    def __init__(self, y: Array) -> None:
        self.y = y

    def intercept(self, weights: Array) -> float:
        return float(np.average(self.y, weights=weights))

    def value(self, eta: Array, weights: Array) -> Array:
        return -(weights * (self.y - eta) ** 2).sum(axis=1) / 2

    def residuals(self, eta: Array, weights: Array) -> tuple[Array, Array]:
        """The first derivative by eta, and minus the second."""
        return weights * (self.y - eta), weights

    def derivatives(self, design: BatchedDesign, eta: Array, weights: Array) -> tuple[Array, Array]:
        """The gradient and the information."""
        residuals, curvatures = self.residuals(eta, weights)
        return design.products(residuals), design.gram(curvatures)

    def contributions(self, columns: Array, eta: Array, weights: Array) -> Array:
        """Each row's part of the gradient along some columns."""
        return columns * self.residuals(eta, weights)[0][:, None]

    def shape_covariates(self, weights: Array) -> Array:
        """Columns x rows on which the shape of the residuals depends, and so the mean of winsorised ones."""
        return np.zeros((0, len(weights)))

    def relative_dispersions(self, eta: Array, weights: Array) -> Array:
        """How each row's dispersion differs from the others', judged at the model without features."""
        return np.ones(1)


class Logistic(BatchedLikelihood):
    is_quadratic = False
    has_dispersion = False
    can_separate = True

    def intercept(self, weights: Array) -> float:
        return float(logit(np.clip(super().intercept(weights), 1e-9, 1 - 1e-9)))

    def value(self, eta: Array, weights: Array) -> Array:
        return (weights * (self.y * eta - np.logaddexp(0, eta))).sum(axis=1)

    def residuals(self, eta: Array, weights: Array) -> tuple[Array, Array]:
        chance = expit(eta)
        return weights * (self.y - chance), weights * chance * (1 - chance)


class Poisson(BatchedLikelihood):
    is_quadratic = False

    def intercept(self, weights: Array) -> float:
        return float(np.log(max(super().intercept(weights), 1e-300)))

    def value(self, eta: Array, weights: Array) -> Array:
        return (weights * (self.y * eta - _exp(eta))).sum(axis=1)

    def residuals(self, eta: Array, weights: Array) -> tuple[Array, Array]:
        expected = weights * _exp(eta)
        return weights * self.y - expected, expected

    def shape_covariates(self, weights: Array) -> Array:
        return np.log(weights)[None]

    def relative_dispersions(self, eta: Array, weights: Array) -> Array:
        """The negative binomial's, if exposures or covariates vary the mean and the dispersion clearly follows."""
        residuals, expected = self.residuals(eta, weights)
        squares = residuals**2 / np.maximum(expected, 1e-300)
        if np.ptp(expected) < 1e-6 * expected.mean() or not np.ptp(squares):
            return np.ones(1)
        if np.corrcoef(np.sqrt(squares), expected.argsort().argsort())[0, 1] * np.sqrt(len(eta)) < 2:
            return np.ones(1)
        return 1 + max(np.sum(squares - 1) / expected.sum(), 0) * expected


class Cox(BatchedLikelihood):
    """The partial likelihood with Efron's ties: each of a time's events sees a further share of them removed."""

    is_quadratic = False
    has_dispersion = False

    def __init__(self, y: Array) -> None:
        self.y = y[:, 1]
        self.order = np.lexsort((y[:, 1], -y[:, 0]))  # latest first, and of equal times the censored first
        self.events = self.order[self.y[self.order] > 0]
        times = y[self.events, 0]
        self.is_tied = len(np.unique(times)) < len(times)
        self.last_at_risk = np.searchsorted(-y[self.order, 0], -times, side="right") - 1
        self.first_seen = np.searchsorted(-times, -y[:, 0])  # of each row, the latest event at which it is at risk
        _, self.starts, self.time_of = np.unique(-times, return_index=True, return_inverse=True)

    def intercept(self, weights: Array) -> float:
        return 0.0

    def _tied(self, of_events: Array) -> Array:
        return np.add.reduceat(of_events, self.starts, axis=-1)[..., self.time_of]

    def _ties(self, weights: Array) -> tuple[Array, Array]:
        """Each event's weight, which is the mean of its time's, and the share of that time's events gone before it."""
        own = weights[:, self.events]
        if not self.is_tied:
            return own, np.zeros_like(own)
        counted = own > 0
        sizes = np.maximum(self._tied(1.0 * counted), 1)
        earlier = counted.cumsum(axis=1) - counted
        return counted * self._tied(own) / sizes, counted * (earlier - earlier[:, self.starts][:, self.time_of]) / sizes

    def _at_risk(self, values: Array, gone: Array) -> Array:
        sums = values[..., self.order].cumsum(axis=-1)[..., self.last_at_risk]
        return sums - gone * self._tied(values[..., self.events]) if self.is_tied else sums

    def _accumulated(self, steps: Array, gone: Array) -> Array:
        """For each row, the sum of the steps of the events at which it is at risk."""
        totals = np.zeros((*steps.shape[:-1], steps.shape[-1] + 1))
        np.cumsum(steps[..., ::-1], axis=-1, out=totals[..., -2::-1])
        totals = totals[..., self.first_seen]
        if self.is_tied:
            totals[..., self.events] -= self._tied(gone * steps)
        return totals

    def _risk(self, eta: Array, weights: Array) -> tuple[Array, Array, Array, Array]:
        hazards = weights * _exp(eta)
        shares, gone = self._ties(weights)
        return hazards, shares, gone, np.maximum(self._at_risk(hazards, gone), 1e-300)

    def value(self, eta: Array, weights: Array) -> Array:
        _, shares, _, at_risk = self._risk(eta, weights)
        return (weights * self.y * eta).sum(axis=1) - (shares * np.log(at_risk)).sum(axis=1)

    def residuals(self, eta: Array, weights: Array) -> tuple[Array, Array]:
        hazards, shares, gone, at_risk = self._risk(eta, weights)
        expected = hazards * self._accumulated(shares / at_risk, gone)
        return weights * self.y - expected, expected

    def derivatives(self, design: BatchedDesign, eta: Array, weights: Array) -> tuple[Array, Array]:
        hazards, shares, gone, at_risk = self._risk(eta, weights)
        expected = hazards * self._accumulated(shares / at_risk, gone)
        shared, own = (self._at_risk(columns * hazards[:, None], gone[:, None]) for columns in design)
        means = np.concatenate([np.broadcast_to(shared, (len(own), *shared.shape[1:])), own], axis=1)
        means *= (np.sqrt(shares) / at_risk)[:, None]
        return design.products(weights * self.y - expected), design.gram(expected) - means @ means.swapaxes(1, 2)

    def contributions(self, columns: Array, eta: Array, weights: Array) -> Array:
        """The score residuals, in which a column counts from its mean over those at risk."""
        hazards, shares, gone, at_risk = (values[:, None] for values in self._risk(eta, weights))
        means = self._at_risk(columns * hazards, gone) / at_risk
        result = super().contributions(columns, eta, weights) + hazards * self._accumulated(
            means * shares / at_risk, gone
        )
        result[..., self.events] -= shares * means
        return result
