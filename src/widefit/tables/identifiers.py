"""Finding the column that names the samples."""

import re
from collections.abc import Iterator, Sequence
from itertools import chain

import numpy as np

from widefit._core.arrays import Array
from widefit._core.errors import InputError
from widefit._core.wording import counted
from widefit.tables.cells import WORD
from widefit.tables.names import ID_NAME, POSSIBLE_ID_NAME, ROW_NUMBER_NAME, id_like_columns, is_named
from widefit.tables.raw_table import Column, Table

IDS = "IDs"
SUMMARY_NAME = r"(grand )?totals?|sum|mean|average|median"
_MOSTLY_DISTINCT = 0.9
_LEADING_COLUMNS = 50


def counts_rows(numbers: Array) -> bool:
    return len(numbers) > 1 and numbers[0] in (0, 1) and bool((np.diff(numbers) == 1).all())


def may_be_row_numbers(column: Column) -> bool:
    """Whole numbers with no name, or with one that R, pandas or a spreadsheet's user gives to row numbers."""
    return is_named(column.table.header[column.position], ROW_NUMBER_NAME) and bool((column.numbers() % 1 == 0).all())


def _looks_like_ids(column: Column) -> bool:
    if is_named(column.table.header[column.position], ID_NAME + "|"):
        return True
    if len(column.rows) > 5 and counts_rows(column.numbers()):
        return True
    is_text = column.is_word().mean() > 0.5 or any(
        re.fullmatch(r"0\d+", cell) for cell in column.take(slice(1000)).labels()
    )
    if not is_text and not is_named(column.name, POSSIBLE_ID_NAME):
        return False
    labels = column.labels()
    return len(set(labels) - {""}) > _MOSTLY_DISTINCT * int(np.count_nonzero(labels != ""))


def use_as_ids(table: Table, j: int) -> None:
    table.reserved[j] = IDS
    table.ids = table.column(j).labels()
    table.id_position = j
    table.id_name = repr(table.names[j]) if table.header[j] else "the unnamed first column"


def _named_labels(table: Table, used: set[int | None]) -> Iterator[int]:
    """The columns of distinct text that have any name of IDs. Genes have such names too, but hold numbers."""
    for j in np.flatnonzero(table.cells.count(WORD) == len(table)).tolist():
        if j not in used and is_named(table.header[j], ID_NAME) and len(set(table.column(j).labels())) == len(table):
            yield j


def _likely_ids(table: Table, used: set[int | None], named_as_ids: list[int]) -> int | None:
    """A first column that is unnamed, named as IDs are, a count or distinct text, unless better IDs follow it."""
    if 0 in used or not _looks_like_ids(table.column(0)):
        return next(chain(named_as_ids, _named_labels(table, used)), None)
    if not may_be_row_numbers(table.column(0)):
        return 0
    table.reserved[0] = "row numbers"
    second = len(table.header) > 1 and 1 not in used and table.header[1] and _looks_like_ids(table.column(1))
    candidates = [1] if second else named_as_ids
    return next((j for j in candidates if len(set(table.column(j).labels())) == len(table)), 0)


def _without_nameless_rows(table: Table) -> Table:
    """Units and limits of detection stand under the header, and sums under the table, with no ID."""
    named = np.flatnonzero(table.ids != "")
    kept = np.arange(named[0], named[-1] + 1) if 2 * len(named) > len(table) else np.arange(len(table))
    if len(kept) == len(table) or table.metadata is not None:
        return table
    table.notes.append(f"Skipped {counted(len(table) - len(kept), 'row')} with no ID, at the top or end of the table.")
    return table.take(kept)


def _without_rows_about_columns(table: Table) -> Table:
    """Where there are no IDs, such rows are known by their empty first cells and by words above columns of numbers."""
    filled = np.column_stack([table.column(j).present() for j in range(len(table.header))[:_LEADING_COLUMNS]])
    indent = filled.argmax(axis=1)
    count = int((indent != indent[0]).argmax())
    if not indent[0] or not 0 < 4 * count < len(table) or not filled[count:, 0].all() or table.metadata is not None:
        return table
    top, rest = np.arange(count), np.arange(count, len(table))
    numeric = table.cells.count(WORD, rows=rest) == 0
    if np.count_nonzero(table.cells.count(WORD, rows=top)[numeric]) <= max(1, numeric.sum() / 2):
        return table
    table.notes.append(f"Skipped {counted(count, 'row')} about the columns, under the header.")
    return table.take(rest)


def identify(table: Table, id_column: str | None, named: Sequence[str]) -> Table:
    """The table with its IDs. `named` columns have another role, and `id_column` need not be present."""
    j = None if id_column is None else table.position(id_column)
    if table.header[0] == "" and table.ids is None:
        table.reserved[0] = "row names"
    if table.ids is None:
        used = {table.position(name) for name in named}
        named_as_ids = [k for k in id_like_columns(table.header) if k not in used]
        table.reserved |= dict.fromkeys(named_as_ids, "named as IDs are")
        found = _likely_ids(table, used, named_as_ids) if j is None else j
        if j is None and found == 0 and not table.header[0] and 2 * len(set(table.column(0).labels())) <= len(table):
            cure = "If rows of one name are replicates, add --groups 'column 1'."
            table.notes.append(f"The row names of {table.source} repeat, so they are not IDs. {cure}")
            return table
        j = found
    if j is not None:
        use_as_ids(table, j)
    elif id_column and table.metadata is not None and (k := table.metadata.position(id_column)) is not None:
        table.ids, table.id_name, table.keys = table.metadata.column(k).labels(), repr(table.metadata.names[k]), {}
    if j is not None:
        table = _without_nameless_rows(table)
    elif table.ids is None and not table.column(0).present()[0]:
        table = _without_rows_about_columns(table)
    for name in [] if table.ids is None else table.ids[-3:]:
        if is_named(name, SUMMARY_NAME):
            raise InputError(f"{table.source} ends with a sample {name!r}, which looks like a summary. Remove it.")
    return table
