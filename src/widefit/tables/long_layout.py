"""Noticing a long table, whose rows would pass for samples with a few features."""

import re
from itertools import permutations

import numpy as np
import pandas as pd

from widefit._core.arrays import Array
from widefit._core.errors import InputError
from widefit.tables.pivot import constant_within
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


def _names_occasions(column: Column) -> bool:
    return any(_OCCASION.search(text.casefold()) for text in (column.name, column.labels()[0]))


def _are_crossed(samples: Array, features: Array, is_text: bool) -> bool:
    """Whether a pair occurs once, and most do occur. Tables of taxa or genes may leave out their zeros."""
    n, p, rows = samples.max() + 1, features.max() + 1, len(samples)
    is_complete = rows >= 0.8 * n * p and p >= (_FEWEST if is_text else _FEWEST_NUMBERED)
    is_sparse = is_text and rows >= 2 * _FEWEST * n and rows >= 2 * p
    return (is_complete or is_sparse) and len(pd.unique(samples * p + features)) >= 0.9 * rows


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
    levels = {column.position: pd.factorize(column.labels())[0] for column in columns}
    keys = [column for column in columns if _FEWEST <= levels[column.position].max() + 1 <= len(samples.rows) / 2]
    for sample, feature in permutations(keys, 2):
        ours, theirs = levels[sample.position], levels[feature.position]
        if not _are_crossed(ours, theirs, bool(feature.is_word().any())) or _names_occasions(feature):
            continue
        if not (sample.position == main.id_position if target is None else constant_within(target, ours)):
            continue
        values = [c for c in columns if not constant_within(c, ours) and not constant_within(c, theirs)]
        values = [column for column in values if column.position not in main.reserved]
        if values and theirs.max() + 1 >= _FEATURES_FOR_A_COLUMN * len(values):
            value = max(values, key=lambda column: len(np.unique(column.numbers())))
            raise InputError(
                f"{main.source} is a long table: each of {ours.max() + 1:,} values of {sample.name!r} has a row for "
                f"each {feature.name!r}, so its rows are not samples. Add --long "
                f"'{sample.name},{feature.name},{value.name}' (the sample, the feature and the value); "
                f"or, if the rows are repeated measurements, --groups {sample.name!r}."
            )
