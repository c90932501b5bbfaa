"""The keys by which a table could be joined, and how well a pair of them fits."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

import numpy as np
import pandas as pd

from widefit._core.arrays import Array
from widefit.tables.cells import WORD
from widefit.tables.identifiers import counts_rows, may_be_row_numbers
from widefit.tables.names import POSSIBLE_ID_NAME, folded, is_named
from widefit.tables.raw_table import Column, Table

_COLUMNS_TRIED = 200
_COLUMNS_COMBINED = 5
_SMALLEST_SERIAL = 1000  # Distinct whole numbers from here up are not ages, ranks or doses.
_REPLICATE_SUFFIX = r"[\W_](rep|r|s)?\d.*|"  # as in -01, -01A-11R, _rep2 and _S12_L001


@dataclass(frozen=True, eq=False)
class Key:
    name: str  # as a note says it
    values: Array  # text for each row, empty where there is none
    columns: tuple[Column, ...] = ()
    is_id: bool = False

    @cached_property
    def distinct(self) -> set[str]:
        return set(map(folded, set(self.values))) - {""}

    @cached_property
    def names_rows(self) -> bool:
        """Whether it is text that differs in every row."""
        return len(self.distinct) == len(self.values) and not self.values[0].isdecimal()

    @cached_property
    def counts_rows(self) -> bool:
        return len(self.columns) == 1 and counts_rows(self.columns[0].numbers())

    @cached_property
    def may_be_row_numbers(self) -> bool:
        return len(self.columns) == 1 and may_be_row_numbers(self.columns[0])


def column_key(column: Column) -> Key:
    table, j = column.table, column.position
    name = repr(column.name) if table.header[j] else "the unnamed first column"
    return Key(name, np.where(column.present(), column.labels(), ""), (column,), j == table.id_position)


def _may_be_key(column: Column, shared: set[str], is_main: bool) -> bool:
    """Text may be. Whole numbers match by chance, so they need another sign."""
    numbers = column.numbers()
    numbers = numbers[~np.isnan(numbers)]
    if column.position == column.table.id_position or column.is_word().any():
        return True
    if not len(numbers) or (numbers % 1 != 0).any():
        return False
    if folded(column.name) in shared or is_named(column.name, POSSIBLE_ID_NAME):
        return True
    leads = not is_main and column.position <= may_be_row_numbers(column.table.column(0))
    return len(np.unique(numbers)) == len(numbers) and (leads or numbers.min() >= _SMALLEST_SERIAL)


def candidate_keys(table: Table, other: Table, target: str | None, is_main: bool) -> list[Key]:
    """The keys that the format names; or else the IDs and any column that could hold some, but never the target."""
    if table.keys:
        return [Key(name, values, is_id=True) for name, values in table.keys.items()]
    keys = [Key(table.id_name, table.ids, is_id=True)] if table.ids is not None and table.id_position is None else []
    shared = set(map(folded, other.names[:_COLUMNS_TRIED]))
    for part in filter(None, (table, table.metadata)):
        tried = np.arange(len(part.names)) < _COLUMNS_TRIED
        if is_main and part is table:  # The rest of its numbers are measurements.
            tried &= (part.cells.count(WORD) > 0) | (np.arange(len(tried)) < 2)
            tried[[j for j, name in enumerate(part.names) if j in part.reserved or folded(name) in shared]] = True
        tried[[] if target is None or (j := part.position(target)) is None else j] = False
        columns = map(part.column, np.flatnonzero(tried)[:_COLUMNS_TRIED])
        keys += [column_key(column) for column in columns if _may_be_key(column, shared, is_main)]
    return [key for key in keys if not (key.counts_rows and key.may_be_row_numbers)]


def combined(keys: tuple[Key, ...]) -> Key:
    values = ["" if "" in parts else "_".join(parts) for parts in zip(*(key.values for key in keys))]
    columns = tuple(column for key in keys for column in key.columns)
    return Key(" and ".join(key.name for key in keys), np.array(values, dtype=object), columns)


def key_pairs(ours: list[Key], theirs: list[Key]) -> Iterator[tuple[Key, Key]]:
    """Every key with every other, and combinations of the columns that both tables have."""
    yield from ((a, b) for a in ours for b in theirs)
    shared = [(a, b) for a in ours for b in theirs if a.columns and b.columns and folded(a.name) == folded(b.name)]
    shared = [(a, b) for a, b in shared if not a.may_be_row_numbers and not (a.counts_rows and b.counts_rows)]
    for size in (2, 3):
        for chosen in combinations(shared[:_COLUMNS_COMBINED], size):
            first, second = zip(*chosen)
            yield combined(first), combined(second)


@dataclass(frozen=True, eq=False)
class KeyMatch:
    """The pairs of rows that two keys make, in the order of the first table."""

    ours: Key
    theirs: Key
    rows: Array
    their_rows: Array
    matched: int  # distinct values

    @property
    def same_name(self) -> bool:
        return folded(self.ours.name) == folded(self.theirs.name)

    @property
    def is_weak(self) -> bool:
        """Whether it may amount to pairing rows by position."""
        either = self.ours.may_be_row_numbers or self.theirs.may_be_row_numbers
        return either or (self.ours.counts_rows and self.theirs.counts_rows)

    def disagrees(self, other: KeyMatch) -> bool:
        """Whether some row has partners under both, and none in common."""
        pairs = set(zip(self.rows, self.their_rows)) & set(zip(other.rows, other.their_rows))
        return len({row for row, _ in pairs}) < len(np.intersect1d(self.rows, other.rows))


def _comparable(ours: Key, theirs: Key) -> list[list[str]]:
    """Letter case counts only where it tells two values apart."""
    tells = any(len(key.distinct) < len(set(key.values) - {""}) for key in (ours, theirs))
    return [list(key.values if tells else map(folded, key.values)) for key in (ours, theirs)]


def fit_keys(ours: Key, theirs: Key) -> KeyMatch | None:
    """None unless some values match, and on one side at least each of those has one row."""
    if ours.distinct.isdisjoint(theirs.distinct):
        return None
    first, second = _comparable(ours, theirs)
    counts = Counter(first), Counter(second)
    common = counts[0].keys() & counts[1].keys() - {""}
    if not common or all(any(count[value] > 1 for value in common) for count in counts):
        return None
    places = pd.Series(second, dtype=object).groupby(np.array(second, dtype=object), sort=False).indices
    pairs = np.array([(i, k) for i, value in enumerate(first) if value in common for k in places[value]])
    return KeyMatch(ours, theirs, pairs[:, 0], pairs[:, 1], len(common))


def _inner_name(name: str, known: set[str]) -> tuple[str, str, str] | None:
    """The longest known name that stands in this one between punctuation, with what is before and after it."""
    words = list(re.finditer(r"[^\W_]+", name))[-20:]
    spans = [(first.start(), last.end()) for k, first in enumerate(words) for last in words[k:]]
    found = [(start, stop) for start, stop in spans if folded(name[start:stop]) in known]
    if not found:
        return None
    start, stop = max(found, key=lambda span: span[1] - span[0])
    return name[:start], name[start:stop], name[stop:]


def without_affixes(longer: Key, shorter: Key) -> tuple[Key | None, list[str]]:
    """A key whose values hold the other's, as aln/s1.bam and s1-01 hold s1, cut down to those; and the forms found.

    There is no key if the rest of the names could tell different measurements of a sample apart.
    """
    parts = [_inner_name(name, shorter.distinct) for name in longer.values]
    found = [part for part in parts if part]
    forms = list(dict.fromkeys(f"{before}<ID>{after}" for before, _, after in found))
    # A replicate or a vial is numbered. Directories say nothing of what was measured.
    prefixes = {re.sub(r".*[/\\]", "", before) for before, _, _ in found}
    suffixes = {after for _, _, after in found}
    numbered = all(is_named(after, _REPLICATE_SUFFIX) for after in suffixes)
    plain_numbers = all(inner.isdecimal() for _, inner, _ in found)
    if len(prefixes) != 1 or not (len(suffixes) == 1 or (numbered and not plain_numbers)):
        return None, forms
    values = np.array([part[1] if part else "" for part in parts], dtype=object)
    return Key(f"{longer.name} (read as {' or '.join(forms[:3])})", values, longer.columns, longer.is_id), forms
