"""What is learned from training rows to make a complete numeric matrix: categories, means and preprocessing."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import zip_longest

import numpy as np

from widefit._core.arrays import Array
from widefit.matrix import Matrix, as_matrix
from widefit.tables import Schema, level_keys
from widefit.tables.preprocessing import apply_step, learn_step, step_of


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
    references: tuple[Array, ...] = ()  # what each step has learned, up to the last that learns anything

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
        encoder = cls(source, code, fill, ())
        learning = max((k + 1 for k, step in enumerate(steps) if step_of(step).learn), default=0)
        for step in steps[:learning]:
            reference = learn_step(step, *encoder._measured(encoder.transform(values, schema), schema))
            encoder = replace(encoder, steps=(*encoder.steps, step), references=(*encoder.references, reference))
        return replace(encoder, steps=steps)

    def _measured(self, X: Matrix, schema: Schema) -> tuple[Matrix, Array]:
        """The encoded columns that are numbers and not categories, and their names."""
        columns = np.flatnonzero(self.code < 0)
        return X if len(columns) == X.shape[1] else X.subset(features=columns), schema.names[self.source[columns]]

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

    def reads(self, values: Matrix) -> Array:
        """Each row's total over the numeric features, before any step."""
        X, is_number = self.expand(values).filled(self.fill), 1.0 * (self.code < 0)
        return X.combine(is_number) + X.origin @ is_number

    def transform(self, values: Matrix, schema: Schema) -> Matrix:
        """In the storage of `values`, unless a step needs more."""
        X = self.expand(values).filled(self.fill)
        if not self.steps:
            return X
        changed, names = self._measured(X, schema)
        for step, reference in zip_longest(self.steps, self.references, fillvalue=np.zeros(0)):
            changed = apply_step(str(step), changed, names, np.asarray(reference))
        if len(names) == X.shape[1]:
            return changed
        whole = X.dense().copy()
        whole[:, self.code < 0] = changed.dense()
        return as_matrix(whole)
