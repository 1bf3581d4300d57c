"""Publishes the event store's outbox messages and expired timers to the bus."""

import asyncio
import logging
from collections.abc import Iterable
from datetime import UTC, datetime, timedelta
from uuid import uuid4

from ruleout.clock import Clock
from ruleout.errors import UnavailableError
from ruleout.ports.bus import Bus
from ruleout.ports.event_store import EventStore, Lease, OutboxMessage
from ruleout_orchestrator.runtime.deadlines import DeadlineMonitor

LEASE_DURATION = timedelta(seconds=10)
POLL_INTERVAL_SECONDS = 1.0
UNIX_EPOCH = datetime.fromtimestamp(0, UTC)
"""A time at which no lease had expired, for claiming only the owner's messages."""

log = logging.getLogger(__name__)


class OutboxRelay:
    def __init__(
        self, store: EventStore, bus: Bus, clock: Clock, deadlines: DeadlineMonitor, *, claim_orphans: bool = True
    ) -> None:
        """Set `claim_orphans` to take over other processes' work.

        A command does not: it may exit early and notifies nobody.
        """
        self._store, self._bus, self._clock, self._claim_orphans = store, bus, clock, claim_orphans
        self._deadlines = deadlines
        self._local_investigations: set[str] = set()
        self._owner = uuid4().hex
        self._delivery_tasks: dict[str, asyncio.Task[None]] = {}

    def create_lease(self) -> Lease:
        return Lease(self._owner, self._clock() + LEASE_DURATION)

    def send_messages(self, outbox_messages: Iterable[OutboxMessage]) -> None:
        """Start delivering stored `outbox_messages` without waiting for the next poll."""
        for outbox_message in outbox_messages:
            if not self._claim_orphans:
                self._local_investigations.add(outbox_message.message.investigation)
            if outbox_message.id not in self._delivery_tasks:
                self._delivery_tasks[outbox_message.id] = asyncio.create_task(self._deliver_message(outbox_message))

    async def poll_store(self) -> None:
        """Send expired deadlines, and the messages that a crashed process or a failed delivery left in the outbox."""
        in_flight_ids = set(self._delivery_tasks)  # one of these may complete during the store call
        unsent_messages = await self._store.claim_outbox_messages(
            self.create_lease(), self._clock() if self._claim_orphans else UNIX_EPOCH
        )
        self.send_messages(message for message in unsent_messages if message.id not in in_flight_ids)
        expired_deadlines = await self._store.list_expired_deadlines(self._clock())
        self.send_messages(
            OutboxMessage(event.model_dump_json(), event)
            for event in await self._deadlines.select_due_events(expired_deadlines)
            if self._claim_orphans or event.investigation in self._local_investigations
        )

    async def run(self) -> None:
        """Poll until cancelled. Messages in flight at that time stay in the outbox for the next owner."""
        try:
            while True:
                await asyncio.sleep(POLL_INTERVAL_SECONDS)
                try:
                    await self.poll_store()
                except UnavailableError as error:
                    log.warning("The outbox poll will be retried: %s", error)
                except Exception:
                    log.exception("The outbox poll failed and will be retried")
        finally:
            for task in self._delivery_tasks.values():
                task.cancel()

    async def drain(self) -> None:
        while self._delivery_tasks:
            await asyncio.wait(list(self._delivery_tasks.values()))

    async def _deliver_message(self, outbox_message: OutboxMessage) -> None:
        try:
            await self._bus.publish(outbox_message.message, deduplication_id=outbox_message.id)
            await self._store.mark_sent(outbox_message)
        except UnavailableError as error:
            log.warning("%s stays in the outbox: %s", outbox_message.message.subject, error)
        except Exception:
            log.exception("%s was not delivered and stays in the outbox", outbox_message.message.subject)
        finally:
            del self._delivery_tasks[outbox_message.id]
