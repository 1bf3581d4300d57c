"""Bulk export and import for MongoDB, without a replica set.

An import writes to staging collections, and one write then commits it. From then on, any process that opens the
database promotes the remaining staging collections, so an interrupted import is all or nothing.
"""

import asyncio
import logging
from collections import defaultdict
from collections.abc import AsyncGenerator, AsyncIterator, Iterable, Iterator
from contextlib import suppress
from datetime import UTC, datetime
from hashlib import blake2b
from uuid import uuid4

from ruleout.adapters.mongo.blobs import GridFsBlobStore
from ruleout.adapters.mongo.connection import (
    CHUNK_BYTES,
    COLLECTIONS,
    INDEXES,
    RESTORE_MARKER_ID,
    STAGING_PREFIX,
    BsonDocument,
    Database,
    ObjectId,
    finish_restore,
    translate_errors,
)
from ruleout.adapters.mongo.event_store import build_result_fields
from ruleout.errors import UnavailableError
from ruleout.ports.bulk_transfer import (
    MAX_BATCH_BYTES,
    DuplicateItemError,
    StoredBlob,
    StoredEntry,
    StoredInvestigation,
    StoredItem,
    StoredOutboxMessage,
    StoredRecord,
    StoredTimer,
    StoreNotEmptyError,
    iter_batches,
)
from ruleout.ports.event_store import ConflictError

INVESTIGATION_PAGE_SIZE = 50
RECORD_PAGE_SIZE = 1000
FILE_PAGE_SIZE = 500

log = logging.getLogger(__name__)


class MongoBulkTransfer:
    def __init__(self, database: Database) -> None:
        self._database = database

    async def export_items(self) -> AsyncGenerator[StoredItem]:
        with translate_errors():
            async for heads in self._iter_pages("investigations", {}, "_id", INVESTIGATION_PAGE_SIZE):
                for investigation in await self._load_investigations(heads):
                    yield investigation
            for collection in await self._database.records.distinct("collection"):
                async for records in self._iter_pages("records", {"collection": collection}, "key", RECORD_PAGE_SIZE):
                    for record in records:
                        yield StoredRecord(*(record[field] for field in StoredRecord.__struct_fields__))
            async for files in self._iter_pages("blobs.files", {}, "filename", FILE_PAGE_SIZE):
                async for blob in self._iter_blobs(files):
                    yield blob

    async def import_items(self, items: Iterable[StoredItem]) -> None:
        await self._check_empty()
        marker = {"_id": RESTORE_MARKER_ID, "owner": uuid4().hex, "whole": False}
        try:
            with translate_errors():
                # Replacing the marker of a crashed or concurrent restore prevents that restore from committing.
                await self._database.meta.replace_one({"_id": RESTORE_MARKER_ID, "whole": False}, marker, upsert=True)
        except ConflictError:
            raise StoreNotEmptyError from None
        try:
            await self._write_staging_collections(items, marker["owner"])
            await self._check_empty()
            with translate_errors():
                if not (await self._database.meta.update_one(marker, {"$set": {"whole": True}})).matched_count:
                    raise UnavailableError("MongoDB: this restore was aborted because another restore started")
        except BaseException:
            with suppress(UnavailableError), translate_errors():
                await self._database.meta.delete_one(marker)
                await self._drop_stale_staging_collections()
            raise
        with translate_errors():
            await finish_restore(self._database)

    async def _iter_pages(
        self, collection: str, query: BsonDocument, key: str, page_size: int
    ) -> AsyncIterator[list[BsonDocument]]:
        """Yield pages with one query each, because the server closes a cursor that is idle for a slow reader."""
        page_query = query
        while page := await self._database[collection].find(page_query, sort=[(key, 1)], limit=page_size).to_list(None):
            yield page
            page_query = query | {key: {"$gt": page[-1][key]}}

    async def _load_investigations(self, heads: list[BsonDocument]) -> list[StoredInvestigation]:
        """Return a consistent snapshot for each of `heads`: a head changes atomically, and its events are immutable."""
        log_query = {"_id": {"$in": [event_id for head in heads for event_id in head["log"]]}}
        outbox_query = {"_id": {"$in": [message["event"] for head in heads for message in head["outbox"]]}}
        events = {
            event["_id"]: event for event in await self._database.events.find(log_query, ["at", "body"]).to_list(None)
        }
        outbox_events = await self._database.events.find(outbox_query, ["letters"]).to_list(None)
        bodies = {message["id"]: message["body"] for event in outbox_events for message in event["letters"]}
        investigations = []
        for head in heads:
            if not events.keys() >= set(head["log"]):
                log.warning("Skipping investigation %s: events are missing; retention may be deleting it", head["_id"])
                continue
            entries = [StoredEntry(events[event_id]["at"], events[event_id]["body"]) for event_id in head["log"]]
            outbox_messages = [
                StoredOutboxMessage(message["id"], bodies[message["id"]])
                for message in head["outbox"]
                if message["id"] in bodies
            ]
            timer = head["timer"] and StoredTimer(**head["timer"])
            investigations.append(StoredInvestigation(head["_id"], head["result"], entries, outbox_messages, timer))
        return investigations

    async def _iter_blobs(self, files: list[BsonDocument]) -> AsyncIterator[StoredBlob]:
        """Yield the newest version of each blob.

        A blob being written has several files, and one may be deleted mid-read.
        """
        versions = sorted(files, key=lambda file: (file["filename"], file["uploadDate"], file["_id"]))
        for batch in _batch_by_size({file["filename"]: file for file in versions}.values()):
            chunks = defaultdict(list)
            query = {"files_id": {"$in": [file["_id"] for file in batch]}}
            for chunk in await self._database["blobs.chunks"].find(query).to_list(None):
                chunks[chunk["files_id"]].append((chunk["n"], chunk["data"]))
            for file in batch:
                content: bytes | None = b"".join(data for _, data in sorted(chunks.pop(file["_id"], ())))
                if len(content or b"") != file["length"]:
                    content = await GridFsBlobStore(self._database).get(file["filename"])
                if content is not None:
                    yield StoredBlob(file["filename"], file["uploadDate"].timestamp(), content)

    async def _check_empty(self) -> None:
        with translate_errors():
            for name in ("investigations", "records", "blobs.files"):
                if await self._database[name].find_one({}, ["_id"]):
                    raise StoreNotEmptyError

    async def _write_staging_collections(self, items: Iterable[StoredItem], owner: object) -> None:
        staging = {name: self._database[f"{STAGING_PREFIX}{owner}.{name}"] for name in COLLECTIONS}
        writes: list[asyncio.Future[object]] = []
        try:
            with translate_errors():
                await self._drop_stale_staging_collections()
                for name, collection in staging.items():
                    await collection.create_indexes(INDEXES[name])
                for batch in iter_batches(items):
                    documents = defaultdict(list)
                    for name, document in (pair for item in batch for pair in _to_documents(item)):
                        documents[name].append(document)
                    # The server writes one batch while the next is read.
                    await asyncio.gather(*writes)
                    writes = [
                        asyncio.ensure_future(staging[name].insert_many(rows)) for name, rows in documents.items()
                    ]
                await asyncio.gather(*writes)
        except ConflictError as error:
            raise DuplicateItemError from error
        finally:
            await asyncio.gather(*writes, return_exceptions=True)

    async def _drop_stale_staging_collections(self) -> None:
        names = await self._database.list_collection_names()
        marker = await self._database.meta.find_one({"_id": RESTORE_MARKER_ID})
        for name in names:
            if name.startswith(STAGING_PREFIX) and not (
                marker and name.startswith(f"{STAGING_PREFIX}{marker['owner']}.")
            ):
                await self._database.drop_collection(name)


def _batch_by_size(files: Iterable[BsonDocument]) -> Iterator[list[BsonDocument]]:
    batch: list[BsonDocument] = []
    batch_bytes = 0
    for file in files:
        batch.append(file)
        if (batch_bytes := batch_bytes + file["length"]) >= MAX_BATCH_BYTES:
            yield batch
            batch, batch_bytes = [], 0
    if batch:
        yield batch


def _to_documents(item: StoredItem) -> Iterator[tuple[str, BsonDocument]]:
    """Yield the collection name and document for each document of `item`."""
    if isinstance(item, StoredInvestigation):
        yield from _to_investigation_documents(item)
    elif isinstance(item, StoredRecord):
        yield "records", {field: getattr(item, field) for field in item.__struct_fields__}
    else:
        # The driver would write files one by one with the current time, so write the documented GridFS layout directly.
        file_id = ObjectId(blake2b(item.name.encode(), digest_size=12).digest())
        for chunk_index, start in enumerate(range(0, item.size, CHUNK_BYTES)):
            yield (
                "blobs.chunks",
                {"files_id": file_id, "n": chunk_index, "data": item.content[start : start + CHUNK_BYTES]},
            )
        file_metadata = {"filename": item.name, "uploadDate": datetime.fromtimestamp(item.at, UTC)}
        yield "blobs.files", {"_id": file_id, "length": item.size, "chunkSize": CHUNK_BYTES, **file_metadata}


def _to_investigation_documents(investigation: StoredInvestigation) -> Iterator[tuple[str, BsonDocument]]:
    """Yield the event and head documents of `investigation`. The last event holds all outbox messages."""
    event_ids = [f"{investigation.id}.{version}" for version in range(1, len(investigation.entries) + 1)]
    for version, (event_id, entry) in enumerate(zip(event_ids, investigation.entries, strict=True), 1):
        outbox_messages = [
            {"id": message.id, "body": message.body} for message in investigation.letters if version == len(event_ids)
        ]
        event_keys = {"_id": event_id, "investigation": investigation.id, "version": version}
        yield "events", event_keys | {"at": entry.at, "body": entry.body, "letters": outbox_messages}
    outbox = [
        {"id": message.id, "event": event_ids[-1], "owner": "", "until": 0.0} for message in investigation.letters
    ]
    timer = investigation.timer and {"due": investigation.timer.due, "body": investigation.timer.body}
    head = {"_id": investigation.id, "version": len(event_ids), "log": event_ids, "outbox": outbox, "timer": timer}
    yield (
        "investigations",
        head
        | build_result_fields(investigation.summary, investigation.result)
        | ({"restored_timer": timer} if timer else {}),
    )
