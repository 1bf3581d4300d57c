"""Parse Datadog monitor notifications that use the template in docs/webhooks.md."""

import re

from ruleout.model.alert import AlertState, OptionalTime
from ruleout.model.fingerprint import compute_fingerprint
from ruleout_gateway.formats.alerts.labels import build_alert, parse_tags
from ruleout_gateway.formats.alerts.payload import Payload
from ruleout_gateway.transports.webhooks.model import ParsedWebhook, Receiver, WebhookRequest

_FIRING_TRANSITIONS = ("triggered", "warn", "no data", "renotify")
_TITLE_PREFIX_PATTERN = re.compile(r"^(?:\[[^\]]*\]\s*)+")


class _Event(Payload):
    transition: str
    title: str
    monitor_id: str = ""
    cycle_key: str = ""
    text: str = ""
    scope: str = ""
    tags: str = ""
    service: str = ""
    priority: str = ""
    date_ms: OptionalTime = None
    link: str = ""


def parse_request(request: WebhookRequest) -> ParsedWebhook:
    event = _Event.model_validate(request.decode_json())
    transition = event.transition.lower().removeprefix("re-")
    if "[TEST]" in event.title:
        return ParsedWebhook(ignore_reason="a test")
    if transition not in (*_FIRING_TRANSITIONS, "recovered"):
        return ParsedWebhook(ignore_reason="not a monitor's transition")
    name = _TITLE_PREFIX_PATTERN.sub("", event.title) or event.title
    is_firing = transition in _FIRING_TRANSITIONS
    alert = build_alert(
        parse_tags(f"{event.tags},{event.scope}".split(",")),
        source="datadog",
        identity=compute_fingerprint(event.monitor_id or name, event.scope),
        episode=event.cycle_key,
        state=AlertState.FIRING if is_firing else AlertState.RESOLVED,
        # The title contains the host or the value, so it differs between alerts of one monitor.
        name=f"Datadog monitor {event.monitor_id}" if event.monitor_id else name,
        title=f"No data: {name}" if transition == "no data" else name,
        description=event.text,
        service=event.service,
        severity=event.priority,
        started_at=event.date_ms if is_firing else None,
        ended_at=None if is_firing else event.date_ms,
        url=event.link,
    )
    return ParsedWebhook([alert])


RECEIVER = Receiver(parse_request)
