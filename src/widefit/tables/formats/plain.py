"""Delimited text and spreadsheets of no particular format."""

import re
from dataclasses import replace
from itertools import takewhile

import numpy as np

from widefit._core.arrays import Array
from widefit._core.wording import listing
from widefit.tables.cells import WORD
from widefit.tables.formats.text.header import PLACEHOLDER, read_rectangle
from widefit.tables.formats.text.tokenize import Text
from widefit.tables.identifiers import SUMMARY_NAME, counts_rows, may_be_row_numbers
from widefit.tables.names import is_named
from widefit.tables.options import Request
from widefit.tables.raw_table import Table, table_of_labels

_NUMERIC_ANNOTATION = (
    r"chr(om(osome)?)?|pos(ition)?|start|end|(gene[ _.]?)?length|entrez([ _.]?gene)?([ _.]?id)?|m/?z|rt"
)
_SERIAL_DATES = (10_000, 60_000)  # 1927 to 2064
_COLUMNS_ABOUT_SAMPLES = 200


def _name_column(table: Table, words: Array) -> int:
    """The first, unless it is row numbers or measurements and another is all text."""
    first, text = table.column(0), np.flatnonzero(words == len(table))
    numbers = first.numbers()
    in_no_order = len(set(np.sign(np.diff(numbers)))) > 1 and (numbers % 1 > 0).any()  # unlike wavelengths
    numbered = may_be_row_numbers(first) and counts_rows(numbers)
    return int(text[0]) if len(text) and not words[0] and (numbered or in_no_order) else 0


def _measures_numbers(is_numeric: Array) -> bool:
    """Of the columns that may be samples, half hold numbers; or fewer, if each is followed by calls or flags."""
    runs = np.count_nonzero(np.diff(is_numeric.astype(int), prepend=0) == 1)
    return bool(2 * is_numeric.sum() >= len(is_numeric) or (runs > 2 and 5 * runs >= len(is_numeric)))


def features_in_rows(table: Table, leading: int = 0) -> Table:
    """One column names the features. Other columns of text among numbers describe them, and are not samples.

    Nor are the `leading` columns.
    """
    words = table.cells.count(WORD)
    name_column = _name_column(table, words)
    described = {j for j, name in enumerate(table.header[:20]) if is_named(name, _NUMERIC_ANNOTATION)}
    described |= set(range(leading))
    if _measures_numbers(np.delete(3 * words < len(table), [name_column, *described])):
        suspects = np.flatnonzero(words).tolist()
        described |= {j for j in suspects if words[j] > np.isfinite(table.cells.column_numbers(j)).sum()}
    if name_column and counts_rows(table.column(0).numbers()):
        described.add(0)
    if described := described - {name_column}:
        table.notes.append(f"Left out {listing(table.names[sorted(described)])}: about the features, not samples.")
    return with_summary_reserved(table.transposed(described, name_column))


def with_summary_reserved(turned: Table) -> Table:
    """People add a row of totals under a table that has features in rows."""
    if is_named(turned.header[-1], SUMMARY_NAME):
        turned.reserved[len(turned.header) - 1] = "a summary of the other rows"
    return turned


def _with_dates_reserved(table: Table) -> Table:
    """Columns named as dates, in which a spreadsheet has left its count of days since 1900."""
    for j, name in enumerate(table.header[:_COLUMNS_ABOUT_SAMPLES]):
        if re.search(r"(\b|_)date(\b|_)", name, re.IGNORECASE):
            days = table.cells.column_numbers(j)
            if _SERIAL_DATES[0] <= np.fmin.reduce(days) <= np.fmax.reduce(days) <= _SERIAL_DATES[1]:
                table.reserved[j] = "dates"
    return table


def _with_header_as_column(turned: Table, name: str) -> Table:
    """The first row may hold a named column, such as the classes, where IDs are expected. Those may then follow."""
    labels, below = turned.ids, turned.column(0)
    assert labels is not None
    if len(set(labels)) == len(labels) and not (below.is_word().all() and len(set(below.labels())) == len(labels)):
        return turned
    return replace(turned, ids=None, id_name="", metadata=table_of_labels(turned.source, {name: labels}))


def read(text: Text, request: Request) -> Table:
    leading = max(
        (len(list(takewhile(PLACEHOLDER.__eq__, line.cells(_COLUMNS_ABOUT_SAMPLES)))) for line in text.peek(3)),
        default=0,
    )
    table = read_rectangle(text, request)
    if not request.reading.transpose or not len(table.header):
        return _with_dates_reserved(table)
    turned, corner = features_in_rows(table, leading), table.header[0]
    is_named_row = corner and corner.casefold() in map(str.casefold, request.named) and len(turned)
    return _with_header_as_column(turned, corner) if is_named_row else turned
