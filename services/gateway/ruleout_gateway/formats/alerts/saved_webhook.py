"""Read a saved webhook body of Alertmanager or Grafana as an incident's alert."""

import json

from pydantic import ValidationError

from ruleout.model.alert import AlertState
from ruleout.model.alert_rule import AlertRule
from ruleout.model.incident import Incident
from ruleout_gateway.formats import limits
from ruleout_gateway.formats.alerts.alertmanager import GroupPayload, convert_alerts
from ruleout_gateway.formats.file_io import iter_text_blocks
from ruleout_gateway.formats.input_file import FileError, InputFile


def read_saved_webhook(file: InputFile) -> Incident:
    """Return the incident of the earliest alert in `file`. Firing alerts take precedence over resolved ones."""
    content = "".join(iter_text_blocks(file.path, limits.MAX_INCIDENT_JSON_BYTES))
    try:
        alerts = convert_alerts("alertmanager", GroupPayload.model_validate(json.loads(content)))
    except ValidationError as error:
        location = ".".join(map(str, error.errors()[0]["loc"]))
        raise FileError(f"is not a webhook body of Alertmanager: {location} is invalid") from None
    except ValueError as error:
        raise FileError(f"is not valid JSON: {error}") from None
    if not alerts:
        raise FileError("holds only a test or a heartbeat alert")
    alert = min(
        alerts, key=lambda alert: (alert.state is not AlertState.FIRING, not alert.started_at, alert.started_at or 0)
    )
    fields = alert.model_dump(
        include={"title", "description", "service", "namespace", "cluster", "environment", "started_at"}
    )
    return Incident(**fields, alert=AlertRule.from_alert(alert))
