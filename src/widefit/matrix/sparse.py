"""Features that are mostly zero, stored by column. They are never shifted, which would fill them."""

from functools import cached_property

import numpy as np
from scipy.sparse import csc_array, csr_array, hstack, sparray

from widefit._core.arrays import Array
from widefit._core.jit import kernel, summing_kernel
from widefit._core.simd import WIDTH, aligned_zeros, load, multiply_add, store, zeros_for
from widefit._runtime.threads import blocks
from widefit.matrix.base import ALL, Cellwise, Index, Matrix, Stored
from widefit.matrix.cells import SparseCells
from widefit.matrix.pool import Pool, SingleColumns, Storage, round_column


@summing_kernel
def _moments(storage: Storage, weights: Array, counts: Array, mean: Array, deviation: Array) -> None:
    """`counts` are those of the rows with weight. A column that fills them all has no zero, not a rounding's worth."""
    for j in range(len(storage.starts) - 1):
        values = storage.values[storage.starts[j] : storage.starts[j + 1]]
        rows = storage.rows[storage.starts[j] : storage.starts[j + 1]]
        for fold in range(len(weights)):
            centre = variance = covered = 0.0
            filled = 0
            for k in range(len(values)):
                weight = weights[fold, np.uint32(rows[k])]
                centre += weight * values[k]
                covered += weight
                filled += weight > 0
            for k in range(len(values)):
                variance += weights[fold, np.uint32(rows[k])] * (values[k] - centre) * (values[k] - centre)
            if filled < counts[fold]:
                variance += max(1 - covered, 0.0) * centre * centre
            mean[fold, j] = centre
            deviation[fold, j] = np.sqrt(variance)


@summing_kernel
def _round_to_single(storage: Storage, single: SingleColumns) -> None:
    for j in range(len(single.lengths)):
        part = slice(storage.starts[j], storage.starts[j + 1])
        single.lengths[j] = round_column(storage.values[part], single.values[part])


@kernel
def _single_products(single: SingleColumns, rows: Array, vectors: Array, out: Array) -> None:
    """`vectors` is rows x WIDTH and `out` features x WIDTH, so that one instruction serves all the vectors."""
    for j in range(len(single.lengths)):
        total = zeros_for(vectors)
        for k in range(np.uint64(single.starts[j]), np.uint64(single.starts[j + 1])):
            total = multiply_add(load(vectors, np.int64(rows[k]) * WIDTH), single.values[k], total)
        store(out, j * WIDTH, total)


class Sparse(Matrix):
    is_sparse = True

    def __init__(self, X: sparray) -> None:
        self._given = X if X.format in ("csr", "csc") else csr_array(X)
        if not self._given.has_canonical_format:  # Mending it in place would change the caller's arrays.
            self._given = self._given.copy()
            self._given.sum_duplicates()
        self.shape = X.shape

    @cached_property
    def _X(self) -> csc_array:
        return csc_array(self._given, dtype=np.float64)

    @cached_property
    def _by_row(self) -> csr_array:
        return csr_array(self._given)

    @cached_property
    def _storage(self) -> Storage:
        return Storage(self._X.data, self._X.indptr.astype(np.int64), self._X.indices.astype(np.int32, copy=False), 0)

    def dense(self, features: Index = ALL) -> Array:
        whole = isinstance(features, slice) and features.indices(self.shape[1]) == (0, self.shape[1], 1)
        return (self._given if whole else self._X[:, features]).toarray().astype(np.float64, copy=False)

    @property
    def nbytes(self) -> int:
        return 12 * self._given.nnz

    def stored(self) -> Stored:
        return self._X.data, self._X.indices, self._X.indptr, np.array(self.shape)

    def subset(self, rows: Index = ALL, features: Index = ALL) -> Matrix:
        X = self._given if rows is ALL else self._by_row[rows]
        return Sparse(X if features is ALL else X[:, features])

    def observed(self) -> tuple[Array, Array]:
        (n, p), X = self.shape, self._by_row
        if not np.isnan(X.data.sum()):
            return np.full(p, n), np.ones(n) @ X
        gaps = np.isnan(X.data)
        return n - np.bincount(X.indices[gaps], minlength=p), np.bincount(X.indices, np.where(gaps, 0, X.data), p)

    def filled(self, fill: Array) -> Matrix:
        if not np.isnan(self._given.data).any():
            return self
        return self.mapped(lambda cells, _, features: np.where(np.isnan(cells), fill[features], cells))

    def beside(self, columns: Array) -> Matrix:
        return Sparse(hstack([self._X, csc_array(columns)], format="csc"))

    def mapped(self, function: Cellwise) -> Matrix:
        X = self._by_row
        rows = np.repeat(np.arange(self.shape[0], dtype=np.int32), np.diff(X.indptr))
        return Sparse(csr_array((function(X.data.astype(float), rows, X.indices), X.indices, X.indptr), self.shape))

    @cached_property
    def cells(self) -> SparseCells:
        return SparseCells(self._X.indptr, self._X.indices, self._X.data)

    @cached_property
    def range(self) -> Array:
        return np.array([ends.toarray().ravel() for ends in (self._X.min(axis=0), self._X.max(axis=0))])

    def _fill_moments(self, weights: Array, mean: Array, deviation: Array) -> None:
        _moments(self._storage, weights, np.count_nonzero(weights, axis=1), mean, deviation)

    def products(self, vectors: Array) -> Array:
        return np.ascontiguousarray((self._X.T @ vectors.T).T)

    def products_with(self, features: Array, vectors: Array) -> Array:
        return (self._X[:, features].T @ vectors.T).T

    def combine(self, coef: Array, features: Array | None = None, rows: Array | None = None) -> Array:
        columns = self._X if features is None else self._X[:, features]
        flat = coef.reshape(int(np.prod(coef.shape[:-1])), coef.shape[-1])
        out = (columns @ flat.T).T.reshape(*coef.shape[:-1], self.shape[0])
        return out if rows is None else out[..., rows]

    @cached_property
    def _single(self) -> SingleColumns:
        single = SingleColumns(np.empty(self._X.nnz, np.float32), self._storage.starts, np.empty(self.shape[1]))
        _round_to_single(self._storage, single)
        return single

    @cached_property
    def lengths(self) -> Array:
        return self._single.lengths

    @cached_property
    def most_terms(self) -> int:
        return int(np.diff(self._storage.starts).max())

    def single_products(self, vectors: Array) -> Array:
        n, p = self.shape
        out = np.empty((len(vectors), p), np.float32)
        lanes = aligned_zeros(n * WIDTH, np.float32).reshape(n, WIDTH)
        products = np.empty((p, WIDTH), np.float32)
        for part in blocks(len(vectors), WIDTH):
            count = part.stop - part.start
            lanes[:, :count] = vectors[part].T
            _single_products(self._single, self._storage.rows, lanes, products)
            out[part] = products[:, :count].T
        return out

    def pool(self, *, dense: bool) -> Pool:
        return super().pool(dense=dense) if dense else Pool(self._storage, lambda: self._single)
