"""The rows that an analysis can use, and their features a few columns at a time."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from widefit._core.arrays import Array
from widefit.tables import MISSING_GENOTYPE

_BLOCK_CELLS = 2**17  # A block and its temporaries stay in the processor's cache.


def centred(values: Array) -> Array:
    """Along the last axis, less the mean of what is observed. Gaps become 0, as does what varies by rounding alone."""
    gaps = np.isnan(values)
    count = np.full(1, max(values.shape[-1], 1), dtype=values.dtype)
    if is_broken := gaps.any():
        values = np.where(gaps, 0, values)
        count = np.maximum(count - np.count_nonzero(gaps, axis=-1, keepdims=True), 1).astype(values.dtype)
    mean = values.sum(axis=-1, keepdims=True) / count
    result = values - mean
    if is_broken:
        result[gaps] = 0
    spread = np.sqrt(np.einsum("...i,...i->...", result, result)[..., None] / count)
    result[(spread <= 64 * np.finfo(values.dtype).eps * np.abs(mean))[..., 0]] = 0
    return result


def spreads(centred_values: Array) -> Array:
    """The root mean square along the last axis, which is kept. It is infinite for a constant, to divide by."""
    squares = np.einsum("...i,...i->...", centred_values, centred_values)[..., None]
    return np.where(squares > 0, np.sqrt(squares / centred_values.shape[-1]), np.inf)


def orthonormal(columns: Array) -> Array:
    """A basis of the columns' span, whatever their units."""
    lengths = np.linalg.norm(columns, axis=0)
    basis, sizes, _ = np.linalg.svd(columns[:, lengths > 0] / lengths[lengths > 0], full_matrices=False)
    return basis[:, sizes > 1e-9]


def membership(groups: Array, values: Array) -> Any:
    """A sparse groups x rows matrix that holds each row's value in its group."""
    return sparse.csr_array((values, (groups, np.arange(len(groups)))))


@dataclass(frozen=True)
class Samples:
    """Rows of positive weight. If the target is the same within every group, each group is one row: its mean.

    Attributes
    ----------
    X : array or sparse matrix
        The features as they were given.
    kept : ndarray or slice
        The rows of X that have weight.
    pooling : sparse matrix or None
        Sums the kept rows of each group, if groups became rows.
    y : ndarray
        The target.
    weights : ndarray
        Each row's weight.
    covariates : ndarray
        An orthonormal basis of the centred covariates, rows x columns.
    groups : ndarray or None
        Codes from 0, if any two rows still share a group.
    sources : ndarray
        The feature that each column of X belongs to.
    """

    X: Any
    kept: Array | slice
    pooling: Any
    y: Array
    weights: Array
    covariates: Array
    groups: Array | None
    sources: Array

    @classmethod
    def of(
        cls,
        X: Any,
        y: Array,
        covariates: Array | None,
        groups: Array | None,
        weights: Array | None,
        sources: Array | None,
    ) -> Samples:
        """Prepare the arguments that `find_sets` and `associations` share.

        Parameters
        ----------
        X, y, covariates, groups, weights, sources
            As for `find_sets`.
        """
        weights = np.ones(len(y)) if weights is None else np.asarray(weights, dtype=np.float64)
        kept = slice(None) if weights.all() else np.flatnonzero(weights)
        covariates = (np.zeros((len(y), 0)) if covariates is None else np.asarray(covariates, dtype=np.float64))[kept]
        y = np.asarray(y)[kept]
        weights = weights[kept]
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
                y = y[first]
                groups = None
        sources = np.arange(X.shape[1]) if sources is None else np.asarray(sources)
        X = X.tocsc() if sparse.issparse(X) else np.asarray(X)
        return cls(X, kept, pooling, y, weights, orthonormal(centred(covariates.T).T), groups, sources)

    @property
    def features(self) -> int:
        """The number of the user's features."""
        return int(self.sources.max(initial=-1)) + 1

    def spaced_columns(self, most: int) -> Array:
        """All the columns or, if they are more than `most`, that many evenly spaced."""
        total = len(self.sources)
        count = min(total, most)
        return np.arange(count) * total // max(count, 1)

    def read(self, columns: Array) -> Array:
        """A new float64 array of columns x rows, with NaN where a cell is missing.

        Parameters
        ----------
        columns : ndarray
            Positions in X.
        """
        consecutive = len(columns) and (np.diff(columns) == 1).all()
        part = self.X[:, slice(columns[0], columns[-1] + 1) if consecutive else columns]
        part = (part.toarray() if sparse.issparse(part) else part)[self.kept]
        values = np.array(part.T, dtype=np.float64, order="C")
        if part.dtype == np.int8:
            values[values == MISSING_GENOTYPE] = np.nan
        if self.pooling is None:
            return values
        seen = ~np.isnan(values)
        counts = (self.pooling @ seen.T).T
        return (self.pooling @ np.where(seen, values, 0).T).T / np.where(counts > 0, counts, np.nan)

    def blocks(self, items: Array, width: int = 1) -> Iterator[Array]:
        """The items in runs that are small enough to read at once.

        Parameters
        ----------
        items : ndarray
            Columns, or anything else that takes `width` values a row.
        width : int
            The values that one item needs for each row.
        """
        step = max(1, _BLOCK_CELLS // (self.X.shape[0] * width))
        return (items[start : start + step] for start in range(0, len(items), step))
