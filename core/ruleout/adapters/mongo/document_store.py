"""The document store of the cluster mode. Times are Unix seconds: BSON dates would truncate cursors to milliseconds."""

import re
from datetime import UTC, datetime

from ruleout.adapters.mongo.connection import NEWEST_FIRST, BsonDocument, Database, translate_errors
from ruleout.ports.blobs import StoredSize
from ruleout.ports.document_store import Record
from ruleout.ports.event_store import ConflictError


def build_page_conditions(since: datetime | None, before: tuple[datetime, str] | None) -> list[BsonDocument]:
    """Return the query conditions for one page in NEWEST_FIRST order."""
    conditions: list[BsonDocument] = [{"at": {"$gte": since.timestamp()}}] if since else []
    if before:
        at = before[0].timestamp()
        conditions.append({"at": {"$lte": at}, "$or": [{"at": {"$lt": at}}, {"key": {"$lt": before[1]}}]})
    return conditions


def escape_regex(text: str) -> str:
    return re.escape(text).replace("\0", r"\x00")


class MongoDocumentStore:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._records = database.records

    async def get(self, collection: str, key: str) -> Record | None:
        with translate_errors():
            document = await self._records.find_one({"collection": collection, "key": key})
        return _parse_record(document) if document else None

    async def put(self, collection: str, record: Record) -> None:
        expires = record.expires and record.expires.timestamp()
        document = vars(record) | {"collection": collection, "at": record.at.timestamp(), "expires": expires}
        previous_version_query = {"collection": collection, "key": record.key, "version": record.version - 1}
        with translate_errors():
            if record.version == 1:
                await self._records.insert_one(document)
            elif not (await self._records.replace_one(previous_version_query, document)).matched_count:
                raise ConflictError(f"{collection}/{record.key}")

    async def delete(self, collection: str, key: str) -> None:
        with translate_errors():
            await self._records.delete_one({"collection": collection, "key": key})

    async def find(
        self,
        collection: str,
        limit: int,
        *,
        tag: str | None = None,
        since: datetime | None = None,
        before: tuple[datetime, str] | None = None,
    ) -> list[Record]:
        conditions = [
            {"collection": collection} | ({} if tag is None else {"tags": tag}),
            *build_page_conditions(since, before),
        ]
        with translate_errors():
            documents = await self._records.find({"$and": conditions}, sort=NEWEST_FIRST, limit=limit).to_list(None)
        return [_parse_record(document) for document in documents[:limit]]

    async def search_keys(self, collection: str, text: str, limit: int) -> list[str]:
        query = {"collection": collection, "body": {"$regex": escape_regex(text)}}
        with translate_errors():
            documents = await self._records.find(query, ["key"], sort=NEWEST_FIRST, limit=limit).to_list(None)
        return [document["key"] for document in documents]

    async def delete_expired(self, now: datetime) -> None:
        with translate_errors():
            await self._records.delete_many({"expires": {"$lte": now.timestamp()}})

    async def measure_database(self, since: datetime) -> StoredSize:
        total_bytes = 0
        with translate_errors():
            for name in ("investigations", "events", "records"):
                async for shard in self._database[name].aggregate([{"$collStats": {"storageStats": {}}}]):
                    total_bytes += int(shard["storageStats"]["size"])
            total_count = await self._database.investigations.estimated_document_count()
            recent_count = await self._database.investigations.count_documents({"at": {"$gte": since.timestamp()}})
        return StoredSize(total_bytes, total_bytes * recent_count // max(total_count, recent_count, 1))


def _parse_record(document: BsonDocument) -> Record:
    expires = None if document["expires"] is None else datetime.fromtimestamp(document["expires"], UTC)
    at = datetime.fromtimestamp(document["at"], UTC)
    return Record(document["key"], document["version"], at, document["body"], tuple(document["tags"]), expires)
