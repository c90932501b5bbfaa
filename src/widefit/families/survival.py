"""Right-censored times, under Cox's partial likelihood. `y` has the columns time and event (1) or censoring (0)."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.optimize import brentq
from scipy.special import ndtri

from widefit._core.arrays import Array
from widefit.families.base import Family
from widefit.families.batched import Cox
from widefit.families.likelihood import COX, LARGEST_ETA, Likelihood, RiskSets
from widefit.families.ranks import concordance


def _relative_hazard(risk: Array) -> Array:
    return np.exp(np.clip(risk, -LARGEST_ETA, LARGEST_ETA))


def _risk_sets(y: Array, weights: Array, hazards: Array) -> tuple[Array, Array, Array, Array]:
    """The distinct times, each row's place among them, and at each the weight of the events and the hazard at risk."""
    times, place = np.unique(y[:, 0], return_inverse=True)
    at_risk = np.bincount(place, weights * hazards)[::-1].cumsum()[::-1]
    return times, place, np.bincount(place, weights * y[:, 1]), np.where(at_risk > 0, at_risk, np.inf)


def _event_terms(y: Array, weights: Array, *, efron: bool) -> RiskSets:
    """With Efron's method, a row counts as one of the tied whatever its weight, as in R's coxph."""
    order = np.lexsort((y[:, 1], -y[:, 0]))
    order = order[weights[order] > 0]
    events = np.flatnonzero(y[order, 1])
    _, first, tie, sizes = np.unique(y[order[events], 0], return_index=True, return_inverse=True, return_counts=True)
    start, size = events[first][tie], sizes[tie]
    mean_weight = np.bincount(tie, weights[order[events]])[tie] / size
    return RiskSets(order, np.column_stack([start, start + size]), (events - start) / size * efron, mean_weight)


class Baseline(NamedTuple):
    """The cumulative hazard of a row with risk 0, which steps up at `times`."""

    times: Array
    cumulative_hazard: Array

    @classmethod
    def breslow(cls, y: Array, risk: Array, weights: Array) -> Baseline:
        times, _, events, at_risk = _risk_sets(y, weights, _relative_hazard(risk))
        return cls(times[events > 0], (events / at_risk).cumsum()[events > 0])

    @classmethod
    def efron(cls, y: Array, risk: Array, weights: Array) -> Baseline:
        sets = _event_terms(y, weights, efron=True)
        without_ties, with_ties = np.r_[0.0, (weights * _relative_hazard(risk))[sets.order].cumsum()][sets.bounds.T]
        steps = sets.weights / (sets.fractions * without_ties + (1 - sets.fractions) * with_ties)
        times, place = np.unique(y[sets.order[sets.bounds[:, 0]], 0], return_inverse=True)
        return cls(times, np.bincount(place, steps).cumsum())

    def survival(self, risk: Array, times: Array) -> Array:
        """Rows x times of the probability of no event up to and including each time."""
        hazard = np.r_[0.0, self.cumulative_hazard][np.searchsorted(self.times, times, side="right")]
        return np.exp(-np.outer(_relative_hazard(risk), hazard))


def kaplan_meier(y: Array, weights: Array, at: Array, *, of_censoring: bool = False) -> Array:
    """The product-limit estimate at some times. For the censoring's own curve, events at a tied time come first."""
    times, place, events, at_risk = _risk_sets(y, weights, np.ones(len(y)))
    if of_censoring:
        events, at_risk = np.bincount(place, weights * (1 - y[:, 1])), at_risk - events
    hazard = np.divide(events, at_risk, out=np.zeros(len(times)), where=events > 0)
    return np.r_[1.0, np.cumprod(1 - np.minimum(hazard, 1))][np.searchsorted(times, at, side="right")]


def brier_times(y: Array) -> Array:
    """Evenly spaced over the central 80% of follow-up, beyond which too few rows are left to weight."""
    first, last = np.quantile(y[:, 0], [0.1, 0.9])
    return np.linspace(first, last, 50)


def brier_losses(y: Array, survival: Array, times: Array, weights: Array) -> Array:
    """Each row's Brier score, weighted by the inverse chance of being uncensored and averaged over the times.

    An event comes before the censorings at its time, so its chance is that just before.
    """
    own, common = (kaplan_meier(y, weights, at, of_censoring=True) for at in (np.nextafter(y[:, 0], -1), times))
    had_event = (y[:, :1] <= times) * y[:, 1:] / np.where(own > 0, own, np.inf)[:, None]
    event_free = (y[:, :1] > times) / np.where(common > 0, common, np.inf)
    scores = had_event * survival**2 + event_free * (1 - survival) ** 2
    return np.trapezoid(scores, times) / np.ptp(times) if np.ptp(times) else scores[:, 0]


@dataclass(frozen=True)
class Survival(Family):
    name = "survival"
    loss = "deviance"
    loss_label = "partial-likelihood deviance"
    baseline_label = "one curve for everyone"
    has_dispersion = False
    has_intercept = False

    censored: float = 0.5  # the share of times that `sample` censors

    def strata(self, y: Array) -> Array:
        return y[:, 1].astype(np.intp)

    def null(self, y: Array, weights: Array) -> Array:
        return np.zeros(1)

    def limits(self, y: Array, weights: Array) -> tuple[float, float]:
        """n rows cannot show a hazard that is more than about n times the average, or less than an n-th of it."""
        return -float(np.log(len(y))), float(np.log(len(y)))

    def regression_scores(self, y: Array, weights: Array) -> Array:
        """Peto and Prentice's, which are bounded, and suit the converging hazards that unmeasured risks leave."""
        scores = (1 + y[:, 1]) * kaplan_meier(y, weights, y[:, 0]) - 1
        return scores[:, None] - np.average(scores, weights=weights)

    def score_slope(self, y: Array, weights: Array) -> float:
        """A rank score moves with eta by about its own variance."""
        return 1 / max(np.average(self.regression_scores(y, weights)[:, 0] ** 2, weights=weights), 1 / len(y))

    def contrasts(self, y: Array) -> dict[int, Array]:
        return {-1: y} if np.ptp(y, axis=0).any() and y[:, 1].any() else {}

    def latent(self, y: Array) -> tuple[Array, Array]:
        """From the Kaplan-Meier curve, high for early events. A censored time gives only an upper bound."""
        time, event = y.T
        after, before = (ndtri(kaplan_meier(y, np.ones(len(y)), at)) for at in (time, np.nextafter(time, -np.inf)))
        return np.where(event > 0, after, -np.inf), np.where(event > 0, before, after)

    def batched(self, y: Array) -> Cox:
        return Cox(y)

    def quadratic(self, y: Array, eta: Array, weights: Array) -> tuple[Array, Array]:
        """With Breslow's ties. The first derivative is the weighted martingale residual."""
        hazards = _relative_hazard(eta[:, 0] - np.median(eta))
        _, place, events, at_risk = _risk_sets(y, weights, hazards)
        expected = weights * hazards * (events / at_risk).cumsum()[place]
        curvature = expected - (weights * hazards) ** 2 * (events / at_risk**2).cumsum()[place]
        return (weights * y[:, 1] - expected)[:, None], np.maximum(curvature, 0)[:, None]

    def likelihood(self, y: Array, weights: Array, *, efron: bool = False) -> Likelihood:
        weights = weights / weights.sum()
        sets = _event_terms(y, weights, efron=efron)
        tied_weight = sets.weights * (sets.bounds[:, 1] - sets.bounds[:, 0])
        saturated = -sets.weights @ np.log(tied_weight * (1 - sets.fractions))
        return Likelihood.of(COX, y[:, 1], weights, 2 * saturated, sets)

    def losses(self, y: Array, prediction: Array, weights: Array | None = None) -> Array:
        """Terms that sum to the deviance of Breslow's partial likelihood over all these rows.

        They are those of the equivalent Poisson model, so a censored row carries its own share and the terms are
        nearly independent, as a standard error needs.
        """
        hazards = _relative_hazard(prediction - np.median(prediction))
        _, place, events, at_risk = _risk_sets(y, np.ones(len(y)) if weights is None else weights, hazards)
        steps = events / at_risk
        fitted = np.log(hazards * steps[place], out=np.zeros(len(y)), where=steps[place] > 0)
        return 2 * (hazards * steps.cumsum()[place] - y[:, 1] * (1 + fitted))

    def metrics(
        self, y: Array, prediction: Array, weights: Array, parts: Array, curves: Callable[[Array], Array] | None = None
    ) -> dict[str, float]:
        """`curves` gives each row's survival at some times, if the model has its own."""
        times = brier_times(y)
        survival = curves(times) if curves else self.curves(y, prediction, weights, parts, times)
        losses = brier_losses(y, survival, times, weights)
        return {
            "c_index": concordance(y[:, 0], y[:, 1], prediction, weights, parts),
            "integrated_brier": float(np.average(losses, weights=weights)),
        }

    def curves(self, y: Array, risk: Array, weights: Array, parts: Array, times: Array) -> Array:
        """Survival curves for held-out risks. Each part's baseline hazard comes from the other parts, if any."""
        survival = np.empty((len(y), len(times)))
        for part in np.unique(parts):
            own = parts == part
            others = own if own.all() else ~own
            survival[own] = Baseline.breslow(y[others], risk[others], weights[others]).survival(risk[own], times)
        return survival

    def sample(self, eta: Array, rng: np.random.Generator) -> Array:
        """Exponential times, censored independently at the rate that is expected to censor the stated share."""
        hazards = _relative_hazard(eta[:, 0])
        time, limit = rng.exponential(size=(2, len(eta)))
        time /= hazards
        if not self.censored:
            return np.column_stack([time, np.ones(len(eta))])
        span = LARGEST_ETA + 50
        limit /= np.exp(
            brentq(lambda log_rate: np.mean(1 / (1 + hazards / np.exp(log_rate))) - self.censored, -span, span)
        )
        return np.column_stack([np.minimum(time, limit), time <= limit])
