"""The interface of channels that deliver a notification as one HTTP request."""

from typing import Protocol

import httpx2

from ruleout.messages import Message
from ruleout.model.fingerprint import compute_fingerprint
from ruleout.model.verdict import Result
from ruleout_gateway.notifications.outbox import Delivery
from ruleout_gateway.notifications.shadow_mode import SuppressedNotifications


class HttpDelivery(Delivery):
    investigation: str
    channel: str
    target: str
    """The webhook's name in the settings, or the id of the PagerDuty incident."""
    escalation: int | None = None
    """For an escalation notification, the index in the investigation's escalations."""

    def compute_key(self, result: Result) -> str:
        """Return the deduplication key: one per notified revision or split of `result`, and one per escalation."""
        identity = self.model_dump(include={"investigation", "channel", "target", "escalation"})
        if self.escalation is not None:
            return compute_fingerprint(identity, False)
        merge_parts = [result.merge_sequence] if result.merge_sequence else []
        return compute_fingerprint(identity, result.notified_revision, *merge_parts)


class HttpChannel(Protocol):
    name: str
    """The value of `HttpDelivery.channel`."""
    topics: tuple[str, ...]
    """The bus topics whose messages can cause a notification."""

    async def list_deliveries(
        self, message: Message, result: Result, suppressed: SuppressedNotifications
    ) -> list[HttpDelivery]:
        """Return the notifications of `result` that are newer than `suppressed`. Duplicates are dropped later."""

    def build_request(
        self, http_client: httpx2.AsyncClient, key: str, delivery: HttpDelivery, result: Result
    ) -> httpx2.Request | None:
        """Return the request for `delivery`, or None if its target is no longer configured."""
