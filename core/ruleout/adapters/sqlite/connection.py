"""The SQLite file that holds the event store and the document store of the one-process mode."""

import shutil
import sqlite3
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

from ruleout.adapters.disk_space import require_free_space
from ruleout.errors import InputError, UnavailableError

FORMAT_VERSION = 1
DATABASE_FILENAME, BLOBS_DIRECTORY = "ruleout.db", "blobs"
"""Names within the data directory."""
LOCK_TIMEOUT_SECONDS = 30

SCHEMA = f"""
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS events (
    investigation TEXT, version INTEGER, at REAL NOT NULL, body TEXT NOT NULL, PRIMARY KEY (investigation, version));
CREATE TABLE IF NOT EXISTS results (id TEXT PRIMARY KEY, created_at REAL NOT NULL, body TEXT NOT NULL);
CREATE INDEX IF NOT EXISTS results_by_age ON results (created_at, id);
CREATE TABLE IF NOT EXISTS headings (
    id TEXT PRIMARY KEY, created_at REAL NOT NULL, status TEXT NOT NULL, service TEXT, folded_title TEXT NOT NULL,
    body TEXT NOT NULL);
CREATE INDEX IF NOT EXISTS headings_by_age ON headings (created_at, id);
CREATE INDEX IF NOT EXISTS headings_by_status ON headings (status, created_at, id);
CREATE INDEX IF NOT EXISTS headings_by_service ON headings (service, created_at, id);
CREATE TABLE IF NOT EXISTS timers (investigation TEXT PRIMARY KEY, due REAL NOT NULL, body TEXT NOT NULL);
CREATE TABLE IF NOT EXISTS outbox (id TEXT PRIMARY KEY, owner TEXT NOT NULL, until REAL NOT NULL, body TEXT NOT NULL);
CREATE TABLE IF NOT EXISTS records (
    collection TEXT, key TEXT, version INTEGER NOT NULL, at REAL NOT NULL, expires REAL, tags TEXT NOT NULL,
    body TEXT NOT NULL, PRIMARY KEY (collection, key));
CREATE INDEX IF NOT EXISTS records_by_age ON records (collection, at, key);
CREATE INDEX IF NOT EXISTS records_by_expiry ON records (expires) WHERE expires IS NOT NULL;
CREATE TABLE IF NOT EXISTS tags (
    collection TEXT, key TEXT, tag TEXT, at REAL NOT NULL, PRIMARY KEY (collection, key, tag),
    FOREIGN KEY (collection, key) REFERENCES records ON DELETE CASCADE) WITHOUT ROWID;
CREATE INDEX IF NOT EXISTS tags_by_age ON tags (collection, tag, at, key);
PRAGMA user_version = {FORMAT_VERSION};
COMMIT;
"""


class SqliteDatabase:
    """A shared connection. Calls run on the event loop, because each is faster than a handoff to a thread."""

    def __init__(self, path: Path) -> None:
        self._path = path
        try:
            self._db = sqlite3.connect(path, timeout=LOCK_TIMEOUT_SECONDS)
            self._db.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL; PRAGMA foreign_keys = ON;")
            (version,) = self._db.execute("PRAGMA user_version").fetchone()
            if version < FORMAT_VERSION:
                self._db.executescript(SCHEMA)
        except sqlite3.DatabaseError as error:
            raise InputError(f"{path}: {error}") from error
        if version > FORMAT_VERSION:
            raise InputError(
                f"{path}: written in format {version} by a newer Ruleout; this one reads format {FORMAT_VERSION}"
            )

    @contextmanager
    def begin_transaction(self) -> Iterator[sqlite3.Connection]:
        """Yield the connection in a transaction. The block must not `await`, since all tasks share the connection."""
        try:
            with self._db:
                yield self._db
        except sqlite3.OperationalError as error:
            raise UnavailableError(f"{self._path}: {error}") from error

    def fetch_rows(self, query: str, values: Sequence[object] = ()) -> list[Any]:
        with self.begin_transaction() as db:
            return db.execute(query, values).fetchall()

    def fetch_rows_where(self, query: str, conditions: Mapping[str, Sequence[object] | None], limit: int) -> list[Any]:
        """Run `query` with `{}` replaced by the `conditions` that have values. `query` must end with `LIMIT ?`."""
        active_conditions = {condition: values for condition, values in conditions.items() if values}
        values = [value for parameters in active_conditions.values() for value in parameters]
        return self.fetch_rows(query.format(" AND ".join(active_conditions) or "TRUE"), [*values, limit])

    def require_writable_disk(self) -> None:
        """Raise UnavailableError if the database's file system is full, read-only or over its quota."""
        directory = self._path.parent
        try:
            require_free_space(str(directory), shutil.disk_usage(directory).free)
            with TemporaryFile(dir=directory) as probe_file:
                probe_file.write(b"probe")
        except OSError as error:
            raise UnavailableError(f"{directory}: {error.strerror}") from error

    def close(self) -> None:
        self._db.close()
