"""Parse and verify webhooks from an uptime monitor."""

from ruleout.model.alert import AlertState, OptionalTime
from ruleout_gateway.formats.alerts.labels import build_alert
from ruleout_gateway.formats.alerts.payload import Payload
from ruleout_gateway.transports.webhooks.model import ParsedWebhook, Receiver, SignatureContext, WebhookRequest
from ruleout_gateway.transports.webhooks.signatures import compute_hmac_hex, matches_any_signature


class _Check(Payload):
    name: str
    up: bool
    at: OptionalTime = None


def parse_request(request: WebhookRequest) -> ParsedWebhook:
    check = _Check.model_validate(request.decode_json())
    alert = build_alert(
        {"service": check.name},
        source="pinger",
        identity=check.name,
        name=f"{check.name} is unreachable",
        state=AlertState.RESOLVED if check.up else AlertState.FIRING,
        started_at=None if check.up else check.at,
        ended_at=check.at if check.up else None,
    )
    return ParsedWebhook([alert])


def verify_signature(request: WebhookRequest, context: SignatureContext) -> bool:
    expected = compute_hmac_hex(context.secret, request.body)
    return matches_any_signature(expected, [request.headers.get("x-pinger-signature", "")])


RECEIVER = Receiver(parse_request, verify_signature)
