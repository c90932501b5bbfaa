"""The feature columns of a table, as numbers and category codes."""

from collections.abc import Collection, Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from widefit._core.arrays import Array
from widefit._core.errors import InputError
from widefit._core.wording import counted, listing
from widefit.matrix import Matrix, with_gaps
from widefit.tables.cells import NIL, WORD, Cells, as_floats, submatrix
from widefit.tables.names import canonical
from widefit.tables.raw_table import DURATION, Column, Table

FEW_CATEGORIES = 10
_NEARLY_A_NUMBER = (
    r"[<>~(]?\s*[-+\u2212]?[$€£]?\s*[-+]?\d[\d\s.,'\u2019]*(?:[eE][-+]?\d+)?\s*(?:[%$€£)-]|\s°?[^\W\d][\w/]{0,7})?"
)
_DATE = r"(?:\d{1,4}[-/. ](?:\d{1,2}|[^\W\d]{3,9}\.?)[-/., ]+\d{1,4}|[^\W\d]{3,9}\.? \d{1,2},? \d{4})(?:[ T].*)?"
_LIST = r"[(\[{].*[,;] .*[)\]}]"
_CALL = r"[a-z][/|:]?[a-z]|[abcght]"  # a genotype: two alleles, a base, or the A, H and B of a cross
_HOMOZYGOTE = r"([a-zA-Z])[/|:]?\1"
_CENSORED = r"[<>].*|bdl|b?lo[dq]|n\.?d\.?"
_CELLS_SCANNED = 1 << 20
_CURE = "Write plain numbers, declare the word with --missing, or name the column in --categories or --drop."


class FeatureColumns(NamedTuple):
    columns: Array  # positions in the table
    is_text: Array
    values: Any
    vocabulary: Array
    missing: int  # cells
    constant: Array  # names


class Labels(NamedTuple):
    codes: Array  # rows x columns of places in the vocabulary, -1 where missing
    vocabulary: pd.Index
    is_nil: Array

    def cells_like(self, pattern: str) -> Array:
        """The cells of each column that match."""
        matching = np.array(self.vocabulary.str.fullmatch(pattern), dtype=bool)
        return np.append(matching, False)[self.codes].sum(axis=0)


def read_labels(cells: Cells) -> Labels:
    codes, numbers = cells.codes.toarray(), as_floats(cells.numbers)
    places, spellings = cells.written(codes, numbers)
    kinds = cells.kinds[codes]
    present = (kinds >= WORD) | ~np.isnan(numbers)
    labels = np.full(codes.shape, -1, np.int32)
    labels[present], used = pd.factorize(places[present])
    merged, vocabulary = pd.factorize(np.array(list(map(canonical, spellings[used])), dtype=object))
    return Labels(np.append(merged, -1).astype(np.int32)[labels], pd.Index(vocabulary, dtype=object), kinds == NIL)


def _distinct(codes: Array) -> Array:
    return (np.diff(np.sort(codes, axis=0), axis=0, prepend=-1) > 0).sum(axis=0)


def _without_failed_calls(labels: Labels, notes: list[str]) -> Labels:
    """A dash among genotypes is a call that failed. As a category it would mark the batch in which it did."""
    if not labels.is_nil.any():
        return labels
    called = labels._replace(codes=np.where(labels.is_nil, -1, labels.codes))
    are_calls = called.cells_like(f"(?i:{_CALL})") == (called.codes >= 0).sum(axis=0)
    are_calls &= (_distinct(called.codes) > 1) | (called.cells_like(_HOMOZYGOTE) > 0)
    if failed := labels.is_nil[:, are_calls].sum():
        notes.append(f"Took {counted(failed, 'cell')} of '-' or 'None' among genotype calls as missing.")
    return labels._replace(codes=np.where(are_calls, called.codes, labels.codes))


class TextKinds(NamedTuple):
    """Which columns that hold words are not categories."""

    measurements: Array  # numbers with stray words, or in a form that cannot be read
    dates: Array
    names: Array
    lists: Array  # several values in a cell


def sort_text(cells: Cells, labels: Labels) -> TextKinds:
    numbers = as_floats(cells.numbers)
    is_number = ~np.isnan(numbers)
    number_count, word_count = is_number.sum(axis=0), cells.count(WORD)
    distinct = _distinct(labels.codes)
    many = distinct > FEW_CATEGORIES
    dates = 2 * labels.cells_like(_DATE) > number_count + word_count
    lists = many & (2 * labels.cells_like(_LIST) > number_count + word_count)  # A few are categories, such as (0, 10].
    measurements = (number_count >= word_count) & (number_count > 0)
    measurements |= many & ~dates & ~lists & (2 * labels.cells_like(_NEARLY_A_NUMBER) > number_count + word_count)
    measurements |= 2 * labels.cells_like(DURATION) > number_count + word_count
    if number_count.any():  # Even a few numbers are measurements if they vary more than the words, or these are limits.
        kinds_of_number = _distinct(np.where(is_number, labels.codes, -1))
        varied = (np.modf(numbers)[0] ** 2 > 0).any(axis=0) | (kinds_of_number > 2)
        measurements |= varied & (2 * kinds_of_number > distinct)
        measurements |= (number_count > 0) & (labels.cells_like(_CENSORED) == word_count)
    names = many & (2 * distinct > number_count + word_count)
    return TextKinds(
        measurements, dates & ~measurements, names & ~dates & ~lists & ~measurements, lists & ~measurements
    )


def _row_blocks(matrix: Array) -> Iterator[Array]:
    """Parts that follow the matrix's layout in memory, so that what is computed from each stays small."""
    matrix = matrix.T if matrix.strides[0] < matrix.strides[1] else matrix
    step = max(1, _CELLS_SCANNED // max(1, matrix.shape[1]))
    return (matrix[start : start + step] for start in range(0, len(matrix), step))


def _count_missing(values: Matrix) -> int:
    return int(np.sum(values.shape[0] - values.observed()[0]))


def has_infinities(cells: Cells, rows: Array) -> Array:
    """For each column."""
    if cells.is_compact or not any(np.isinf(block).any() for block in _row_blocks(cells.numbers)):
        return np.zeros(cells.numbers.shape[1], dtype=bool)
    return np.isinf(cells.numbers)[rows].sum(axis=0) > 0


def _without_variety(numbers: Any, rows: Array, columns: Array) -> tuple[Array, Array]:
    """Which columns have no number, and which only one. A column is left as soon as it has shown two."""
    low, high = np.full((2, len(columns)), np.nan)
    if sparse.issparse(numbers):  # It has few gaps, and a constant column costs nothing.
        return low == 0, low == 0
    open_, start = np.arange(len(columns)), 0
    while len(open_) and start < len(rows):
        stop = start + max(2, min(start, _CELLS_SCANNED // len(open_)))
        block = as_floats(submatrix(numbers, rows[start:stop], columns[open_]))
        low[open_] = np.fmin(low[open_], np.fmin.reduce(block))
        high[open_] = np.fmax(high[open_], np.fmax.reduce(block))
        open_, start = open_[~(low[open_] < high[open_])], stop
    return np.isnan(low), low == high


def _leave_out(table: Table, reasons: dict[str, Array], covariates: bool, notes: list[str]) -> None:
    for reason, columns in reasons.items():
        if len(columns) and covariates:
            found = f"The covariate {table.names[columns[0]]!r} cannot be used: it is {reason}."
            raise InputError(f"{found} Recode it as numbers, or name it in --categories.")
        if len(columns):
            notes.append(f"Left out {listing(table.names[columns])}: {reason}.")


def read_numbers(table: Table, rows: Array, columns: Array, doubtful: Array, notes: list[str]) -> Any:
    """These columns' numbers. The doubtful ones hold words or infinities, which must be units or are refused."""
    own_notes: list[str] = []
    read = {k: Column(table, columns[k], rows).finite(_CURE, own_notes) for k in np.flatnonzero(doubtful)}
    notes += own_notes[:3] + [f"So were {counted(len(own_notes) - 3, 'more column')}."] * (len(own_notes) > 3)
    values = submatrix(table.cells.numbers, rows, columns)
    values = writable(values, table) if read else values
    for k, numbers in read.items():
        values[:, k] = numbers
    return values


def writable(values: Any, table: Table) -> Array:
    """Float64 that is not a view of the table."""
    values = as_floats(values)
    return values.copy() if not table.cells.is_compact and np.may_share_memory(values, table.cells.numbers) else values


def take_features(
    table: Table,
    rows: Array,
    columns: Array,
    notes: list[str],
    categorical: Collection[int] = (),
    covariates: bool = False,
) -> FeatureColumns:
    """The usable ones of these columns. A covariate that is not usable is refused."""
    declared = np.isin(columns, list(categorical))
    typed = np.isin(columns, list(table.categorical))
    has_words = table.cells.count(WORD, rows=rows)[columns] > 0
    is_text = declared | typed | has_words
    text = table.cells.take(rows, columns[is_text])
    labels = _without_failed_calls(read_labels(text), notes)
    kinds = np.zeros((len(TextKinds._fields), len(columns)), dtype=bool)
    measurements, dates, names, lists = kinds
    if is_text.any():
        kinds[:, is_text] = np.array(sort_text(text, labels)) & ~declared[is_text]
        measurements &= ~typed
    empty, constant = np.zeros((2, len(columns)), dtype=bool)
    empty[~is_text], constant[~is_text] = _without_variety(table.cells.numbers, rows, columns[~is_text])
    levels = _distinct(labels.codes)
    empty[is_text], constant[is_text] = levels == 0, levels == 1
    reasons = {
        "empty": columns[empty],
        "dates": columns[dates & ~empty],
        "text that differs in most rows": columns[names],
        "lists of values": columns[lists],
    }
    _leave_out(table, reasons, covariates, notes)
    kept = ~(empty | dates | names | lists)
    codes = labels.codes[:, (kept & ~measurements)[is_text]]
    is_text = (is_text & ~measurements)[kept]
    doubtful = (measurements | has_infinities(table.cells, rows)[columns])[kept] & ~is_text
    values = read_numbers(table, rows, columns[kept], doubtful, notes)
    used = np.flatnonzero(np.bincount(codes[codes >= 0]))
    if is_text.any():
        values = writable(values, table)
        values[:, is_text] = np.where(codes < 0, np.nan, np.searchsorted(used, codes))
    vocabulary = labels.vocabulary.to_numpy(dtype=object)[used]
    return FeatureColumns(
        columns[kept],
        is_text,
        values,
        vocabulary,
        _count_missing(with_gaps(values)),
        table.names[columns[kept & constant]],
    )
