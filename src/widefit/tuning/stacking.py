"""Weights for several models from their held-out linear predictors under a family's loss."""

from typing import NamedTuple

import numpy as np

from widefit._core.arrays import Array, shares
from widefit.families import Family

_NEGLIGIBLE = 0.01  # A lighter member is not worth its place in the saved model.
_FAR = 3.0  # in median misses: beyond it, a row's influence on the weights stops growing
_MOST_FAR = 0.1  # A larger share of far rows is the target's own tail, as where most values are zero.


def as_independent_rows(scores: Array, weights: Array, groups: Array | None) -> Array:
    """The weights, rescaled to add up to Kish's effective size: less, the more the scores of a group agree."""
    share = shares(weights)
    influences = share[:, None] * (scores - share @ scores)
    design_effect = 1.0
    if groups is not None and influences.any():
        influences /= np.abs(influences).max()
        design_effect = max(
            1.0, sum((np.bincount(groups, influence) ** 2).sum() for influence in influences.T) / (influences**2).sum()
        )
    return share / (share @ share) / design_effect


def agreement_within(values: Array, groups: Array, total: float) -> float:
    """The intraclass correlation: the share of the `total` variance that the rows of a group have in common."""
    sizes = np.bincount(groups)
    if len(sizes) == len(groups) or not total:
        return 0.0
    within = np.sum((values - (np.bincount(groups, values) / sizes)[groups]) ** 2) / (len(groups) - len(sizes))
    return max(0.0, 1 - within / total)


class WeightPrior(NamedTuple):
    """A Dirichlet prior on the weights, which counts as much as `rows` rows.

    A model that is `temperature` behind the best in held-out log-likelihood keeps about a third of its share of it.
    """

    rows: float
    temperature: float


class StackingRows(NamedTuple):
    """The rows on which models are judged. `weights` add up to the number of independent rows that they are worth."""

    family: Family
    y: Array
    weights: Array

    @classmethod
    def of(cls, family: Family, y: Array, weights: Array, groups: Array | None) -> StackingRows:
        return cls(family, y, as_independent_rows(family.scores(y, weights), weights, groups))

    def _losses(self, eta: Array) -> Array:
        """Minus the log-likelihood of each row."""
        return self.family.losses(self.y, self.family.response(eta), self.weights) / self.family.deviance_scale

    def misfit(self, eta: Array) -> float:
        return float(self.weights @ self._losses(eta))

    def dispersion(self, eta: Array) -> float:
        return max(2 * self.misfit(eta) / self.weights.sum(), 1e-300) if self.family.has_dispersion else 1.0

    def resistant(self, etas: Array) -> StackingRows:
        """A row that every model misses by far says little about the others, and must not decide alone."""
        if not self.family.has_dispersion:
            return self
        misses = np.mean([np.sqrt(np.abs(self._losses(eta))) for eta in etas], axis=0)
        return self._replace(weights=self.weights * resistance(misses))


def resistance(misses: Array) -> Array:
    """Factors for the rows' weights, under which no squared miss counts for more than that of a far one."""
    far = max(_FAR * np.median(misses), np.quantile(misses, 1 - _MOST_FAR))
    return 1 / np.clip(misses / (far or np.inf), 1, 1e3) ** 2


def clear_bias(errors: Array, counts: Array) -> float:
    """The mean of the errors, shrunk by its variance (James and Stein). `counts` add up to the independent rows.

    A fit that discounts outliers falls short of the mean of a skewed target. One gross error gives about 0 here,
    and k like ones on the same side give all but 1 / k of their effect on the mean.
    """
    mean = np.average(errors, weights=counts)
    variance = np.average((errors - mean) ** 2, weights=counts) / counts.sum()
    return float(mean - variance / mean) if mean**2 > variance else 0.0


def _likeliest_weights(held: StackingRows, etas: Array, counts: Array) -> Array:
    """Minimise misfit / dispersion - sum(counts * log(weights)) over weights that sum to 1, by Newton's method."""
    weights = shares(counts)
    for _ in range(100):
        eta = np.tensordot(weights, etas, 1)
        dispersion = held.dispersion(eta)
        slope, curvature = held.family.quadratic(held.y, eta, held.weights)
        departures = (etas - eta).reshape(len(etas), -1)
        gradient = -departures @ slope.ravel() / dispersion - counts / weights
        hessian = (departures * curvature.ravel()) @ departures.T / dispersion + np.diag(counts / weights**2)
        free, level = np.linalg.lstsq(hessian * np.outer(weights, weights), np.c_[gradient * weights, weights])[0].T
        growth = level * (free @ weights) / (level @ weights) - free
        step = growth * weights / max(1.0, -growth.min() / 0.9)
        before = held.misfit(eta) / dispersion - counts @ np.log(weights)
        while np.abs(step).max() > 1e-9:
            trial = weights + step
            if held.misfit(np.tensordot(trial, etas, 1)) / dispersion - counts @ np.log(trial) <= before:
                break
            step /= 2
        weights = weights + step
        if np.abs(step).max() < 1e-7:
            break
    return shares(weights)


def _credit(held: StackingRows, etas: Array, temperature: float) -> Array:
    """Each model's held-out likelihood beside the best one's, softened."""
    misfits = np.array([held.misfit(eta) for eta in etas])
    if held.family.has_dispersion:
        misfits = held.weights.sum() / 2 * np.log(misfits + np.finfo(float).tiny)
    return np.exp((misfits.min() - misfits) / temperature)


def stack(held: StackingRows, etas: Array, portions: Array, prior: WeightPrior) -> Array:
    """Non-negative weights with sum 1 for etas (models x rows x outputs), which share the prior in `portions`.

    The best-fitting weights are noisy on few rows. The prior spreads them over the models that do about equally well.
    """
    if not np.ptp(etas, axis=0).any():
        return shares(portions)
    held = held.resistant(etas)
    counts = prior.rows * np.maximum(shares(portions * _credit(held, etas, prior.temperature)), 1e-5)
    weights = _likeliest_weights(held, etas, counts)
    kept = weights >= min(_NEGLIGIBLE, weights.max())
    if not kept.all():
        weights[kept] = _likeliest_weights(held, etas[kept], counts[kept])
    return weights * kept
