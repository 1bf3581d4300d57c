"""Parse plain JSON from any program: one alert or a list of alerts."""

from ruleout_gateway.transports.webhooks.generic_format import parse_alert
from ruleout_gateway.transports.webhooks.model import ParsedWebhook, Receiver, WebhookRequest


def parse_request(request: WebhookRequest) -> ParsedWebhook:
    body = request.decode_json()
    items = body if isinstance(body, list) else [body]
    alerts = [alert for fields in items if (alert := parse_alert("generic", fields))]
    return ParsedWebhook(alerts, ignore_reason=None if alerts else "a test, or no alerts")


RECEIVER = Receiver(parse_request)
