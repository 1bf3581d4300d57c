"""Connect the HTTP channels to the bus and the outbox, and send their requests."""

import asyncio
from datetime import timedelta
from functools import cached_property

import httpx2

from ruleout.clock import Clock
from ruleout.config.settings import Settings
from ruleout.messages import Message
from ruleout.model.alert_group import GROUPS_COLLECTION
from ruleout.ports.bus import Subscription
from ruleout.ports.document_store import DocumentStore
from ruleout.ports.event_store import EventStore
from ruleout_gateway.notifications.channels.base import HttpChannel, HttpDelivery
from ruleout_gateway.notifications.channels.pagerduty import PagerDutyChannel
from ruleout_gateway.notifications.channels.webhook import WebhookChannel
from ruleout_gateway.notifications.delivery import DeliveryError, DeliveryLoop, DeliveryPolicy
from ruleout_gateway.notifications.outbox import Outbox, OutboxCollection
from ruleout_gateway.notifications.shadow_mode import SuppressedNotifications, SuppressionStore

TOPICS = ("verdicts", "groups", "updates")
TIMEOUT_SECONDS = 10
MERGE_DELAY = timedelta(seconds=2)
POLICY = DeliveryPolicy(
    lease_seconds=1.5 * TIMEOUT_SECONDS,
    retry_delays_seconds=(15, 30, 60, 300, 900, 3600, 4 * 3600, 12 * 3600),
    batch_size=16,
    is_ordered=False,
)

_RETRYABLE_STATUSES = (httpx2.codes.REQUEST_TIMEOUT, httpx2.codes.TOO_MANY_REQUESTS)


class HttpNotifier:
    def __init__(
        self,
        store: EventStore,
        document_store: DocumentStore,
        clock: Clock,
        settings: Settings,
        transport: httpx2.AsyncBaseTransport | None = None,
    ) -> None:
        self._store = store
        self._document_store = document_store
        self._transport = transport
        self._channels = {channel.name: channel for channel in _create_channels(document_store, clock, settings)}
        self._suppressions = SuppressionStore(document_store, clock)
        self._is_shadow_mode = settings.rollout.shadow
        self._outbox = Outbox(document_store, clock, OutboxCollection.HTTP, HttpDelivery)
        self.delivery_loop = DeliveryLoop(
            self._outbox, self._send_delivery, POLICY, clock, is_shadow_mode=self._is_shadow_mode
        )

    def get_subscriptions(self) -> list[Subscription]:
        return [Subscription("notify", topic, self.handle_message) for topic in TOPICS]

    async def handle_message(self, message: Message) -> list[Message]:
        """Enqueue the notifications for `message`.

        In shadow mode, record them as suppressed instead, even if no channel is configured yet.
        """
        if self._is_shadow_mode:
            result = await self._store.get_result(message.investigation)
            await self._suppressions.suppress_notifications(message.investigation, result)
            return []
        channels = [channel for channel in self._channels.values() if message.topic in channel.topics]
        if channels and (result := await self._store.get_result(message.investigation)):
            suppressed = await self._suppressions.get_suppressed(result.id) or SuppressedNotifications()
            # Grouping reads the same verdict, and may merge the investigation because of it.
            is_mergeable = await self._document_store.find(GROUPS_COLLECTION, 1, tag=result.id)
            for channel in channels:
                for delivery in await channel.list_deliveries(message, result, suppressed):
                    delay = MERGE_DELAY if is_mergeable and delivery.escalation is None else timedelta()
                    await self._outbox.enqueue_delivery(delivery.compute_key(result), delivery, delay)
        return []

    async def run(self) -> None:
        """Send due notifications until cancelled. If no channel is configured, they stay pending."""
        if not self._channels:
            await asyncio.Future()
        async with self._http_client:
            await self.delivery_loop.run()

    @cached_property
    def _http_client(self) -> httpx2.AsyncClient:
        return httpx2.AsyncClient(timeout=TIMEOUT_SECONDS, transport=self._transport)

    async def _send_delivery(self, key: str, delivery: HttpDelivery) -> None:
        label = f"{delivery.channel} {delivery.target!r} for {delivery.investigation}"
        channel = self._channels.get(delivery.channel)
        result = await self._store.get_result(delivery.investigation)
        if result and result.merged_into and delivery.escalation is None:
            return
        request = channel.build_request(self._http_client, key, delivery, result) if channel and result else None
        if request is None:
            raise DeliveryError(f"{label}: the investigation or the receiver no longer exists", is_retryable=False)
        try:
            async with asyncio.timeout(TIMEOUT_SECONDS):
                response = await self._http_client.send(request, stream=True)
                await response.aclose()
        except (httpx2.HTTPError, TimeoutError) as error:
            # The error's message may contain the URL, which may contain a secret.
            raise DeliveryError(f"{label}: {type(error).__name__}") from None
        if not response.is_success:
            is_retryable = response.is_server_error or response.status_code in _RETRYABLE_STATUSES
            raise DeliveryError(f"{label}: status {response.status_code}", is_retryable=is_retryable)


def _create_channels(document_store: DocumentStore, clock: Clock, settings: Settings) -> list[HttpChannel]:
    channels: list[HttpChannel] = []
    if settings.notify.webhooks:
        channels.append(WebhookChannel(settings.notify.webhooks, settings.api.public_url, clock))
    if settings.notify.pagerduty:
        channels.append(PagerDutyChannel(settings.notify.pagerduty, settings.api.public_url, document_store))
    return channels
