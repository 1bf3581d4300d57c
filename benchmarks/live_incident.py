"""Load an incident directory's metrics into a real Prometheus, so that a benchmark can investigate it live."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from lab.backfill import convert_to_gauges, run_backfilled_prometheus
from lab.programs import send_request
from ruleout.model.incident import DataKind
from ruleout_gateway.formats.incident_reader import read_incident


@dataclass(frozen=True)
class LiveIncident:
    directory: Path
    service: str
    started_at: str
    prometheus_url: str
    variables: dict[str, str]
    """Environment variables that configure this Prometheus as a source."""

    def count_api_requests(self) -> float:
        """Return the number of API requests that this Prometheus has served."""
        lines = send_request(f"{self.prometheus_url}/metrics").splitlines()
        counter_lines = (
            line for line in lines if line.startswith("prometheus_http_requests_total") and 'handler="/api/' in line
        )
        return sum(float(line.split()[-1]) for line in counter_lines)

    @property
    def request_fields(self) -> dict[str, str]:
        return {"service": self.service, "started_at": self.started_at}


@contextmanager
def start_live_incident(directory: Path) -> Iterator[LiveIncident]:
    incident_data = read_incident(directory)
    service, started_at = incident_data.incident.service, incident_data.incident.started_at
    if not (service and started_at):
        raise ValueError(f"{directory} needs an incident.json with `service` and `started_at`")
    with (
        TemporaryDirectory() as work_directory,
        run_backfilled_prometheus(
            convert_to_gauges(incident_data.tables[DataKind.METRICS].iter_rows()), Path(work_directory)
        ) as url,
    ):
        # With the default rate limit, consecutive runs would measure only the limiter.
        source = {"url": url, "per_second": 10_000}
        yield LiveIncident(
            directory, service, started_at.isoformat(), url, {"RULEOUT_SOURCES": json.dumps({"prometheus": source})}
        )
