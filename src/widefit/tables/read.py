"""Reading a user's file, in any of the supported formats, as a table with samples in rows."""

import bz2
import gzip
import io
import lzma
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pyarrow as pa
from python_calamine import CalamineError

from widefit._core.errors import InputError
from widefit._core.wording import counted, listing
from widefit.tables import formats
from widefit.tables.formats import bgzf, unsupported, workbook
from widefit.tables.formats.text.tokenize import Text, read_text
from widefit.tables.options import Request, declared_codes
from widefit.tables.raw_table import Table

_COMPRESSIONS: dict[str, Any] = {".gz": gzip, ".bgz": gzip, ".bz2": bz2, ".xz": lzma}


@contextmanager
def _open_text(path: Path, encoding: str | None) -> Iterator[Text]:
    compression = _COMPRESSIONS.get(path.suffix.lower())
    size = max(path.stat().st_size, 1)
    with open(path, "rb") as raw:
        try:
            file = io.TextIOWrapper(compression.open(raw) if compression else raw, encoding or "utf-8")
        except LookupError as error:
            raise InputError(f"--encoding names {encoding!r}, which is unknown. Try cp1252 or utf-16.") from error
        yield read_text(path.name, file, lambda: raw.tell() / size if raw.seekable() else 1.0)


def _load(path: Path, request: Request) -> Table:
    suffix = (path.with_suffix("") if path.suffix.lower() in _COMPRESSIONS else path).suffix.lower()
    path.stat()
    bgzf.refuse_cut_short(path)
    unsupported.refuse_by_suffix(path.name, suffix)
    if suffix in formats.BY_SUFFIX:
        return formats.BY_SUFFIX[suffix](path, request)
    if suffix in workbook.SUFFIXES:
        text, notes = workbook.read_sheet(path, request)
        table = formats.read_lines(text, request)
        table.notes[:0] = notes
        return table
    with _open_text(path, request.reading.encoding) as text:
        return formats.read_lines(text, request)


def load_table(path: Path, request: Request) -> Table:
    """A file as its format lays it out, with the user's missing codes."""
    try:
        table = _load(path, request)
    except UnicodeError as error:
        raise InputError(
            f"{path.name} is not {request.reading.encoding or 'UTF-8'} text. Name its encoding with --encoding, "
            "such as cp1252 (Excel's CSV on Windows) or utf-16 (its Unicode text). "
            "A compressed file must end in .gz, .bz2 or .xz."
        ) from error
    except (OSError, EOFError, zlib.error, lzma.LZMAError, CalamineError, pa.ArrowException) as error:
        raise InputError(f"Cannot read {path}: {getattr(error, 'strerror', None) or error}.") from error
    if not len(table) or not len(table.header):
        raise InputError(f"{table.source} has no data. Check --transpose, and that the file has a header and rows.")
    return recode(table, request.reading.missing)


def recode(table: Table, missing: Any) -> Table:
    """Applies --missing, and notes any repeated names."""
    for part in filter(None, (table, table.metadata)) if missing else ():
        part.cells = part.cells.recoded(declared_codes(missing))
    if repeated := sorted(set(table.header[table.names != table.header]) - {""}):
        table.notes.append(f"Numbered the repeats of {counted(len(repeated), 'name')}: {listing(repeated)}.")
    return table
