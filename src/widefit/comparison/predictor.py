"""The way from a table's values to a method's prediction, which is the same in every fold and in the saved model."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from widefit._core.arrays import Array
from widefit.comparison.joining import Joined
from widefit.families import Family
from widefit.matrix import Matrix
from widefit.models.covariates import Basis
from widefit.models.records import Record, saved
from widefit.tables import Schema
from widefit.tables.encoding import Encoder

saved("encoder")(Encoder)
saved("schema")(Schema)


@saved("adjustment")
class Adjustment(NamedTuple):
    """What the covariates say of the target (`baseline`) and of each feature (`slopes`)."""

    basis: Basis
    centre: Array
    slopes: Array
    baseline: Record
    null: Array  # the eta of a method that finds nothing in what they leave

    def offset(self, family: Family, columns: Array) -> Array:
        """What the covariates add to a method's eta."""
        return family.link(self.baseline.predict(columns)) - self.null


@saved("predictor")
class Predictor(NamedTuple):
    """All that was learned from some training rows besides the method itself.

    A feature that barely varied there can be thousands of deviations away in a new sample, and a linear model would
    follow it. So features are held within their training range, widened by itself each way, and predictions within
    the family's `limits`.
    """

    family: Family
    encoder: Encoder
    low: Array
    high: Array
    limits: tuple[float, float]
    adjustment: Adjustment | None

    def encoded(self, values: Matrix, covariates: Array, schema: Schema) -> Array:
        if self.encoder.source.max(initial=0) >= values.shape[1]:  # Format 1 encodes covariates with the features.
            values = values.beside(covariates)
        return self.encoder.transform(values, schema).dense()

    def bounded(self, X: Array) -> Array:
        return np.clip(X, 2 * self.low - self.high, 2 * self.high - self.low)

    def _with_offset(self, record: Record, X: Array, offset: Array | None) -> Array:
        if offset is None:
            return record.predict(X)
        (own, theirs), shift = (record.slopes, record.shift) if isinstance(record, Joined) else ((1, 1), 0)
        return self.family.response(own * self.family.link(record.predict(X)) + theirs * offset + shift)

    def from_encoded(self, records: Sequence[Record], X: Array, covariates: Array) -> list[Array]:
        family, X = self.family, self.bounded(X)
        offset = None
        if self.adjustment is not None:
            basis, centre, slopes, *_ = self.adjustment
            columns = basis.columns(covariates)
            X -= (columns - centre) @ slopes
            offset = self.adjustment.offset(family, columns)
        predictions = (self._with_offset(record, X, offset) for record in records)
        # Through the link and back, so that bounded probabilities sum to 1 again.
        return [family.response(family.link(np.clip(prediction, *self.limits))) for prediction in predictions]

    def predict(self, records: Sequence[Record], values: Matrix, covariates: Array, schema: Schema) -> list[Array]:
        """Each record's prediction for the same rows."""
        by_block = [
            self.from_encoded(records, self.encoded(block, covariates[rows], schema), covariates[rows])
            for rows, block in values.row_blocks()
        ]
        return [np.concatenate(parts) for parts in zip(*by_block)]
