"""What is learned from training rows to make a complete numeric matrix: categories, means and preprocessing."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy.sparse import csr_array, issparse

from widefit._core.arrays import Array
from widefit._runtime.threads import blocks
from widefit.tables import MISSING_GENOTYPE, Schema, level_keys
from widefit.tables.preprocessing import apply_step

_CELLS_IN_A_BLOCK = 2**22


def row_blocks(values: Any) -> list[slice]:
    """Rows few enough to be made dense together."""
    return blocks(values.shape[0], _CELLS_IN_A_BLOCK // max(values.shape[1], 1))


def is_compact(values: Any) -> bool:
    return issparse(values) or values.dtype == np.int8


def dense(values: Any) -> Array:
    """Float64 with NaN where missing. Values that already are so are not copied."""
    if issparse(values):
        return values.toarray().astype(np.float64, copy=False)
    if values.dtype == np.int8:
        return np.where(values == MISSING_GENOTYPE, np.nan, values)
    return values


def _means(values: Any) -> Array:
    """Of the cells that are present; NaN for a column with none."""
    n, p = values.shape
    if issparse(values):
        gaps = np.isnan(values.data)
        sums = np.bincount(values.indices, np.where(gaps, 0, values.data), p)
        present = n - np.bincount(values.indices[gaps], minlength=p)
    else:
        sums, present = np.zeros(p), np.full(p, n)
        for rows in row_blocks(values):
            block = values[rows]
            gaps = block == MISSING_GENOTYPE if block.dtype == np.int8 else np.isnan(block)
            if gaps.any():
                block = np.where(gaps, 0, block)
                present -= gaps.sum(axis=0)
            sums += block.sum(axis=0, dtype=np.int32 if block.dtype == np.int8 else None)
    return np.divide(sums, present, out=np.full(p, np.nan), where=present > 0)


@dataclass(frozen=True)
class Encoder:
    """Encoded column k comes from column source[k]: it is that column, or an indicator of its category code[k]."""

    source: Array
    code: Array  # -1 for a number
    fill: Array
    steps: tuple[str, ...]

    @classmethod
    def fit(cls, values: Any, schema: Schema, steps: tuple[str, ...] = (), order: Array | None = None) -> Encoder:
        """`order` lists the columns in the order in which they are to be encoded."""
        source, code = np.flatnonzero(~schema.is_text[: schema.width]), np.zeros(0, dtype=np.int64)
        if len(text := np.flatnonzero(schema.is_text[: schema.width])):
            size = max(1, len(schema.vocabulary))
            keys = level_keys(values, text, size).T
            found, first = np.unique(keys[~np.isnan(keys)], return_index=True)
            column, code = np.divmod(found[np.argsort(first)].astype(np.int64), size)
            # Two categories need one indicator. More get one each, so that a penalty treats them alike.
            needed = (np.bincount(column)[column] != 2) | (np.diff(column, prepend=-1) == 0)
            source, code = np.r_[source, column[needed]], code[needed]
        code = np.r_[np.full(len(source) - len(code), -1), code]
        places = np.argsort(source if order is None else np.argsort(order)[source], kind="stable")
        source, code = source[places], code[places]
        fill = _means(cls(source, code, np.zeros(0), ()).expand(values))
        # An empty column is constant whatever fills it, but the steps must be able to take the value.
        empty = np.isnan(fill)
        fill[empty] = 1.0 if empty.all() else fill[~empty].mean()
        return cls(source, code, fill, steps)

    @cached_property
    def _in_place(self) -> bool:
        return np.array_equal(self.source, np.arange(len(self.source))) and bool(np.all(self.code < 0))

    def expand(self, values: Any) -> Any:
        """The encoded columns with their gaps, before any step. They may be `values` itself."""
        if self._in_place and values.shape[1] == len(self.source):
            return values
        X, text = values[:, self.source], np.flatnonzero(self.code >= 0)
        if len(text):
            X[:, text] = np.where(np.isnan(X[:, text]), np.nan, X[:, text] == self.code[text])
        return X

    def _filled(self, X: Any) -> Any:
        if issparse(X):
            data = np.where(np.isnan(X.data), self.fill[X.indices], X.data) if np.isnan(X.data).any() else X.data
            return csr_array((data.astype(np.float64, copy=False), X.indices, X.indptr), X.shape)
        if X.dtype == np.int8:
            if X.min() == MISSING_GENOTYPE:
                X, fill = X.copy(), self.fill.round().astype(np.int8)
                for rows in row_blocks(X):
                    np.copyto(X[rows], fill, where=X[rows] == MISSING_GENOTYPE)
            return X
        return np.where(np.isnan(X), self.fill, X) if np.isnan(X.sum()) else X

    def transform(self, values: Any, schema: Schema) -> Any:
        """Genotypes stay int8 and a sparse matrix sparse, unless a step needs more. The result may be `values`."""
        X = self._filled(self.expand(values))
        if not self.steps:
            return X
        if issparse(X) and set(self.steps) == {"log1p"} and X.data.min(initial=0) > -1:
            for _ in self.steps:
                X = X.log1p()
            return X
        X, measured = dense(X), (self.code < 0) & ~schema.is_covariate[self.source]
        changed = X if measured.all() else X[:, measured]
        for step in self.steps:
            changed = apply_step(step, changed, schema.names[self.source[measured]])
        if measured.all():
            return changed
        X = X.copy()
        X[:, measured] = changed
        return X
