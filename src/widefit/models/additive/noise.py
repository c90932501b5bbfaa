"""Noise that may be heavy-tailed: each row's variance is inflated by a factor drawn from one of a few laws."""

from typing import Any, NamedTuple

import numpy as np

from widefit._core.arrays import Array
from widefit.models.additive.likelihood import TermsFit
from widefit.models.additive.prior import INFLATIONS, LAW_PRIOR, LAWS


class Noise(NamedTuple):
    inflation: Array
    law: int
    log_prior: float  # less the log chance of this draw, so that the inflations are as good as integrated out


def pick(log_weights: Array, rng: np.random.Generator) -> tuple[Any, ...]:
    """The index of a cell, drawn in proportion to its weight."""
    return np.unravel_index((log_weights + rng.gumbel(size=log_weights.shape)).argmax(), log_weights.shape)


def _densities(fit: TermsFit, variances: Array) -> Array:
    """The density of each row's leave-one-out error: noise variances x rows x INFLATIONS."""
    uncertainty = np.maximum(1 / fit.precisions - 1 / fit.background.weights, 0)
    precision = 1 / (variances[:, None, None] * (uncertainty[:, None] + INFLATIONS))
    exponents = precision * (-0.5 * (fit.gradient / fit.precisions) ** 2)[:, None]
    return np.exp(np.maximum(exponents, -500.0, out=exponents), out=exponents) * np.sqrt(precision)


def draw_noise(fit: TermsFit, rng: np.random.Generator, shrinkages: Array) -> Noise:
    """Judged by leave-one-out errors, so that a flexible term cannot hide an outlier by passing through it.

    The law is drawn together with a factor on the noise variance, from `shrinkages`: heavier tails need a narrower
    core.
    """
    power = fit.background.target.power
    density = _densities(fit, fit.noise * shrinkages)
    likelihood = density @ LAWS.T
    k, law = pick(power @ np.log(likelihood) + LAW_PRIOR, rng)
    if law == 0:
        return Noise(np.ones(len(power)), 0, float(LAW_PRIOR[0]))
    chances = density[k] * LAWS[law] / likelihood[k, :, law, None]
    level = (chances.cumsum(axis=1) < (1 - 1e-9) * rng.random((len(power), 1))).sum(axis=1)
    log_ratio = np.log(LAWS[law, level] / chances[np.arange(len(level)), level])
    return Noise(INFLATIONS[level], int(law), float(LAW_PRIOR[law] + power @ log_ratio))
