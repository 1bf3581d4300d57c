"""Parse Ruleout's generic JSON alert format."""

from typing import Any

from pydantic import AliasChoices, Field

from ruleout.model.alert import Alert, AlertState, OptionalTime
from ruleout.model.fingerprint import compute_fingerprint
from ruleout_gateway.formats.alerts.labels import build_alert
from ruleout_gateway.formats.alerts.payload import Payload

_RESOLVED_STATUSES = ("resolved", "ok", "closed", "recovered")


class _Alert(Payload):
    title: str = Field(min_length=1, validation_alias=AliasChoices("title", "name", "alertname", "summary", "message"))
    id: str = Field("", validation_alias=AliasChoices("id", "fingerprint"))
    status: str = Field("firing", validation_alias=AliasChoices("status", "state"))
    description: str = ""
    service: str = ""
    namespace: str = ""
    cluster: str = ""
    environment: str = ""
    severity: str = ""
    labels: dict[str, str] = Field(default_factory=dict)
    started_at: OptionalTime = None
    ended_at: OptionalTime = None
    url: str = ""
    test: bool = False


def parse_alert(source: str, fields: Any) -> Alert | None:
    """Return the alert that `fields` describes, attributed to `source`, or None if it is a test."""
    payload = _Alert.model_validate(fields)
    if payload.test:
        return None
    identity = (payload.title, payload.service, payload.namespace, payload.cluster, payload.environment, payload.labels)
    return build_alert(
        payload.labels,
        source=source,
        identity=compute_fingerprint(payload.id or identity),
        episode=payload.started_at and payload.started_at.isoformat(),
        state=AlertState.RESOLVED if payload.status.lower() in _RESOLVED_STATUSES else AlertState.FIRING,
        name=payload.title,
        **payload.model_dump(exclude={"title", "id", "status", "labels", "test"}),
    )
