"""The rule behind an incident's alert."""

from typing import Self
from urllib.parse import parse_qs

from ruleout.model.alert import MAX_TEXT_LENGTH, Alert, Labels, Name, OptionalText
from ruleout.model.base import FrozenModel

ALERT_SERIES = "alert_expression"
"""The metric that holds the value of the alert's expression. Its labels are `alertname`, `selectors` and `adverse`."""
ADVERSE_IF_HIGH, ADVERSE_IF_LOW = "high", "low"


class AlertRule(FrozenModel):
    name: Name
    expression: OptionalText = None
    """PromQL, as the sender stated it. It is untrusted."""
    labels: Labels = {}  # noqa: RUF012  (pydantic copies defaults)
    """The labels of the alert, which include those of the series that fired."""

    @classmethod
    def from_alert(cls, alert: Alert) -> Self:
        """Return the rule of `alert`. Prometheus puts the expression in the alert's link, unless that is truncated."""
        url = alert.url if alert.url and len(alert.url) < MAX_TEXT_LENGTH else ""
        expressions = parse_qs(url.partition("?")[2]).get("g0.expr", [None])
        return cls(name=alert.name, expression=expressions[0], labels=alert.labels)
