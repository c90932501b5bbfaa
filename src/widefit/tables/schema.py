"""What the columns of a data set's matrices are."""

from dataclasses import dataclass, field

import numpy as np

from widefit._core.arrays import Array


@dataclass(frozen=True)
class Schema:
    """What the columns of a matrix of values are. A text column holds positions in the vocabulary."""

    names: Array
    is_text: Array
    is_covariate: Array
    vocabulary: Array
    levels: Array  # the sorted column x len(vocabulary) + code of each category that occurs
    identity: dict[str, Array] = field(default_factory=dict)  # of each feature: its place and alleles, or other IDs

    @property
    def has_variants(self) -> bool:
        return "allele" in self.identity

    @property
    def width(self) -> int:
        """The number of features. They come before the covariates."""
        return int((~self.is_covariate).sum())


def level_keys(values: Array, columns: Array, size: int) -> Array:
    """A number for each cell of the text columns that identifies its category; NaN where missing."""
    return values[:, columns] + columns * float(size) if len(columns) else np.empty((values.shape[0], 0))
