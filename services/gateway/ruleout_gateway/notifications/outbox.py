"""Store pending notifications, so that they survive a restart and an unavailable receiver blocks no investigation."""

import asyncio
from contextlib import suppress
from dataclasses import replace
from datetime import datetime, timedelta
from enum import StrEnum
from typing import Generic, TypeVar

from pydantic import Field

from ruleout.clock import Clock
from ruleout.model.base import FrozenModel, UtcDatetime
from ruleout.ports.document_store import DocumentStore, Record
from ruleout.ports.event_store import ConflictError

PENDING_TAG = "owed"
RECORD_TTL = timedelta(days=90)


class OutboxCollection(StrEnum):
    """The outbox's queues. Each is drained separately, so that a rate limit in one does not delay the other."""

    HTTP = "notices"
    SLACK = "slack-outbox"


class Delivery(FrozenModel, validate_by_name=True):
    """The retry state of a notification. A subclass adds the content."""

    first_attempt_at: UtcDatetime | None = Field(default=None, alias="first_tried")
    """Set when the first attempt starts. From then on, the receiver may already have the notification."""
    failure_count: int = Field(default=0, alias="failures")

    @property
    def is_repeatable(self) -> bool:
        """Whether enqueueing the same key again causes another delivery. Otherwise it is a duplicate."""
        return False


DeliveryT = TypeVar("DeliveryT", bound=Delivery)


class Outbox(Generic[DeliveryT]):
    """A queue of deliveries that replicas share.

    A record's timestamp is the time of its next attempt. After delivery, the record remains for deduplication.
    """

    def __init__(
        self, document_store: DocumentStore, clock: Clock, collection: OutboxCollection, delivery_type: type[DeliveryT]
    ) -> None:
        self._document_store = document_store
        self._clock = clock
        self._collection = collection.value
        self._delivery_type = delivery_type
        self.enqueued_event = asyncio.Event()

    async def enqueue_delivery(self, key: str, delivery: DeliveryT, delay: timedelta = timedelta()) -> None:
        """Store `delivery` as due after `delay`, unless `key` exists and `delivery` is not repeatable."""
        while True:
            stored_record = await self._get_record(key) if delivery.is_repeatable else None
            if stored_record and stored_record.tags:
                # Only the version changes. An attempt in progress keeps its lease, and conflicts when it acknowledges.
                record = stored_record
            else:
                version = stored_record.version if stored_record else 0
                record = Record(key, version, self._clock() + delay, delivery.model_dump_json(), (PENDING_TAG,))
            try:
                await self._put_record(record)
            except ConflictError:
                if delivery.is_repeatable:
                    continue
            else:
                self.enqueued_event.set()
            return

    async def has_delivery(self, key: str) -> bool:
        """Return whether `key` is pending or finished."""
        return await self._get_record(key) is not None

    async def list_due_records(self, limit: int) -> list[Record]:
        """Return the newest `limit` due records, oldest first."""
        records = await self._document_store.find(self._collection, limit, tag=PENDING_TAG, before=(self._clock(), "~"))
        return records[::-1]

    def parse_delivery(self, record: Record) -> DeliveryT:
        delivery = self._delivery_type.model_validate_json(record.body)
        if "failure_count" in delivery.model_fields_set:
            return delivery
        # HTTP deliveries from earlier releases have no count: each attempt incremented the record's version.
        return delivery.model_copy(update={"failure_count": record.version - 1})

    async def lease_record(self, record: Record, delivery: DeliveryT, until: datetime) -> Record:
        """Store `delivery` in `record` and hide it until `until`. Raise ConflictError if `record` has changed."""
        return await self._put_record(replace(record, at=until, body=delivery.model_dump_json()))

    async def schedule_retry(self, leased_record: Record, delivery: DeliveryT, retry_at: datetime) -> None:
        """Store `delivery` in `leased_record` as due at `retry_at`."""
        record: Record | None = leased_record
        while record:
            with suppress(ConflictError):
                await self.lease_record(record, delivery, retry_at)
                return
            # If `delivery` is not repeatable, a conflict means that the lease expired and another replica holds it.
            record = await self._get_record(record.key) if delivery.is_repeatable else None

    async def acknowledge_delivery(self, leased_record: Record, delivery: DeliveryT) -> None:
        """Mark `leased_record` as finished, or as due now if `delivery` was enqueued again during the lease."""
        try:
            await self._put_record(replace(leased_record, tags=(), body="{}"))
        except ConflictError:
            if delivery.is_repeatable:
                new_delivery = delivery.model_copy(update={"first_attempt_at": None, "failure_count": 0})
                await self.schedule_retry(leased_record, new_delivery, self._clock())

    async def _get_record(self, key: str) -> Record | None:
        return await self._document_store.get(self._collection, key)

    async def _put_record(self, record: Record) -> Record:
        record = replace(record, version=record.version + 1, expires=self._clock() + RECORD_TTL)
        await self._document_store.put(self._collection, record)
        return record
