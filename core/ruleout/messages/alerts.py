"""Alerts and their grouping."""

from ruleout.messages.base import Message
from ruleout.model.alert import Alert, Name, OptionalTime


class AlertReceived(Message, topic="alerts"):
    """The public entry point for alerts. Grouping assigns each alert to an investigation."""

    investigation: str = ""
    alerts: tuple[Alert, ...]
    unlisted: int = 0
    """The count of alerts that the sender omitted from this notification."""
    at: OptionalTime = None
    """The time of receipt, which is the default for an alert's missing timestamps."""
    sender: Name = "bus"

    @property
    def key(self) -> str:
        return "received"


class AlertsGrouped(Message, topic="groups"):
    """The alerts of this investigation changed."""
