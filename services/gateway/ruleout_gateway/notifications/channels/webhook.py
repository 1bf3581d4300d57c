"""Post verdicts and escalations to the URLs in `notify.webhooks`, with a Standard Webhooks signature."""

from collections.abc import Mapping

import httpx2
from pydantic import HttpUrl

from ruleout.clock import Clock
from ruleout.config.gateway import OutgoingWebhook
from ruleout.messages import Message
from ruleout.model.base import FrozenModel
from ruleout.model.verdict import Result
from ruleout_gateway.auth.standard_webhooks import compute_standard_signature
from ruleout_gateway.notifications.channels.base import HttpDelivery
from ruleout_gateway.notifications.shadow_mode import SuppressedNotifications
from ruleout_gateway.reports import message_text


class VerdictEvent(FrozenModel):
    type: str
    url: str | None
    data: Result


class WebhookChannel:
    name = "webhook"
    topics: tuple[str, ...] = ("verdicts", "updates")

    def __init__(self, webhooks: Mapping[str, OutgoingWebhook], public_url: HttpUrl | None, clock: Clock) -> None:
        self._webhooks = webhooks
        self._public_url = public_url
        self._clock = clock

    async def list_deliveries(
        self, message: Message, result: Result, suppressed: SuppressedNotifications
    ) -> list[HttpDelivery]:
        escalation_indexes = range(suppressed.escalations, len(result.escalations))
        has_new_verdict = (
            message.topic == "verdicts" and not result.merged_into and result.notified_revision > suppressed.revision
        )
        return [
            HttpDelivery(investigation=result.id, channel=self.name, target=target, escalation=index)
            for target in self._webhooks
            for index in ((None, *escalation_indexes) if has_new_verdict else escalation_indexes)
        ]

    def build_request(
        self, http_client: httpx2.AsyncClient, key: str, delivery: HttpDelivery, result: Result
    ) -> httpx2.Request | None:
        webhook = self._webhooks.get(delivery.target)
        if webhook is None:
            return None
        event_name = result.status if delivery.escalation is None else "escalated"
        page_url = message_text.build_page_url(result, self._public_url)
        body = VerdictEvent(type=f"investigation.{event_name}", url=page_url, data=result).model_dump_json().encode()
        timestamp = str(int(self._clock().timestamp()))
        headers = {
            "Content-Type": "application/json",
            "webhook-id": key,
            "webhook-timestamp": timestamp,
            "webhook-signature": compute_standard_signature(webhook.secret, key, timestamp, body),
        }
        return http_client.build_request("POST", str(webhook.url), content=body, headers=headers)
