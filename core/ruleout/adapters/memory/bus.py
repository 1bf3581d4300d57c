"""The bus of the one-process mode."""

import asyncio
import json
import logging
from collections import Counter, defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import chain
from secrets import token_hex

from ruleout.adapters.handler_errors import is_outage, log_handler_error
from ruleout.clock import Clock
from ruleout.config.settings import RetrySettings
from ruleout.errors import UnavailableError
from ruleout.messages import Message, decode_message
from ruleout.ports.bus import MAX_CONCURRENT_HANDLERS, DeadLetter, Subscription
from ruleout.ports.document_store import DocumentStore, Record
from ruleout.ports.event_store import ConflictError

DEAD_LETTERS_COLLECTION = "dead-letters"
DEAD_TAG, REPLAY_TAG = "dead", "due"
"""A replay only tags the dead letter, because the server that can handle it is another process."""
REPLAY_POLL_SECONDS = 1.0
MAX_DEAD_LETTER_COUNT = 100_000

log = logging.getLogger(__name__)


class LocalBus:
    """An in-process bus that persists only dead letters.

    `publish` returns after every group has handled the message and its replies, so a message stays in the outbox until
    its effects are stored and a crash loses nothing. An outage propagates to the publisher, which still has the
    message.
    """

    def __init__(
        self, document_store: DocumentStore, retries: RetrySettings, clock: Clock, *, enable_replay: bool = True
    ) -> None:
        self._document_store, self._retries, self._clock, self._is_replay_enabled = (
            document_store,
            retries,
            clock,
            enable_replay,
        )
        self._subscriptions_by_topic: dict[str, list[tuple[Subscription, asyncio.Semaphore]]] = defaultdict(list)
        self._replay_task: asyncio.Task[None] | None = None
        self._in_flight_counts: Counter[Subscription] = Counter()

    def subscribe(self, subscription: Subscription) -> None:
        subscriptions = self._subscriptions_by_topic[subscription.topic]
        subscriptions.append((subscription, asyncio.Semaphore(MAX_CONCURRENT_HANDLERS)))
        subscriptions.sort(key=lambda entry: not entry[0].broadcast)

    async def start(self) -> None:
        if self._is_replay_enabled:
            self._replay_task = asyncio.create_task(self._run_replay_loop())

    async def drain(self) -> None:
        """Return immediately, because the publisher of every in-flight message awaits it."""

    async def stop(self) -> None:
        if self._replay_task:
            self._replay_task.cancel()
            await asyncio.wait([self._replay_task])

    async def ping(self) -> None:
        pass

    def get_stream_id(self) -> None:
        """Return None, because messages stay in the outbox until they are handled."""

    async def publish(self, message: Message, deduplication_id: str | None = None) -> None:
        await self._deliver_message(message)

    async def get_backlog(self) -> dict[str, int]:
        pending_counts: Counter[str] = Counter()
        for subscription, _ in chain(*self._subscriptions_by_topic.values()):
            if not subscription.broadcast:
                pending_counts[subscription.group] += max(
                    self._in_flight_counts[subscription] - MAX_CONCURRENT_HANDLERS, 0
                )
        return dict(pending_counts)

    async def count_dead_letters(self) -> int:
        return len(await self._document_store.find(DEAD_LETTERS_COLLECTION, MAX_DEAD_LETTER_COUNT, tag=DEAD_TAG))

    async def list_dead_letters(self, limit: int) -> list[DeadLetter]:
        newest_first = await self._document_store.find(DEAD_LETTERS_COLLECTION, MAX_DEAD_LETTER_COUNT, tag=DEAD_TAG)
        return [_parse_dead_letter(record) for record in newest_first[::-1][:limit]]

    async def replay_dead_letter(self, dead_letter: DeadLetter) -> None:
        if record := await self._document_store.get(DEAD_LETTERS_COLLECTION, dead_letter.id):
            with suppress(ConflictError):
                await self._document_store.put(
                    DEAD_LETTERS_COLLECTION, replace(record, version=record.version + 1, tags=(REPLAY_TAG,))
                )

    async def discard_dead_letter(self, dead_letter: DeadLetter) -> None:
        await self._document_store.delete(DEAD_LETTERS_COLLECTION, dead_letter.id)

    async def _deliver_message(self, message: Message, target_group: str | None = None) -> None:
        for subscription, semaphore in self._subscriptions_by_topic[message.topic]:
            if subscription.key in ("*", message.key) and target_group in (None, subscription.group):
                for reply in await self._run_handler(message, subscription, semaphore):
                    await self._deliver_message(reply)

    async def _run_handler(
        self, message: Message, subscription: Subscription, semaphore: asyncio.Semaphore
    ) -> Sequence[Message]:
        for attempt in range(1, self._retries.attempts + 1):
            if attempt > 1:
                await asyncio.sleep(self._retries.compute_delay(attempt - 1))
            self._in_flight_counts[subscription] += 1
            try:
                async with semaphore:
                    return await subscription.handler(message)
            except Exception as error:
                if is_outage(error) and not subscription.broadcast:
                    raise
                reason = log_handler_error(error, subscription, message.subject, attempt)
            finally:
                self._in_flight_counts[subscription] -= 1
            if subscription.broadcast:
                return ()
        body = json.dumps([subscription.group, message.subject, reason, message.model_dump_json()])
        await self._document_store.put(
            DEAD_LETTERS_COLLECTION, Record(token_hex(4), 1, self._clock(), body, (DEAD_TAG,))
        )
        return await subscription.fallback(message) if subscription.fallback else ()

    async def _run_replay_loop(self) -> None:
        while True:
            try:
                pending_records = await self._document_store.find(
                    DEAD_LETTERS_COLLECTION, MAX_CONCURRENT_HANDLERS, tag=REPLAY_TAG
                )
                await asyncio.gather(
                    *(self._deliver_dead_letter(_parse_dead_letter(record)) for record in reversed(pending_records))
                )
            except UnavailableError as error:
                pending_records = []
                log.warning("Dead letters will be replayed later: %s", error)
            await asyncio.sleep(0 if pending_records else REPLAY_POLL_SECONDS)

    async def _deliver_dead_letter(self, dead_letter: DeadLetter) -> None:
        await self._deliver_message(decode_message(dead_letter.body), target_group=dead_letter.group)
        await self.discard_dead_letter(dead_letter)


def _parse_dead_letter(record: Record) -> DeadLetter:
    return DeadLetter(record.key, record.at, *json.loads(record.body))
