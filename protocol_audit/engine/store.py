"""Finished work, in one SQLite file. It holds only JSON, so opening it executes nothing."""

import json
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from protocol_audit.engine.outcomes import Outcome
from protocol_audit.errors import AuditError

if TYPE_CHECKING:
    from pydantic import TypeAdapter

FILE = "store.sqlite"
FORMAT = 1
_APPLICATION = int.from_bytes(b"PAUD")
_SCHEMA = f"""
    BEGIN;
    CREATE TABLE outcomes (cell TEXT, task TEXT, outcome TEXT NOT NULL, PRIMARY KEY (cell, task));
    CREATE TABLE last_run (id INTEGER PRIMARY KEY CHECK (id = 1), record TEXT NOT NULL);
    PRAGMA application_id = {_APPLICATION};
    PRAGMA user_version = {FORMAT};
    COMMIT;
"""


class Store:
    """Outcomes by cell and task, whose keys are digests of all that went into them."""

    def __init__(self, connection: sqlite3.Connection, path: Path | None) -> None:
        self._connection = connection
        self._path = path
        self.n_damaged = 0
        """How many of the outcomes asked for so far could not be read."""

    def outcomes(self, cell: str) -> dict[str, Outcome]:
        """The cell's finished tasks, oldest first. A damaged one is left out, so that it is done again."""
        outcomes = {}
        for task, text in self._connection.execute(
            "SELECT task, outcome FROM outcomes WHERE cell = ? ORDER BY rowid", (cell,)
        ):
            try:
                outcomes[task] = _outcome_type().validate_python(json.loads(text))
            except (ValueError, TypeError):
                self.n_damaged += 1
        return outcomes

    def add(self, cell: str, task: str, outcome: Outcome) -> None:
        if self._path is not None:
            row = cell, task, json.dumps(vars(outcome))
            self._connection.execute("REPLACE INTO outcomes VALUES (?, ?, ?)", row)

    def forget(self, cell: str) -> None:
        self._connection.execute("DELETE FROM outcomes WHERE cell = ?", (cell,))

    def last_run(self) -> dict[str, Any] | None:
        row = self._connection.execute("SELECT record FROM last_run").fetchone()
        try:
            return None if row is None else dict(json.loads(row[0]))
        except (ValueError, TypeError) as error:
            raise damaged_record(self._path) from error

    def set_last_run(self, record: dict[str, Any]) -> None:
        self._connection.execute("REPLACE INTO last_run VALUES (1, ?)", (json.dumps(record),))


def damaged_record(path: Path | None) -> AuditError:
    """The error for a store that opens, but whose record of the last run makes no sense."""
    return AuditError(
        f"The record of the last run in {path} is damaged. Repeat that run's command: it keeps every stored "
        f"fit that can be read, and writes the record anew.{_scores_beside(path)}"
    )


@contextmanager
def open_store(folder: Path | None) -> Iterator[Store]:
    """The store in this folder, locked against other runs. Without a folder it keeps nothing."""
    path = None if folder is None else folder / FILE
    try:
        if folder is not None:
            folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise AuditError(
            f"Cannot make the folder {folder}: {error.strerror}. Choose another --out."
        ) from error
    try:
        with closing(sqlite3.connect(path or ":memory:", timeout=1, isolation_level=None)) as connection:
            # Garbled text then fails where it is parsed, and costs one row instead of the whole query.
            connection.text_factory = lambda text: text.decode(errors="replace").replace("\ufffd", "\0")
            try:
                _prepare(connection, path)
            except UnicodeDecodeError as error:  # SQLite's own message quotes the garbled schema
                raise AuditError(_damaged_file(path, "its schema is garbled")) from error
            yield Store(connection, path)
    except sqlite3.Error as error:
        raise AuditError(_explain(error, path)) from error


def _prepare(connection: sqlite3.Connection, path: Path | None) -> None:
    # The lock is the operating system's, so it ends with the process however that ends. Held from the
    # start, it also lets the log work without shared memory, which network file systems lack.
    connection.execute("PRAGMA locking_mode = EXCLUSIVE")
    connection.execute("PRAGMA trusted_schema = OFF")
    connection.executescript("BEGIN EXCLUSIVE; COMMIT;")
    application, version, tables = (
        connection.execute(query).fetchone()[0]
        for query in ("PRAGMA application_id", "PRAGMA user_version", "SELECT count(*) FROM sqlite_master")
    )
    if tables and application != _APPLICATION:
        raise AuditError(f"{path} is not a store of protocol-audit. Move it away, or choose another --out.")
    if version > FORMAT:
        raise AuditError(
            f"{path} has format {version}, from a newer protocol-audit. Upgrade, or choose another --out."
        )
    connection.execute("PRAGMA journal_mode = WAL")
    connection.execute("PRAGMA synchronous = NORMAL")
    if not tables:
        connection.executescript(_SCHEMA)


def _explain(error: sqlite3.Error, path: Path | None) -> str:
    exact_code = getattr(error, "sqlite_errorcode", 0)
    code = exact_code & 0xFF
    if code == sqlite3.SQLITE_BUSY:
        return f"Another run is using {path}. Wait for it to end, or choose another --out."
    if exact_code == sqlite3.SQLITE_IOERR_SHORT_READ or code in (
        sqlite3.SQLITE_CORRUPT,
        sqlite3.SQLITE_NOTADB,
        sqlite3.SQLITE_ERROR,
        sqlite3.SQLITE_CONSTRAINT,
    ):
        return _damaged_file(path, str(error))
    return (
        f"Cannot write to {path}: {error}. Make room on the disk, or check the folder's permissions. "
        "The same command then goes on from the work that is stored."
    )


def _damaged_file(path: Path | None, cause: str) -> str:
    return (
        f"{path} is damaged or is no store ({cause}), so its fits cannot be kept. Move it away, and the run "
        f"starts afresh.{_scores_beside(path)}"
    )


def _scores_beside(path: Path | None) -> str:
    if path is None or not (scores := path.with_name("scores.csv")).is_file():
        return ""
    return (
        " The report and the scores beside it do not depend on it, and can be kept: "
        f"`protocol-audit compare {scores}` analyses those scores again."
    )


@cache
def _outcome_type() -> "TypeAdapter[Outcome]":
    from pydantic import TypeAdapter  # slow to load, and a first run reads nothing

    return TypeAdapter(Outcome)
