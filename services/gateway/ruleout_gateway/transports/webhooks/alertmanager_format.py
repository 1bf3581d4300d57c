"""Parse a request in Alertmanager's webhook format. Grafana can post to either receiver."""

from ruleout_gateway.formats.alerts.alertmanager import GroupPayload, convert_alerts
from ruleout_gateway.transports.webhooks.model import ParsedWebhook, WebhookRequest


def parse_alert_group(source: str, request: WebhookRequest) -> ParsedWebhook:
    """Parse the alerts in `request`, and attribute them to `source`.

    The group's status is ignored: it summarizes only the alerts that remain after truncation.
    """
    group = GroupPayload.model_validate(request.decode_json())
    if alerts := convert_alerts(source, group):
        return ParsedWebhook(alerts, truncated_count=group.truncatedAlerts)
    return ParsedWebhook(ignore_reason="a test or a heartbeat" if group.alerts else "no alerts")
