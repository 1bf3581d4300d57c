"""Versioned documents outside the event log: alert groups, tokens, changes and the audit log."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from typing import Protocol

from ruleout.ports.blobs import StoredSize
from ruleout.ports.event_store import ConflictError


@dataclass(frozen=True)
class Record:
    key: str
    version: int
    """Starts at 1 and increments with each write."""
    at: datetime
    body: str
    """JSON whose schema is defined by the collection's owner."""
    tags: tuple[str, ...] = ()
    """Indexed values for `DocumentStore.find`."""
    expires: datetime | None = None
    """The time from which the record may be deleted."""


class DocumentStore(Protocol):
    async def get(self, collection: str, key: str) -> Record | None: ...

    async def put(self, collection: str, record: Record) -> None:
        """Write `record`. Raise ConflictError unless its version is the stored version plus 1, or 1 for a new key."""

    async def delete(self, collection: str, key: str) -> None: ...

    async def find(
        self,
        collection: str,
        limit: int,
        *,
        tag: str | None = None,
        since: datetime | None = None,
        before: tuple[datetime, str] | None = None,
    ) -> list[Record]:
        """Return records in descending `(at, key)` order. `before` is that pair of the previous page's last record."""

    async def search_keys(self, collection: str, text: str, limit: int) -> list[str]:
        """Return the keys of the newest `limit` records whose body contains `text`, literally and in the same case."""

    async def delete_expired(self, now: datetime) -> None: ...

    async def measure_database(self, since: datetime) -> StoredSize:
        """Return the size of the database that holds the documents and the event logs.

        `recent_bytes` is estimated from the fraction of investigations created since `since`, which needs no scan.
        """


async def update_document(
    document_store: DocumentStore,
    collection: str,
    key: str,
    at: datetime,
    transform: Callable[[str], str],
    *,
    default_body: str = "{}",
    expires: datetime | None = None,
) -> str:
    """Replace the body at `key` with `transform(body)` and return it, retrying on a version conflict.

    `transform` receives `default_body` if the record does not exist.
    """
    while True:
        current_record = await document_store.get(collection, key)
        body = transform(current_record.body if current_record else default_body)
        with suppress(ConflictError):
            await document_store.put(
                collection, Record(key, current_record.version + 1 if current_record else 1, at, body, expires=expires)
            )
            return body
