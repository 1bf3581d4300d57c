"""Compare the alert's time with the time range of an incident's files."""

from dataclasses import replace
from datetime import datetime

from ruleout.model.incident import DataKind
from ruleout_gateway.formats.incident_data import IncidentData, InputProblem

_TELEMETRY_KINDS = (DataKind.METRICS, DataKind.LOGS, DataKind.SPANS)


def add_time_zone_warning(incident_data: IncidentData) -> IncidentData:
    """Return `incident_data`, with a warning if all its telemetry is later than the alert."""
    alert_time = incident_data.incident.started_at
    first_times = (table["time"].min() for kind, table in incident_data.tables.items() if kind in _TELEMETRY_KINDS)
    first_time = min((time for time in first_times if isinstance(time, datetime)), default=None)
    if alert_time is None or first_time is None or first_time <= alert_time:
        return incident_data
    warning = InputProblem.create_warning(
        f"all data lies after the alert: it begins at {first_time:%F %T} UTC, and the alert fired at "
        f"{alert_time:%F %T} UTC. Check the time zones; a time without an offset is read as UTC"
    )
    return replace(incident_data, problems=(*incident_data.problems, warning))
