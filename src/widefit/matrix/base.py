"""The operations that solvers need from the features, each written once on dense blocks of columns."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from functools import cached_property
from typing import Any

import numpy as np

from widefit._core.arrays import Array
from widefit._core.jit import kernel, summing_kernel
from widefit._runtime.threads import blocks
from widefit.matrix.pool import SHORTEST, LoadedPool, Pool

CELLS_IN_CACHE = 2**16  # doubles that fit in a core's second-level cache
_LEAST_DEVIATION = 1e-150  # The square of a smaller one, or of its inverse, is at the edge of what a double holds.


@summing_kernel
def _moments(Z: Array, weights: Array, mean: Array, deviation: Array, first: int) -> None:
    """Two passes over each column, for every fold while that column is in the cache."""
    for j in range(len(Z)):
        column = Z[j]
        for fold in range(len(weights)):
            w = weights[fold]
            centre = variance = 0.0
            for i in range(len(w)):
                centre += w[i] * column[i]
            for i in range(len(w)):
                variance += w[i] * (column[i] - centre) * (column[i] - centre)
            mean[fold, first + j] = centre
            deviation[fold, first + j] = np.sqrt(variance)


@kernel
def _standardise(Z: Array, mean: Array, scale: Array, rows: Array, out: Array) -> None:
    for j in range(len(Z)):
        column, standard = Z[j], out[j]
        centre, factor = mean[j], scale[j]
        for i in range(len(rows)):
            standard[i] = (column[np.uint64(rows[i])] - centre) * factor


class Matrix(ABC):
    """Rows x features of finite numbers, which are never changed and never copied whole unless they are few.

    Every operation but `dense` is on the shifted features Z = X - origin, so that a large offset costs no digits.
    The shift cancels in anything that is centred with `moments`. Results are doubles, and a block of Z has a row
    for each feature.
    """

    shape: tuple[int, int]
    origin: Array
    is_sparse = False

    @abstractmethod
    def dense(self, features: Any = slice(None)) -> Array:
        """Rows x some features of X itself, which may be a view."""

    def take(self, features: Any) -> Array:
        """A new block of Z, for a slice or an array of features."""
        return np.subtract(self.dense(features).T, self.origin[features, None], order="C")

    @abstractmethod
    def take_rows(self, rows: Array) -> Array:
        """A new block of Z with all the features and some of the rows."""

    def _padded_block(self, part: slice) -> Array:
        """A contiguous block to read, whose rows may run on past the last row of X."""
        return self.take(part)

    def _padded_blocks(self, width: int | None) -> Iterator[tuple[slice, Array]]:
        n, p = self.shape
        # Sixty-four features span a cache line of a row of X, whatever its type.
        for part in blocks(p, width or max(CELLS_IN_CACHE // n, min(64, 2**22 // n))):
            yield part, self._padded_block(part)

    def blocks(self, width: int | None = None) -> Iterator[tuple[slice, Array]]:
        """All of Z, `width` features at a time, as their slice and a block that must not be written to."""
        return ((part, block[:, : self.shape[0]]) for part, block in self._padded_blocks(width))

    def moments(self, weights: Array) -> tuple[Array, Array]:
        """Means of Z and standard deviations, folds x features, for folds x rows of weights that each sum to 1.

        A deviation that is mere rounding, or too small to compute with, is exactly zero.
        """
        mean, deviation = np.empty((2, len(weights), self.shape[1]))
        self._fill_moments(np.ascontiguousarray(weights), mean, deviation)
        for centre, spread in zip(mean, deviation):
            rounding = 4 * np.abs(centre + self.origin) + self.shape[0] * np.abs(centre)
            spread *= spread > np.maximum(np.finfo(np.float64).eps * rounding, _LEAST_DEVIATION)
        return mean, deviation

    def _fill_moments(self, weights: Array, mean: Array, deviation: Array) -> None:
        for part, block in self._padded_blocks(None):
            _moments(block, weights, mean, deviation, part.start)

    def products(self, vectors: Array) -> Array:
        """vectors @ Z, for one vector over the rows or for several."""
        out = np.empty((*vectors.shape[:-1], self.shape[1]))
        for part, block in self.blocks():
            out[..., part] = vectors @ block.T
        return out

    def products_with(self, features: Array, vectors: Array) -> Array:
        """The same for some features only."""
        parts = blocks(len(features), 16 * CELLS_IN_CACHE // self.shape[0])
        return np.concatenate([vectors @ self.take(features[part]).T for part in parts], axis=-1)

    def combine(self, coef: Array, features: Array | None = None, rows: Array | None = None) -> Array:
        """Z @ coef at some or all rows, for one or several vectors of coefficients of some or all features."""
        out = np.zeros((*coef.shape[:-1], self.shape[0]))
        if features is None:
            for part, block in self.blocks():
                out += coef[..., part] @ block
        else:
            for part in blocks(len(features), 16 * CELLS_IN_CACHE // self.shape[0]):
                out += coef[..., part] @ self.take(features[part])
        return out if rows is None else out[..., rows]

    def row_gram(self, mean: Array, scale: Array, rows: Array | None = None, dtype: Any = np.float64) -> Array:
        """The inner products between all or some rows of (Z - mean) * scale, multiplied in `dtype`."""
        rows = np.arange(self.shape[0]) if rows is None else rows
        n = len(rows)
        width = min(len(scale), max(min(4 * n, 2048), CELLS_IN_CACHE // n))
        gram, space = np.zeros((n, n)), np.empty((width, n), dtype)
        for part, block in self._padded_blocks(width):
            standard = space[: len(block)]
            _standardise(block, mean[part], scale[part], rows, standard)
            gram += standard.T @ standard
        return gram

    def column_gram(self, weights: Array) -> Array:
        """Z' diag(weights) Z."""
        p, rows = self.shape[1], np.flatnonzero(weights)
        gram = np.zeros((p, p))
        for part in blocks(len(rows), max(p, 2 * CELLS_IN_CACHE // p)):
            block = self.take_rows(rows[part])
            block *= np.sqrt(weights[rows[part]])
            gram += block @ block.T
        return gram

    @cached_property
    def lengths(self) -> Array:
        """The Euclidean length of each column of Z, which is never quite zero."""
        squares = np.concatenate([np.einsum("ji,ji->j", block, block) for _, block in self.blocks()])
        return np.maximum(np.sqrt(squares), SHORTEST)

    @property
    def most_terms(self) -> int:
        """The most values that any column stores."""
        return self.shape[0]

    @abstractmethod
    def single_products(self, vectors: Array) -> Array:
        """vectors @ (Z / lengths) in single precision, which is enough to rule features out."""

    def pool(self, *, dense: bool) -> Pool:
        """Where kernels find the columns of a working set. Only if `dense` is false may these be sparse."""
        return LoadedPool(self.take, self.shape)
