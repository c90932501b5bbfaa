"""The one rule that joins a table of samples to the main table.

Every pair of candidate keys is weighed by the number of values that match. The best pair joins the tables, unless
another fits nearly as well and pairs the rows differently.
"""

from itertools import product
from typing import NamedTuple

import numpy as np
import pandas as pd

from widefit._core.arrays import Array
from widefit._core.errors import InputError
from widefit._core.wording import counted, listing
from widefit.tables.features import FEW_CATEGORIES
from widefit.tables.keys import Key, KeyMatch, candidate_keys, column_key, fit_keys, key_pairs, without_affixes
from widefit.tables.names import rewritten_match
from widefit.tables.raw_table import Table, numbers_as_header

_NEARLY_AS_WELL = 0.8
_KEYS_SHORTENED = 4
_BY_POSITION = "If the two files list the same samples in the same order, add --by-position."


class Join(NamedTuple):
    rows: Array  # of the main table; one is repeated for each of its partners
    their_rows: Array  # -1 where there is none
    key: Key | None
    notes: list[str]


def _keys(table: Table, other: Table, id_column: str | None, target: str | None, is_main: bool) -> list[Key]:
    for part in filter(None, (table, table.metadata)):
        if id_column and (j := part.position(id_column)) is not None:
            chosen = column_key(part.column(j))
            return [Key(chosen.name, chosen.values, is_id=True)]
    return candidate_keys(table, other, target, is_main)


def _is_credible(fit: KeyMatch) -> bool:
    """Columns that nothing else connects must share half their values."""
    fewer = min(len(fit.ours.distinct), len(fit.theirs.distinct))
    return fit.same_name or (fit.ours.is_id and fit.theirs.is_id) or (2 * fit.matched >= fewer and fit.matched > 2)


def _fits_with_affixes(ours: list[Key], theirs: list[Key], forms: list[str]) -> list[KeyMatch]:
    pairs = []
    ours, theirs = (
        [key for key in keys if (key.is_id or key.names_rows) and not (key.counts_rows or key.may_be_row_numbers)]
        for keys in (ours, theirs)
    )
    for a, b in product(ours[:_KEYS_SHORTENED], theirs[:_KEYS_SHORTENED]):
        (shortened, found), (their_shortened, _) = without_affixes(a, b), without_affixes(b, a)
        pairs += [(shortened, b), (a, their_shortened)]
        forms += found if shortened is None else []
    fits = [fit for a, b in pairs if a and b and (fit := fit_keys(a, b))]
    return [fit for fit in fits if 2 * fit.matched >= min(len(fit.ours.values), len(fit.theirs.values)) / 2]


def _best(fits: list[KeyMatch], main: Table, sheet: Table) -> KeyMatch:
    most = max(fit.matched for fit in fits)
    good = [fit for fit in fits if fit.matched >= _NEARLY_AS_WELL * most]
    # Two columns of one name belong together, so that neither is tried with a third.
    taken = {key for fit in good if fit.same_name for key in (fit.ours, fit.theirs)}
    good = [fit for fit in good if fit.same_name or taken.isdisjoint((fit.ours, fit.theirs))]
    best = min(good, key=lambda fit: (-fit.matched, len(fit.rows), len(fit.ours.columns)))
    for rival in good:
        if best.disagrees(rival):
            ways = " or by ".join(_described(fit) for fit in (best, rival))
            raise InputError(
                f"{main.source} and {sheet.source} can be joined by {ways}, and the two pair the rows differently. "
                "Name the column of sample IDs with --id."
            )
    return best


def _described(fit: KeyMatch) -> str:
    return fit.theirs.name if fit.same_name else f"{fit.theirs.name} against {fit.ours.name}"


def _names_columns(ids: Array | None, table: Table) -> bool:
    """Whether most IDs, or most names of the table's columns, are among the others. Numbers would be so by chance."""
    words = set() if ids is None else {name for name in ids if name and not name.isdecimal()}
    return 2 * len(words.intersection(table.header)) > max(min(len(words), len(table.header)), 4)


def _refuse_turned(main: Table, sheet: Table) -> None:
    if _names_columns(sheet.ids, main):
        cure = "leave off --transpose" if main.id_name == "the header" else "add --transpose"
        raise InputError(
            f"{main.source} lies on its side: the samples of {sheet.source} were read as features; {cure}."
        )


def upright(sheet: Table, main: Table) -> Table:
    """A sheet that has the samples in its header is turned."""
    if main.ids is None or not _names_columns(main.ids, sheet):
        return sheet
    found = f"{sheet.source} lies on its side, with a column for each sample"
    if sheet.header[0] in main.ids:
        raise InputError(f"{found}, and its rows have no names. Begin each row with its name, such as the target's.")
    sheet.notes.append(f"{found}, and was turned.")
    return sheet.transposed(())


def _mismatch(main: Table, sheet: Table, ours: list[Key], theirs: list[Key], forms: list[str]) -> InputError:
    _refuse_turned(main, sheet)
    for a, b in product(ours, theirs):
        if (
            (a.is_id or a.name == b.name)
            and 2 * len(a.distinct & b.distinct) > len(a.distinct) > 2
            and not fit_keys(a, b)
        ):
            repeats = listing(pd.unique(b.values[pd.Index(b.values).duplicated()]), 3)
            found = f"{main.source} and {sheet.source} both have duplicate IDs in {b.name} ({repeats})"
            return InputError(f"{found}, so the rows cannot be paired. Give both a column that tells those rows apart.")
    for table, keys in ((main, ours), (sheet, theirs)):
        if not any(key.is_id or len(key.distinct) > FEW_CATEGORIES for key in keys):
            found = f"{table.source} has no column of sample IDs (row numbers do not count), so it cannot be joined."
            return InputError(f"{found} Add one, or name it with --id. {_BY_POSITION}")
    a, b = (min(keys, key=lambda key: (key.counts_rows, not key.is_id, not key.names_rows)) for keys in (ours, theirs))
    both = f"{main.source} has {listing(a.values, 3)}; {sheet.source} has {listing(b.values, 3)}."
    cure = rewritten_match(a.values, [value for key in theirs for value in key.values if value])
    if forms and not cure:
        cure = f" The IDs stand inside longer names of several forms ({listing(forms)}). Keep the columns of one form."
    return InputError(f"The sample IDs do not match: {both}{cure or ' Check --id and --transpose.'}")


def _choose(main: Table, sheet: Table, id_column: str | None, target: str | None) -> KeyMatch:
    ours, theirs = _keys(main, sheet, id_column, target, True), _keys(sheet, main, id_column, target, False)
    fits = [fit for a, b in key_pairs(ours, theirs) if (fit := fit_keys(a, b)) and _is_credible(fit)]
    strong, forms = [fit for fit in fits if not fit.is_weak], list[str]()
    if 2 * max((len(fit.rows) for fit in strong), default=0) < min(len(main), len(sheet)):
        strong += _fits_with_affixes(ours, theirs, forms)
    # Numbers that may only count the rows are the last resort, and none at all if both tables name their samples.
    both_named = all(any(key.names_rows for key in keys) for keys in (ours, theirs))
    if not strong and (both_named or not fits):
        raise _mismatch(main, sheet, ours, theirs, forms)
    return _best(strong or fits, main, sheet)


def _unmatched(fit: KeyMatch, main: Table, sheet: Table) -> list[str]:
    """Notes on the IDs of one table only. They are refused if they show that something was misread."""
    own_ids = main.ids if fit.ours.is_id and main.ids is not None else fit.ours.values
    only_main, only_sheet = np.delete(own_ids, fit.rows), np.delete(fit.theirs.values, fit.their_rows)
    if len(only_main) and not set(only_main).isdisjoint(sheet.header[sheet.header != ""]):
        found = f"{sheet.source} has no header: its first line, {listing(sheet.header, 4)}, is a sample."
        raise InputError(f"{found} Add a first line that names the columns.")
    if len(only_main) and (near := rewritten_match(only_main[only_main != ""], only_sheet)):
        raise InputError(f"Some sample IDs of {main.source} and {sheet.source} do not match.{near}")
    return [
        f"{counted(len(ids), 'ID')} only in {table.source}: {listing(ids, 20)}."
        for ids, table in ((only_main, main), (only_sheet, sheet))
        if len(ids)
    ]


def join(main: Table, sheet: Table, id_column: str | None, target: str | None) -> Join:
    fit = _choose(main, sheet, id_column, target)
    notes = [f"Joined {sheet.source} by {_described(fit)}.", *_unmatched(fit, main, sheet)]
    alone = np.setdiff1d(np.arange(len(main)), fit.rows)
    rows, their_rows = np.r_[fit.rows, alone], np.r_[fit.their_rows, np.full(len(alone), -1)]
    order = np.argsort(rows, kind="stable")
    return Join(rows[order], their_rows[order], fit.ours, notes)


def join_by_position(main: Table, sheet: Table) -> Join:
    if len(main) != len(sheet):
        _refuse_turned(main, sheet)
        short = {1: sheet, -1: main}.get(len(main) - len(sheet))
        cause = "" if short is None else numbers_as_header(short.source, short.header)
        found = f"{main.source} has {counted(len(main), 'sample')} and {sheet.source} has {len(sheet):,}"
        raise InputError(f"--by-position needs as many rows in both files, but {found}.{cause}")
    return Join(np.arange(len(main)), np.arange(len(main)), None, [f"Joined {sheet.source} by position."])
