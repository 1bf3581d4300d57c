"""The bus of the cluster mode: NATS JetStream 2.9 or later, through FastStream."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from contextlib import suppress
from datetime import timedelta
from functools import partial
from hashlib import sha256
from typing import Any

from faststream.nats import JStream, NatsMessage
from nats.aio.client import Client
from nats.aio.msg import Msg
from nats.errors import Error
from nats.js import JetStreamContext
from nats.js.errors import ServiceUnavailableError

from ruleout.adapters.handler_errors import is_outage, log_handler_error
from ruleout.adapters.nats import streams as streams
from ruleout.adapters.nats.connection import abort_closing_socket, create_broker
from ruleout.adapters.nats.journal import MessageJournal
from ruleout.adapters.nats.streams import DEAD_LETTER_STREAM, MAIN_STREAM, TARGET_GROUP_HEADER, translate_errors
from ruleout.clock import Clock
from ruleout.config.settings import NatsSettings, RetrySettings
from ruleout.errors import UnavailableError
from ruleout.messages import Message, decode_message
from ruleout.ports.blobs import BlobStore
from ruleout.ports.bus import MAX_CONCURRENT_HANDLERS, DeadLetter, Subscription
from ruleout.ports.document_store import DocumentStore
from ruleout.resilience.cancellation import cancel_tasks
from ruleout.resilience.retry import RetryPolicy
from ruleout.telemetry.spans import inject_trace_context

CONNECT_TIMEOUT_SECONDS = 10
CLOSE_TIMEOUT_SECONDS = 3
PULL_TIMEOUT_SECONDS = 1
REQUEST_TIMEOUT_SECONDS = 5
RECOVERY_INTERVAL_SECONDS = 1
MAX_INTERRUPTION_COUNT = 20
"""A message that was in flight during this many worker crashes may be causing them."""
MAX_START_RETRIES = 5
_START_RETRY_POLICY = RetryPolicy(
    Error,
    is_retryable=lambda error: isinstance(error, TimeoutError | ServiceUnavailableError),
    get_retry_after=lambda _: RECOVERY_INTERVAL_SECONDS,
    initial_delay_seconds=RECOVERY_INTERVAL_SECONDS,
)
"""A cluster does not answer a declaration while it elects a leader, as it does when several roles start together."""

Pull = Callable[[], Awaitable[Any]]

log = logging.getLogger(__name__)


class JetStreamBus:
    _client: Client
    _jetstream: JetStreamContext

    def __init__(
        self,
        url: str,
        settings: NatsSettings,
        retries: RetrySettings,
        blobs: BlobStore,
        document_store: DocumentStore,
        clock: Clock,
    ) -> None:
        self._settings, self._retries, self._blobs, self._clock = settings, retries, blobs, clock
        self._broker = create_broker(url, settings, self._log_connection_error)
        self._journal = MessageJournal(document_store, clock, timedelta(days=settings.retention_days))
        self._recovery_tasks: list[asyncio.Task[None]] = []
        self._stream_id: str | None = None
        self._has_failed_publish = False
        self._consumers: list[tuple[Subscription, Pull]] = []
        self._consumer_tasks: list[asyncio.Task[None]] = []
        self._in_flight: dict[asyncio.Task[None], Msg] = {}
        self._last_failure, self._is_draining = "no answer", False

    def subscribe(self, subscription: Subscription) -> None:
        async def handle_broadcast(message: NatsMessage) -> None:
            with suppress(ValueError, UnavailableError):
                await subscription.handler(decode_message(await self._load_body(message.raw_message)))

        subject = streams.build_subject_filter(subscription)
        if subscription.broadcast:
            self._broker.subscriber(subject, no_reply=True)(handle_broadcast, decoder=_skip_decoding)
            return
        stream, durable = JStream(MAIN_STREAM, declare=False), streams.build_durable_name(subscription)
        subscriber = self._broker.subscriber(subject, stream=stream, durable=durable, pull_sub=True)
        self._consumers.append((subscription, partial(subscriber.get_one, timeout=PULL_TIMEOUT_SECONDS)))

    async def start(self) -> None:
        try:
            with translate_errors():
                async with asyncio.timeout(CONNECT_TIMEOUT_SECONDS):
                    self._client = await self._broker.connect()
        except UnavailableError as error:
            raise UnavailableError(f"cannot connect to NATS: {self._last_failure}") from error
        self._jetstream = self._client.jetstream(timeout=REQUEST_TIMEOUT_SECONDS)
        with translate_errors():
            await _START_RETRY_POLICY.run(self._ensure_streams, MAX_START_RETRIES)
            await self._broker.start()
            await self._client.flush()
        self._consumer_tasks = [asyncio.create_task(self._consume_messages(*consumer)) for consumer in self._consumers]
        republish = partial(self._journal.publish_lost_messages, self, self._list_subscriptions())
        self._recovery_tasks = [
            asyncio.create_task(self._run_recovery_loop(step)) for step in (self._ensure_streams, republish)
        ]

    async def drain(self) -> None:
        """Wait for pending pulls to time out, because a cancelled pull may already have a message in transit."""
        self._is_draining = True
        while pending_tasks := [task for task in (*self._consumer_tasks, *self._in_flight) if not task.done()]:
            await asyncio.wait(pending_tasks)

    async def stop(self) -> None:
        self._is_draining, in_flight = True, dict(self._in_flight)
        await cancel_tasks([*self._recovery_tasks, *self._consumer_tasks, *in_flight])
        for raw_message in in_flight.values():
            with suppress(Error):
                await raw_message.nak()
        with suppress(Error, OSError):
            await asyncio.wait_for(self._broker.stop(), CLOSE_TIMEOUT_SECONDS)

    async def ping(self) -> None:
        self._require_connection()
        if self._has_failed_publish:
            # Only a write reveals a full stream, and a process that is not ready may receive no other.
            await self._publish_raw(streams.PROBE_SUBJECT, b"{}", {})
        with translate_errors():
            cluster = (await self._jetstream.stream_info(MAIN_STREAM)).cluster
        if cluster and cluster.name and not cluster.leader:
            raise UnavailableError(f"NATS: the stream {MAIN_STREAM} has no leader")

    def get_stream_id(self) -> str | None:
        return self._stream_id

    async def publish(self, message: Message, deduplication_id: str | None = None) -> None:
        self._require_connection()
        message = inject_trace_context(message)
        headers = {"Nats-Msg-Id": sha256(deduplication_id.encode()).hexdigest()} if deduplication_id else {}
        is_journaled = await self._journal.add_message(message)
        try:
            await self._publish_raw(streams.build_subject(message), message.model_dump_json().encode(), headers)
        except UnavailableError:
            if is_journaled:  # the publisher will send it again, possibly under another id
                await self._journal.remove_message(message)
            raise

    async def get_backlog(self) -> dict[str, int]:
        self._require_connection()
        with translate_errors():
            return await streams.get_backlog(self._jetstream)

    async def count_dead_letters(self) -> int:
        self._require_connection()
        with translate_errors():
            return (await self._jetstream.stream_info(DEAD_LETTER_STREAM)).state.messages

    async def list_dead_letters(self, limit: int) -> list[DeadLetter]:
        with translate_errors():
            return await streams.list_dead_letters(self._jetstream, limit, self._blobs)

    async def replay_dead_letter(self, dead_letter: DeadLetter) -> None:
        await self._publish_raw(
            dead_letter.subject, dead_letter.body.encode(), {TARGET_GROUP_HEADER: dead_letter.group}
        )
        await self.discard_dead_letter(dead_letter)

    async def discard_dead_letter(self, dead_letter: DeadLetter) -> None:
        with translate_errors():
            await self._jetstream.delete_msg(DEAD_LETTER_STREAM, int(dead_letter.id))

    async def _publish_raw(self, subject: str, body: bytes, headers: dict[str, str]) -> None:
        self._require_connection()
        body, blob_headers = await streams.pack_body(body, self._blobs)
        try:
            with translate_errors():
                await self._jetstream.publish(subject, body, headers=headers | blob_headers or None)
        except UnavailableError:
            self._has_failed_publish = True
            raise
        self._has_failed_publish = False

    def _require_connection(self) -> None:
        if not self._client.is_connected:
            raise UnavailableError("NATS: not connected")

    def _list_subscriptions(self) -> list[Subscription]:
        return [subscription for subscription, _ in self._consumers]

    async def _ensure_streams(self) -> None:
        """Create the streams and this process's consumers, unless they are known to exist."""
        info = await streams.get_stream_info(self._jetstream)
        subscriptions = self._list_subscriptions()
        is_known_stream = info is not None and str(info.created) == self._stream_id
        if is_known_stream and await streams.has_consumers(self._client, subscriptions, REQUEST_TIMEOUT_SECONDS):
            return
        if self._stream_id:
            log.warning("NATS has lost a stream or a consumer; declaring them again")
        await streams.create_streams(self._jetstream, self._settings, subscriptions)
        self._stream_id = str((await self._jetstream.stream_info(MAIN_STREAM)).created)

    async def _run_recovery_loop(self, step: Callable[[], Awaitable[None]]) -> None:
        while True:
            await asyncio.sleep(RECOVERY_INTERVAL_SECONDS)
            try:
                abort_closing_socket(self._client)
                if self._client.is_connected:
                    await step()
            except UnavailableError as error:
                log.debug("Recovery waits for the outage to end: %s", error)
            except Exception as error:  # noqa: BLE001 - the loop must survive any error
                await self._log_connection_error(error)

    async def _load_body(self, raw_message: Msg) -> bytes:
        return await streams.unpack_body(raw_message.data, raw_message.headers, self._blobs)

    async def _consume_messages(self, subscription: Subscription, pull: Pull) -> None:
        """Pull only when a handler slot is free, so that the backlog stays on the server for any replica."""
        handler_tasks: set[asyncio.Task[None]] = set()
        while not self._is_draining:
            if len(handler_tasks) >= MAX_CONCURRENT_HANDLERS:
                _, handler_tasks = await asyncio.wait(handler_tasks, return_when=asyncio.FIRST_COMPLETED)
            elif message := await self._fetch_message(pull):
                task = asyncio.create_task(self._process_with_heartbeat(message.raw_message, subscription))
                handler_tasks.add(task)
                self._in_flight[task] = message.raw_message
                task.add_done_callback(self._in_flight.pop)

    async def _fetch_message(self, pull: Pull) -> Any:
        try:
            if self._client.is_connected:
                return await pull()
        except Exception as error:  # noqa: BLE001 - the consumer must survive any error
            await self._log_connection_error(error)
        await asyncio.sleep(PULL_TIMEOUT_SECONDS / 4)
        return None

    async def _process_with_heartbeat(self, raw_message: Msg, subscription: Subscription) -> None:
        """Handle `raw_message`, and keep it from being redelivered while this process waits for an outage to end."""
        heartbeat_task = asyncio.create_task(self._send_heartbeats(raw_message))
        try:
            await self._retry_until_available(raw_message, lambda: self._handle_message(raw_message, subscription))
        finally:
            heartbeat_task.cancel()

    async def _retry_until_available(self, raw_message: Msg, operation: Callable[[], Awaitable[None]]) -> None:
        attempt = 0
        while True:
            attempt += 1
            try:
                with translate_errors():
                    return await operation()
            except UnavailableError as error:
                if attempt == 1:
                    log.warning("Retrying %s until the outage ends: %s", raw_message.subject, error)
                await asyncio.sleep(self._retries.compute_delay(attempt))

    async def _send_heartbeats(self, raw_message: Msg) -> None:
        while True:
            await asyncio.sleep(self._settings.redeliver_after / 4)
            with suppress(Error):
                await raw_message.in_progress()

    async def _handle_message(self, raw_message: Msg, subscription: Subscription) -> None:
        if (raw_message.headers or {}).get(TARGET_GROUP_HEADER, subscription.group) != subscription.group:
            return await raw_message.ack()
        body, delivery_count, message = await self._load_body(raw_message), raw_message.metadata.num_delivered, None
        # Attempts are counted here, because the server's delivery count includes redeliveries after an outage.
        for attempt in range(1, self._retries.attempts + 1):
            try:
                message = decode_message(body)
                if delivery_count > MAX_INTERRUPTION_COUNT:
                    raise RuntimeError(f"delivered {delivery_count} times and never finished")
                replies = await subscription.handler(message)
                break
            except Exception as error:
                if is_outage(error):
                    raise
                reason = log_handler_error(error, subscription, raw_message.subject, attempt)
            if message is None or attempt == self._retries.attempts:
                await self._publish_dead_letter(raw_message, subscription, reason, body)
                replies = await subscription.fallback(message) if message and subscription.fallback else ()
                break
            await asyncio.sleep(self._retries.compute_delay(attempt))
        for reply in replies:
            await self._retry_until_available(raw_message, partial(self.publish, reply))
        if message:
            await self._retry_until_available(raw_message, partial(self._journal.mark_handled, message, subscription))
        return await raw_message.ack()

    async def _publish_dead_letter(self, raw_message: Msg, subscription: Subscription, error: str, body: bytes) -> None:
        dead_letter_id = f"{subscription.group}.{raw_message.metadata.sequence.stream}"
        text = body.decode(errors="replace")
        dead_letter = DeadLetter(dead_letter_id, self._clock(), subscription.group, raw_message.subject, error, text)
        await streams.publish_dead_letter(self._jetstream, dead_letter, self._blobs)

    async def _log_connection_error(self, error: Exception) -> None:
        failure = str(error) or type(error).__name__
        if failure != self._last_failure:
            log.warning("NATS: %s", failure)
        self._last_failure = failure


async def _skip_decoding(message: Any) -> None:
    """Bypass FastStream's decoder, which would reject a non-JSON body before the handler receives it."""
