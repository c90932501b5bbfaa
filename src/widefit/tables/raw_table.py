"""A table with samples in rows, before any column has a role."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from widefit._core.arrays import Array
from widefit._core.errors import InputError
from widefit._core.wording import listing, suggestion
from widefit.tables.cells import NIL, WORD, Cells
from widefit.tables.names import canonical, fit_pattern, folded, numbered_repeats, rewritten_match
from widefit.tables.spellings import with_text

WIDEST_LONG_TABLE = 100  # columns
_COLUMNS_SEARCHED = 20
DURATION = r"(-?\d+) days?,? \+?(\d+):(\d\d):(\d\d(?:\.\d+)?)"  # as pandas writes one
_WITH_UNIT = re.compile(r"([+-]?\d+(?:\.\d+)?) ?(%|°?[^\W\d_][\w/]{0,9}?)s?\.?")


@dataclass(eq=False)
class Table:
    source: str
    header: Array  # the names as written, which may be empty or repeated
    cells: Cells
    ids: Array | None = None
    id_name: str = ""  # where the IDs come from, in words
    id_position: int | None = None
    keys: dict[str, Array] = field(default_factory=dict)  # what the format says identifies a sample, if it does
    reserved: dict[int, str] = field(default_factory=dict)  # columns that are never features, and why
    categorical: set[int] = field(default_factory=set)  # columns whose numbers are labels
    metadata: Table | None = None  # what the file says of each sample; a column is used only when named
    about_features: pd.DataFrame | None = None  # a row for each column
    notes: list[str] = field(default_factory=list)
    lines: Array | None = None  # each row's line in the file
    footer: str = ""  # the first line of any text under the table
    is_indexed: bool = False  # whether it is from pandas, where even the default index labels the rows
    was_long: bool = False  # If so its rows are in an order that the user has not seen.

    def __len__(self) -> int:
        return self.cells.numbers.shape[0]

    @cached_property
    def names(self) -> Array:
        names = self.header.copy()
        for j in np.flatnonzero(names == ""):
            names[j] = f"column {j + 1}"
        return numbered_repeats(names)

    @cached_property
    def _folded(self) -> Array:
        return np.array(list(map(folded, self.names)), dtype=object)

    def position(self, name: str) -> int | None:
        """Letter case counts only where it tells two names apart."""
        found = np.flatnonzero(self.names == name.strip())
        found = found if len(found) else np.flatnonzero(self._folded == folded(name.strip()))
        if len(found) != 1:
            return None
        if np.count_nonzero(self.header == self.names[found[0]]) > 1:
            raise InputError(f"{self.source} has more than one column named {name!r}. Rename or remove one.")
        return int(found[0])

    def matching(self, name: str) -> list[int]:
        """The column of this name, or else those that fit it as a pattern."""
        j = self.position(name)
        return np.flatnonzero(fit_pattern(self.names, name.strip())).tolist() if j is None else [j]

    def require(self, name: str, option: str) -> int:
        j = self.position(name)
        if j is None:
            raise InputError(f"{self.source} has no column {name!r}, which {option} names. {self.advice(name)}")
        return j

    def advice(self, name: str) -> str:
        """What to try when a column is not found."""
        row_names = self.ids if self.ids is not None else self.column(0).labels()
        if name.casefold() in map(str.casefold, row_names):
            return "It is the name of a row. If the features are in rows, add --transpose; if not, leave it off."
        for j in np.flatnonzero(self.cells.count(WORD))[:_COLUMNS_SEARCHED]:
            if np.count_nonzero(self.column(j).labels() == name) > 1 and len(self.names) <= WIDEST_LONG_TABLE:
                return f"It is a value of {self.names[j]!r}. If a row holds one value, add --long SAMPLE,FEATURE,VALUE."
        near = rewritten_match([name], self.names).strip() or suggestion(name, self.names)
        return f"{near}{numbers_as_header(self.source, self.header)}"

    def column(self, j: int) -> Column:
        return Column(self, j, np.arange(len(self)))

    def take(self, rows: Array | None = None, columns: Array | None = None) -> Table:
        """Some rows or columns. Roles that were given to columns stay only if all columns do."""
        rows = np.arange(len(self)) if rows is None else rows
        part = replace(
            self,
            cells=self.cells.take(rows, np.arange(len(self.header)) if columns is None else columns),
            ids=None if self.ids is None else self.ids[rows],
            lines=None if self.lines is None else self.lines[rows],
            notes=list(self.notes),
        )
        if columns is None:
            return part
        about = None if self.about_features is None else self.about_features.iloc[columns].reset_index(drop=True)
        return replace(part, header=self.header[columns], id_position=None, reserved={}, about_features=about)

    def without_features(self, unwanted: Array, reason: str) -> Table:
        if not unwanted.any():
            return self
        table = self.take(columns=np.flatnonzero(~unwanted))
        table.notes.append(f"Left out {listing(self.names[unwanted])}: {reason}.")
        return table

    def transposed(self, annotation: Iterable[int], name_column: int = 0) -> Table:
        """A table that has features in rows, the right way round. The annotation columns are not samples."""
        described = sorted(set(annotation) - {name_column})
        samples = np.delete(np.arange(len(self.header)), [name_column, *described])
        about = pd.DataFrame({self.names[j]: self.column(j).values() for j in described}) if described else None
        cells = self.cells.take(np.arange(len(self)), samples).transposed()
        names = self.column(name_column).labels()
        return Table(
            self.source, names, cells, self.header[samples], "the header", about_features=about, notes=self.notes
        )

    def declare_missing(self, codes: Sequence[str]) -> None:
        self.cells = self.cells.recoded(dict.fromkeys(codes, np.nan))


def numbers_as_header(source: str, names: Array) -> str:
    """A sentence, if most of the names are numbers."""
    if 2 * np.isfinite(pd.to_numeric(names, errors="coerce")).sum() <= len(names):
        return ""
    found = f"The first line of {source} holds numbers ({listing(names, 3)}) and was taken as the header."
    return f" {found} If it is data, add a line of names above it."


def table_of_labels(source: str, columns: Mapping[str, Array]) -> Table:
    """A table from the text of its columns."""
    text = np.column_stack(list(columns.values()))
    rows, places = np.indices(text.shape).reshape(2, -1)
    cells = with_text(np.full(text.shape, np.nan), rows, places, pa.array(text.ravel(), pa.large_string()))
    return Table(source, np.array(list(columns), dtype=object), cells)


def read_units(labels: Iterable[str]) -> tuple[list[float], str] | None:
    """The numbers and the unit, if every label is a number with the same unit."""
    numbers, units = [], {}
    for label in labels:
        if duration := re.fullmatch(DURATION, label):
            days, hours, minutes, seconds = map(float, duration.groups())
            label = f"{days + (hours + (minutes + seconds / 60) / 60) / 24:.15f} days"
        if (found := _WITH_UNIT.fullmatch(label)) is None:
            return None
        numbers.append(float(found[1]))
        # Of year and years the plural is shown, but the s of ms is part of the unit.
        units[(found[2] if len(found[2]) > 1 else label[found.start(2) :]).casefold()] = label[found.start(2) :]
    return (numbers, units.popitem()[1]) if len(units) == 1 else None


class Column(NamedTuple):
    table: Table
    position: int
    rows: Array  # the table's row for each sample, or -1

    @property
    def name(self) -> str:
        return self.table.names[self.position]

    def take(self, samples: Array | slice) -> Column:
        return self._replace(rows=self.rows[samples])

    def _codes(self) -> Array:
        return np.append(self.table.cells.column_codes(self.position), 0)[self.rows]

    def numbers(self) -> Array:
        return np.append(self.table.cells.column_numbers(self.position), np.nan)[self.rows]

    def is_word(self) -> Array:
        return self.table.cells.kinds[self._codes()] == WORD

    def labels(self) -> Array:
        """The cells as written."""
        if (codes := self._codes()).all():
            return self.table.cells.spellings.take(codes).to_numpy(zero_copy_only=False)
        places, spellings = self.table.cells.written(codes, self.numbers())
        return spellings[places]

    def keys(self) -> Array:
        """The labels in a form in which equal ones are spelt alike."""
        places, spellings = self.table.cells.written(self._codes(), self.numbers())
        return np.array(list(map(canonical, spellings)), dtype=object)[places]

    def values(self) -> Any:
        """Whole numbers, numbers or text, whichever the column holds."""
        numbers = self.numbers()
        if self.is_word().any():
            return np.where(self.present(), self.labels(), np.array(None))
        return numbers.astype(np.int64) if (np.abs(numbers) < 2**53).all() and not (numbers % 1).any() else numbers

    def present(self) -> Array:
        """None is a label among words. So is a dash, beside a plus or a single other label."""
        kinds, is_number = self.table.cells.kinds[self._codes()], ~np.isnan(self.numbers())
        present, is_nil = is_number | (kinds == WORD), kinds == NIL
        if is_nil.any() and 2 * is_number.sum() < (kinds == WORD).sum():
            keys = self.keys()
            others = set(keys[present])
            present |= is_nil & ((keys == "none") | (len(others) == 1) | any("+" in label for label in others))
        return present

    def refuse(self, bad: Array, reason: str) -> None:
        """Names the first bad cell, if there is one."""
        if not bad.any():
            return
        table, row = self.table, self.rows[bad.argmax()]
        place = f"row {row + 1}" if table.lines is None else f"line {table.lines[row]}"
        sample = "" if table.ids is None else f" (sample {table.ids[row]!r})"
        held = self.labels()[bad.argmax()]
        raise InputError(f"{table.source}, {place}{sample}, column {self.name!r}, holds {held!r}, {reason}")

    def unit(self) -> str | None:
        """The unit, if every cell that is not missing is a number with that unit."""
        is_word = self.is_word()
        found = (
            read_units(pd.unique(self.labels()[is_word])) if is_word.any() and np.isnan(self.numbers()).all() else None
        )
        return None if found is None else found[1]

    def finite(self, cure: str, notes: list[str]) -> Array:
        """The numbers, with NaN where missing. A word or an infinity is refused."""
        numbers, is_word = self.numbers(), self.is_word()
        if (unit := self.unit()) is not None:
            numbers[is_word] = (read_units(self.labels()[is_word]) or [[]])[0]
            notes.append(f"Read {self.name!r} as numbers, in {unit!r}.")
            return numbers
        bad = is_word | np.isinf(numbers)
        if bad.any():
            label = self.labels()[bad.argmax()]
            if re.fullmatch(r"-?\d+[.,]\d{3}", label):
                cure = f"Is its comma or point a decimal mark or thousands? {cure}"
            elif label.startswith(("<", ">")):
                cure = f"Treat it as missing with --missing '{label}', or give it a value with --missing '{label}=0'."
            others = f" {bad.sum() - 1:,} more cells of the column are not numbers." if bad.sum() > 1 else ""
            self.refuse(bad, f"where a finite number is needed.{others} {cure}")
        return numbers
