"""Features in an array of floating-point numbers."""

from functools import cached_property

import numpy as np

from widefit._core.arrays import Array
from widefit._core.jit import kernel
from widefit.matrix.base import ALL, Cellwise, Index, Matrix, Stored
from widefit.matrix.pool import Pool, SingleColumns, Storage, padded_block, round_to_single, single_block

_MOST_CELLS_COPIED = 2**25  # A shifted copy saves time, and up to 270 MB nobody misses the memory.
_TILE = 32


@kernel
def _shift_and_transpose(X: Array, origin: Array, start: int, Z: Array) -> None:
    n, count = len(X), len(Z)
    for first in range(0, count, _TILE):
        for top in range(0, n, _TILE):
            for j in range(first, min(first + _TILE, count)):
                feature = np.uint64(start + j)
                for i in range(top, min(top + _TILE, n)):
                    Z[np.uint64(j), np.uint64(i)] = X[np.uint64(i), feature] - origin[feature]


def part_of(X: Array, rows: Index, features: Index) -> Array:
    return X[rows, features] if isinstance(rows, slice) or isinstance(features, slice) else X[np.ix_(rows, features)]


class InArray(Matrix):
    """An array of any type and layout, which is converted a block at a time."""

    def __init__(self, X: Array) -> None:
        self._X = X
        self.shape = X.shape[0], X.shape[1]

    def dense(self, features: Index = ALL) -> Array:
        return self._X[:, features].astype(np.float64, copy=False)

    @property
    def nbytes(self) -> int:
        return self._X.nbytes

    def stored(self) -> Stored:
        return self._X

    @cached_property
    def cells(self) -> Array:
        return self._X

    def narrow(self, features: slice) -> Array:
        return self.cells[:, features]

    @cached_property
    def range(self) -> Array:
        return np.array([self.cells.min(axis=0), self.cells.max(axis=0)], dtype=np.float64)

    def _padded_block(self, part: slice) -> Array:
        block = padded_block(part.stop - part.start, self.shape[0])
        if self._X.flags.c_contiguous:
            _shift_and_transpose(self._X, self.origin, part.start, block)
        else:
            np.subtract(self._X[:, part].T, self.origin[part, None], out=block[:, : self.shape[0]])
        return block


class Dense(InArray):
    """Keeps Z by feature if it is small, and a copy in single precision once that is needed."""

    is_compact = False

    def __init__(self, X: Array, weights: Array | None = None) -> None:
        super().__init__(X)
        self._weights = weights
        self._is_copied = X.size <= _MOST_CELLS_COPIED

    @cached_property
    def origin(self) -> Array:
        """Shifting by a value of the column itself leaves a constant one exactly zero; a median avoids an outlier."""
        rows = np.arange(self.shape[0]) if self._weights is None else np.flatnonzero(self._weights)
        first, middle, last = self._X[rows[[0, len(rows) // 2, -1]]].astype(np.float64)
        return np.clip(first, np.minimum(middle, last), np.maximum(middle, last))

    def subset(self, rows: Index = ALL, features: Index = ALL) -> Matrix:
        return Dense(part_of(self._X, rows, features))

    def observed(self) -> tuple[Array, Array]:
        sums = self._X.sum(axis=0, dtype=np.float64)
        return super().observed() if np.isnan(sums).any() else (np.full(len(sums), self.shape[0]), sums)

    def filled(self, fill: Array) -> Matrix:
        return Dense(np.where(np.isnan(self._X), fill, self._X)) if np.isnan(self._X.sum()) else self

    def beside(self, columns: Array) -> Matrix:
        return Dense(np.hstack([self._X, columns]), self._weights)

    def mapped(self, function: Cellwise) -> Matrix:
        return Dense(super().mapped(function).dense())

    @cached_property
    def _copy(self) -> Array:
        return super()._padded_block(slice(0, self.shape[1]))

    def _padded_block(self, part: slice) -> Array:
        return self._copy[part] if self._is_copied else super()._padded_block(part)

    def take(self, features: Index) -> Array:
        if not self._is_copied:
            return super().take(features)
        return np.require(self._copy[features, : self.shape[0]], requirements=["C", "OWNDATA"])

    def take_rows(self, rows: Array) -> Array:
        return self._copy.take(rows, axis=1) if self._is_copied else super().take_rows(rows)

    def products(self, vectors: Array) -> Array:
        return vectors @ self._copy[:, : self.shape[0]].T if self._is_copied else super().products(vectors)

    def combine(self, coef: Array, features: Array | None = None, rows: Array | None = None) -> Array:
        if not self._is_copied:
            return super().combine(coef, features, rows)
        if rows is None:
            return coef @ self._copy[slice(None) if features is None else features, : self.shape[0]]
        if features is not None and 2 * len(features) <= self.shape[1]:  # Whichever cut leaves less comes first.
            return coef @ self._copy[features].take(rows, axis=1)
        return coef @ self.take_rows(rows)[slice(None) if features is None else features]

    def column_gram(self, weights: Array) -> Array:
        return self._copy @ self._copy.T if self._is_copied and np.all(weights == 1) else super().column_gram(weights)

    @cached_property
    def _single(self) -> SingleColumns:
        n, p = self.shape
        single, lengths = single_block(p, n), np.empty(p)
        for part, block in self._padded_blocks(p if self._is_copied else None):
            round_to_single(block, single[part], lengths[part])
        return SingleColumns.of_block(single, np.arange(p), lengths)

    @cached_property
    def lengths(self) -> Array:
        return self._single.lengths

    def single_products(self, vectors: Array) -> Array:
        return vectors @ self._single.values.reshape(self.shape[1], -1)[:, : self.shape[0]].T

    def pool(self, *, dense: bool) -> Pool:
        if not self._is_copied:
            return super().pool(dense=dense)
        return Pool(Storage.of_block(self._copy, np.arange(self.shape[1])), lambda: self._single)


def unshifted(Z: Array) -> Matrix:
    """From features x rows that need no shift."""
    matrix = Dense(Z.T)
    matrix.origin = np.zeros(len(Z))
    return matrix
