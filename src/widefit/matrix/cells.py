"""Reading single cells of a dense or sparse matrix inside kernels."""

from typing import Any, NamedTuple

import numpy as np
from numba import types
from numba.extending import overload

from widefit._core.arrays import Array


class SparseCells(NamedTuple):
    """Compressed columns, each with its rows in order."""

    indptr: Array
    indices: Array
    data: Array


Cells = Array | SparseCells


def cell(X: Cells, row: int, column: int) -> float:
    """X[row, column] as a double."""
    raise TypeError("cell can only be called from a kernel")


@overload(cell, jit_options={"_nrt": False, "forceinline": True})
def _cell(X: Any, row: Any, column: Any) -> Any:
    def from_dense(X: Any, row: Any, column: Any) -> Any:
        return np.float64(X[np.uint64(row), np.uint64(column)])

    def from_sparse(X: Any, row: Any, column: Any) -> Any:
        low = np.int64(X.indptr[np.int64(column)])
        high = end = np.int64(X.indptr[np.int64(column) + 1])
        while low < high:
            middle = (low + high) // 2
            low, high = (middle + 1, high) if X.indices[middle] < row else (low, middle)
        return np.float64(X.data[low]) if low < end and X.indices[low] == row else 0.0

    return from_dense if isinstance(X, types.Array) else from_sparse
