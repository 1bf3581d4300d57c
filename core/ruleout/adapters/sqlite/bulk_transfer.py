"""Bulk export and import for a data directory.

An import is staged in a subdirectory and committed in one transaction.
"""

import fcntl
import json
import os
import shutil
import sqlite3
from collections import defaultdict
from collections.abc import AsyncGenerator, Iterable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from ruleout.adapters.filesystem.blobs import FileBlobStore
from ruleout.adapters.sqlite.connection import BLOBS_DIRECTORY, DATABASE_FILENAME, SqliteDatabase
from ruleout.adapters.sqlite.document_store import INSERT_SQL, insert_tags
from ruleout.adapters.sqlite.event_store import upsert_result
from ruleout.errors import UnavailableError
from ruleout.ports.bulk_transfer import (
    DuplicateItemError,
    StoredEntry,
    StoredInvestigation,
    StoredItem,
    StoredOutboxMessage,
    StoredRecord,
    StoredTimer,
    StoreNotEmptyError,
    iter_batches,
)

STAGING_DIRECTORY = "restoring"
TABLES = ("events", "results", "headings", "timers", "outbox", "records", "tags")


class SqliteBulkTransfer:
    def __init__(self, directory: Path) -> None:
        self._directory = directory

    async def export_items(self) -> AsyncGenerator[StoredItem]:
        with self._translate_errors():
            with (
                closing(SqliteDatabase(self._directory / DATABASE_FILENAME)) as database,
                database.begin_transaction() as db,
            ):
                db.execute("BEGIN")  # all following reads see one snapshot
                for investigation in _iter_investigations(db):
                    yield investigation
                query = "SELECT collection, key, version, at, expires, tags, body FROM records ORDER BY collection, key"
                for collection, key, version, at, expires, tags, body in db.execute(query):
                    yield StoredRecord(collection, key, version, at, expires, json.loads(tags), body)
            for blob in FileBlobStore(self._directory / BLOBS_DIRECTORY).iter_blobs():
                yield blob

    async def import_items(self, items: Iterable[StoredItem]) -> None:
        with (
            self._translate_errors(),
            closing(SqliteDatabase(self._directory / DATABASE_FILENAME)) as database,
            self._open_staging_directory() as staging,
        ):
            with database.begin_transaction() as db:
                _check_empty(db)
            _write_items(staging, items)
            with database.begin_transaction() as db:
                db.execute("ATTACH ? AS draft", (str(staging / DATABASE_FILENAME),))
                db.execute("PRAGMA main.synchronous = FULL")
                db.execute("PRAGMA foreign_keys = OFF")  # lets SQLite copy the tags without decoding them
                db.execute("BEGIN IMMEDIATE")
                _check_empty(db)
                for table in TABLES:
                    db.execute(f"INSERT INTO main.{table} SELECT * FROM draft.{table}")
                # Blobs left by a crash at this point are unreferenced, and the next import replaces them.
                FileBlobStore(self._directory / BLOBS_DIRECTORY).move_blobs_from(staging / BLOBS_DIRECTORY)

    @contextmanager
    def _open_staging_directory(self) -> Iterator[Path]:
        """Lock the data directory and yield an empty staging directory.

        The kernel releases the lock when a process exits, so an existing staging directory is stale.
        """
        staging, lock_descriptor = self._directory / STAGING_DIRECTORY, os.open(self._directory, os.O_RDONLY)
        try:
            try:
                fcntl.flock(lock_descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise UnavailableError(f"{self._directory}: another restore is in progress") from None
            shutil.rmtree(staging, ignore_errors=True)
            try:
                staging.mkdir(mode=0o700)
                yield staging
            finally:
                shutil.rmtree(staging, ignore_errors=True)
        finally:
            os.close(lock_descriptor)

    @contextmanager
    def _translate_errors(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.IntegrityError, FileExistsError) as error:
            raise DuplicateItemError from error
        except sqlite3.DatabaseError as error:
            raise UnavailableError(f"{self._directory / DATABASE_FILENAME}: {error}") from error
        except OSError as error:
            raise UnavailableError(f"{self._directory}: {error.strerror}") from error


def _iter_investigations(db: sqlite3.Connection) -> Iterator[StoredInvestigation]:
    outbox_messages = defaultdict(list)
    for investigation_id, message_id, body in db.execute(
        "SELECT json_extract(body, '$.investigation'), id, body FROM outbox"
    ):
        outbox_messages[investigation_id].append(StoredOutboxMessage(message_id, body))
    timers = {
        investigation_id: StoredTimer(due, body) for investigation_id, due, body in db.execute("SELECT * FROM timers")
    }
    for investigation_id, result in db.execute("SELECT id, body FROM results ORDER BY created_at, id"):
        event_rows = db.execute(
            "SELECT at, body FROM events WHERE investigation = ? ORDER BY version", (investigation_id,)
        )
        yield StoredInvestigation(
            investigation_id,
            result,
            [StoredEntry(*row) for row in event_rows],
            outbox_messages[investigation_id],
            timers.get(investigation_id),
        )


def _check_empty(db: sqlite3.Connection) -> None:
    if any(db.execute(f"SELECT 1 FROM main.{table} LIMIT 1").fetchall() for table in TABLES):
        raise StoreNotEmptyError


def _write_items(directory: Path, items: Iterable[StoredItem]) -> None:
    blobs = FileBlobStore(directory / BLOBS_DIRECTORY)
    with closing(SqliteDatabase(directory / DATABASE_FILENAME)) as database:
        # A failed staging database is discarded, so it needs no journal.
        database.fetch_rows("PRAGMA journal_mode = OFF")
        database.fetch_rows("PRAGMA synchronous = OFF")
        for batch in iter_batches(items):
            with database.begin_transaction() as db:
                for item in batch:
                    if isinstance(item, StoredInvestigation):
                        _insert_investigation(db, item)
                    elif isinstance(item, StoredRecord):
                        _insert_record(db, item)
                    else:
                        blobs.create_blob(item)


def _insert_investigation(db: sqlite3.Connection, investigation: StoredInvestigation) -> None:
    event_rows = [
        (investigation.id, version, entry.at, entry.body) for version, entry in enumerate(investigation.entries, 1)
    ]
    db.executemany("INSERT INTO events VALUES (?, ?, ?, ?)", event_rows)
    db.executemany(
        "INSERT INTO outbox VALUES (?, '', 0, ?)", [(message.id, message.body) for message in investigation.letters]
    )
    if investigation.timer:
        db.execute(
            "INSERT INTO timers VALUES (?, ?, ?)", (investigation.id, investigation.timer.due, investigation.timer.body)
        )
    upsert_result(db, investigation.summary, investigation.result)


def _insert_record(db: sqlite3.Connection, record: StoredRecord) -> None:
    row = (
        record.collection,
        record.key,
        record.version,
        record.at,
        record.expires,
        json.dumps(record.tags),
        record.body,
    )
    if not db.execute(INSERT_SQL, row).rowcount:
        raise DuplicateItemError
    insert_tags(db, record.collection, record.key, record.tags, record.at)
