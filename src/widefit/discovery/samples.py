"""The rows that an analysis can use, and their features a few columns at a time."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from widefit._core.arrays import Array
from widefit.matrix import Matrix, with_gaps
from widefit.matrix.scaling import centred, orthonormal

_BLOCK_CELLS = 2**17  # A block and its temporaries stay in the processor's cache.


def membership(groups: Array, values: Array) -> sparse.csr_array:
    """A sparse groups x rows matrix that holds each row's value in its group."""
    return sparse.csr_array((values, (groups, np.arange(len(groups)))))


@dataclass(frozen=True)
class AnalysisRows:
    """Rows of positive weight. If the target is the same within every group, each group is one row: its mean."""

    X: Matrix  # with its gaps
    kept: Array | slice  # the rows of X that have weight
    pooling: sparse.csr_array | None  # sums the kept rows of each group, if groups became rows
    y: Array
    weights: Array
    covariates: Array  # an orthonormal basis of the centred covariates, rows x columns
    groups: Array | None  # codes from 0, if any two rows still share a group
    sources: Array  # the feature that each column of X belongs to
    exposure: Array | None = None  # of counts, which are then rates whose weights include it

    @classmethod
    def of(
        cls,
        X: Matrix | Array,
        y: Array,
        covariates: Array | None,
        groups: Array | None,
        weights: Array | None,
        sources: Array | None,
        exposure: Array | None = None,
    ) -> AnalysisRows:
        """`covariates` are complete columns without an intercept, and `y` is as its family holds it."""
        weights = np.ones(len(y)) if weights is None else np.asarray(weights, dtype=np.float64)
        kept = slice(None) if weights.all() else np.flatnonzero(weights)
        covariates = (np.zeros((len(y), 0)) if covariates is None else np.asarray(covariates, dtype=np.float64))[kept]
        y = np.asarray(y)[kept]
        weights = weights[kept]
        exposure = None if exposure is None else exposure[kept]
        pooling = None
        if groups is not None:
            _, first, groups = np.unique(np.asarray(groups)[kept], return_index=True, return_inverse=True)
            if len(first) == len(y):
                groups = None
            elif np.array_equal(y, y[first][groups]):
                pooling = membership(groups, np.ones(len(y)))
                sizes = np.bincount(groups)
                covariates = pooling @ covariates / sizes[:, None]
                weights = pooling @ weights / sizes
                exposure = None if exposure is None else pooling @ exposure / sizes
                y = y[first]
                groups = None
        sources = np.arange(X.shape[1]) if sources is None else np.asarray(sources)
        return cls(
            with_gaps(X), kept, pooling, y, weights, orthonormal(centred(covariates.T).T), groups, sources, exposure
        )

    @property
    def features(self) -> int:
        """The number of the user's features."""
        return int(self.sources.max(initial=-1)) + 1

    @cached_property
    def mean_filled(self) -> Matrix:
        counts, sums = self.X.observed()
        return self.X.filled(sums / np.maximum(counts, 1))

    def on_table_rows(self, vectors: Array) -> Array:
        """Vectors over the rows of X whose products with a column are those of these with what `read` makes of it."""
        spread = np.zeros((len(vectors), self.X.shape[0]))
        spread[:, self.kept] = vectors if self.pooling is None else vectors / self.pooling.sum(axis=1) @ self.pooling
        return spread

    def spaced_columns(self, most: int) -> Array:
        """All the columns or, if they are more than `most`, that many evenly spaced."""
        total = len(self.sources)
        count = min(total, most)
        return np.arange(count) * total // max(count, 1)

    def read(self, columns: Array) -> Array:
        """A new float64 array of columns x rows, with NaN where a cell is missing."""
        consecutive = len(columns) and (np.diff(columns) == 1).all()
        block = self.X.dense(slice(columns[0], columns[-1] + 1) if consecutive else columns)
        values = np.array(block[self.kept].T, order="C")
        if self.pooling is None:
            return values
        seen = ~np.isnan(values)
        counts = (self.pooling @ seen.T).T
        return (self.pooling @ np.where(seen, values, 0).T).T / np.where(counts > 0, counts, np.nan)

    def blocks(self, items: Array, width: int = 1) -> Iterator[Array]:
        """Columns, or anything else that takes `width` values a row, in runs that are small enough to read at once."""
        step = max(1, _BLOCK_CELLS // (self.X.shape[0] * width))
        return (items[start : start + step] for start in range(0, len(items), step))
