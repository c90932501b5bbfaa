"""Turning a long table, with a row for each sample and feature, into one with a row for each sample."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy import sparse

from widefit._core.arrays import Array
from widefit._core.errors import InputError
from widefit._core.wording import counted, listing
from widefit._runtime.memory import require_memory
from widefit.tables.cells import Cells
from widefit.tables.conditions import Condition, rows_where
from widefit.tables.keys import Key, column_key, combined
from widefit.tables.raw_table import Column, Table


def first_rows(groups: Array) -> Array:
    return np.unique(groups, return_index=True)[1]


def levels(column: Column) -> Array:
    """Equal cells get equal numbers, from 0 up."""
    return pd.factorize(column.keys() if column.is_word().any() else column.numbers(), use_na_sentinel=False)[0]


def constant_within(column: Column, groups: Array) -> bool:
    """Whether rows that have the same number in `groups` have the same cell."""
    cells = levels(column)
    return np.array_equal(cells, cells[first_rows(groups)][groups])


def _key(table: Table, name: str) -> Key:
    """One column, or several joined by +."""
    names = name.split("+") if table.position(name) is None else [name]
    keys = tuple(column_key(table.column(table.require(part, "--long"))) for part in names)
    return combined(keys) if len(keys) > 1 else keys[0]


def _refuse_repeated_pairs(table: Table, sample: Key, feature: Key) -> None:
    repeated = pd.DataFrame({"sample": sample.values, "feature": feature.values}).duplicated().to_numpy()
    feature.columns[0].refuse(
        repeated,
        f"a second time for {sample.values[repeated.argmax()]!r}; {counted(repeated.sum(), 'row')} repeat a pair. "
        "Keep one of each with --where, or add the column that tells them apart, as in SAMPLE+VISIT or PANEL+FEATURE.",
    )


def _spread(value: Column, samples: Array, features: Array, width: int) -> Cells:
    cells, shape = value.table.cells, (samples.max() + 1, width)
    require_memory(8 * int(shape[0]) * int(shape[1]), f"Making {value.table.source} wide")
    numbers = np.full(shape, np.nan)
    numbers[samples, features] = value.numbers()
    codes = sparse.csc_array((cells.column_codes(value.position), (samples, features)), shape=shape)
    codes.eliminate_zeros()
    return Cells(numbers, codes, cells.spellings, cells.kinds)


def _pivoted(table: Table, long: Sequence[str], named: Sequence[str], expected: Sequence[str]) -> Table:
    sample, feature = _key(table, long[0]), _key(table, long[1])
    if (nameless := (sample.values == "") | (feature.values == "")).any():
        if nameless.all():
            raise InputError(f"No row of {table.source} has both {sample.name} and {feature.name}. Check --long.")
        table.notes.append(f"Skipped {counted(nameless.sum(), 'row')} with no {sample.name} or no {feature.name}.")
        return _pivoted(table.take(np.flatnonzero(~nameless)), long, named, expected)
    _refuse_repeated_pairs(table, sample, feature)
    value = table.column(table.require(long[2], "--long"))
    (samples, ids), (features, names) = pd.factorize(sample.values), pd.factorize(feature.values)
    absent = pd.Index(expected, dtype=object).difference([*names, *table.names, *named], sort=False)
    names = np.r_[names, absent] if len(absent) < len(expected) else names
    wide = Table(
        table.source, names, _spread(value, samples, features, len(names)), ids, sample.name, notes=table.notes
    )
    wide.is_indexed = wide.was_long = True
    used = {value.position, *(column.position for column in feature.columns)}
    others = [table.column(j) for j in range(len(table.names)) if j not in used]
    # What is known of a sample may be written on only one of its rows.
    given = [column.take(np.flatnonzero(column.present())) for column in others]
    given = [column for column in given if constant_within(column, pd.factorize(samples[column.rows])[0])]
    filled = np.bincount(np.concatenate([column.rows for column in given]), minlength=len(table))
    order = np.argsort(-filled, kind="stable")
    fullest = order[first_rows(samples[order])]
    of_samples = [column.position for column in given if np.isin(fullest[samples[column.rows]], column.rows).all()]
    wide.metadata = table.take(fullest, np.array(of_samples, dtype=int))
    wide.metadata.categorical = {k for k, j in enumerate(of_samples) if j in table.categorical}
    others = [column for column in others if column.position not in of_samples]
    if varying := [c.name for c in [*others, value] if c.position in map(table.position, named)]:
        raise InputError(f"{varying[0]!r} differs between the rows of one {sample.name}, so it is not about a sample.")
    about = {c.name: c.take(first_rows(features)).values() for c in others if constant_within(c, features)}
    wide.about_features = pd.DataFrame(about).reindex(range(len(names))) if about else None
    wide.notes.append(f"Made {table.source} wide: {value.name!r} of each {feature.name}. No other column is a feature.")
    return wide


def widened(
    table: Table, long: Sequence[str], conditions: list[Condition], named: Sequence[str], expected: Sequence[str]
) -> tuple[Table, list[Condition]]:
    """The wide table, and the conditions that are left: those on the long table's columns choose among its rows.

    Columns that are constant within a sample describe it, and are used only when `named`. Features that are
    `expected` and have no row are gaps.
    """
    if not long:
        return table, conditions
    if len(long) != 3 or len(set(long)) != 3:
        raise InputError(f"--long takes three columns, SAMPLE,FEATURE,VALUE, not {listing(long)}.")
    if own := [condition for condition in conditions if table.matching(condition.column)]:
        whole = table
        table = table.take(rows_where(own, lambda n: list(map(whole.column, whole.matching(n))), "row", table.notes))
    return _pivoted(table, long, named, expected), [condition for condition in conditions if condition not in own]
