"""Keeps a copy of accepted work in the document store until it is handled, in case NATS loses its data.

An investigation's tasks need no copy, because its event log determines them.
"""

import logging
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import timedelta
from hashlib import sha256

from ruleout.clock import Clock
from ruleout.messages import Message, decode_message
from ruleout.ports.bus import Bus, Subscription
from ruleout.ports.document_store import DocumentStore, Record
from ruleout.ports.event_store import ConflictError

JOURNAL_COLLECTION = "unhandled-messages"
GROUP_BY_TOPIC = {"alerts": "grouping", "requests": "orchestrator", "verdicts": "notify"}
"""The journaled topics, each with the consumer group that stores the effect of its messages."""
MIN_REPUBLISH_AGE = timedelta(seconds=15)
REPUBLISH_BATCH_SIZE = 500

log = logging.getLogger(__name__)


class MessageJournal:
    def __init__(self, document_store: DocumentStore, clock: Clock, retention: timedelta) -> None:
        self._document_store, self._clock, self._retention = document_store, clock, retention

    async def add_message(self, message: Message) -> bool:
        """Store `message` if its topic is journaled. Return whether a record was created."""
        if message.topic not in GROUP_BY_TOPIC:
            return False
        now, tags = self._clock(), (GROUP_BY_TOPIC[message.topic],)
        record = Record(_compute_key(message), 1, now, message.model_dump_json(), tags, now + self._retention)
        try:
            await self._document_store.put(JOURNAL_COLLECTION, record)
        except ConflictError:
            return False
        return True

    async def remove_message(self, message: Message) -> None:
        await self._document_store.delete(JOURNAL_COLLECTION, _compute_key(message))

    async def mark_handled(self, message: Message, subscription: Subscription) -> None:
        """Remove `message` if the group of `subscription` is the one that it was kept for."""
        if GROUP_BY_TOPIC.get(message.topic) == subscription.group:
            await self.remove_message(message)

    async def publish_lost_messages(self, bus: Bus, subscriptions: Sequence[Subscription]) -> None:
        """Publish the old records of each group in `subscriptions` that has no backlog in which they could be."""
        for group in {subscription.group for subscription in subscriptions}.intersection(GROUP_BY_TOPIC.values()):
            cursor = (self._clock() - MIN_REPUBLISH_AGE, "")
            records = await self._document_store.find(
                JOURNAL_COLLECTION, REPUBLISH_BATCH_SIZE, tag=group, before=cursor
            )
            if records and not (await bus.get_backlog()).get(group):
                log.warning("Publishing %d unhandled messages for %s again", len(records), group)
                for record in reversed(records):
                    with suppress(ConflictError):
                        await self._publish_record(bus, record)

    async def _publish_record(self, bus: Bus, record: Record) -> None:
        """Raise ConflictError if `record` has been removed, or claimed by another replica."""
        await self._document_store.put(
            JOURNAL_COLLECTION, replace(record, version=record.version + 1, at=self._clock())
        )
        message = decode_message(record.body)
        await bus.publish(message)
        if _compute_key(message) != record.key:
            # Another release serialized the message differently, so it now has a second record.
            await self._document_store.delete(JOURNAL_COLLECTION, record.key)


def _compute_key(message: Message) -> str:
    return sha256(message.model_dump_json(exclude={"trace"}).encode()).hexdigest()
