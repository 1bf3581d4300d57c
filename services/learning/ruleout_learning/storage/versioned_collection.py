"""A collection of records that readers can replicate incrementally, including deletions."""

import asyncio
from collections.abc import AsyncIterator, Callable
from datetime import datetime, timedelta
from typing import Generic, TypeVar

from ruleout.clock import Clock
from ruleout.model.base import FrozenModel
from ruleout.ports.document_store import DocumentStore, Record, update_document

LESSONS_COLLECTION, FALSE_ALARMS_COLLECTION, KNOWLEDGE_COLLECTION, EMBEDDINGS_COLLECTION = (
    "lessons",
    "false-alarms",
    "knowledge",
    "text-vectors",
)
VERSIONS_COLLECTION = "editions"
"""Has one record per collection, whose version increases with every change to that collection."""
TOMBSTONE = "null"
MAX_CLOCK_SKEW = timedelta(minutes=10)
PAGE_SIZE = 2000

Item = TypeVar("Item", bound=FrozenModel)


async def scan_collection(
    records: DocumentStore, collection: str, since: datetime | None = None
) -> AsyncIterator[Record]:
    cursor = None
    while page := await records.find(collection, PAGE_SIZE, since=since, before=cursor):
        for record in page:
            yield record
        if len(page) < PAGE_SIZE:
            return
        cursor = page[-1].at, page[-1].key
        await asyncio.sleep(0)


class VersionedCollection(Generic[Item]):
    """A collection whose records carry the time of their last change. A deleted record remains as a tombstone."""

    def __init__(self, records: DocumentStore, clock: Clock, name: str, item_type: type[Item]) -> None:
        self._records, self._clock, self.name, self._item_type = records, clock, name, item_type

    async def get(self, key: str) -> Item | None:
        record = await self._records.get(self.name, key)
        return self.parse_item(record.body) if record else None

    async def put(self, key: str, item: Item | None) -> None:
        await self.update(key, lambda _: item)

    async def update(self, key: str, edit: Callable[[Item | None], Item | None]) -> Item | None:
        def apply_edit(body: str) -> str:
            item = edit(self.parse_item(body))
            return item.model_dump_json() if item else TOMBSTONE

        body = await update_document(self._records, self.name, key, self._clock(), apply_edit, default_body=TOMBSTONE)
        await update_document(self._records, VERSIONS_COLLECTION, self.name, self._clock(), str, default_body=TOMBSTONE)
        return self.parse_item(body)

    async def get_version(self) -> int:
        record = await self._records.get(VERSIONS_COLLECTION, self.name)
        return record.version if record else 0

    def iter_changes(self, since: datetime | None) -> AsyncIterator[Record]:
        return scan_collection(self._records, self.name, since)

    def parse_item(self, body: str) -> Item | None:
        return None if body == TOMBSTONE else self._item_type.model_validate_json(body)


class CollectionReplica(Generic[Item]):
    """In-memory copy of a VersionedCollection. If nothing has changed, `sync` costs one small read."""

    def __init__(self, collection: VersionedCollection[Item]) -> None:
        self._collection = collection
        self.items: dict[str, Item] = {}
        self.version = 0
        self.versions: dict[str, int] = {}
        self._newest_time: datetime | None = None
        self._lock = asyncio.Lock()

    async def sync(self) -> dict[str, Item]:
        async with self._lock:
            version = await self._collection.get_version()
            if version != self.version:
                newest_time = self._newest_time
                async for record in self._collection.iter_changes(newest_time and newest_time - MAX_CLOCK_SKEW):
                    self._apply_record(record)
                    newest_time = max(newest_time or record.at, record.at)
                self.version, self._newest_time = version, newest_time
        return self.items

    def _apply_record(self, record: Record) -> None:
        if self.versions.get(record.key) != record.version:
            if item := self._collection.parse_item(record.body):
                self.items[record.key] = item
            else:
                self.items.pop(record.key, None)
            self.versions[record.key] = record.version
