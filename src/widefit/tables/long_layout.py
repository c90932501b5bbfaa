"""Noticing a long table, whose rows would pass for samples with a few features."""

import re
from itertools import product
from typing import NamedTuple

import numpy as np
import pandas as pd

from widefit._core.arrays import Array
from widefit._core.errors import InputError
from widefit.tables.pivot import constant_within, levels
from widefit.tables.raw_table import WIDEST_LONG_TABLE, Column
from widefit.tables.roles import Roles
from widefit.tables.samples import Samples

_FEWEST = 5  # samples, and named features of each
_FEWEST_NUMBERED = 20  # Fewer numbers are doses or the like, rather than wavelengths or masses.
_FEATURES_FOR_A_COLUMN = 3  # Repeated measurements of a wide table have more columns than occasions.
_OCCASION = re.compile(
    r"(?<![a-z])(visit|time|date|hour|day|week|month|year|season|session|wave|round|cycle|rep|scan|run|trial|batch)"
    r"(s|licate|eat|etition|point)?(?![a-z])"
)


class _Factor(NamedTuple):
    column: Column
    levels: Array
    size: int
    is_text: bool

    @classmethod
    def of(cls, column: Column) -> _Factor:
        codes = levels(column)
        return cls(column, codes, int(codes.max()) + 1, bool(column.is_word().any()))


def _names_occasions(column: Column) -> bool:
    return any(_OCCASION.search(text.casefold()) for text in (column.name, column.labels()[0]))


def _are_crossed(sample: _Factor, feature: _Factor) -> bool:
    """Whether a pair occurs once, and most do occur. Tables of taxa or genes may leave out their zeros."""
    n, p, rows = sample.size, feature.size, len(sample.levels)
    is_complete = rows >= 0.8 * n * p and (feature.is_text or p >= _FEWEST_NUMBERED)
    is_sparse = feature.is_text and rows >= 2 * _FEWEST * n
    return (is_complete or is_sparse) and len(pd.unique(sample.levels * p + feature.levels)) >= 0.9 * rows


def refuse_long(samples: Samples, roles: Roles) -> None:
    """Stops where each sample has one target and a row for each of many names, and few columns hold values.

    With --groups the user has said that the rows are repeated measurements.
    """
    main = samples.main
    if len(main.names) > WIDEST_LONG_TABLE or main.was_long or main.cells.is_compact or roles.groups:
        return
    target = samples.find(roles.target) if roles.target else None
    named = set(map(main.position, roles.named))
    columns = [Column(main, j, samples.rows) for j in range(len(main.names)) if j not in named]
    factors = [factor for factor in map(_Factor.of, columns) if _FEWEST <= factor.size <= len(samples.rows) / 2]
    units = [
        factor
        for factor in factors
        if (factor.column.position == main.id_position if target is None else constant_within(target, factor.levels))
    ]
    for sample, feature in product(units, factors):
        if not _are_crossed(sample, feature) or _names_occasions(feature.column):
            continue
        values = [c for c in columns if not any(constant_within(c, factor.levels) for factor in (sample, feature))]
        values = [column for column in values if column.position not in main.reserved]
        if values and feature.size >= _FEATURES_FOR_A_COLUMN * len(values):
            value = max(values, key=lambda column: len(np.unique(column.numbers())))
            names = sample.column.name, feature.column.name, value.name
            raise InputError(
                f"{main.source} is a long table: each of {sample.size:,} values of {names[0]!r} has a row for each "
                f"{names[1]!r}, so its rows are not samples. Add --long {','.join(names)!r} (the sample, the feature "
                f"and the value); or, if the rows are repeated measurements, --groups {names[0]!r}."
            )
