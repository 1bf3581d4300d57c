"""The event store of the one-process mode."""

import asyncio
import json
import sqlite3
from collections.abc import Sequence
from datetime import UTC, datetime

from ruleout.adapters.sqlite.connection import SqliteDatabase
from ruleout.messages import DeadlinePassed, decode_message
from ruleout.model.summary import IndexedSummary, InvestigationSummary
from ruleout.model.verdict import Result, Status
from ruleout.ports.event_store import Commit, ConflictError, InvestigationFilter, Lease, LogEntry, OutboxMessage

DELETE_BATCH_SIZE = 100
PRIMARY_ID_PATH, PRIMARY_SERVICE_PATH = "$.merged_into.id", "$.merged_into.service"

_IN_LIST = "IN (SELECT value FROM json_each(?))"


class SqliteEventStore:
    def __init__(self, database: SqliteDatabase) -> None:
        self._db = database

    async def append(self, commit: Commit) -> None:
        entry, lease, timer, result = commit.entry, commit.lease, commit.timer, commit.result
        investigation = entry.event.investigation
        with self._db.begin_transaction() as db:
            try:
                db.execute(
                    "INSERT INTO events VALUES (?, ?, ?, ?)",
                    (investigation, entry.version, entry.at.timestamp(), entry.event.model_dump_json()),
                )
            except sqlite3.IntegrityError as error:
                raise ConflictError(investigation) from error
            db.executemany(
                "INSERT INTO outbox VALUES (?, ?, ?, ?)",
                [
                    (
                        outbox_message.id,
                        lease.owner,
                        lease.expires_at.timestamp(),
                        outbox_message.message.model_dump_json(),
                    )
                    for outbox_message in commit.outbox_messages
                ],
            )
            if timer:
                row = (investigation, timer.due_at.timestamp(), timer.message.model_dump_json())
                db.execute(
                    "INSERT INTO timers VALUES (?1, ?2, ?3) ON CONFLICT DO UPDATE SET due = ?2, body = ?3"
                    " WHERE body != ?3 OR due < ?2",
                    row,
                )
            else:
                db.execute("DELETE FROM timers WHERE investigation = ?", (investigation,))
            if result:
                upsert_result(db, IndexedSummary.from_result(result), result.model_dump_json())

    async def list_entries(self, investigation: str, after: int = 0) -> list[LogEntry]:
        rows = self._db.fetch_rows(
            "SELECT version, at, body FROM events WHERE investigation = ? AND version > ? ORDER BY version",
            (investigation, after),
        )
        return [LogEntry(version, datetime.fromtimestamp(at, UTC), decode_message(body)) for version, at, body in rows]

    async def get_result(self, investigation: str) -> Result | None:
        rows = self._db.fetch_rows("SELECT body FROM results WHERE id = ?", (investigation,))
        return Result.model_validate_json(rows[0][0]) if rows else None

    async def list_results(self, limit: int, prefix: str = "") -> list[Result]:
        rows = self._db.fetch_rows_where(
            "SELECT body FROM results WHERE {} ORDER BY created_at DESC, id DESC LIMIT ?",
            {
                "id BETWEEN ?1 AND ?1 || char(0x10FFFF)": (prefix,) if prefix else None,
                "json_extract(body, ?) IS NULL": None if prefix else (PRIMARY_ID_PATH,),
            },
            limit,
        )
        return [Result.model_validate_json(body) for (body,) in rows]

    async def list_summaries(
        self, filters: InvestigationFilter, limit: int, before: tuple[datetime, str] | None = None
    ) -> list[InvestigationSummary]:
        rows = self._db.fetch_rows_where(
            "SELECT body FROM headings WHERE {} ORDER BY created_at DESC, id DESC LIMIT ?",
            {
                "status = ?": filters.status and (filters.status,),
                **_build_visibility_condition(filters),
                **_build_search_condition(filters),
                "created_at >= ?": (filters.since.timestamp(),) if filters.since else None,
                "created_at < ?": (filters.until.timestamp(),) if filters.until else None,
                "(created_at, id) < (?, ?)": before and (before[0].timestamp(), before[1]),
            },
            limit,
        )
        return [InvestigationSummary.model_validate_json(body) for (body,) in rows]

    async def list_expired_deadlines(self, now: datetime) -> list[DeadlinePassed]:
        rows = self._db.fetch_rows("SELECT body FROM timers WHERE due <= ?", (now.timestamp(),))
        return [DeadlinePassed.model_validate_json(body) for (body,) in rows]

    async def claim_outbox_messages(self, lease: Lease, now: datetime) -> list[OutboxMessage]:
        with self._db.begin_transaction() as db:
            rows = db.execute(
                "UPDATE outbox SET owner = ?1, until = ?2 WHERE owner = ?1 OR until <= ?3 RETURNING id, body",
                (lease.owner, lease.expires_at.timestamp(), now.timestamp()),
            ).fetchall()
        return [OutboxMessage(message_id, decode_message(body)) for message_id, body in rows]

    async def mark_sent(self, outbox_message: OutboxMessage) -> None:
        with self._db.begin_transaction() as db:
            db.execute("DELETE FROM outbox WHERE id = ?", (outbox_message.id,))

    async def delete_finished(self, before: datetime) -> int:
        final_statuses, deleted_count = json.dumps([status for status in Status if status.is_final]), 0
        while ids := self._db.fetch_rows(
            "SELECT id FROM headings WHERE created_at < ? AND status IN (SELECT value FROM json_each(?))"
            " AND id NOT IN (SELECT json_extract(body, '$.investigation') FROM outbox) LIMIT ?",
            (before.timestamp(), final_statuses, DELETE_BATCH_SIZE),
        ):
            with self._db.begin_transaction() as db:
                db.executemany("DELETE FROM events WHERE investigation = ?", ids)
                db.executemany("DELETE FROM results WHERE id = ?", ids)
                db.executemany("DELETE FROM headings WHERE id = ?", ids)
            deleted_count += len(ids)
            await asyncio.sleep(0)
        return deleted_count

    async def ping(self) -> None:
        self._db.fetch_rows("SELECT 1 FROM headings LIMIT 1")
        self._db.require_writable_disk()


def _build_visibility_condition(filters: InvestigationFilter) -> dict[str, Sequence[object]]:
    """Return the condition, with its values, that a row is in `filters.scope` and not merged into another that is."""
    if filters.scope is None:
        return {"json_extract(body, ?) IS NULL": (PRIMARY_ID_PATH,)}
    scope = json.dumps(list(filters.scope))
    condition = f"service {_IN_LIST} AND (json_extract(body, ?) {_IN_LIST}) IS NOT TRUE"
    return {condition: (scope, PRIMARY_SERVICE_PATH, scope)}


def _build_search_condition(filters: InvestigationFilter) -> dict[str, Sequence[object]]:
    """Return the condition, with its values, that a row or one merged into it matches the services and the text."""
    if filters.services is None and not filters.text:
        return {}
    conditions, values = list[str](), list[object]()
    for services in (filters.services, filters.scope):
        if services is not None:
            conditions.append(f"service {_IN_LIST}")
            values.append(json.dumps(list(services)))
    if filters.text:
        conditions.append(f"(instr(folded_title, ?) OR id {_IN_LIST})")
        values += [filters.text.casefold(), json.dumps(list(filters.text_matches))]
    matches = f"FROM headings WHERE {' AND '.join(conditions)}"
    condition = f"id IN (SELECT id {matches} UNION SELECT json_extract(body, ?) {matches})"
    return {condition: (*values, PRIMARY_ID_PATH, *values)}


def upsert_result(db: sqlite3.Connection, summary: IndexedSummary, body: str) -> None:
    key_columns = (summary.id, summary.created_at.timestamp())
    db.execute("REPLACE INTO results VALUES (?, ?, ?)", (*key_columns, body))
    db.execute(
        "REPLACE INTO headings VALUES (?, ?, ?, ?, ?, ?)",
        (*key_columns, summary.status, summary.service, summary.title.casefold(), summary.model_dump_json()),
    )
