"""Opening one of widefit's SQLite files. Each statement commits, so a killed run loses nothing that it stored."""

import json
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import NamedTuple
from zipfile import BadZipFile

from widefit._core.errors import InputError
from widefit._runtime.locks import has_locks


class Format(NamedTuple):
    name: str
    application: bytes  # SQLite's application ID
    version: int
    schema: str


def _prepare(connection: sqlite3.Connection, path: Path | None, form: Format) -> None:
    application = int.from_bytes(form.application)
    if not connection.execute("SELECT 1 FROM sqlite_master").fetchone():
        marks = f"PRAGMA application_id = {application}; PRAGMA user_version = {form.version};"
        connection.executescript(f"BEGIN; {form.schema} {marks} COMMIT;")
    if connection.execute("PRAGMA application_id").fetchone() != (application,):
        raise InputError(f"{path} is not a widefit {form.name}. Move it away, or choose another --out.")
    if (version := connection.execute("PRAGMA user_version").fetchone()[0]) > form.version:
        raise InputError(f"{path} has format {version}, from a newer widefit. Upgrade widefit to open it.")
    if connection.execute("PRAGMA quick_check(1)").fetchone() != ("ok",):
        raise sqlite3.DatabaseError("it fails SQLite's integrity check")
    connection.execute("PRAGMA journal_mode = WAL")
    connection.execute("PRAGMA synchronous = NORMAL")
    connection.executescript("BEGIN IMMEDIATE; COMMIT;")  # The first write needs the log's shared memory.


def _connect(path: Path | None, form: Format, private: bool) -> sqlite3.Connection:
    """A private connection needs neither locks nor shared memory. The claim on the folder keeps other runs out."""
    # A URI serves only to choose the Unix driver. SQLite refuses that of a Windows network path, which names a host.
    as_uri = bool(path and private and not path.drive)
    address = f"{path.absolute().as_uri()}?vfs=unix-none" if path and as_uri else path or ":memory:"
    connection = sqlite3.connect(address, isolation_level=None, uri=as_uri)
    try:
        if private:
            connection.execute("PRAGMA locking_mode = EXCLUSIVE")
        _prepare(connection, path, form)
    except BaseException:
        connection.close()
        raise
    return connection


def _connect_as_the_folder_allows(path: Path | None, form: Format) -> sqlite3.Connection:
    if path is None or has_locks(path.parent):
        try:
            return _connect(path, form, private=False)
        except sqlite3.OperationalError as error:  # A network folder may be unable to share memory through a file.
            if "locked" in str(error):
                raise
    return _connect(path, form, private=True)


@contextmanager
def open_database(path: Path | None, form: Format) -> Iterator[sqlite3.Connection]:
    """Open or create the file; None keeps it in memory."""
    try:
        with closing(_connect_as_the_folder_allows(path, form)) as connection:
            yield connection
    except sqlite3.OperationalError as error:
        cure = "Check that the disk has room and the folder is writable"
        cure = "Close the program that has it open" if "locked" in str(error) else cure
        raise InputError(f"Cannot use {path}: {error}. Finished tasks are kept. {cure}, then run again.") from error
    except (sqlite3.DatabaseError, json.JSONDecodeError, BadZipFile) as error:
        cure = f"Restore a copy, try `sqlite3 {path} .recover`, or choose another --out."
        raise InputError(f"{path} is damaged: {error}. It has been left as it is. {cure}") from error
