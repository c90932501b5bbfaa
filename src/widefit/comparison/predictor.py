"""The way from a table's values to a method's prediction, which is the same in every fold and in the saved model."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from widefit._core.arrays import Array
from widefit._runtime.threads import blocks
from widefit.families import Family
from widefit.matrix import Matrix, as_matrix
from widefit.matrix.base import CELLS_IN_A_BLOCK
from widefit.models.blend import widened
from widefit.models.covariates import Basis
from widefit.models.records import Record, saved
from widefit.tables import Schema
from widefit.tables.encoding import Encoder

saved("encoder")(Encoder)
saved("schema")(Schema)


@saved("predictor", 2)
class Predictor(NamedTuple):
    """All that was learned from some training rows besides the method itself.

    A feature that barely varied there can be thousands of deviations away in a new sample, and a linear model would
    follow it. So features are held within their training range, widened by itself each way, and predictions within
    the family's `limits`.
    """

    family: Family
    encoder: Encoder
    ranges: Array  # the lows and the highs of the encoded features
    limits: tuple[float, float]
    basis: Basis | None  # of the covariates
    least_reads: float = 0.0  # Removing the depth would hide that a sample has too few to be like the training rows.
    is_genetic: bool = False  # whether the features' part of a prediction is a breeding value or a polygenic score

    @property
    def width(self) -> int:
        return len(self.encoder.source) + (0 if self.basis is None else len(self.basis.means))

    def encoded(self, values: Matrix, covariates: Array, schema: Schema) -> Array:
        """What a record takes: the encoded features, and then the covariates' columns."""
        X = self.encoder.transform(values, schema).dense()
        return X if self.basis is None else np.hstack([X, self.basis.columns(covariates)])

    def from_encoded(self, records: Sequence[Record], X: Array) -> list[Array]:
        X = np.clip(X, *widened(self.ranges, self.width))
        # Through the link and back, so that bounded probabilities sum to 1 again.
        return [self.family.response(self.family.link(np.clip(record.predict(X), *self.limits))) for record in records]

    def predict(self, records: Sequence[Record], values: Matrix, covariates: Array, schema: Schema) -> list[Array]:
        """Each record's prediction for the same rows."""
        by_block = [
            self.from_encoded(records, self.encoded(block, covariates[rows], schema))
            for rows, block in values.row_blocks()
        ]
        return [np.concatenate(parts) for parts in zip(*by_block)]

    def from_features(self, record: Record, prediction: Array, covariates: Array, schema: Schema) -> Array:
        """What the features add to each row's eta, against a row with its covariates and the mean of every feature."""
        at_means = self.encoder.transform(as_matrix(np.full((1, schema.width), np.nan)), schema).dense()
        columns = np.zeros((len(prediction), 0)) if self.basis is None else self.basis.columns(covariates)
        distinct, places = np.unique(columns, axis=0, return_inverse=True)
        parts = (distinct[rows] for rows in blocks(len(distinct), CELLS_IN_A_BLOCK // self.width))
        inputs = (np.hstack([np.repeat(at_means, len(part), axis=0), part]) for part in parts)
        without = np.concatenate([self.from_encoded([record], X)[0] for X in inputs])
        return (self.family.link(prediction) - self.family.link(without)[places])[:, 0]
