"""Add each verdict as a note to the PagerDuty incidents among the investigation's alerts."""

from urllib.parse import quote

import httpx2
from pydantic import HttpUrl

from ruleout.config.gateway import PagerDutyNoteSettings
from ruleout.messages import Message
from ruleout.model.alert import PAGERDUTY_SOURCE
from ruleout.model.verdict import Result, Status
from ruleout.ports.document_store import DocumentStore
from ruleout_gateway.application.incident_alerts import load_alert_groups
from ruleout_gateway.notifications.channels.base import HttpDelivery
from ruleout_gateway.notifications.shadow_mode import SuppressedNotifications
from ruleout_gateway.reports import message_text

MAX_NOTE_LENGTH = 2000
MAX_BLIND_SPOT_COUNT = 2


class PagerDutyChannel:
    name = "pagerduty"
    # Includes `groups`, because PagerDuty's own alert often arrives after the verdict.
    topics: tuple[str, ...] = ("verdicts", "groups", "updates")

    def __init__(
        self, settings: PagerDutyNoteSettings, public_url: HttpUrl | None, document_store: DocumentStore
    ) -> None:
        self._settings = settings
        self._public_url = public_url
        self._document_store = document_store

    async def list_deliveries(
        self, message: Message, result: Result, suppressed: SuppressedNotifications
    ) -> list[HttpDelivery]:
        if (
            result.status is not Status.CONCLUDED
            or result.merged_into
            or result.notified_revision <= suppressed.revision
        ):
            return []
        return [
            HttpDelivery(investigation=result.id, channel=self.name, target=firing.identity)
            for group in await load_alert_groups(self._document_store, result.id)
            if not group.is_awaiting_reanalysis
            for firing in group.firings.values()
            if firing.source == PAGERDUTY_SOURCE
        ]

    def build_request(
        self, http_client: httpx2.AsyncClient, key: str, delivery: HttpDelivery, result: Result
    ) -> httpx2.Request | None:
        url = f"{str(self._settings.url).rstrip('/')}/incidents/{quote(delivery.target, safe='')}/notes"
        note = _format_note(result, message_text.build_page_url(result, self._public_url))
        headers = {
            "Authorization": f"Token token={self._settings.token.get_secret_value()}",
            "Accept": "application/vnd.pagerduty+json;version=2",
            "From": self._settings.email,
        }
        return http_client.build_request("POST", url, json={"note": {"content": note}}, headers=headers)


def _format_note(result: Result, page_url: str | None) -> str:
    lines = [f"Ruleout: {message_text.format_headline(result)}"]
    lines += [statement.text for statement in message_text.list_reasons(result)]
    if result.top_hypothesis:
        lines.append(f"Next: {result.top_hypothesis.next_step}")
    lines += [f"Could not see: {blind_spot}" for blind_spot in result.blind_spots[:MAX_BLIND_SPOT_COUNT]]
    text = "\n".join(map(message_text.sanitize_text, lines))[:MAX_NOTE_LENGTH]
    footer = page_url or f"ruleout show {result.id}"
    return f"{text}\n{footer}"
