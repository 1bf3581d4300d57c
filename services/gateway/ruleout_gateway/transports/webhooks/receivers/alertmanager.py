"""Parse webhooks from Alertmanager."""

from ruleout_gateway.transports.webhooks.alertmanager_format import parse_alert_group
from ruleout_gateway.transports.webhooks.model import ParsedWebhook, Receiver, WebhookRequest


def parse_request(request: WebhookRequest) -> ParsedWebhook:
    return parse_alert_group("alertmanager", request)


RECEIVER = Receiver(parse_request)
