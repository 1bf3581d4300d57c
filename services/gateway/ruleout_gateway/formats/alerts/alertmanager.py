"""Parse Alertmanager's webhook format with Grafana's extensions."""

from pydantic import Field

from ruleout.model.alert import Alert, AlertState, OptionalTime
from ruleout.model.fingerprint import compute_fingerprint
from ruleout_gateway.formats.alerts.labels import build_alert
from ruleout_gateway.formats.alerts.payload import Payload

_HEARTBEAT_ALERT_NAMES = ("Watchdog", "DeadMansSwitch", "InfoInhibitor")
_LAPSED_STATE_REASONS = ("MissingSeries", "Paused", "RuleDeleted", "Updated")
_DATA_SOURCE_ALERT_TITLES = {"DatasourceNoData": "No data", "DatasourceError": "Query failed"}


class _Alert(Payload):
    status: str = "firing"
    labels: dict[str, str]
    annotations: dict[str, str] = Field(default_factory=dict)
    startsAt: OptionalTime = None
    endsAt: OptionalTime = None
    generatorURL: str = ""


class GroupPayload(Payload):
    alerts: list[_Alert]
    truncatedAlerts: int = Field(default=0, ge=0, lt=2**31)


def convert_alerts(source: str, group: GroupPayload) -> list[Alert]:
    """Return the alerts in `group`, attributed to `source`, except tests and heartbeats."""
    return [_convert_alert(source, alert) for alert in group.alerts if not _is_test_alert(alert.labels)]


def _is_test_alert(labels: dict[str, str]) -> bool:
    name = labels.get("alertname")
    return name in _HEARTBEAT_ALERT_NAMES or (name == "TestAlert" and labels.get("instance") == "Grafana")


def _convert_alert(source: str, payload: _Alert) -> Alert:
    name = payload.labels.get("alertname") or "Unnamed alert"
    annotations = payload.annotations
    summary = annotations.get("summary", "").strip()
    title = f"{name}: {summary}" if summary else name
    if name in _DATA_SOURCE_ALERT_TITLES and (rule := payload.labels.get("rulename")):
        # The summary describes a threshold breach, which did not occur.
        name, title = rule, f"{_DATA_SOURCE_ALERT_TITLES[name]}: {rule}"
    state = AlertState.FIRING
    if payload.status == "resolved":
        has_lapsed = annotations.get("grafana_state_reason") in _LAPSED_STATE_REASONS
        state = AlertState.LAPSED if has_lapsed else AlertState.RESOLVED
    return build_alert(
        payload.labels,
        source=source,
        identity=compute_fingerprint(payload.labels),
        episode=payload.startsAt and payload.startsAt.isoformat(),
        state=state,
        name=name,
        title=title,
        description=annotations.get("description") or annotations.get("message"),
        started_at=payload.startsAt,
        ended_at=None if state is AlertState.FIRING else payload.endsAt,
        url=payload.generatorURL,
    )
