"""Bulk export and import of the event store, document store and blobs, for backup and migration.

These structs are the lines of a backup file, so changing them changes its format. Times are Unix seconds and bodies are
the stored JSON, so that a transfer is lossless.
"""

from collections.abc import AsyncGenerator, Iterable, Iterator
from functools import cached_property
from typing import Annotated, Protocol

from msgspec import Meta, Struct

from ruleout.model.summary import IndexedSummary
from ruleout.model.verdict import Result

MAX_BATCH_BYTES = 4 * 2**20
MAX_BATCH_ITEM_COUNT = 5_000

EpochSeconds = Annotated[float, Meta(ge=0, lt=253_402_300_800)]
"""Unix time, up to the year 9999."""


class StoredEntry(Struct, forbid_unknown_fields=True):
    at: EpochSeconds
    body: str


class StoredOutboxMessage(Struct, forbid_unknown_fields=True):
    id: str
    body: str


class StoredTimer(Struct, forbid_unknown_fields=True):
    due: EpochSeconds
    body: str


class StoredInvestigation(Struct, tag="investigation", forbid_unknown_fields=True, dict=True):
    """A consistent snapshot of one investigation. Its outbox messages have no lease."""

    id: str
    result: str
    entries: Annotated[list[StoredEntry], Meta(min_length=1)]
    letters: list[StoredOutboxMessage]
    timer: StoredTimer | None

    @property
    def parsed_result(self) -> Result:
        return Result.model_validate_json(self.result)

    @cached_property
    def summary(self) -> IndexedSummary:
        """The list item.

        Only this is cached, because a batch of full results would increase garbage collection time.
        """
        return IndexedSummary.from_result(self.parsed_result)

    @property
    def size(self) -> int:
        return len(self.result) + sum(len(entry.body) for entry in self.entries)


class StoredRecord(Struct, tag="record", forbid_unknown_fields=True):
    collection: str
    key: str
    version: Annotated[int, Meta(ge=1, le=2**53)]
    at: EpochSeconds
    expires: EpochSeconds | None
    tags: list[str]
    body: str

    @property
    def size(self) -> int:
        return len(self.body)


class StoredBlob(Struct):
    name: str
    at: float
    """The last write time, which retention uses."""
    content: bytes

    @property
    def size(self) -> int:
        return len(self.content)


StoredItem = StoredInvestigation | StoredRecord | StoredBlob


class StoreNotEmptyError(Exception):
    """The import target already contains data."""


class DuplicateItemError(Exception):
    """Two imported items have the same key."""


class BulkTransfer(Protocol):
    """Exports and imports all stored data. Any call may raise UnavailableError."""

    def export_items(self) -> AsyncGenerator[StoredItem]:
        """Yield investigations, then records, then blobs. Concurrent writes are allowed.

        An item is written after the items that it references, so this order exports every referenced item.
        """

    async def import_items(self, items: Iterable[StoredItem]) -> None:
        """Import `items` atomically: readers see all of them or none, and an error leaves the store unchanged.

        Raises StoreNotEmptyError (checked before the first item and after the last) or DuplicateItemError.
        """


def iter_batches(items: Iterable[StoredItem]) -> Iterator[list[StoredItem]]:
    batch: list[StoredItem] = []
    batch_bytes = 0
    for item in items:
        batch.append(item)
        batch_bytes += item.size
        if batch_bytes >= MAX_BATCH_BYTES or len(batch) == MAX_BATCH_ITEM_COUNT:
            yield batch
            batch, batch_bytes = [], 0
    if batch:
        yield batch
