"""What the other features say about one feature's variance and shape, by empirical Bayes."""

import numpy as np
from scipy.optimize import brentq
from scipy.special import digamma, fdtr, polygamma

from widefit._core.arrays import Array

_FEWEST_FEATURES = 30  # from which a prior is estimated well enough to be taken as known
_MOST_BINS, _BIN_FEATURES = 20, 200  # A bin's mean has a fourteenth of one feature's error.
_MOST_PRIOR_FREEDOM = 1e4  # as good as infinite
_ALIEN = 1e-3  # the tail probability beyond which a variance is not of the prior's kind, as with another unit
# Variances that differ less than half as much as sampling alone would make them were scaled, or are of near copies.
# They then tell nothing new about each other.
_TOO_ALIKE = 0.5


def shrunk(values: Array, noises: Array) -> tuple[Array, Array]:
    """Estimates drawn to their mean, as far as their sampling variances explain their spread; and the share kept."""
    if len(values) < _FEWEST_FEATURES:
        return values, np.ones_like(values)
    mean = values.mean(axis=0)
    real = np.maximum(values.var(axis=0) - noises.mean(axis=0), 0) + 1e-12
    kept = real / (real + noises)
    return mean + kept * (values - mean), kept


def _trend(values: Array, means: Array) -> Array:
    """A broken line through the averages of bins of features with like means."""
    bins = np.array_split(np.argsort(means), np.clip(len(means) // _BIN_FEATURES, 1, _MOST_BINS))
    return np.interp(means, [means[own].mean() for own in bins], [values[own].mean() for own in bins])


def moderated(variances: Array, freedom: Array, means: Array) -> tuple[Array, Array]:
    """Posterior variances and their degrees of freedom, under Smyth's prior with a scale that follows the mean."""
    if len(variances) < _FEWEST_FEATURES:
        return variances, freedom
    distinct, places = np.unique(freedom / 2, return_inverse=True)
    logs = np.log(variances) - (digamma(distinct) - np.log(distinct))[places]
    trend = _trend(logs, means)
    spread, sampling = np.mean((logs - trend) ** 2), polygamma(1, distinct)[places].mean()
    if spread < _TOO_ALIKE * sampling:
        return variances, freedom
    excess = max(spread - sampling, 2 / _MOST_PRIOR_FREEDOM)
    half = brentq(lambda half: polygamma(1, half) - excess, 1e-6, _MOST_PRIOR_FREEDOM)
    priors = np.exp(trend + digamma(half) - np.log(half))
    places = fdtr(freedom, 2 * half, variances / priors)
    added = np.where(np.minimum(places, 1 - places) > _ALIEN, 2 * half, 0)
    return (freedom * variances + added * priors) / (freedom + added), freedom + added
