"""GEO's series matrix: lines about the series and its samples, and then a table with features in rows."""

import re
from collections import Counter
from collections.abc import Iterator

import pandas as pd

from widefit._core.errors import InputError
from widefit.tables.formats.text.header import read_rectangle
from widefit.tables.formats.text.tokenize import Line, Text
from widefit.tables.frames import table_from_python
from widefit.tables.options import Request
from widefit.tables.raw_table import Table

_BEGIN, _END = "!series_matrix_table_begin", "!series_matrix_table_end"


def recognises(lines: list[Line]) -> bool:
    return lines[0].text.startswith(("!Series_", "!Sample_", _BEGIN))


def _characteristics(cell: str) -> Iterator[tuple[str, str]]:
    """The pairs of `age: 45`, or of `sex: F; age: 45`. Text with no key gives none."""
    for part in re.split(r"[;,|]\s*(?=[^\W\d][^:;,|]{0,40}:(?![/\d]{2}:|//))", cell):
        name, colon, value = part.partition(":")
        if colon and name.strip():
            yield name.strip(), value.strip(" ;")


def _sample_columns(lines: list[list[str]]) -> dict[str, dict[int, str]]:
    """Characteristics by their keys, which may differ within a line, and any other line by its own name.

    A key that the first channel has too ends in its own channel's name.
    """
    keyed: dict[str, dict[int, str]] = {}
    others: dict[str, dict[int, str]] = {}
    seen: Counter[tuple[str, int]] = Counter()
    first_channel: set[str] = set()
    for label, *cells in lines:
        field = label.removeprefix("!Sample_")
        channel = field[-4:] if re.search(r"_ch[2-9]$", field) else ""
        for k, cell in enumerate(cells):
            pairs = list(_characteristics(cell)) if field.startswith("characteristics") else []
            first_channel.update(name for name, _ in pairs if not channel)
            pairs = [(name + channel if name in first_channel else name, value) for name, value in pairs]
            for name, value in pairs or [(field, cell)] * bool(cell):
                seen[name, k] += 1
                repeat = f" ({seen[name, k]})" if seen[name, k] > 1 else ""
                (keyed if pairs else others).setdefault(name + repeat, {})[k] = value
    return keyed | {(f"Sample_{name}" if name in keyed else name): cells for name, cells in others.items()}


def _in_table_order(columns: dict[str, dict[int, str]], table: Table) -> pd.DataFrame:
    """The lines about the samples are paired with the table by accession, or by title if those head its columns."""
    about = pd.DataFrame(columns, dtype=object).sort_index()
    for key in ("geo_accession", "title"):
        if key in about and about[key].is_unique and about[key].isin(table.ids).any():
            return about.set_index(key, drop=False).reindex(table.ids).reset_index(drop=True)
    if len(about) > len(table) or ("geo_accession" in about and len(about) < len(table)):
        found = f"{table.source} describes {len(about):,} samples, and its table has {len(table):,} under other names."
        raise InputError(f"{found} Head the table's columns with the accessions of !Sample_geo_accession.")
    return about.reindex(pd.RangeIndex(len(table)))


def read(text: Text, request: Request) -> Table:
    about = []
    while (line := text.take()) and not line.text.startswith(_BEGIN):
        about += [line.cells()] if line.text.startswith("!Sample_") else []
    ahead = text.peek(2)
    if request.is_sheet and about:  # Sequencing series have their counts in another file, and their samples here.
        return table_from_python(pd.DataFrame(_sample_columns(about)).sort_index().reset_index(drop=True), text.source)
    if len(ahead) < 2 or ahead[1].text.startswith(_END):
        raise InputError(
            f"{text.source} is a GEO series matrix without a data table. Use the series' supplementary file as the "
            "data, and give this one with --samples."
        )
    laid_out = read_rectangle(text, request._replace(named=()), header_is_next=True, end_marker=_END)
    laid_out.notes.clear()
    table = laid_out.transposed(())
    if table.header[-1] == _END:  # A spreadsheet has padded the line to the table's width.
        table = table.without_features(table.header == _END, "GEO's end marker")
    elif not laid_out.footer.startswith(_END):
        raise InputError(f"{text.source} lacks its last line, {_END}. Is it cut short?")
    if columns := _sample_columns(about):
        table.metadata = table_from_python(_in_table_order(columns, table), text.source)
        table.metadata.ids = table.ids
    if twice := [name for name in columns if name.endswith("_ch2") and name[:-4] in columns]:
        table.notes.append(
            f"The series has two channels: {twice[0][:-4]!r} is the first's, and {twice[0]!r} the second's."
        )
    return table
