"""Noticing several tables under one another, whose rows would pass for further samples."""

import numpy as np

from widefit._core.arrays import Array
from widefit._core.errors import InputError
from widefit.tables.raw_table import Column, Table

_COLUMNS_SEEN = 30
_FEWEST_ROWS = 3


def _rows_like(table: Table, rows: Array, cells: list[str]) -> Array:
    """Those of the rows that have these cells after their first."""
    for j, cell in enumerate(cells[:_COLUMNS_SEEN], 1):
        rows = rows[Column(table, j, rows).labels() == cell] if len(rows) else rows
    return rows


def refuse_stacked(table: Table, comments: list[int]) -> None:
    """Stops at a second header, or at a title under which the rows start again. `comments` are lines of the file."""
    width, lines = len(table.header), table.lines
    if width < 3 or lines is None:
        return
    cure = "Keep one table in the file. If they hold different samples, remove the lines between them."
    worded = np.flatnonzero(table.column(1).is_word())
    if len(headers := _rows_like(table, worded, list(table.header[1:]))) and len(set(table.header[1:])) > 1:
        raise InputError(f"{table.source} has several tables: line {lines[headers[0]]} repeats the header. {cure}")
    first = table.column(0)
    titles = _rows_like(table, np.flatnonzero(first.is_word() & ~table.column(1).present()), [""] * (width - 1))
    breaks = np.union1d(lines[titles], comments).astype(int)
    if not len(breaks):
        return
    rows = np.delete(np.arange(len(table)), titles)
    blocks = [block for block in np.split(rows, np.searchsorted(lines[rows], breaks)) if len(block)]
    if len(blocks) < 2 or not len(blocks[0]) == len(blocks[1]) >= _FEWEST_ROWS:
        return
    upper, lower = first.take(blocks[0]), first.take(blocks[1])
    names_rows = upper.is_word().any() or not np.nansum(upper.numbers() % 1)
    is_titled = len(titles) or lines[0] > 2  # Comments alone may only part the rows of a table that has no IDs.
    if np.array_equal(upper.labels(), lower.labels()) if names_rows else is_titled:
        title = breaks[breaks > lines[blocks[0][-1]]][0]
        found = f"line {title} is a title, under which the {len(blocks[0]):,} rows start again"
        raise InputError(f"{table.source} has several tables: {found}. {cure}")
