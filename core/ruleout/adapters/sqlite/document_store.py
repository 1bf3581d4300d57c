"""The document store of the one-process mode."""

import json
import sqlite3
from collections.abc import Iterable
from datetime import UTC, datetime

from ruleout.adapters.sqlite.connection import SqliteDatabase
from ruleout.ports.blobs import StoredSize
from ruleout.ports.document_store import Record
from ruleout.ports.event_store import ConflictError

SELECT_SQL = "SELECT key, version, records.at, expires, records.tags, body FROM"
INSERT_SQL = "INSERT OR IGNORE INTO records VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7)"
UPDATE_SQL = (
    "UPDATE records SET version = ?3, at = ?4, expires = ?5, tags = ?6, body = ?7"
    " WHERE collection = ?1 AND key = ?2 AND version = ?3 - 1"
)
MEASURE_SQL = (
    "SELECT (page_count - freelist_count) * page_size, (SELECT count(*) FROM results),"
    " (SELECT count(*) FROM results WHERE created_at >= ?)"
    " FROM pragma_page_count, pragma_freelist_count, pragma_page_size"
)


class SqliteDocumentStore:
    def __init__(self, database: SqliteDatabase) -> None:
        self._db = database

    async def get(self, collection: str, key: str) -> Record | None:
        rows = self._db.fetch_rows(f"{SELECT_SQL} records WHERE collection = ? AND key = ?", (collection, key))
        return _parse_record(*rows[0]) if rows else None

    async def put(self, collection: str, record: Record) -> None:
        at, expires = record.at.timestamp(), record.expires and record.expires.timestamp()
        row = (collection, record.key, record.version, at, expires, json.dumps(record.tags), record.body)
        with self._db.begin_transaction() as db:
            if not db.execute(INSERT_SQL if record.version == 1 else UPDATE_SQL, row).rowcount:
                raise ConflictError(f"{collection}/{record.key}")
            db.execute("DELETE FROM tags WHERE collection = ? AND key = ?", row[:2])
            insert_tags(db, collection, record.key, record.tags, at)

    async def delete(self, collection: str, key: str) -> None:
        with self._db.begin_transaction() as db:
            db.execute("DELETE FROM records WHERE collection = ? AND key = ?", (collection, key))

    async def find(
        self,
        collection: str,
        limit: int,
        *,
        tag: str | None = None,
        since: datetime | None = None,
        before: tuple[datetime, str] | None = None,
    ) -> list[Record]:
        source, time_column = (
            ("records", "at") if tag is None else ("tags JOIN records USING (collection, key)", "tags.at")
        )
        rows = self._db.fetch_rows_where(
            f"{SELECT_SQL} {source} WHERE {{}} ORDER BY {time_column} DESC, key DESC LIMIT ?",
            {
                "collection = ?": (collection,),
                "tag = ?": None if tag is None else (tag,),
                f"{time_column} >= ?": (since.timestamp(),) if since else None,
                f"({time_column}, key) < (?, ?)": before and (before[0].timestamp(), before[1]),
            },
            limit,
        )
        return [_parse_record(*row) for row in rows]

    async def search_keys(self, collection: str, text: str, limit: int) -> list[str]:
        rows = self._db.fetch_rows(
            "SELECT key FROM records WHERE collection = ? AND instr(body, ?) ORDER BY at DESC, key DESC LIMIT ?",
            (collection, text, limit),
        )
        return [key for (key,) in rows]

    async def delete_expired(self, now: datetime) -> None:
        with self._db.begin_transaction() as db:
            db.execute("DELETE FROM records WHERE expires <= ?", (now.timestamp(),))

    async def measure_database(self, since: datetime) -> StoredSize:
        [(total_bytes, total_count, recent_count)] = self._db.fetch_rows(MEASURE_SQL, (since.timestamp(),))
        return StoredSize(total_bytes, total_bytes * recent_count // max(total_count, 1))


def insert_tags(db: sqlite3.Connection, collection: str, key: str, tags: Iterable[str], at: float) -> None:
    db.executemany("INSERT INTO tags VALUES (?, ?, ?, ?)", [(collection, key, tag, at) for tag in set(tags)])


def _parse_record(key: str, version: int, at: float, expires: float | None, tags: str, body: str) -> Record:
    expires_at = None if expires is None else datetime.fromtimestamp(expires, UTC)
    return Record(key, version, datetime.fromtimestamp(at, UTC), body, tuple(json.loads(tags)), expires_at)
