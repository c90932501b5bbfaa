"""A file as blocks of whole lines without quotation marks, in which every separator ends a cell.

A separator or line break inside quotation marks is replaced by a control character until it is split off.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from typing import NamedTuple, TextIO

HIDDEN_SEPARATOR = "\x1f"
HIDDEN_BREAK = "\x1e"
_SEPARATORS = ["\t", ";", "|", ",", " "]
_QUOTED_CELL = re.compile(r'"(?<![^\t;|, \n]")(?:[^"]++|"")*+"(?![^\t;|, \n])')  # under any of those
_BLOCK_CHARACTERS = 1 << 19  # The arrays made from one block stay in the processor's cache.
_LINES_SAMPLED = 100
_CHARACTERS_SAMPLED = 1 << 17
_LONGEST_QUOTATION = 200  # lines


class Line(NamedTuple):
    number: int
    text: str
    separator: str

    @property
    def width(self) -> int:
        return self.text.count(self.separator) + 1

    @property
    def used_width(self) -> int:
        """The width without the empty cells at the end."""
        return self.text.rstrip(self.separator + " ").count(self.separator) + 1

    def cells(self, limit: int | None = None) -> list[str]:
        cells = self.text.split(self.separator, -1 if limit is None else limit)[:limit]
        if HIDDEN_SEPARATOR in self.text or HIDDEN_BREAK in self.text:
            cells = [cell.replace(HIDDEN_SEPARATOR, self.separator).replace(HIDDEN_BREAK, " ") for cell in cells]
        return list(map(str.strip, cells))


def hide(text: str, separator: str) -> str:
    return text.replace(separator, HIDDEN_SEPARATOR).replace("\n", HIDDEN_BREAK)


def count_lines(text: str) -> int:
    return text.count("\n") + (text.count(HIDDEN_BREAK) if HIDDEN_BREAK in text else 0)


class Text:
    """The lines of a file that have not been taken yet."""

    def __init__(
        self, source: str, blocks: Iterable[str], separator: str, share_read: Callable[[], float] = lambda: 1.0
    ) -> None:
        self.source = source
        self.separator = separator
        self.share_read = share_read
        self.line_number = 1
        self._blocks = iter(blocks)
        self._pending = ""

    def _ahead(self) -> Iterator[tuple[Line, int]]:
        """The lines that are not blank, each with the place where it ends."""
        start, number = 0, self.line_number
        while True:
            if start == len(self._pending):
                if (block := next(self._blocks, None)) is None:
                    return
                self._pending += block
                continue
            stop = self._pending.index("\n", start)
            text = self._pending[start:stop]
            if text.strip(self.separator + " \t" + HIDDEN_SEPARATOR):
                yield Line(number, text, self.separator), stop + 1
            start = stop + 1
            number += 1 + (text.count(HIDDEN_BREAK) if HIDDEN_BREAK in text else 0)

    def peek(self, count: int = _LINES_SAMPLED) -> list[Line]:
        """The next lines, or fewer of them if they are very long."""
        lines = []
        for line, end in self._ahead():
            lines.append(line)
            if len(lines) == count or (
                end > _CHARACTERS_SAMPLED and sum(2 * len(x.text) > len(line.text) for x in lines) > 4
            ):
                break
        return lines

    def take(self) -> Line | None:
        line, end = next(self._ahead(), (None, 0))
        self.line_number += count_lines(self._pending[:end])
        self._pending = self._pending[end:]
        return line

    def rest(self) -> Iterator[str]:
        """All that is left, in blocks. The first starts at `line_number`."""
        pending, self._pending = self._pending, ""
        return filter(None, chain([pending], self._blocks))


def _sample(block: str) -> list[str]:
    """The first lines, with a letter in place of each quoted cell, which may hold separators and line breaks."""
    start = block[: block.find("\n", _CHARACTERS_SAMPLED) + 1 or None]
    lines = (_QUOTED_CELL.sub("q", start) if '"' in start else start).split("\n", 2 * _LINES_SAMPLED)[:-1]
    lines = [line for line in lines if line.strip()]
    return [line for line in lines if not line.startswith(("!", "#"))] or lines


def _find_separator(sample: list[str]) -> str:
    """The separator that splits the most lines into the same number of cells, or one fewer as in R's header."""
    usual, agreeing = {}, {}
    for separator in _SEPARATORS:
        counts = Counter(
            0 if separator not in line else len(line.split()) - 1 if separator == " " else line.count(separator)
            for line in sample
        )
        usual[separator] = max(counts, key=lambda count: (counts[count], count), default=0)
        agreeing[separator] = counts[usual[separator]] + (usual[separator] > 1) * min(1, counts[usual[separator] - 1])
    # Prose has many spaces and commas, but no tabs.
    likely = [
        mark for mark in _SEPARATORS if 3 * usual[mark] >= max(1, *usual.values()) or usual[mark] * (mark == "\t") > 1
    ]
    return max(likely, key=agreeing.__getitem__, default="\t" if any("\t" in line for line in sample) else ",")


def _unquote(block: str, separator: str) -> str:
    """Quotation marks count only around a whole cell, so that 5" and 3' stay as they are."""
    if '"' not in block:
        return block
    edge = re.escape(separator) + r"\n"
    parts = re.split(rf'"(?:(?<![^{edge}]")|(?<=[{edge}] "))((?:[^"]++|"")*+)"(?= *[{edge}])', block)
    quoted = hide("\0".join(parts[1::2]), separator).replace('""', '"').split("\0")
    if len(quoted) == len(parts) // 2:
        parts[1::2] = [cell or HIDDEN_SEPARATOR for cell in quoted] if separator == " " else quoted
    return "".join(parts)


def _single_spaces(block: str) -> str:
    if "  " in block or " \n" in block or "\n " in block or block.startswith(" "):
        return "\n".join(" ".join(filter(None, line.split(" "))) for line in block.split("\n"))
    return block


def _raw_blocks(file: TextIO) -> Iterator[str]:
    """Each holds whole lines. The first has several, from which to tell the separator."""
    lines_added = 4
    while block := file.read(_BLOCK_CHARACTERS):
        block = "".join([block, *(file.readline() for _ in range(lines_added))])
        lines_added = 1
        for _ in range(_LONGEST_QUOTATION if '"' in block and block.count('"') % 2 else 0):
            block += (line := file.readline())
            if not line or line.count('"') % 2:
                break
        yield block if block.endswith("\n") else block + "\n"


def read_text(source: str, file: TextIO, share_read: Callable[[], float]) -> Text:
    blocks = _raw_blocks(file)
    first = next(blocks, "").removeprefix("\ufeff")
    separator = _find_separator(_sample(first))
    blocks = chain([first], blocks)
    if separator == " ":
        blocks = (_single_spaces(_unquote(block.replace("\t", " ").replace("\xa0", " "), " ")) for block in blocks)
    else:
        blocks = (_unquote(block, separator) for block in blocks)
    return Text(source, blocks, separator, share_read)
