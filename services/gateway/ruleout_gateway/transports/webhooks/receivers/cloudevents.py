"""Parse CloudEvents 1.0 in binary, structured and batched mode. An event's type marks it as an alert or a change."""

import re
from typing import Any
from urllib.parse import unquote

from ruleout.model.alert import Alert, Change, OptionalTime
from ruleout.model.fingerprint import compute_fingerprint
from ruleout_gateway.formats.alerts.payload import Payload
from ruleout_gateway.transports.webhooks.generic_format import parse_alert
from ruleout_gateway.transports.webhooks.model import ParsedWebhook, Receiver, WebhookRequest

_ALERT_TYPE_PATTERN = re.compile(r"alert|alarm|incident")
_RESOLVED_TYPE_PATTERN = re.compile(r"resolved|closed|recovered")
_PATTERN_BY_CHANGE_KIND = {
    "flag": re.compile(r"flag|toggle"),
    "deployment": re.compile(r"deploy|release|rollout|rolledback|upgraded"),
    "config": re.compile(r"config"),
    "change": re.compile(r"change"),
}


class _Event(Payload):
    specversion: str
    id: str
    source: str
    type: str
    subject: str = ""
    time: OptionalTime = None
    data: Any = None

    @property
    def fields(self) -> dict[str, Any]:
        return self.data if isinstance(self.data, dict) else {}

    def get_string(self, name: str) -> str | None:
        return value if isinstance(value := self.fields.get(name), str) else None


def parse_request(request: WebhookRequest) -> ParsedWebhook:
    alerts, changes = [], []
    for event in map(_Event.model_validate, _extract_events(request)):
        event_type = event.type.lower()
        if _ALERT_TYPE_PATTERN.search(event_type):
            if alert := _convert_alert(event):
                alerts.append(alert)
        elif change_kind := _find_change_kind(event_type):
            changes.append(_convert_change(event, change_kind))
    return ParsedWebhook(alerts, changes, ignore_reason=None if alerts or changes else "neither an alert nor a change")


def _extract_events(request: WebhookRequest) -> list[Any]:
    content_type = request.headers.get("content-type", "application/json").lower()
    if "ce-id" in request.headers and not content_type.startswith("application/cloudevents"):
        attributes = {name[3:]: unquote(value) for name, value in request.headers.items() if name.startswith("ce-")}
        return [{**attributes, "data": request.decode_json() if "json" in content_type and request.body else None}]
    body = request.decode_json()
    return body if isinstance(body, list) else [body]


def _find_change_kind(event_type: str) -> str | None:
    return next((kind for kind, pattern in _PATTERN_BY_CHANGE_KIND.items() if pattern.search(event_type)), None)


def _convert_alert(event: _Event) -> Alert | None:
    resolved_match = _RESOLVED_TYPE_PATTERN.search(event.type.lower())
    has_title = any(map(event.get_string, ("title", "name", "alertname", "summary", "message")))
    defaults = {
        "title": None if has_title else f"Alert from {event.source}",
        "service": event.subject,
        "status": "resolved" if resolved_match else None,
        "ended_at" if resolved_match else "started_at": event.time,
    }
    return parse_alert("cloudevents", defaults | event.fields)


def _convert_change(event: _Event, kind: str) -> Change:
    return Change(
        id=compute_fingerprint(event.source, event.id),
        source="cloudevents",
        time=event.time,
        component=event.get_string("service") or event.subject,
        kind=kind,
        summary=event.get_string("summary") or f"{event.type} from {event.source}",
        revision=event.get_string("revision"),
        environment=event.get_string("environment"),
        url=event.get_string("url"),
    )


RECEIVER = Receiver(parse_request)
