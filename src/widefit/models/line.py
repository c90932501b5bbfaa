"""The likeliest straight line from held-out scores to a family's linear predictor."""

import numpy as np

from widefit._core.arrays import Array
from widefit.families import Family

_MOST_STEPS = 50
_MOST_HALVINGS = 30


def fit_slopes(
    family: Family,
    y: Array,
    scores: Array,
    weights: Array,
    expected: float,
    spread: float | Array,
    least: float | Array = -np.inf,
) -> tuple[Array, Array]:
    """A slope for each of some scores, which are rows x outputs, and an offset for each output. Weights count rows.

    Each slope has a normal prior with mean `expected` and deviation `spread`, which keeps it finite when the scores
    separate the classes. A slope below `least` is set to that.
    """
    count, centre = len(scores), np.average(scores, axis=1, weights=weights)
    centred, precision = scores - centre[:, None], np.broadcast_to(spread**-2.0, len(scores))

    def derivatives(at: Array) -> tuple[Array, Array]:
        first, second = family.quadratic(y, np.tensordot(at[:count], centred, 1) + at[count:], weights)
        gradient = np.r_[(first * centred).sum(axis=(1, 2)) - (at[:count] - expected) * precision, first.sum(axis=0)]
        hessian, weighted = np.diag(np.r_[precision, second.sum(axis=0)]), second * centred
        hessian[:count, :count] += weighted.reshape(count, -1) @ centred.reshape(count, -1).T
        hessian[:count, count:] = weighted.sum(axis=1)
        hessian[count:, :count] = hessian[:count, count:].T
        return gradient, hessian

    at = np.r_[np.zeros(count), family.null(y, weights)]
    gradient, hessian = derivatives(at)
    for _ in range(_MOST_STEPS):
        scale = 1 / np.sqrt(np.where(hessian.diagonal() > 0, hessian.diagonal(), np.inf))
        step = scale * np.linalg.lstsq(hessian * scale * scale[:, None], gradient * scale, rcond=1e-10)[0]
        if (gain := gradient @ step) < 1e-8:
            break
        # The log-likelihood is concave, so a step has gone too far only if the slope along it has turned.
        for _ in range(_MOST_HALVINGS):
            gradient, hessian = derivatives(at + step)
            if gradient @ step > -gain / 2:
                break
            step, gain = step / 2, gain / 2
        at = at + step
    slopes = np.maximum(at[:count], least)
    level = at[count:] if np.any(at[:count] >= least) else family.null(y, weights)
    return slopes, (level - slopes @ centre) * family.has_intercept


def fit_line(
    family: Family,
    y: Array,
    scores: Array,
    weights: Array,
    expected: float = 0.0,
    spread: float = 1.5,
    least: float = -np.inf,
) -> tuple[float, Array]:
    """The same for one score."""
    (slope,), offsets = fit_slopes(family, y, scores[None], weights, expected, spread, least)
    return float(slope), offsets
