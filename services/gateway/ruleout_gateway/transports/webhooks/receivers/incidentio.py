"""Parse alerts and incidents from incident.io."""

from pydantic import AliasChoices, AliasPath, Field

from ruleout.config.gateway import validate_signing_secret
from ruleout.model.alert import AlertState, OptionalTime
from ruleout_gateway.auth.standard_webhooks import compute_standard_signature
from ruleout_gateway.formats.alerts.labels import build_alert
from ruleout_gateway.formats.alerts.payload import Payload
from ruleout_gateway.transports.webhooks.model import ParsedWebhook, Receiver, SignatureContext, WebhookRequest
from ruleout_gateway.transports.webhooks.signatures import is_recent, matches_any_signature

_ACTIVE_STATUSES = ("triage", "live", "paused")
_INCIDENT_EVENTS = ("public_incident.incident_created", "public_incident.incident_status_updated")


class _Envelope(Payload):
    event_type: str


class _Attribute(Payload):
    name: str = Field(
        "", validation_alias=AliasChoices(AliasPath("attribute", "name"), AliasPath("custom_field", "name"))
    )
    value: str | None = Field(
        None,
        validation_alias=AliasChoices(
            AliasPath("value", "label"),
            AliasPath("value", "literal"),
            AliasPath("values", 0, "value_catalog_entry", "name"),
            AliasPath("values", 0, "value_option", "value"),
            AliasPath("values", 0, "value_text"),
        ),
    )


class _AlertOrIncident(Payload):
    """An alert or an incident. They have equivalent fields under different names."""

    id: str
    title: str = Field(validation_alias=AliasChoices("title", "name"))
    description: str = Field("", validation_alias=AliasChoices("description", "summary"))
    url: str = Field("", validation_alias=AliasChoices("source_url", "permalink"))
    status: str = Field(validation_alias=AliasChoices(AliasPath("incident_status", "category"), "status"))
    severity: str | None = Field(None, validation_alias=AliasPath("severity", "name"))
    mode: str = "standard"
    reference: str = ""
    alert_title: str | None = Field(None, validation_alias=AliasPath("creator", "alert", "title"))
    attributes: tuple[_Attribute, ...] = Field((), validation_alias=AliasChoices("attributes", "custom_field_entries"))
    created_at: OptionalTime = None
    updated_at: OptionalTime = None


def parse_request(request: WebhookRequest) -> ParsedWebhook:
    body = request.decode_json()
    event_type = _Envelope.model_validate(body).event_type
    if not event_type.startswith(("public_alert.", *_INCIDENT_EVENTS)):
        return ParsedWebhook(ignore_reason="this type of event is private or not used")
    data = body.get(event_type)
    payload = _AlertOrIncident.model_validate(data.get("incident", data) if isinstance(data, dict) else data)
    if payload.mode in ("test", "tutorial", "retrospective"):
        return ParsedWebhook(ignore_reason=f"a {payload.mode} incident")
    is_firing = payload.status in ("firing", *_ACTIVE_STATUSES)
    alert = build_alert(
        {attribute.name.lower(): attribute.value for attribute in payload.attributes if attribute.value},
        source="incidentio",
        identity=payload.id,
        episode=payload.id,
        state=AlertState.FIRING if is_firing else AlertState.RESOLVED,
        # Users rename incidents. The name of the originating alert is stable, and maps to that alert's group.
        name=payload.alert_title or payload.reference or payload.title,
        title=payload.title,
        description=payload.description,
        severity=payload.severity,
        started_at=payload.created_at,
        ended_at=None if is_firing else payload.updated_at,
        url=payload.url,
    )
    return ParsedWebhook([alert])


def verify_signature(request: WebhookRequest, context: SignatureContext) -> bool:
    """Verify the Standard Webhooks signature, which covers the message id, the timestamp and the body."""
    message_id = request.headers.get("webhook-id", "")
    timestamp = request.headers.get("webhook-timestamp", "")
    candidates = request.headers.get("webhook-signature", "").split()
    expected = compute_standard_signature(context.secret, message_id, timestamp, request.body)
    return is_recent(timestamp, context.now) and matches_any_signature(expected, candidates)


RECEIVER = Receiver(parse_request, verify_signature, validate_secret=validate_signing_secret)
