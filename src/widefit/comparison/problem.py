"""What every task of a comparison shares."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from widefit._core.arrays import Array
from widefit.families import Family
from widefit.matrix import Matrix
from widefit.tables import Dataset, Schema
from widefit.tables.encoding import Encoder
from widefit.tables.wavelengths import spectral_order

_COHORT_CELLS = 2**26  # From here the usual defaults would take hours.


class Problem(NamedTuple):
    values: Matrix
    covariates: Array
    schema: Schema
    family: Family
    y: Array  # counts are divided by their exposure
    weights: Array  # times any exposure
    groups: Array | None
    steps: tuple[str, ...]
    order: Array  # in which the features are encoded
    seed: int
    exposure: Array | None = None
    assay: str = "other"
    chromosomes: Array | None = None  # codes, of genotypes

    @classmethod
    def of(cls, data: Dataset, groups: Array | None, steps: tuple[str, ...], seed: int) -> Problem:
        y, weights = data.y, np.ones(len(data.y)) if data.weights is None else data.weights / data.weights.mean()
        if data.exposure is not None:
            y, weights = y / data.exposure, weights * data.exposure / data.exposure.mean()
        order = spectral_order(data.schema.names[: data.schema.width], steps)
        table = data.values, data.covariates, data.schema
        return cls(*table, data.family, y, weights, groups, steps, order, seed, data.exposure)

    @property
    def feature_names(self) -> Array:
        return self.schema.names[: self.values.shape[1]]

    @property
    def is_cohort(self) -> bool:
        """Whether these are genotypes too many for the usual methods and repeats."""
        return self.assay == "genotypes" and self.values.shape[0] * self.values.shape[1] > _COHORT_CELLS

    @property
    def covariate_widths(self) -> Array:
        """The fewest columns that each covariate takes."""
        is_text = self.schema.is_text[self.schema.is_covariate]
        return np.where(is_text, pd.DataFrame(self.covariates).nunique() - 1, 1)

    @property
    def units(self) -> Array:
        """Each row's group, or the row itself."""
        return np.arange(len(self.y)) if self.groups is None else self.groups

    def seed_for(self, *purpose: int) -> int:
        return int(np.random.SeedSequence([self.seed, *purpose]).generate_state(1)[0] >> 1)

    def table(self, rows: Array | None = None) -> Matrix:
        return self.values if rows is None or len(rows) == len(self.y) else self.values.subset(rows)

    def encode(self, rows: Array | None = None) -> tuple[Encoder, Matrix]:
        values = self.table(rows)
        encoder = Encoder.fit(values, self.schema, self.steps, self.order)
        return encoder, encoder.transform(values, self.schema)
