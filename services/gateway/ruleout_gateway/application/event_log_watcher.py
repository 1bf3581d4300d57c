"""Watch an investigation's event log for new entries."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import suppress

from ruleout.messages import Message
from ruleout.model.verdict import Result
from ruleout.ports.bus import Subscription
from ruleout.ports.event_store import EventStore, LogEntry

MIN_POLL_INTERVAL_SECONDS = 0.1
MAX_POLL_INTERVAL_SECONDS = 1.0
MAX_POLLS_PER_SECOND = 30
"""Shared by all watched investigations, so that polling does not slow them down."""


class EventLogWatcher:
    """Polls the store, because another process may run the investigation. Bus messages only end a wait early."""

    def __init__(self, store: EventStore) -> None:
        self._store = store
        self._waiters_by_investigation: dict[str, set[asyncio.Event]] = {}

    def get_subscriptions(self) -> list[Subscription]:
        return [Subscription("feed", topic, self._notify_waiters, broadcast=True) for topic in ("verdicts", "updates")]

    async def wait_for_result(self, investigation_id: str) -> Result:
        """Return the result once the investigation and any revision in progress have ended."""
        return await self.wait_until(investigation_id, lambda result: result.is_finished)

    async def wait_until_idle(self, investigation_id: str) -> Result:
        """Like `wait_for_result`, but also return when the investigation needs user input."""
        return await self.wait_until(investigation_id, lambda result: not result.is_in_progress)

    async def wait_until(self, investigation_id: str, predicate: Callable[[Result], bool]) -> Result:
        while not ((result := await self._store.get_result(investigation_id)) and predicate(result)):
            await self._wait_for_update(investigation_id)
        return result

    async def stream_entries(
        self, investigation_id: str, after_version: int = 0, *, until_idle: bool = False
    ) -> AsyncIterator[LogEntry]:
        """Yield the entries after `after_version` until the investigation ends.

        With `until_idle`, also stop when it needs user input.
        """
        while True:
            result = await self._store.get_result(investigation_id)
            for entry in await self._store.list_entries(investigation_id, after_version):
                after_version = entry.version
                yield entry
            if result and (result.is_finished or (until_idle and not result.is_in_progress)):
                return
            await self._wait_for_update(investigation_id)

    async def _wait_for_update(self, investigation_id: str) -> None:
        wake_event, waiters = asyncio.Event(), self._waiters_by_investigation.setdefault(investigation_id, set())
        waiters.add(wake_event)
        seconds = min(
            max(MIN_POLL_INTERVAL_SECONDS, len(self._waiters_by_investigation) / MAX_POLLS_PER_SECOND),
            MAX_POLL_INTERVAL_SECONDS,
        )
        try:
            with suppress(TimeoutError):
                async with asyncio.timeout(seconds):
                    await wake_event.wait()
        finally:
            waiters.discard(wake_event)
            if not waiters:
                del self._waiters_by_investigation[investigation_id]

    async def _notify_waiters(self, message: Message) -> list[Message]:
        for wake_event in self._waiters_by_investigation.get(message.investigation, ()):
            wake_event.set()
        return []
