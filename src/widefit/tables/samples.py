"""The samples of a main table, with other tables beside it whose columns are used only when named."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd

from widefit._core.arrays import Array
from widefit._core.errors import InputError
from widefit._core.wording import listing, suggestion
from widefit.tables.cells import spelled
from widefit.tables.conditions import Condition, parse_conditions, rows_where
from widefit.tables.gaps import settle_gaps
from widefit.tables.identifiers import IDS, identify, may_be_row_numbers
from widefit.tables.join import Join, join, join_by_position, upright
from widefit.tables.options import Reading, Request
from widefit.tables.pivot import widened
from widefit.tables.raw_table import Column, Table, table_of_labels
from widefit.tables.read import load_table


@dataclass
class Samples:
    main: Table
    rows: Array  # the main table's row for each sample
    ids: Array
    beside: list[tuple[Table, Array]]  # with each sample's row, or -1
    notes: list[str] = field(default_factory=list)
    join_keys: list[Array] = field(default_factory=list)  # of each join; samples that share one are replicates
    from_file: bool = False  # A frame's index may repeat by accident of pandas; a file's IDs should not.

    @classmethod
    def of(cls, main: Table) -> Samples:
        rows = np.arange(len(main))
        ids = np.array(list(map(str, range(len(main)))), dtype=object) if main.ids is None else main.ids
        return cls(main, rows, ids, [] if main.metadata is None else [(main.metadata, rows)], list(main.notes))

    def find_all(self, name: str) -> list[Column]:
        tables = [*self.beside, (self.main, self.rows)]
        return [Column(table, j, rows) for table, rows in tables if (j := table.position(name)) is not None]

    def find(self, name: str) -> Column | None:
        return next(iter(self.find_all(name)), None)

    def matching(self, name: str) -> list[Column]:
        """The column of this name, or else those that fit it as a pattern."""
        tables = [*self.beside, (self.main, self.rows)]
        return self.find_all(name)[:1] or [
            Column(table, j, rows) for table, rows in tables for j in table.matching(name)
        ]

    def require(self, name: str, option: str) -> Column:
        column = self.find(name)
        if column is None:
            tables = [*(table for table, _ in self.beside), self.main]
            advice = [table.advice(name) for table in tables]
            if len(tables) > 1:  # A feature with a similar name is a poor guess beside the columns about samples.
                advice.insert(0, suggestion(name, [name for table in tables[:-1] for name in table.names]))
            best = next((text for text in advice if not text.startswith(("The choices", "Did you"))), advice[0])
            sources = " or ".join(dict.fromkeys(table.source for table in tables))
            raise InputError(f"{option} names {name!r}, which is not a column of {sources}. {best}")
        return column

    def keep(self, samples: Array) -> None:
        self.rows = self.rows[samples]
        self.ids = self.ids[samples]
        self.beside = [(table, rows[samples]) for table, rows in self.beside]
        self.join_keys = [keys[samples] for keys in self.join_keys]

    def add_joined(self, sheet: Table, joined: Join, own_rows: Array) -> None:
        """`own_rows` are the samples' rows in the table that was joined: the main one, or a sheet beside it."""
        main, key = self.main, joined.key
        if key is not None:
            self.join_keys.append(np.append(key.values, "")[own_rows])
        if key is not None and own_rows is self.rows:
            main.reserved |= {
                c.position: main.reserved.get(c.position, "the key") for c in key.columns if c.table is main
            }
            numbered = main.ids is None or (main.id_position == 0 and may_be_row_numbers(main.column(0)))
            if numbered and key.columns:
                main.ids, self.ids = key.values, key.values[self.rows]
                main.id_name = key.name
                main.id_position = key.columns[0].position if len(key.columns) == 1 else None
                main.reserved |= {c.position: IDS for c in key.columns if c.table is main}
        partners = pd.DataFrame({"own": joined.rows, "theirs": joined.their_rows})
        pairs = pd.DataFrame({"own": own_rows}).reset_index().merge(partners, how="left")
        self.keep(pairs["index"].to_numpy())
        self.beside.insert(0, (sheet, pairs["theirs"].fillna(-1).to_numpy(dtype=int)))
        self.notes += [*sheet.notes, *joined.notes]

    def add_aligned(self, table: Table) -> None:
        """Python's data, by label if both sides have labels of their own, and otherwise by position."""
        main, rows = self.main, np.arange(len(self.main))
        ours, theirs = (pd.Index(Samples.of(part).ids, dtype=object) for part in (main, table))
        indexed = table.is_indexed and main.is_indexed
        both_own = indexed and main.ids is not None and table.ids is not None
        if both_own and ours.is_unique and theirs.is_unique and ours.isin(theirs).all():
            rows = theirs.get_indexer(ours)
        elif main.was_long:
            raise InputError(f"With --long, {table.source} must name a column, or have every sample in its index.")
        elif len(table) != len(main):
            raise InputError(
                f"{table.source} has {len(table)} rows and {main.source} has {len(main)}; they must match."
            )
        elif indexed and not ours.equals(theirs):
            shuffled, overlapping = set(ours) == set(theirs), both_own and ours.isin(theirs).any()
            if shuffled or overlapping:
                raise InputError(
                    f"The indexes of {main.source} and {table.source} have the same labels in different rows, so it is "
                    f"not plain which rows belong together. To pair them by label, pass {table.source}.loc[X.index]; "
                    f"by position, pass {table.source}.to_numpy()."
                )
        self.beside.insert(0, (table, rows[self.rows]))

    def keep_where(self, conditions: Sequence[Condition], *, is_test: bool = False) -> None:
        """A test set need not have the columns of --where."""
        if conditions := [condition for condition in conditions if not is_test or self.matching(condition.column)]:
            self.keep(rows_where(conditions, self._conditioned, "sample", self.notes))

    def _conditioned(self, name: str) -> list[Column]:
        return self.matching(name) or [self.require(name, "--where")]


def _join_sheet(samples: Samples, sheet: Table, earlier: list[Table], reading: Reading, target: str | None) -> None:
    """To the main table; or else to an earlier sheet, as one of patients is joined to one of their samples."""
    if reading.by_position:
        return samples.add_joined(sheet, join_by_position(samples.main, sheet), samples.rows)
    errors = []
    for table, rows in [(samples.main, samples.rows), *(pair for pair in samples.beside if pair[0] in earlier)]:
        try:
            return samples.add_joined(sheet, join(table, sheet, reading.id_column, target), rows)
        except InputError as error:
            errors.append(error)
    raise errors[0]


def _merge_columns(samples: Samples, sheets: list[Table], name: str) -> None:
    """A column that several sheets have, as those of two cohorts do, takes each sample's value from any of them."""
    columns = [column for column in samples.find_all(name) if column.table in sheets]
    if len(columns) < 2:
        return
    labels, keys = np.full((2, len(samples.ids)), "", dtype=object)
    sources = " and ".join(column.table.source for column in reversed(columns))
    for column in columns:
        present, numbers = column.present(), column.numbers()
        own = np.where(np.isnan(numbers), column.keys(), list(map(spelled, numbers)))
        if (differing := present & (keys != "") & (keys != own)).any():
            raise InputError(f"{sources} differ in {name!r} for {listing(samples.ids[differing])}. Keep it in one.")
        keys[present], labels[present] = own[present], np.where(np.isnan(numbers), column.labels(), own)[present]
    samples.beside.insert(0, (table_of_labels(sources, {columns[0].name: labels}), np.arange(len(labels))))


def _read_sheet(path: Path, main: Table, reading: Reading, named: Sequence[str]) -> Table:
    about = reading._replace(transpose=False, sheet=reading.samples_sheet, layer=None, long=())
    return identify(upright(load_table(path, Request(about, named, is_sheet=True)), main), reading.id_column, named)


def read_samples(
    path: Path,
    reading: Reading,
    named: Sequence[str],
    id_hint: str | None = None,
    *,
    is_test: bool = False,
    features: Sequence[str] = (),
) -> Samples:
    """A file's samples, joined to those of --samples and filtered by --where.

    `named` are the columns that have a role, the target first. `id_hint` gives the IDs if there is such a column and
    no --id. `features` are those that a model needs, which show where the header is and are no IDs.
    """
    if reading.long and reading.transpose:
        raise InputError("--long and --transpose describe different layouts. Leave one out.")
    own = reading._replace(id_column=reading.id_column or id_hint)
    main = load_table(path, Request(own, named, features=features))
    main, conditions = widened(main, reading.long, parse_conditions(reading.where), named, features)
    main = identify(main, own.id_column, [*named, *features[:2]])
    settle_gaps(main, reading.fill, [*named, *(condition.column for condition in conditions)])
    samples = Samples.of(main)
    samples.from_file = True
    files = () if is_test and reading.by_position else reading.sample_files  # Those rows are the training set's.
    sheets = [_read_sheet(file, main, reading, named) for file in files]
    name = reading.id_column
    if name and not reading.transpose and not samples.find(name) and all(s.position(name) is None for s in sheets):
        main.require(name, "--id")
    for k, sheet in enumerate(sheets):
        _join_sheet(samples, sheet, sheets[:k], reading, next(iter(named), None))
    for name in filter(None, [*named, *(condition.column for condition in conditions)]):
        _merge_columns(samples, sheets, name)
    samples.keep_where(conditions, is_test=is_test)
    return samples
