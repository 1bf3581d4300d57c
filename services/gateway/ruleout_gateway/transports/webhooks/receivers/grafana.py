"""Parse and verify webhooks from Grafana Alerting."""

from ruleout_gateway.transports.webhooks.alertmanager_format import parse_alert_group
from ruleout_gateway.transports.webhooks.model import ParsedWebhook, Receiver, SignatureContext, WebhookRequest
from ruleout_gateway.transports.webhooks.signatures import compute_hmac_hex, is_recent, matches_any_signature


def parse_request(request: WebhookRequest) -> ParsedWebhook:
    return parse_alert_group("grafana", request)


def verify_signature(request: WebhookRequest, context: SignatureContext) -> bool:
    """Verify the HMAC of the body, prefixed with a timestamp if `webhooks.grafana_timestamp_header` is set."""
    signed_bytes = request.body
    if timestamp_header := context.settings.grafana_timestamp_header:
        timestamp = request.headers.get(timestamp_header.lower(), "")
        if not is_recent(timestamp, context.now):
            return False
        signed_bytes = f"{timestamp}:".encode() + signed_bytes
    expected = compute_hmac_hex(context.secret, signed_bytes)
    return matches_any_signature(expected, [request.headers.get("x-grafana-alerting-signature", "")])


RECEIVER = Receiver(parse_request, verify_signature)
