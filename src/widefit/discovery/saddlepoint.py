"""The far tail of a correlation between two variables that are not normal."""

import numpy as np
from scipy.special import log_ndtr, ndtri_exp

from widefit._core.arrays import Array


def _log_tail(z: Array, jump: Array, rising: Array) -> Array:
    """The saddlepoint's log P(Z > z), where Z has variance 1 and is made of Poisson jumps up and down of one size."""
    falling = 1 - rising
    drift = jump * z + rising - falling
    growth = (drift + np.sqrt(drift**2 + 4 * rising * falling)) / (2 * rising)
    tilt = np.log(growth)
    root = np.sqrt(2 * (tilt * drift - rising * (growth - 1) - falling * (1 / growth - 1))) / jump
    curved = tilt / jump * np.sqrt(rising * growth + falling / growth)
    return log_ndtr(-root - np.log(curved / root) / root)


def lowered_for_shape(squares: Array, freedom: Array | int, n: Array | int, skewness: Array, kurtosis: Array) -> Array:
    """Squared t statistics, given the skewness and kurtosis that Pitman's moments give a permuted correlation.

    `skewness` is the product of the two variables' own, and `kurtosis` that of their excess kurtoses.
    """
    third = skewness * (n - 2) / (n * np.sqrt(n - 1))
    fourth = kurtosis * (n - 2) * (n - 3) / (n * (n**2 - 1))
    jump = np.sqrt(np.maximum(fourth, third**2).clip(1e-6))
    rising = (0.5 + third / jump / 2).clip(1e-6, 1 - 1e-6)
    # Within one deviation the saddlepoint is unstable, and nothing is at stake.
    z = np.sqrt(np.maximum((freedom + 1) * squares / (freedom + squares), 1))
    tails = np.logaddexp(_log_tail(z, jump, rising), _log_tail(z, jump, 1 - rising))
    kept = np.minimum(ndtri_exp(np.minimum(tails, 0) - np.log(2)) ** 2 / z**2, 1)
    return freedom * kept * squares / (freedom + (1 - kept) * squares)
