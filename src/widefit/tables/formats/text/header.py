"""Finding the header among a file's lines, and reading the rectangle under it as a table."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator

import numpy as np
import pandas as pd

from widefit._core.arrays import Array
from widefit._core.errors import InputError
from widefit._core.wording import counted
from widefit._runtime.memory import require_memory
from widefit.tables.formats.text.decimal_mark import has_decimal_commas
from widefit.tables.formats.text.parse_cells import CellParser
from widefit.tables.formats.text.stacking import refuse_stacked
from widefit.tables.formats.text.tokenize import HIDDEN_BREAK, Line, Text, count_lines
from widefit.tables.names import ROW_NUMBER_NAME, id_like_columns, is_named
from widefit.tables.options import Request
from widefit.tables.raw_table import Table

PLACEHOLDER = "*"  # begins rows about the samples, above the header, in the columns about the features
_BYTES_FOR_A_CELL = 16  # its number, and one copy when rows or columns are set aside
_BLOCKS_TO_SETTLE = 16  # A decompressor reads ahead, so the first estimate of a size is too low.
_CANDIDATE_HEADERS = 10


def _table_width(sample: list[Line]) -> int:
    """That of most lines; or, if they are all sorts of widths, that of a header and the rows which reach its end."""
    lines = [line for line in sample if line.width > 1 and not line.text.startswith("#")]
    counts = Counter(line.width for line in lines)
    usual = max(counts, key=lambda width: (counts[width], width), default=1)
    header, *rows = [line.used_width for line in lines if line.width >= usual] or [1]
    return header if usual < header == max(rows, default=0) else usual


def _is_trimmed(rows: list[Line], width: int) -> bool:
    """Whether the separators were stripped from the ends of lines: there are empty cells, but never at the end."""
    if any(line.used_width < line.width for line in rows) or sum(line.width < width for line in rows[:-1]) < 2:
        return False
    return any(2 * line.separator in line.text for line in rows)


def _names_a_row(line: Line, above: Line, names: set[str]) -> bool:
    """Whether an expected name only begins a row of values, under a header: the table then lies on its side."""
    cells, header = line.cells()[1:], above.cells()[1:]
    if not names.isdisjoint(map(str.casefold, cells)) or len(set(header) - {""}) < max(len(cells) - 1, 3):
        return False
    numbers = pd.Series(pd.to_numeric(np.array(cells, dtype=object), errors="coerce")).dropna()
    in_order = numbers.is_monotonic_increasing or numbers.is_monotonic_decreasing  # as wavelengths are
    return 2 * len(set(cells)) < len(cells) or (2 * len(numbers) > len(cells) and not in_order)


def _find_header(sample: list[Line], expected: Iterable[str], width: int) -> int:
    """A title or a comment has fewer cells, or lacks the expected names."""
    widths = [line.width for line in sample]
    used = max((line.used_width for line, own in zip(sample, widths) if own == width), default=1)
    names = {name.casefold() for name in expected if name}
    wide: list[int] = []
    for k, line in enumerate(sample):
        cells = line.text.casefold().split(line.separator) if 2 * widths[k] >= used else []
        if (
            cells
            and cells[0] != PLACEHOLDER
            and 2 * (len(cells) - cells.count("")) > used - (cells[0] == "" or len(cells) == width - 1 == 1)
        ):
            is_named_here = not names.isdisjoint(map(str.strip, cells))
            if is_named_here and not (wide and _names_a_row(line, sample[wide[0]], names)):
                return k
            wide.append(k)
        if len(wide) == (_CANDIDATE_HEADERS if names else 3):
            break
    return next((k for k in wide if sample[k].used_width >= used - 1), wide[0] if wide else 0)


def _ragged(source: str, line: Line, width: int) -> InputError:
    found = f"{source}, line {line.number}, has {counted(line.width, 'field')} where the table has {width}."
    return InputError(f"{found} Look for a missing or extra separator or quotation mark, or a file cut short.")


def _column_names(source: str, header: Line, body: list[Line], width: int) -> list[str]:
    names = header.cells()
    if "Unnamed: " in header.text:
        names = [re.sub(r"^Unnamed: \d+(\.\d+)?$", "", name) for name in names]
    if len(names) == width - 1:  # Either R left out the name of the row names, or each row ends with a separator.
        return ["", *names] if any(line.used_width == width for line in body) else [*names, ""]
    if header.used_width > width or len(names) < width:
        raise _ragged(source, header, width)
    return names[:width]


class _Body:
    """The lines under a header. Most blocks are regular and go straight to the parser; others are gone through."""

    def __init__(self, text: Text, parser: CellParser, width: int, end_marker: str | None, is_trimmed: bool) -> None:
        self._is_trimmed = is_trimmed
        self._end_marker = end_marker
        self._text = text
        self._parser = parser
        self._width = width
        self.footer: Line | None = None
        self.comments: list[int] = []  # their lines
        self.padded: list[int] = []

    def _rows(self, block: str, number: int) -> Iterator[Line]:
        separator, width = self._text.separator, self._width
        for text in block.split("\n")[:-1]:
            line = Line(number, text, separator)
            number += count_lines(text) + 1
            own = line.width
            if not text.strip(separator + " \t"):
                continue
            if text[0] == "#" and own != width and line.used_width < width - 1:
                self.comments.append(line.number)
            elif self._is_trimmed and own < width and not self.footer and text != self._end_marker:
                self.padded.append(line.number)
                yield line._replace(text=text + separator * (width - own))
            elif own == 1 and (width > 2 or text == self._end_marker):
                self.footer = self.footer or line
            elif self.footer or own < width or (own > width and line.used_width > width):
                raise _ragged(self._text.source, self.footer or line, width)
            else:
                yield line if own == width else line._replace(text=separator.join(text.split(separator)[:width]))

    def read(self) -> Array:
        """Returns each row's line number."""
        parser, number, numbers = self._parser, self._text.line_number, []
        for k, block in enumerate(self._text.rest()):
            before = parser.rows
            if self.footer is None and HIDDEN_BREAK not in block and parser.add(block):
                numbers.append(number + np.arange(parser.rows - before))
                number += parser.rows - before
            else:
                if rows := list(self._rows(block, number)):
                    parser.add("".join(line.text + "\n" for line in rows))
                    numbers.append(np.array([line.number for line in rows]))
                number += count_lines(block)
            if k in (0, _BLOCKS_TO_SETTLE):
                cells = parser.rows * self._width / self._text.share_read()
                require_memory(cells * _BYTES_FOR_A_CELL, f"Reading {self._text.source}")
                parser.reserve(int(cells))
        return np.concatenate([np.empty(0, int), *numbers])


def read_rectangle(
    text: Text, request: Request, *, header_is_next: bool = False, verbatim: int = 1, end_marker: str | None = None
) -> Table:
    """The rest of a file as it is laid out. The first `verbatim` columns keep their text even where it is a number."""
    sample = text.peek()
    if len(sample) < 2:
        raise InputError(f"{text.source} has no rows of data under a header.")
    width = _table_width(sample)
    at = 0 if header_is_next else _find_header(sample, request.expected, width)
    header, rows = sample[at], sample[at + 1 :] or sample
    names = _column_names(text.source, header, rows, width)
    for _ in range(at + 1):
        text.take()
    verbatim += is_named(names[0], ROW_NUMBER_NAME)  # The IDs may follow the row numbers.
    keeps_text = np.arange(width) < (width if request.is_sheet else verbatim)
    keeps_text[id_like_columns(names, request.expected[1:])] = True
    parser = CellParser(text.separator, keeps_text, has_decimal_commas(rows))
    body = _Body(text, parser, width, end_marker, _is_trimmed(rows, width))
    lines = body.read()
    if not len(lines):
        raise InputError(f"{text.source} has no rows of data under its header, which is line {header.number}.")
    table = Table(text.source, np.array(names, dtype=object), parser.cells(), lines=lines)
    refuse_stacked(table, body.comments)
    if body.padded:
        short = f"{counted(len(body.padded), 'line')} of {text.source} that end early, from line {body.padded[0]}"
        table.notes.append(f"Took the last cells as missing in {short}: no line ends in an empty cell.")
    if at:
        table.notes.append(f"Skipped {counted(at, 'line')} above the header of {text.source}, on line {header.number}.")
    if body.footer:
        table.footer = body.footer.text
        table.notes.append(f"Skipped the text under the table, from line {body.footer.number}.")
    # Spreadsheets leave empty columns beside a table.
    empty = [j for j in np.flatnonzero(table.header == "").tolist() if not table.column(j).present().any()]
    return table.take(columns=np.delete(np.arange(width), empty)) if empty else table
