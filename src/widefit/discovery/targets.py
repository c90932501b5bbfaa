"""Every kind of target as a normal response that is seen exactly, or only to lie between two bounds."""

from dataclasses import replace
from typing import NamedTuple, cast

import numpy as np
from scipy.special import ndtr, ndtri

from widefit._core.arrays import Array
from widefit.discovery.samples import AnalysisRows
from widefit.families import Classes, Family
from widefit.matrix.scaling import centred, orthonormal

_HEAP = 0.2  # With this share of rows on one value, such as a detection limit, only the order of a number is used.
_MOST_UNDERSTATED = 1.2  # Errors that are a tenth too small are within the margin that the error rate keeps.
_WORTH_WARPING = 4.0  # the log odds against a warp, which is chosen among several


class LatentResponse(NamedTuple):
    """Bounds on the normal response. Where they are the same array, it is seen exactly."""

    lower: Array
    upper: Array
    log_jacobian: float = 0.0  # with the log prior of the warp, so that scales of one target can be compared

    @property
    def exact(self) -> bool:
        return self.lower is self.upper

    def start(self) -> Array:
        """The response, or its median between the bounds when nothing is known."""
        return self.lower if self.exact else ndtri((ndtr(self.lower) + ndtr(self.upper)) / 2)

    def draw(self, mean: Array, deviation: Array, rng: np.random.Generator) -> Array:
        """Truncated normal draws, taken in the lower tail, where the distribution function keeps its precision."""
        low = (self.lower - mean) / deviation
        high = (self.upper - mean) / deviation
        side = np.where(low > -high, -1.0, 1.0)
        start = ndtr(side * low)
        chance = start + rng.random(mean.shape) * (ndtr(side * high) - start)
        return mean + deviation * np.clip(side * ndtri(np.clip(chance, 1e-300, 1 - 1e-16)), low, high)


class LatentRegression(NamedTuple):
    """One response to explain. Of several `scales`, the sampler takes the one that fits best."""

    scales: list[LatentResponse]
    covariates: Array
    precisions: Array
    label: int = -1  # the class that is set against the rest, where there are more than two


def _scales(y: Array, covariates: Array) -> list[LatentResponse]:
    """The target as it is, and the warp that looks most normal if it is clearly better.

    Both are kept, because a target may be skewed only through a skewed feature on which it depends along a line.
    """
    y = (y - np.median(y)) / np.subtract(*np.quantile(y, [0.75, 0.25]))
    pivots = np.r_[0.0, np.repeat([y.min(), 0.0, y.max()], 4)]
    tightness = np.r_[1e-9 / np.ptp(y), np.tile([0.5, 1.5, 5.0, 25.0], 3)]
    stretched = (y - pivots[:, None]) * tightness[:, None]
    warped = centred(np.arcsinh(stretched))
    warped -= warped @ covariates @ covariates.T
    deviations = np.maximum(warped.std(axis=1), 1e-300)
    slopes = np.log(tightness[:, None] / np.hypot(1, stretched)).mean(axis=1)
    fits = (len(y) - 1 - covariates.shape[1]) * (slopes - np.log(deviations))
    fits[1:] -= _WORTH_WARPING
    standard = {k: warped[k] / deviations[k] for k in (0, int(fits.argmax()))}
    return [LatentResponse(values, values, fits[k]) for k, values in standard.items()]


def class_names(labels: Array, family: Family) -> list[str]:
    return [str(cast(Classes, family).labels[label]) for label in labels]


def _hidden(response: LatentResponse, samples: AnalysisRows, label: int = -1) -> LatentRegression:
    """A row's weight scales what the features add to its hidden response, and so the information that it has on them.

    The sampler multiplies every column by the weights' roots. The intercept and covariates are divided by them first,
    so that the model without features is right whatever the weights are.
    """
    precisions, covariates = samples.weights / samples.weights.mean(), samples.covariates
    if np.ptp(precisions) > 1e-9:
        fixed = np.vstack([np.ones(len(precisions)), covariates.T]) / np.sqrt(precisions)
        covariates = orthonormal(centred(fixed).T)
    return LatentRegression([response], covariates, precisions, label)


def _are_precisions(samples: AnalysisRows) -> bool:
    """Whether heavier rows are less noisy. If they only count for more, a few features could fit the heaviest's noise.

    The variance that a weighted score has is compared with the one that it would have under precisions.
    """
    weights = samples.weights / samples.weights.mean()
    residuals = samples.y - np.average(samples.y, weights=weights)
    squares = weights * (residuals - samples.covariates @ (samples.covariates.T @ residuals)) ** 2
    return bool(np.mean(weights * squares) <= _MOST_UNDERSTATED * squares.mean())


def latent_regressions(samples: AnalysisRows, family: Family) -> list[LatentRegression]:
    """What the sampler is to explain: nothing, if the target does not vary."""
    contrasts = family.contrasts(samples.y)
    if contrasts and family.is_least_squares:
        is_heaped = np.unique(samples.y, return_counts=True)[1].max() > max(_HEAP * len(samples.y), 1)
        if not is_heaped and _are_precisions(samples):
            scales = _scales(samples.y, samples.covariates)
            return [LatentRegression(scales, samples.covariates, samples.weights / samples.weights.mean())]
    if contrasts and samples.exposure is not None:
        # Only the order of the counts is used, so any dispersion is allowed for. The exposure acts as a covariate.
        contrasts = {-1: (samples.y * samples.exposure).astype(np.float32)}  # Rounding must not break ties.
        logs = centred(np.log(samples.exposure))
        covariates = orthonormal(np.column_stack([samples.covariates, logs, centred(logs**2)]))
        samples = replace(samples, covariates=covariates, weights=samples.weights / samples.exposure)
    return [_hidden(LatentResponse(*family.latent(target)), samples, label) for label, target in contrasts.items()]
