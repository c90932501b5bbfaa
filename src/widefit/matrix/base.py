"""The operations that models need from the features, each written once on dense blocks of columns."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterator
from functools import cached_property, partial
from typing import cast

import numpy as np
from numpy.typing import DTypeLike

from widefit._core.arrays import Array, reciprocal
from widefit._core.jit import kernel, summing_kernel
from widefit._runtime.threads import blocks
from widefit.matrix.cells import Cells
from widefit.matrix.pool import SHORTEST, LoadedPool, Pool

CELLS_IN_CACHE = 2**16  # doubles that fit in a core's second-level cache
CELLS_IN_A_BLOCK = 2**22  # 32 MB of doubles, which is enough for efficient products
_LARGEST_GRAM_KEPT = 3000  # rows: 72 MB
ALL = slice(None)

type Index = slice | Array
type Stored = Array | tuple[Array, ...]
type Cellwise = Callable[[Array, Array, Array], Array]  # from cells, their rows and their columns, which broadcast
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
    """Rows x features, which are never changed and never copied whole unless they are few.

    A kind of storage needs only `shape` and `dense`, and replaces whatever else it can do faster. What is computed from
    a matrix is kept with it, so all the models and targets on these rows share it.

    A table as it was read may have gaps, which `dense` shows as NaN. They must be `filled` before any arithmetic.
    That is on the shifted features Z = X - origin, so that a large offset costs no digits. The shift cancels in
    anything that is centred with `moments`. Results are doubles, and a block of Z has a row for each feature.
    """

    shape: tuple[int, int]
    is_sparse = False
    is_compact = True  # whether it takes far less than a double for each cell

    @abstractmethod
    def dense(self, features: Index = ALL) -> Array:
        """Rows x some features of X itself, which may be a view."""

    @cached_property
    def origin(self) -> Array:
        return np.zeros(self.shape[1])

    @property
    def nbytes(self) -> int:
        return self.shape[0] * self.shape[1]

    def stored(self) -> Stored:
        """Plain arrays, from which `as_matrix` makes an equal matrix."""
        return self.dense()

    def cached[T](self, key: Hashable, compute: Callable[[], T]) -> T:
        """`key` must name all that the value depends on besides the features."""
        known = vars(self).setdefault("_known", {})
        if key not in known:
            known[key] = compute()
        return cast(T, known[key])

    def __getstate__(self) -> dict[str, object]:
        return {name: value for name, value in vars(self).items() if name not in ("_known", "_single", "cells")}

    # Other matrices made from this one

    def subset(self, rows: Index = ALL, features: Index = ALL) -> Matrix:
        """Some rows and features, stored in the same way, with nothing computed yet."""
        rows, features = np.arange(self.shape[0])[rows], np.arange(self.shape[1])[features]
        return _Derived((len(rows), len(features)), partial(_read_subset, self, rows, features))

    def filled(self, fill: Array) -> Matrix:
        """With each feature's gaps replaced by its value in `fill`."""
        return _Derived(self.shape, partial(_read_filled, self, fill))

    def beside(self, columns: Array) -> Matrix:
        """With a few dense columns after the features."""
        return _Beside(self, _Derived(columns.shape, partial(np.take, columns, axis=1)))

    def mapped(self, function: Cellwise) -> Matrix:
        """With a function of each cell, which must leave a zero as it is."""
        return _Derived(self.shape, partial(_read_mapped, self, function))

    # Reading

    def row_blocks(self, cells: int = CELLS_IN_A_BLOCK) -> Iterator[tuple[slice, Matrix]]:
        """Runs of rows that are few enough to be made dense together."""
        return ((rows, self.subset(rows)) for rows in blocks(self.shape[0], cells // max(self.shape[1], 1)))

    def spaced(self, most: int) -> Array:
        """At most so many evenly spaced features, as a dense block."""
        return self.subset(ALL, slice(None, None, max(1, -(-self.shape[1] // most)))).dense()

    @cached_property
    def cells(self) -> Cells:
        """What a kernel can read one cell at a time."""
        return self.dense()

    def narrow(self, features: slice) -> Array:
        """Rows x some features of `cells`, in whatever type holds them."""
        return self.dense(features)

    def _column_blocks(self) -> Iterator[Array]:
        return (self.dense(part) for part in blocks(self.shape[1], max(64, CELLS_IN_A_BLOCK // self.shape[0])))

    def observed(self) -> tuple[Array, Array]:
        """The number and the sum of the cells of each feature that are no gaps."""
        parts = [(np.isfinite(block).sum(axis=0), np.nansum(block, axis=0)) for block in self._column_blocks()]
        counts, sums = np.concatenate(parts, axis=1)
        return counts, sums

    @cached_property
    def range(self) -> Array:
        """The least and the greatest value of each feature."""
        return np.hstack([[block.min(axis=0), block.max(axis=0)] for block in self._column_blocks()])

    def take(self, features: Index) -> Array:
        """A new block of Z, for a slice or an array of features."""
        return np.subtract(self.dense(features).T, self.origin[features, None], order="C")

    def take_rows(self, rows: Array) -> Array:
        """A new block of Z with all the features and some of the rows."""
        return (self.subset(rows).dense() - self.origin).T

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

    # Arithmetic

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

    @cached_property
    def standard(self) -> tuple[Array, Array]:
        """The `moments` of each feature when all rows count alike."""
        (mean,), (deviation,) = self.moments(np.full((1, self.shape[0]), 1 / self.shape[0]))
        return mean, deviation

    def standardised(self, features: Index, moments: tuple[Array, Array] | None = None) -> Array:
        """A new block with mean 0 and deviation 1, by these moments or the `standard` ones. A constant is 0."""
        mean, deviation = moments or self.standard
        block = self.take(features)
        block -= mean[features, None]
        block *= reciprocal(deviation[features, None])
        return block

    def standard_singles(self, features: Index, out: Array) -> Array:
        """The `standardised` block in single precision, written into the first rows of `out`."""
        block = self.standardised(features)
        out[: len(block)] = block
        return out[: len(block)]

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

    def row_gram(self, mean: Array, scale: Array, rows: Array | None = None, dtype: DTypeLike = np.float64) -> Array:
        """A new array of the inner products between all or some rows of (Z - mean) * scale, multiplied in `dtype`."""
        every = np.arange(self.shape[0])
        compute = partial(self._row_gram, mean, scale, every if rows is None else rows, dtype)
        is_whole = rows is None or np.array_equal(rows, every)
        if is_whole and len(every) <= _LARGEST_GRAM_KEPT and np.array_equal(mean, self.standard[0]):
            return self.cached(("gram", hash(scale.tobytes()), np.dtype(dtype)), compute).copy()
        return compute()

    def _row_gram(self, mean: Array, scale: Array, rows: Array, dtype: DTypeLike) -> Array:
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

    def single_products(self, vectors: Array) -> Array:
        """vectors @ (Z / lengths) in single precision, which is enough to rule features out."""
        return (self.products(vectors) / self.lengths).astype(np.float32)

    def pool(self, *, dense: bool) -> Pool:
        """Where kernels find the columns of a working set. Only if `dense` is false may these be sparse."""
        return LoadedPool(self.take, self.shape)


class _Derived(Matrix):
    """A matrix that is computed from another whenever some of its features are read."""

    def __init__(self, shape: tuple[int, int], read: Callable[[Array], Array]) -> None:
        self.shape = shape
        self._read = read

    def dense(self, features: Index = ALL) -> Array:
        return self._read(_positions(features, self.shape[1]))


class _Beside(Matrix):
    """Two matrices side by side, each of which does its own arithmetic."""

    def __init__(self, first: Matrix, second: Matrix) -> None:
        self.shape = first.shape[0], first.shape[1] + second.shape[1]
        self._parts = first, second

    def _side_by_side(self, compute: Callable[[Matrix], Array]) -> Array:
        return np.concatenate([compute(part) for part in self._parts], axis=-1)

    def take(self, features: Index) -> Array:
        (first, second), features = self._parts, _positions(features, self.shape[1])
        if (own := features < first.shape[1]).all():
            return first.take(features)
        block = np.empty((len(features), self.shape[0]))
        block[own], block[~own] = first.take(features[own]), second.take(features[~own] - first.shape[1])
        return block

    def dense(self, features: Index = ALL) -> Array:
        return self.take(features).T + self.origin[features]

    @cached_property
    def origin(self) -> Array:
        return self._side_by_side(lambda part: part.origin)

    @cached_property
    def lengths(self) -> Array:
        return self._side_by_side(lambda part: part.lengths)

    def moments(self, weights: Array) -> tuple[Array, Array]:
        mean, deviation = self._side_by_side(lambda part: np.array(part.moments(weights)))
        return mean, deviation

    def products(self, vectors: Array) -> Array:
        return self._side_by_side(lambda part: part.products(vectors))

    def single_products(self, vectors: Array) -> Array:
        return self._side_by_side(lambda part: part.single_products(vectors))

    def subset(self, rows: Index = ALL, features: Index = ALL) -> Matrix:
        if features is not ALL:
            return super().subset(rows, features)
        return _Beside(*(part.subset(rows) for part in self._parts))


def _positions(features: Index, p: int) -> Array:
    return np.arange(*features.indices(p)) if isinstance(features, slice) else features


def _read_subset(matrix: Matrix, rows: Array, kept: Array, features: Array) -> Array:
    return matrix.dense(kept[features])[rows]


def _read_filled(matrix: Matrix, fill: Array, features: Array) -> Array:
    block = matrix.dense(features)
    return np.where(np.isnan(block), fill[features], block)


def _read_mapped(matrix: Matrix, function: Cellwise, features: Array) -> Array:
    return function(matrix.dense(features), np.arange(matrix.shape[0])[:, None], features)
