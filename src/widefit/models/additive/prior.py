"""The model behind SparseAdditive, and its prior. Every constant here moves an answer.

    y = C g + sum over terms t of B_t a_t + X w + e

C is the intercept and any covariates, and B_t a term's basis functions (shapes.py), whose variances sum to 1.

    e_i ~ N(0, s2 k_i)        k_i is one of INFLATIONS, with the chances of one of LAWS        log s2 and g are flat
    a_t ~ N(0, s2 v_t)        v_t is one of the `sizes`
    X w ~ N(0, s2 h K)        K is the features' linear kernel or a flatter one, and h is one of STRENGTHS

The set of features in the terms has the `feature_prior`. Given that set, a term's odds are its shape's `chance`.
"""

import math

import numpy as np

from widefit._core.arrays import Array

_ANOTHER_FEATURE = 0.5  # the odds of one more feature, so that one is expected and ten are still plausible
_MOST_FEATURES = 60  # Nor more than a quarter of the rows, beyond which terms cannot be told from the dense part.
_LARGER_SIZE = 0.8  # the odds of each size against the one below: nearly flat in the logarithm
# From too faint to matter to noiseless. No dense part is the likeliest, since it would blur the terms.
STRENGTHS = np.r_[0, 3.0 ** np.arange(-2, 14)]
STRENGTH_PRIOR = np.log(np.r_[0.6, np.full(len(STRENGTHS) - 1, 0.4 / (len(STRENGTHS) - 1))])
DOMINANT = 400.0  # the largest eigenvalue over the median, from which a flatter kernel is offered: spectra, not genes
FLATTENING = 0.25  # its eigenvalues, as a power of ridge's, which lets the faint bands of a spectrum count
INFLATIONS = 3.0 ** np.array([0, 1, 2, 3, 4, 5, 6, 8, 10, 13, 16])
_GROSS = np.r_[0, 0, np.full(9, 1 / 9)]
_NONE = np.r_[1.0, np.zeros(10)]
_TAPER = np.r_[0.6, 0.29, 0.085, 0.02 * 0.25 ** np.arange(8)]
# The chances of the inflations: normal; a rare outlier; like Student's t with 3 degrees of freedom; contaminated.
LAWS = np.array(
    [_NONE, 0.985 * _NONE + 0.015 * _GROSS, 0.995 * _TAPER / _TAPER.sum() + 0.005 * _GROSS, 0.9 * _NONE + 0.1 * _GROSS]
)
LAW_PRIOR = np.log([0.55, 0.15, 0.2, 0.1])  # Normal noise is the likeliest, as it is the most efficient if true.


def sizes(freedom: float) -> Array:
    """Variances over the noise's, and their log chances. The least is about what can be detected: no term is free."""
    chances = _LARGER_SIZE ** np.arange(13)
    return np.array([4.0 ** np.arange(13) * min(6 / freedom, 0.25), np.log(chances / chances.sum())])


def feature_prior(p: int, freedom: float) -> list[float]:
    """The log odds of a set of each size that is allowed: geometric over sizes, and uniform over the sets of one."""
    most = int(max(1, min(p, freedom / 4, _MOST_FEATURES)))
    return [0.0, *np.cumsum([math.log(_ANOTHER_FEATURE * (k + 1) / (p - k)) for k in range(most)]).tolist()]
