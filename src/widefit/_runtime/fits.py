"""compare.sqlite: finished fits, each under a key that names all that made it. Nothing in it is pickled."""

import io
import json
import sqlite3
import zlib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from zipfile import BadZipFile, ZipFile

import numpy as np

from widefit._core.arrays import Array
from widefit._runtime.database import Format, open_database

_SCHEMA = "CREATE TABLE fits (key TEXT PRIMARY KEY, value TEXT NOT NULL, arrays BLOB NOT NULL);"
_FORMAT = Format("store of fits", b"WFCF", 2, _SCHEMA)


def _checksum(text: str) -> bytes:
    """The archive checks its own members."""
    return b"%08x" % zlib.crc32(text.encode())


class Fits:
    """A fit is a text, such as JSON, and arrays by name."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection

    def get(self, key: str) -> tuple[str, dict[str, Array]] | None:
        found = self._connection.execute("SELECT value, arrays FROM fits WHERE key = ?", (key,)).fetchone()
        if found is None:
            return None
        with np.load(io.BytesIO(found[1]), allow_pickle=False) as arrays:
            if arrays.zip.comment not in (b"", _checksum(found[0])):  # Format 1 has none.
                raise BadZipFile(f"the entry {key!r} fails its checksum")
            return found[0], dict(arrays)

    def put(self, key: str, text: str, arrays: Mapping[str, Array]) -> None:
        archive = io.BytesIO()
        with ZipFile(archive, "w") as members:
            members.comment = _checksum(text)
            for name, array in arrays.items():
                with members.open(f"{name}.npy", "w", force_zip64=True) as member:
                    np.save(member, array, allow_pickle=False)
        with suppress(sqlite3.DataError, OverflowError):  # Past SQLite's gigabyte a row, it is fitted again next time.
            self._connection.execute("INSERT OR REPLACE INTO fits VALUES (?, ?, ?)", (key, text, archive.getbuffer()))

    def keep_only(self, keys: Iterable[str]) -> None:
        query = "DELETE FROM fits WHERE key NOT IN (SELECT value FROM json_each(?))"
        self._connection.execute(query, (json.dumps(list(keys)),))
        self._connection.execute(f"PRAGMA user_version = {_FORMAT.version}")
        self._connection.execute("VACUUM")  # Otherwise what was deleted could still be read from the file.


@contextmanager
def open_fits(path: Path | None) -> Iterator[Fits]:
    """Open or create the store; None keeps it in memory."""
    with open_database(path, _FORMAT) as connection:
        yield Fits(connection)
