"""The samples of a main table, with other tables beside it whose columns are used only when named."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd

from widefit._core.arrays import Array
from widefit._core.errors import InputError
from widefit._core.wording import counted, listing, suggestion
from widefit.tables.conditions import Condition, parse_conditions
from widefit.tables.identifiers import IDS, may_be_row_numbers
from widefit.tables.join import Join, join, join_by_position
from widefit.tables.options import Reading, Request
from widefit.tables.raw_table import Column, Table
from widefit.tables.read import read_table


@dataclass
class Samples:
    main: Table
    rows: Array  # the main table's row for each sample
    ids: Array
    beside: list[tuple[Table, Array]]  # with each sample's row, or -1
    notes: list[str] = field(default_factory=list)
    join_keys: Array | None = None  # Samples that share one are replicates.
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

    def _keep(self, samples: Array) -> None:
        self.rows = self.rows[samples]
        self.ids = self.ids[samples]
        self.beside = [(table, rows[samples]) for table, rows in self.beside]
        self.join_keys = None if self.join_keys is None else self.join_keys[samples]

    def add_joined(self, sheet: Table, joined: Join) -> None:
        main, key = self.main, joined.key
        if key is not None:
            self.join_keys = key.values
            main.reserved |= {
                c.position: main.reserved.get(c.position, "the key") for c in key.columns if c.table is main
            }
            numbered = main.ids is None or (main.id_position == 0 and may_be_row_numbers(main.column(0)))
            if numbered and key.columns:
                self.ids = main.ids = key.values
                main.id_name = key.name
                main.id_position = key.columns[0].position if len(key.columns) == 1 else None
                main.reserved |= {c.position: IDS for c in key.columns if c.table is main}
        self._keep(joined.rows)
        self.beside.insert(0, (sheet, joined.their_rows))
        self.notes += [*sheet.notes, *joined.notes]

    def add_aligned(self, table: Table) -> None:
        """Python's data, by label if both sides have labels of their own, and otherwise by position."""
        main, rows = self.main, np.arange(len(self.main))
        ours, theirs = (pd.Index(Samples.of(part).ids, dtype=object) for part in (main, table))
        indexed = table.is_indexed and main.is_indexed
        both_own = indexed and main.ids is not None and table.ids is not None
        if both_own and ours.is_unique and theirs.is_unique and ours.isin(theirs).all():
            rows = theirs.get_indexer(ours)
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

    def keep_where(self, conditions: Sequence[Condition]) -> None:
        if not conditions:
            return
        kept = np.ones(len(self.ids), dtype=bool)
        for condition in conditions:
            kept &= condition.holds(self.require(condition.column, "--where"), self.notes)
        if not kept.any():
            raise InputError(f"No sample of {self.main.source} meets all of --where {listing(conditions)}. Drop one.")
        self.notes.append(f"Kept {kept.sum():,} of {counted(len(kept), 'sample')}, where {listing(conditions, 10)}.")
        self._keep(np.flatnonzero(kept))


def read_samples(
    path: Path, reading: Reading, named: Sequence[str], id_hint: str | None = None, *, is_test: bool = False
) -> Samples:
    """A file's samples, joined to those of --samples and filtered by --where.

    `named` are the columns that have a role, the target first. `id_hint` gives the IDs if there is such a column and
    no --id. A test set need not have the columns of --where.
    """
    conditions = parse_conditions(reading.where)
    main = read_table(path, Request(reading._replace(id_column=reading.id_column or id_hint), named))
    samples = Samples.of(main)
    samples.from_file = True
    sheet = None
    if reading.samples is not None and not (is_test and reading.by_position):  # Those rows are the training set's.
        about_sheet = reading._replace(transpose=False, sheet=reading.samples_sheet, layer=None)
        sheet = read_table(reading.samples, Request(about_sheet, named, is_sheet=True))
    id_column = reading.id_column
    if (
        id_column
        and not reading.transpose
        and not samples.find(id_column)
        and not (sheet and sheet.position(id_column) is not None)
    ):
        main.require(id_column, "--id")
    if sheet is not None:
        target = next(iter(named), None)
        samples.add_joined(
            sheet, join_by_position(main, sheet) if reading.by_position else join(main, sheet, id_column, target)
        )
    samples.keep_where([condition for condition in conditions if not is_test or samples.find(condition.column)])
    return samples
