"""The array type, and scores as shares and ranks."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


def reciprocal(values: Array) -> Array:
    """One over each positive value, and 0 for the rest: what scales a constant feature away."""
    return np.divide(1.0, values, out=np.zeros(np.shape(values)), where=values > 0)


def shares(scores: Array) -> Array:
    """Scores as non-negative shares that sum to 1, or all zero."""
    scores = np.maximum(scores, 0.0)
    total = scores.sum()
    return scores / total if total > 0 else scores


def ranking(importance: Array, seed: int = 0) -> Array:
    """The features with positive importance, best first. Ties, up to rounding, are broken at random."""
    order = np.random.default_rng(seed).permutation(len(importance))
    order = order[importance[order] > 0]
    return order[np.argsort(-importance[order].astype(np.float32), kind="stable")]
