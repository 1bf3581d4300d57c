"""Parse PagerDuty v3 webhooks."""

from typing import Any

from pydantic import AliasPath, Field

from ruleout.model.alert import PAGERDUTY_SOURCE, AlertState, OptionalTime
from ruleout_gateway.formats.alerts.labels import build_alert
from ruleout_gateway.formats.alerts.payload import Payload
from ruleout_gateway.transports.webhooks.model import ParsedWebhook, Receiver, SignatureContext, WebhookRequest
from ruleout_gateway.transports.webhooks.signatures import compute_hmac_hex, matches_any_signature

_STATES = {
    "incident.triggered": AlertState.FIRING,
    "incident.reopened": AlertState.FIRING,
    "incident.resolved": AlertState.RESOLVED,
}


class _Event(Payload):
    event_type: str
    occurred_at: OptionalTime = None
    data: Any = None


class _Body(Payload):
    event: _Event


class _Incident(Payload):
    id: str
    title: str
    created_at: OptionalTime = None
    html_url: str = ""
    urgency: str = ""
    service: str | None = Field(default=None, validation_alias=AliasPath("service", "summary"))


def parse_request(request: WebhookRequest) -> ParsedWebhook:
    event = _Body.model_validate(request.decode_json()).event
    if (state := _STATES.get(event.event_type)) is None:
        return ParsedWebhook(ignore_reason="this type of event is not used")
    incident = _Incident.model_validate(event.data)
    started_at = event.occurred_at if event.event_type == "incident.reopened" else incident.created_at
    is_firing = state is AlertState.FIRING
    alert = build_alert(
        {},
        source=PAGERDUTY_SOURCE,
        identity=incident.id,
        episode=is_firing and started_at and started_at.isoformat(),
        state=state,
        name=incident.title,
        service=incident.service,
        severity=incident.urgency,
        started_at=started_at,
        ended_at=None if is_firing else event.occurred_at,
        url=incident.html_url,
    )
    return ParsedWebhook([alert])


def verify_signature(request: WebhookRequest, context: SignatureContext) -> bool:
    """Verify the HMAC of the body. The header lists several signatures while a secret is being rotated."""
    expected = f"v1={compute_hmac_hex(context.secret, request.body)}"
    return matches_any_signature(expected, request.headers.get("x-pagerduty-signature", "").split(","))


RECEIVER = Receiver(parse_request, verify_signature)
