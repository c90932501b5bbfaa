"""The features behind one interface, whether they are stored dense, sparse, as small integers or packed."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csc_array, issparse

from widefit._core.arrays import Array
from widefit.matrix.base import Matrix, Stored
from widefit.matrix.dense import Dense, unshifted
from widefit.matrix.genotype import MISSING_GENOTYPE, Genotypes
from widefit.matrix.packed import Packed
from widefit.matrix.sparse import Sparse

__all__ = [
    "MISSING_GENOTYPE",
    "NUMBER_TYPES",
    "Matrix",
    "Packed",
    "Stored",
    "as_matrix",
    "kept_types",
    "unshifted",
    "with_gaps",
]

NUMBER_TYPES = [np.float64, np.float32, np.int8, np.uint8, np.int64]  # that new rows may keep until they are read


def kept_types(X: object) -> list[type]:
    """The number types that a training table may keep. Any other becomes the first."""
    return [np.float64] if issparse(X) else [np.float64, np.int8]


def as_matrix(X: Matrix | Stored | ArrayLike, weights: Array | None = None) -> Matrix:
    """Wrap an array, a SciPy sparse matrix or what a matrix has `stored`. Rows of no weight have no say in `origin`."""
    if isinstance(X, Matrix):
        return X
    if isinstance(X, tuple) and len(X) == 3:
        return Packed(X[0], int(X[1]), X[2])
    if isinstance(X, tuple):
        return Genotypes(*X) if len(X) == 2 else Sparse(csc_array(X[:3], shape=tuple(X[3])))
    if issparse(X):
        return Sparse(X)
    X = np.asarray(X)
    return Genotypes(X) if X.dtype in (np.int8, np.uint8) else Dense(X, weights)


def with_gaps(X: Matrix | ArrayLike) -> Matrix:
    """The same for a table as it was read, in which MISSING_GENOTYPE among int8 is a gap, as NaN is elsewhere."""
    if isinstance(X, np.ndarray) and X.dtype == np.int8:
        return Genotypes(X, np.full(X.shape[1], np.nan))
    return as_matrix(X)
