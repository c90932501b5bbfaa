"""What is learned from training rows to make a complete numeric matrix: categories, means and preprocessing."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from widefit._core.arrays import Array
from widefit.matrix import Matrix, as_matrix
from widefit.tables import Schema, level_keys
from widefit.tables.preprocessing import apply_step


def _means(values: Matrix) -> Array:
    """Of the cells that are present; NaN for a column with none."""
    counts, sums = values.observed()
    return np.divide(sums, counts, out=np.full(len(sums), np.nan), where=counts > 0)


@dataclass(frozen=True)
class Encoder:
    """Encoded column k comes from column source[k]: it is that column, or an indicator of its category code[k]."""

    source: Array
    code: Array  # -1 for a number
    fill: Array
    steps: tuple[str, ...]

    @classmethod
    def fit(cls, values: Matrix, schema: Schema, steps: tuple[str, ...] = (), order: Array | None = None) -> Encoder:
        """`order` lists the columns in the order in which they are to be encoded."""
        source, code = np.flatnonzero(~schema.is_text[: schema.width]), np.zeros(0, dtype=np.int64)
        if len(text := np.flatnonzero(schema.is_text[: schema.width])):
            size = max(1, len(schema.vocabulary))
            keys = level_keys(values.dense(), text, size).T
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

    def expand(self, values: Matrix) -> Matrix:
        """The encoded columns with their gaps, before any step."""
        if self._in_place and values.shape[1] == len(self.source):
            return values.subset()
        columns, text = values.subset(features=self.source), np.flatnonzero(self.code >= 0)
        if not len(text):
            return columns
        X = columns.dense()
        X[:, text] = np.where(np.isnan(X[:, text]), np.nan, X[:, text] == self.code[text])
        return as_matrix(X)

    def transform(self, values: Matrix, schema: Schema) -> Matrix:
        """In the storage of `values`, unless a step needs more."""
        X = self.expand(values).filled(self.fill)
        measured = self.code < 0
        if not self.steps:
            return X
        changed = X if measured.all() else X.subset(features=np.flatnonzero(measured))
        for step in self.steps:
            changed = apply_step(step, changed, schema.names[self.source[measured]])
        if measured.all():
            return changed
        whole = X.dense().copy()
        whole[:, measured] = changed.dense()
        return as_matrix(whole)
