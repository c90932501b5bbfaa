"""Features of one byte each, such as counts of alleles. No copy of them is kept."""

from functools import cached_property

import numpy as np

from widefit._core.arrays import Array
from widefit._runtime.threads import blocks
from widefit.matrix.base import ALL, CELLS_IN_CACHE, Index, Matrix, Stored
from widefit.matrix.dense import InArray, part_of

MISSING_GENOTYPE = -127


class Genotypes(InArray):
    """With `fill`, a cell of MISSING_GENOTYPE stands for its feature's value there, which is NaN for an open gap."""

    def __init__(self, X: Array, fill: Array | None = None) -> None:
        super().__init__(X)
        self._fill = fill

    def _with_fill(self, block: Array, features: Index) -> Array:
        """Changes a block of floats, rows x features."""
        if self._fill is not None:
            np.copyto(block, self._fill[features], where=block == MISSING_GENOTYPE)
        return block

    def dense(self, features: Index = ALL) -> Array:
        return self._with_fill(super().dense(features), features)

    def _padded_block(self, part: slice) -> Array:
        return self._with_fill(super()._padded_block(part).T, part).T

    def stored(self) -> Stored:
        return self._X if self._fill is None else (self._X, self._fill)

    def subset(self, rows: Index = ALL, features: Index = ALL) -> Matrix:
        return Genotypes(part_of(self._X, rows, features), None if self._fill is None else self._fill[features])

    def observed(self) -> tuple[Array, Array]:
        gaps = np.zeros(self.shape[1], np.int64)
        for rows in blocks(self.shape[0], 64) if self._fill is not None else ():
            gaps += (self._X[rows] == MISSING_GENOTYPE).sum(axis=0, dtype=np.uint8)
        return self.shape[0] - gaps, self._X.sum(axis=0, dtype=np.int32) - MISSING_GENOTYPE * gaps

    def filled(self, fill: Array) -> Matrix:
        return Genotypes(self._X, fill if self._X.min(initial=0) <= MISSING_GENOTYPE else None)

    @cached_property
    def cells(self) -> Array:
        """A gap is rounded here. That leaves it on the same side of every cut between two counts."""
        if self._fill is None:
            return self._X
        rounded, fill = self._X.copy(), self._fill.round().astype(np.int8)
        for rows in blocks(self.shape[0], 64):
            np.copyto(rounded[rows], fill, where=rounded[rows] == MISSING_GENOTYPE)
        return rounded

    @cached_property
    def range(self) -> Array:
        """A mean lies within the range of the other cells, whose lowest is found by letting gaps wrap to the top."""
        if self._fill is None:
            return super().range
        lows = [(self._X[rows] + np.int8(-2)).min(axis=0) for rows in blocks(self.shape[0], 64)]
        return np.array(
            [np.minimum(np.min(lows, axis=0) + 2.0, self._fill), np.maximum(self._X.max(axis=0), self._fill)]
        )

    def single_products(self, vectors: Array) -> Array:
        n, p = self.shape
        out = np.empty((len(vectors), p), np.float32)
        for part in blocks(p, 16 * CELLS_IN_CACHE // n):
            out[:, part] = vectors @ self._with_fill(self._X[:, part].astype(np.float32), part) / self.lengths[part]
        return out
