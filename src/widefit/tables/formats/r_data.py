"""R's .rds and .RData: data frames, matrices and the sparse dgCMatrix, alone or inside lists.

The library's own conversion merges columns of one name and loses dates, so its parsed objects are read here.
"""

import warnings
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from scipy import sparse

from widefit._core.arrays import Array
from widefit._core.errors import InputError
from widefit._core.wording import listing, suggestion
from widefit._runtime.memory import require_memory
from widefit.tables.cells import spelled
from widefit.tables.formats.stored_frame import table_of
from widefit.tables.frames import table_from_python
from widefit.tables.options import Request
from widefit.tables.raw_table import Table

if TYPE_CHECKING:
    from rdata.parser import RObject, RObjectInfo

SUFFIXES = (".rds", ".rda", ".rdata")
_VECTORS = ("LGL", "INT", "REAL", "STR")
_LATIN1, _UTF8 = 1 << 2, 1 << 3  # marks on a string
_DAYS = {"secs": 1 / 86_400, "mins": 1 / 1440, "hours": 1 / 24, "days": 1, "weeks": 7}
_GROWTH = 10  # at least, from a compressed file to its table


class _Object:
    """One of R's objects, with its attributes by name."""

    def __init__(self, parsed: RObject, encoding: str) -> None:
        self._parsed, self._encoding = parsed.referenced_object or parsed, encoding
        self.kind = self._parsed.info.type.name
        self.attributes = dict(self._pairs(self._parsed.attributes))
        self.classes = self.labels("class")

    def _text(self, string: RObject) -> str | None:
        marks = string.info.gp
        encoding = "utf-8" if marks & _UTF8 else "latin-1" if marks & _LATIN1 else self._encoding
        return None if string.value is None else string.value.decode(encoding)

    def _pairs(self, link: RObject | None) -> Iterator[tuple[str, _Object]]:
        while link is not None and link.tag is not None:
            value, rest = link.value
            yield self._text((link.tag.referenced_object or link.tag).value) or "", _Object(value, self._encoding)
            link = rest

    def labels(self, attribute: str) -> list[str]:
        return self.attributes[attribute].strings() if attribute in self.attributes else []

    def strings(self) -> list[str]:
        return [self._text(string) or "" for string in self._parsed.value] if self.kind == "STR" else []

    def parts(self) -> list[tuple[str, _Object]]:
        """The elements of a list or of a workspace. One without a name is known by its number."""
        if self.kind != "VEC":
            return list(self._pairs(self._parsed)) if self.kind == "LIST" else []
        names = self.labels("names") or [""] * len(self._parsed.value)
        elements = enumerate(zip(names, self._parsed.value), 1)
        return [(name or str(k), _Object(element, self._encoding)) for k, (name, element) in elements]

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.attributes["dim"].values().tolist()) if "dim" in self.attributes else ()

    @property
    def is_table(self) -> bool:
        return "data.frame" in self.classes or self.kind == "S4" or (self.kind in _VECTORS and len(self.shape) == 2)

    def values(self) -> Array:
        """A vector's cells, with NaN or None for NA. Dates are text, and a difference of times is in days."""
        cells = self._parsed.value
        if self.kind == "STR":
            return np.array([self._text(string) for string in cells], dtype=object)
        if "integer64" in self.classes:
            whole = cells.view(np.int64)
            return np.where(whole == np.iinfo(np.int64).min, np.array(None), whole)
        if np.ma.is_masked(cells):
            cells = cells.astype(np.float64).filled(np.nan)
        if "factor" in self.classes:
            return np.array([None, *self.labels("levels")], dtype=object)[np.nan_to_num(cells).astype(np.int64)]
        if "Date" in self.classes or "POSIXct" in self.classes:
            finite = np.where(np.isfinite(cells), cells, np.nan)
            moments = pd.to_datetime(finite, unit="D" if "Date" in self.classes else "s")
            return moments.astype("str").to_numpy(dtype=object, na_value=None)
        return np.asarray(cells * _DAYS[self.labels("units")[0]] if "difftime" in self.classes else cells)

    def column(self) -> Array | pd.api.extensions.ExtensionArray:
        if "factor" in self.classes:
            return pd.Categorical(self.values())
        return pd.array(self.values(), dtype="boolean") if self.kind == "LGL" else self.values()

    def dimension_names(self, attribute: str = "dimnames") -> list[list[str]]:
        parts = self.attributes[attribute].parts() if attribute in self.attributes else []
        return [names.strings() for _, names in parts] or [[], []]


def _numbered(count: int) -> list[str]:
    return [f"V{j + 1}" for j in range(count)]


def _row_names(frame: _Object) -> pd.Index:
    """Rows that are only numbered are stored as NA and their count."""
    stored = frame.attributes["row.names"]
    names = stored.values()
    if stored.kind == "STR" or not (len(names) == 2 and np.isnan(names[0])):
        return pd.Index(names)
    return pd.RangeIndex(abs(int(names[1])))


def _columns(name: str, part: _Object, size: int) -> Iterator[tuple[str, object]]:
    """A matrix or data frame inside a data frame is spread out, and named as write.csv names it."""
    if "data.frame" in part.classes:
        for inner, column in part.parts():
            yield from _columns(f"{name}.{inner}", column, size)
    elif part.kind not in _VECTORS or len(part.shape) > 2:
        yield name, pd.Series([[]] * size).to_numpy()
    elif len(part.shape) == 2 and part.shape[1] != 1:
        inner_names = part.dimension_names()[1] or range(1, part.shape[1] + 1)
        yield from zip((f"{name}.{inner}" for inner in inner_names), part.values().reshape(part.shape[::-1]))
    else:
        yield name, part.column()


def _frame(name: str, found: _Object, transpose: bool) -> pd.DataFrame:
    if "data.frame" in found.classes:
        index = _row_names(found)
        columns = [column for title, part in found.parts() for column in _columns(title, part, len(index))]
        frame = pd.DataFrame({j: cells for j, (_, cells) in enumerate(columns)}, pd.RangeIndex(len(index)))
        return frame.set_axis([title for title, _ in columns], axis=1).set_axis(index)
    if len(found.shape) != 2:
        return pd.DataFrame({name.rpartition("$")[2]: found.column()}, found.labels("names") or None)
    (n, p), (rows, names) = found.shape, found.dimension_names()
    index_labels = rows or (_numbered(n) if transpose else None)
    return pd.DataFrame(found.values().reshape(p, n).T, index_labels, names or _numbered(p), copy=False)


def _sparse_table(found: _Object, source: str, transpose: bool) -> Table:
    data, rows, starts, shape = (found.attributes[slot].values() for slot in ("x", "i", "p", "Dim"))
    matrix = sparse.csc_array((data, rows, starts), shape=tuple(shape))
    matrix.check_format()
    ids, names = found.dimension_names("Dimnames")[:: -1 if transpose else 1]
    table = table_from_python(matrix.T if transpose else matrix, source)
    table.header = np.array(names or _numbered(len(table.header)), dtype=object)
    if ids:
        table.ids, table.id_name = np.array(ids, dtype=object), "the matrix's names"
    return table


def _contents(name: str, found: _Object) -> Iterator[tuple[str, _Object]]:
    """Every table and vector, named as in R: study$counts."""
    if found.is_table or (found.kind in _VECTORS and len(found.shape) < 2):
        yield name, found
    else:
        for inner, part in found.parts():
            yield from _contents(f"{name}${inner}" if name else inner, part)


def _choose(contents: dict[str, _Object], source: str, request: Request) -> str:
    """The object that is named; or the only table; or, for --samples, the only object that has the target."""
    wanted, option = request.reading.sheet, "--samples-sheet" if request.is_sheet else "--sheet"
    if wanted is not None:
        names = [wanted] if wanted in contents else [name for name in contents if name.endswith(f"${wanted}")]
        if not names:
            advice = "It holds one object only." if "" in contents else suggestion(wanted, contents)
            raise InputError(f"{source} has no table {wanted!r}, which {option} names. {advice}")
    else:
        names = [name for name, found in contents.items() if found.is_table or not name]
        if request.is_sheet and request.named:
            titles = {name: [name.rpartition("$")[2], *found.labels("names")] for name, found in contents.items()}
            names = [name for name in contents if request.named[0] in titles[name]] or names
    if not names:
        raise InputError(f"{source} holds no data frame or matrix. In R, save one with saveRDS.")
    if len(names) > 1:
        raise InputError(f"{source} holds several tables: {listing(names, 20)}. Name one with {option}.")
    return names[0]


def _whole_sequence(state: RObject) -> tuple[RObjectInfo, Array]:
    """R stores a:b as its length, start and step. rdata 1.1 ends a falling one two short."""
    from rdata.parser import RObjectType

    length, start, step = state.value.astype(np.int64)
    return replace(state.info, type=RObjectType.INT), start + step * np.arange(length)


def _deferred_text(state: RObject) -> tuple[RObjectInfo, list[RObject]]:
    """R stores as.character(numbers) as the numbers. rdata 1.1 spells out NA."""
    from rdata.parser import RObjectType

    numbers = state.value[0]
    info, cells = replace(numbers.info, type=RObjectType.CHAR), np.ma.filled(numbers.value.astype(np.float64), np.nan)
    strings = [replace(numbers, info=info, value=spelled(cell).encode() or None) for cell in cells.tolist()]
    return replace(info, type=RObjectType.STR, attributes=False), strings


def _parse(path: Path, encoding: str | None) -> _Object:
    from rdata.parser import DEFAULT_ALTREP_MAP, parse_file  # It imports xarray, which takes a while.

    require_memory(_GROWTH * path.stat().st_size, f"Reading {path.name}")
    mended = {b"compact_intseq": _whole_sequence, b"deferred_string": _deferred_text}
    try:
        with warnings.catch_warnings(action="ignore"):  # about the suffix, which R does not mind
            parsed = parse_file(path, altrep_constructor_dict={**DEFAULT_ALTREP_MAP, **mended})
    except (NotImplementedError, ValueError, LookupError, AssertionError, TypeError, RecursionError) as error:
        raise InputError(
            f"Cannot read {path.name} as R data: it is damaged, or holds a kind of object that cannot be read "
            f"({error}). In R, save the data frame or matrix alone with saveRDS."
        ) from error
    return _Object(parsed.object, encoding or "utf-8")


def read(path: Path, request: Request) -> Table:
    contents = dict(_contents("", _parse(path, request.reading.encoding)))
    name = _choose(contents, path.name, request)
    found, transpose = contents[name], request.reading.transpose
    if "dgCMatrix" in found.classes:
        table = _sparse_table(found, path.name, transpose)
    elif found.kind == "S4":
        raise InputError(
            f"{path.name} holds an S4 object of class {listing(found.classes)}, which cannot be read. In R, save its "
            "matrix with saveRDS, from as.matrix(x), exprs(x) or assay(x), and its samples as a data frame."
        )
    else:
        table = table_of(_frame(name or path.stem, found, transpose), path.name, request)
    if len(contents) > 1 and request.reading.sheet is None:
        table.notes.insert(0, f"Read the object {name!r} of {path.name}.")
    return table
