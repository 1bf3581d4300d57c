"""The event store of the cluster mode.

An append needs no transaction, and so no replica set. The event and its outbox messages are first inserted as an
unreferenced document. One conditional write to the investigation's head document then links it into the log and updates
the outbox, timer and result. A crash between the two writes leaves an orphan that is never read.
"""

from datetime import UTC, datetime
from uuid import uuid4

from ruleout.adapters.disk_space import require_free_space
from ruleout.adapters.mongo.connection import NEWEST_FIRST, BsonDocument, Database, translate_errors
from ruleout.adapters.mongo.document_store import build_page_conditions, escape_regex
from ruleout.messages import DeadlinePassed, decode_message
from ruleout.model.summary import IndexedSummary, InvestigationSummary
from ruleout.model.verdict import Result, Status
from ruleout.ports.event_store import Commit, ConflictError, InvestigationFilter, Lease, LogEntry, OutboxMessage


class MongoEventStore:
    def __init__(self, database: Database) -> None:
        self._database, self._heads, self._events = database, database.investigations, database.events

    async def append(self, commit: Commit) -> None:
        entry, event_id = commit.entry, uuid4().hex
        investigation = entry.event.investigation
        document = {
            "_id": event_id,
            "investigation": investigation,
            "version": entry.version,
            "at": entry.at.timestamp(),
            "body": entry.event.model_dump_json(),
            "letters": [
                {"id": message.id, "body": message.message.model_dump_json()} for message in commit.outbox_messages
            ],
        }
        head_query = {"_id": investigation, "version": entry.version - 1}
        try:
            with translate_errors():
                await self._events.insert_one(document)
                update_result = await self._heads.update_one(
                    head_query, _build_head_update(commit, event_id), upsert=entry.version == 1
                )
            if not (update_result.matched_count or update_result.upserted_id is not None):
                raise ConflictError(investigation)
        except ConflictError:
            with translate_errors():
                await self._events.delete_one({"_id": event_id})
            raise

    async def list_entries(self, investigation: str, after: int = 0) -> list[LogEntry]:
        with translate_errors():
            head = await self._heads.find_one({"_id": investigation, "version": {"$gt": after}}, ["log"])
            if head is None:
                return []
            cursor = self._events.find({"_id": {"$in": head["log"][after:]}}, {"letters": False})
            events = sorted(await cursor.to_list(None), key=lambda event: event["version"])
        return [
            LogEntry(event["version"], datetime.fromtimestamp(event["at"], UTC), decode_message(event["body"]))
            for event in events
        ]

    async def get_result(self, investigation: str) -> Result | None:
        bodies = await self._find_newest({"_id": investigation}, "result", 1)
        return Result.model_validate_json(bodies[0]) if bodies else None

    async def list_results(self, limit: int, prefix: str = "") -> list[Result]:
        query: BsonDocument = {"_id": {"$regex": f"^{escape_regex(prefix)}"}} if prefix else {"primary_id": None}
        return [Result.model_validate_json(body) for body in await self._find_newest(query, "result", limit)]

    async def list_summaries(
        self, filters: InvestigationFilter, limit: int, before: tuple[datetime, str] | None = None
    ) -> list[InvestigationSummary]:
        conditions: list[BsonDocument] = [{}, *build_page_conditions(filters.since, before)]
        if filters.status:
            conditions.append({"status": filters.status.value})
        if filters.scope is None:
            conditions.append({"primary_id": None})
        else:
            scope = list(filters.scope)
            conditions.append({"service": {"$in": scope}, "primary_service": {"$nin": scope}})
        if filters.until:
            conditions.append({"at": {"$lt": filters.until.timestamp()}})
        if filters.services is not None or filters.text:
            search_query = _build_search_query(filters)
            with translate_errors():
                primary_ids = await self._heads.distinct("primary_id", search_query)
            conditions.append({"$or": [search_query, {"_id": {"$in": primary_ids}}]})
        return [
            InvestigationSummary.model_validate_json(body)
            for body in await self._find_newest({"$and": conditions}, "row", limit)
        ]

    async def list_expired_deadlines(self, now: datetime) -> list[DeadlinePassed]:
        with translate_errors():
            cursor = self._heads.find({"timer.due": {"$lte": now.timestamp()}}, ["timer", "restored_timer"])
            heads = await cursor.to_list(None)
        return [
            DeadlinePassed.model_validate_json(head["timer"]["body"]) for head in heads if not _is_postponed(head, now)
        ]

    async def claim_outbox_messages(self, lease: Lease, now: datetime) -> list[OutboxMessage]:
        def build_claim_filter(path: str) -> BsonDocument:
            return {"$or": [{f"{path}.owner": lease.owner}, {f"{path}.until": {"$lte": now.timestamp()}}]}

        renewal = {
            "$set": {"outbox.$[entry].owner": lease.owner, "outbox.$[entry].until": lease.expires_at.timestamp()}
        }
        with translate_errors():
            await self._heads.update_many(
                build_claim_filter("outbox"), renewal, array_filters=[build_claim_filter("entry")]
            )
            heads = await self._heads.find({"outbox.owner": lease.owner}, ["outbox"]).to_list(None)
            event_ids = {
                message["id"]: message["event"]
                for head in heads
                for message in head["outbox"]
                if message["owner"] == lease.owner
            }
            events = await self._events.find({"_id": {"$in": list(event_ids.values())}}, ["letters"]).to_list(None)
        return [
            OutboxMessage(message["id"], decode_message(message["body"]))
            for event in events
            for message in event["letters"]
            if message["id"] in event_ids
        ]

    async def mark_sent(self, outbox_message: OutboxMessage) -> None:
        with translate_errors():
            await self._heads.update_one(
                {"outbox.id": outbox_message.id}, {"$pull": {"outbox": {"id": outbox_message.id}}}
            )

    async def delete_finished(self, before: datetime) -> int:
        final_statuses = [status.value for status in Status if status.is_final]
        query, deleted_count = {"at": {"$lt": before.timestamp()}, "status": {"$in": final_statuses}, "outbox": []}, 0
        with translate_errors():
            async for head in self._heads.find(query, ["_id"]):
                await self._events.delete_many({"investigation": head["_id"]})
                deleted_count += (await self._heads.delete_one(head)).deleted_count
        return deleted_count

    async def ping(self) -> None:
        with translate_errors():
            # A server that is read-only, locked or over its quota still answers the `ping` command.
            await self._database.meta.update_one({"_id": "probe"}, {"$currentDate": {"at": True}}, upsert=True)
            statistics = await self._database.command("dbStats")
        if statistics.get("fsTotalSize", 0) > 0:  # some hosted servers do not report it
            require_free_space("MongoDB", statistics["fsTotalSize"] - statistics["fsUsedSize"])

    async def _find_newest(self, query: BsonDocument, field: str, limit: int) -> list[str]:
        with translate_errors():
            heads = await self._heads.find(query, [field], sort=NEWEST_FIRST, limit=limit).to_list(None)
        return [head[field] for head in heads[:limit]]


def _build_search_query(filters: InvestigationFilter) -> BsonDocument:
    service_lists = (services for services in (filters.services, filters.scope) if services is not None)
    conditions: list[BsonDocument] = [{"service": {"$in": list(services)}} for services in service_lists]
    if filters.text:
        title_condition = {"folded_title": {"$regex": escape_regex(filters.text.casefold())}}
        conditions.append({"$or": [title_condition, {"_id": {"$in": list(filters.text_matches)}}]})
    return {"$and": conditions}


def _build_head_update(commit: Commit, event_id: str) -> BsonDocument:
    lease, timer, result = commit.lease, commit.timer, commit.result
    changes: BsonDocument = {
        "version": commit.entry.version,
        "timer": timer and {"due": timer.due_at.timestamp(), "body": timer.message.model_dump_json()},
    }
    if result:
        changes |= build_result_fields(IndexedSummary.from_result(result), result.model_dump_json())
    lease_fields = {"event": event_id, "owner": lease.owner, "until": lease.expires_at.timestamp()}
    outbox = [lease_fields | {"id": message.id} for message in commit.outbox_messages]
    return {"$set": changes, "$push": {"log": event_id, "outbox": {"$each": outbox}}}


def build_result_fields(summary: IndexedSummary, body: str) -> BsonDocument:
    return {
        "key": summary.id,
        "at": summary.created_at.timestamp(),
        "status": summary.status.value,
        "service": summary.service,
        "primary_id": summary.merged_into and summary.merged_into.id,
        "primary_service": summary.merged_into and summary.merged_into.service,
        "folded_title": summary.title.casefold(),
        "row": summary.model_dump_json(),
        "result": body,
    }


def _is_postponed(head: BsonDocument, now: datetime) -> bool:
    restored_timer = head.get("restored_timer")
    return bool(
        restored_timer and restored_timer["body"] == head["timer"]["body"] and restored_timer["due"] > now.timestamp()
    )
