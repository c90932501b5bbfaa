"""A quick look at a few rows and features, from which the kind of a table is judged."""

import numpy as np

from widefit._core.arrays import Array
from widefit.matrix.base import Matrix
from widefit.matrix.scaling import standardised

_SURVEYED = 256  # rows, and pairs of features
# The median correlation between neighbours. Genotypes in linkage and arrays in the order of their probes stay under it.
SMOOTH = 0.9


def evenly(length: int, most: int) -> Array:
    return np.linspace(0, length - 1, min(length, most)).round().astype(np.intp)


def neighbours(X: Matrix, rows: Array) -> Array:
    """Some of the rows of some pairs of adjacent features: rows x pairs x 2."""
    first = evenly(max(X.shape[1] - 1, 1), _SURVEYED)
    columns = np.minimum(np.c_[first, first + 1], X.shape[1] - 1).ravel()
    rows = rows[evenly(len(rows), _SURVEYED)]
    return X.subset(rows, columns).dense().reshape(len(rows), -1, 2)


def smoothness(pairs: Array) -> float:
    """The median correlation within those pairs of `neighbours` that vary."""
    scores = standardised(pairs.T)
    varied = scores.any(axis=(0, 2))
    return float(np.median(scores.prod(axis=0).mean(axis=1)[varied])) if varied.any() else 0.0
