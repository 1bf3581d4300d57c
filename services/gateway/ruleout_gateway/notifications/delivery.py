"""Drain an outbox: lease each due notification, send it, and then acknowledge it or schedule a retry."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta
from typing import Generic

from ruleout.clock import Clock
from ruleout.ports.document_store import Record
from ruleout.ports.event_store import ConflictError
from ruleout_gateway.notifications.outbox import DeliveryT, Outbox

POLL_INTERVAL_SECONDS = 1.0

log = logging.getLogger(__name__)


class DeliveryError(Exception):
    """A failed attempt. The message is logged, so it must contain no URL or token."""

    def __init__(self, message: str, *, is_retryable: bool = True) -> None:
        super().__init__(message)
        self.is_retryable = is_retryable


class NotReadyError(DeliveryError):
    """The content is not stored yet, so nothing was sent. It is logged only after the last retry."""


class RateLimitedError(Exception):
    """The receiver accepted nothing and requests a pause. It does not count as a failure."""

    def __init__(self, retry_after_seconds: float) -> None:
        super().__init__(retry_after_seconds)
        self.retry_after_seconds = retry_after_seconds


@dataclass(frozen=True)
class DeliveryPolicy:
    lease_seconds: float
    """Must exceed the duration of an attempt, so that two replicas never send concurrently."""
    retry_delays_seconds: Sequence[float]
    """The delay before each retry. If the last retry fails, the notification is dropped."""
    batch_size: int
    is_ordered: bool
    """Whether a batch is sent sequentially, oldest first. Otherwise it is sent concurrently."""


class DeliveryLoop(Generic[DeliveryT]):
    """Calls `send(key, delivery)` for each due record of `outbox`. In shadow mode, it drops them instead."""

    def __init__(
        self,
        outbox: Outbox[DeliveryT],
        send: Callable[[str, DeliveryT], Awaitable[None]],
        policy: DeliveryPolicy,
        clock: Clock,
        *,
        is_shadow_mode: bool,
    ) -> None:
        self._outbox = outbox
        self._send = send
        self._policy = policy
        self._clock = clock
        self._is_shadow_mode = is_shadow_mode

    async def run(self) -> None:
        """Send due notifications until cancelled."""
        while True:
            self._outbox.enqueued_event.clear()
            try:
                if await self.send_due_batch():
                    await asyncio.sleep(0)  # An in-memory store never yields to the event loop.
                    continue
            except Exception:
                log.exception("Failed to process pending notifications; will retry")
            with suppress(TimeoutError):
                async with asyncio.timeout(POLL_INTERVAL_SECONDS):
                    await self._outbox.enqueued_event.wait()

    async def send_due_batch(self) -> int:
        """Attempt one batch of due notifications, and return its size."""
        records = await self._outbox.list_due_records(self._policy.batch_size)
        if self._policy.is_ordered:
            for record in records:
                await self._try_delivery(record)
        else:
            await asyncio.gather(*map(self._try_delivery, records))
        return len(records)

    async def _try_delivery(self, record: Record) -> None:
        now = self._clock()
        delivery = self._outbox.parse_delivery(record)
        started_delivery = delivery.model_copy(update={"first_attempt_at": delivery.first_attempt_at or now})
        lease_expiry = now + timedelta(seconds=self._policy.lease_seconds)
        try:
            leased_record = await self._outbox.lease_record(record, started_delivery, lease_expiry)
        except ConflictError:
            return
        try:
            if self._is_shadow_mode:
                log.info("Shadow mode: notification %s is not sent", record.key)
            else:
                await self._send(record.key, delivery)
        except RateLimitedError as error:
            await self._schedule_retry(leased_record, delivery, error.retry_after_seconds)
            # The limit applies to the whole queue, so the loop pauses too.
            await asyncio.sleep(error.retry_after_seconds)
        except NotReadyError as error:
            await self._handle_failure(leased_record, delivery, error)
        except DeliveryError as error:
            await self._handle_failure(leased_record, started_delivery, error)
        except Exception as error:
            log.exception("Unexpected error while sending notification %s", record.key)
            failure = DeliveryError(f"{type(error).__name__} for notification {record.key}")
            await self._handle_failure(leased_record, started_delivery, failure)
        else:
            await self._outbox.acknowledge_delivery(leased_record, delivery)

    async def _handle_failure(self, leased_record: Record, delivery: DeliveryT, error: DeliveryError) -> None:
        delays_seconds = self._policy.retry_delays_seconds
        if not error.is_retryable or delivery.failure_count >= len(delays_seconds):
            log.warning("%s; giving up", error)
            await self._outbox.acknowledge_delivery(leased_record, delivery)
            return
        if not isinstance(error, NotReadyError):
            log.warning("%s; will try again", error)
        next_delivery = delivery.model_copy(update={"failure_count": delivery.failure_count + 1})
        await self._schedule_retry(leased_record, next_delivery, delays_seconds[delivery.failure_count])

    async def _schedule_retry(self, leased_record: Record, delivery: DeliveryT, delay_seconds: float) -> None:
        await self._outbox.schedule_retry(leased_record, delivery, self._clock() + timedelta(seconds=delay_seconds))
