"""Parse Opsgenie alert actions."""

from pydantic import Field

from ruleout.model.alert import AlertState, OptionalTime
from ruleout_gateway.formats.alerts.labels import build_alert, parse_tags
from ruleout_gateway.formats.alerts.payload import Payload
from ruleout_gateway.transports.webhooks.model import ParsedWebhook, Receiver, WebhookRequest

_STATES = {"Create": AlertState.FIRING, "Close": AlertState.RESOLVED, "Delete": AlertState.LAPSED}
_NS_PER_MS = 1_000_000


class _Action(Payload):
    action: str


class _Alert(Payload):
    alertId: str
    message: str
    description: str = ""
    entity: str = ""
    priority: str = ""
    tags: tuple[str, ...] = ()
    details: dict[str, str] = Field(default_factory=dict)
    createdAt: OptionalTime = None
    updatedAt: int = 0


def parse_request(request: WebhookRequest) -> ParsedWebhook:
    body = request.decode_json()
    if (state := _STATES.get(_Action.model_validate(body).action)) is None:
        return ParsedWebhook(ignore_reason="this action is not used")
    payload = _Alert.model_validate(body.get("alert"))
    tags = parse_tags(payload.tags)
    alert = build_alert(
        payload.details | tags,
        source="opsgenie",
        identity=payload.alertId,
        episode=payload.alertId,
        state=state,
        name=payload.message,
        description=payload.description,
        service=tags.get("service") or payload.entity,
        severity=payload.priority,
        started_at=payload.createdAt,
        ended_at=None if state is AlertState.FIRING else payload.updatedAt // _NS_PER_MS,
    )
    return ParsedWebhook([alert])


RECEIVER = Receiver(parse_request)
