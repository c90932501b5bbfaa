"""Every kind of target as a normal response that is seen exactly, or only to lie between two bounds."""

from typing import Any, NamedTuple

import numpy as np
from scipy.special import ndtr, ndtri

from widefit._core.arrays import Array
from widefit.discovery.samples import Samples
from widefit.families import Family
from widefit.families.survival import kaplan_meier
from widefit.matrix.scaling import centred, orthonormal

_HEAP = 0.2  # With this share of rows on one value, such as a detection limit, only the order of a number is used.
_WORTH_WARPING = 4.0  # the log odds against a warp, which is chosen among several


class Response(NamedTuple):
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


class Question(NamedTuple):
    """One response to explain. Of several `scales`, the sampler takes the one that fits best."""

    scales: list[Response]
    covariates: Array
    precisions: Array
    label: int = -1  # the class that is set against the rest, where there are more than two


def _ordered(values: Array) -> Response:
    _, place, counts = np.unique(values, return_inverse=True, return_counts=True)
    bounds = ndtri(np.r_[0, counts.cumsum()] / len(values))
    return Response(bounds[place], bounds[place + 1])


def _scales(y: Array, covariates: Array) -> list[Response]:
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
    return [Response(values, values, fits[k]) for k, values in standard.items()]


def _numeric(samples: Samples) -> list[Question]:
    heaped = np.unique(samples.y, return_counts=True)[1].max() > max(_HEAP * len(samples.y), 1)
    scales = [_ordered(samples.y)] if heaped else _scales(samples.y, samples.covariates)
    return [Question(scales, samples.covariates, samples.weights / samples.weights.mean())]


def contrasts(y: Array) -> Array:
    """The classes that are each set against the rest. Of two, that is the later one."""
    present = np.unique(y)
    return present if len(present) > 2 else present[1:]


def contrasted(y: Array, family: Family) -> list[Array]:
    """The target of each regression: with several outputs, every class against the rest."""
    return [1.0 * (y == label) for label in contrasts(y)] if family.outputs > 1 else [y]


def class_names(labels: Array, family: Any) -> list[str]:
    return [str(family.labels[label]) for label in labels]


def _hidden(response: Response, samples: Samples, label: int = -1) -> Question:
    """A row's weight scales what the features add to its hidden response, and so the information that it has on them.

    The sampler multiplies every column by the weights' roots. The intercept and covariates are divided by them first,
    so that the model without features is right whatever the weights are.
    """
    precisions, covariates = samples.weights / samples.weights.mean(), samples.covariates
    if np.ptp(precisions):
        fixed = np.vstack([np.ones(len(precisions)), covariates.T]) / np.sqrt(precisions)
        covariates = orthonormal(centred(fixed).T)
    return Question([response], covariates, precisions, label)


def _classes(samples: Samples) -> list[Question]:
    return [_hidden(_ordered(samples.y == label), samples, int(label)) for label in contrasts(samples.y)]


def _counts(samples: Samples) -> list[Question]:
    """Only the order of the counts is used, so any dispersion is allowed for. The exposure acts as a covariate."""
    exposure = centred(np.log(samples.weights))
    covariates = orthonormal(np.column_stack([samples.covariates, exposure, centred(exposure**2)]))
    counts = (samples.y * samples.weights).astype(np.float32)  # Rounding must not break ties.
    return [Question([_ordered(counts)], covariates, np.ones(len(counts)))]


def _survival(samples: Samples) -> list[Question]:
    """Normal scores from the Kaplan-Meier curve, high for early events. A censored time gives only an upper bound."""
    time, event = samples.y.T
    ones = np.ones(len(time))
    after = ndtri(kaplan_meier(samples.y, ones, time))
    before = ndtri(kaplan_meier(samples.y, ones, np.nextafter(time, -np.inf)))
    response = Response(np.where(event > 0, after, -np.inf), np.where(event > 0, before, after))
    return [_hidden(response, samples)]


def is_constant(y: Array, family: Family) -> bool:
    """Whether the target sets no rows apart from others."""
    return len(np.unique(y, axis=0)) < 2 or (family.name == "survival" and not y[:, 1].any())


def questions(samples: Samples, family: Family) -> list[Question]:
    """What the sampler is to explain: nothing, if the target does not vary."""
    if is_constant(samples.y, family):
        return []
    return {"numeric": _numeric, "classes": _classes, "counts": _counts, "survival": _survival}[family.name](samples)
