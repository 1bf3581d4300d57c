"""Generates telemetry for a synthetic system with propagating faults, and writes it as an incident directory."""

import asyncio
import json
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from pathlib import Path

import numpy as np
import polars as pl

from ruleout.config.settings import Settings
from ruleout_cli.bootstrap.lifecycle import run_in_process
from ruleout_cli.client.local import LocalClient

ONSET = datetime(2026, 3, 12, 10, 0, tzinfo=UTC)
STEP_SECONDS, BASELINE_STEPS, INCIDENT_STEPS = 15, 60, 20
CALLS = (("web", "cart"), ("cart", "rates"), ("web", "search"), ("search", "index"), ("web", "orders"))


def from_onset(seconds):
    return ONSET + timedelta(seconds=float(seconds))


@dataclass
class IncidentBuilder:
    """Builds incident telemetry.

    Each fault starts at `ONSET`, and callers inherit their callees' delays and failures.
    """

    calls: tuple = CALLS
    seed: int = 0
    alert_delay_seconds: float = 30
    service: str | None = "web"
    namespace: str | None = None
    """If set, next steps assume Kubernetes."""
    topology: bool = True
    uninstrumented_components: tuple = ()
    """Components that emit no telemetry."""
    delays: dict = field(default_factory=dict)
    failures: dict = field(default_factory=dict)
    factors: dict = field(default_factory=dict)
    """Multipliers that apply from the onset, keyed by (component, metric)."""
    series: list = field(default_factory=list)
    logs: list = field(default_factory=list)
    changes: list = field(default_factory=list)
    spans: list = field(default_factory=list)

    @property
    def components(self):
        return sorted({name for call in self.calls for name in call})

    def get_callees(self, component):
        return [callee for caller, callee in self.calls if caller == component]

    def sum_over_callees(self, amounts, component, visited=()):
        callee_sums = (
            self.sum_over_callees(amounts, callee, (*visited, component))
            for callee in self.get_callees(component)
            if callee not in visited
        )
        return amounts.get(component, 0) + sum(callee_sums)

    def add_series(self, component, metric, values, instance=None):
        self.series += [
            (from_onset((step - BASELINE_STEPS) * STEP_SECONDS), component, metric, float(value), instance)
            for step, value in enumerate(values)
            if value is not None
        ]

    def add_logs(self, component, message, seconds, level="error", trace_id=None):
        self.logs += [
            (from_onset(second), component, message.format(n=n), level, trace_id) for n, second in enumerate(seconds)
        ]

    def add_routine_logs(self, *components):
        for component in components:
            self.add_logs(component, "handled request {n} in 4 ms", range(-900, 300, 5), "info")

    def add_traces(self, own_ms=None, transit_ms=None, stops_after=None, failing=()):
        """Add one trace per second through the whole call tree.

        The arguments name components and apply from the onset.
        """
        rng = np.random.default_rng(self.seed)

        def add_span(component, trace_id, parent, start, is_faulty):
            span, row = f"s{len(self.spans)}", len(self.spans)
            self.spans.append(None)
            elapsed_ms = 4 * rng.lognormal(0, 0.1) + is_faulty * (own_ms or {}).get(component, 0)
            failed = is_faulty and component in failing
            for callee in self.get_callees(component):
                call_span, call_row, call_start = f"s{len(self.spans)}", len(self.spans), start + elapsed_ms / 1000
                self.spans.append(None)
                network_ms = rng.lognormal(0, 0.1) + is_faulty * sum(
                    (transit_ms or {}).get(name, 0) for name in (component, callee)
                )
                callee_ms, callee_failed = add_span(
                    callee, trace_id, call_span, call_start + network_ms / 2000, is_faulty
                )
                self.spans[call_row] = (
                    from_onset(call_start),
                    component,
                    f"call {callee}",
                    trace_id,
                    call_span,
                    span,
                    callee_ms + network_ms,
                    callee_failed,
                )
                elapsed_ms, failed = elapsed_ms + callee_ms + network_ms, failed or callee_failed
                if is_faulty and (stops_after or {}).get(component) == callee:
                    break
            self.spans[row] = (from_onset(start), component, "handle", trace_id, span, parent, elapsed_ms, failed)
            return elapsed_ms, failed

        for second in range(-180, 90):
            add_span("web", f"t{second}", None, second, second >= 0)

    def build_metrics(self):
        rng = np.random.default_rng(self.seed)
        in_incident = np.arange(BASELINE_STEPS + INCIDENT_STEPS) >= BASELINE_STEPS
        generated = IncidentBuilder()
        for component in (name for name in self.components if name not in self.uninstrumented_components):
            latency = self.sum_over_callees(dict.fromkeys(self.components, 10), component)
            delay = self.sum_over_callees(self.delays, component)
            levels = {
                "latency_p50_ms": latency + in_incident * delay,
                "latency_p95_ms": 2 * latency + in_incident * delay,
                "errors_per_second": in_incident * self.sum_over_callees(self.failures, component),
                "requests_per_second": 40,
                "cpu_cores": 0.3,
                "memory_bytes": 2e8,
                "open_connections": 20,
            }
            for metric, level in levels.items():
                factor = np.where(in_incident, self.factors.get((component, metric), 1), 1)
                generated.add_series(component, metric, level * factor * rng.lognormal(0, 0.04, len(in_incident)))
        return generated.series + self.series

    def write(self, directory: Path, metrics=True) -> Path:
        directory.mkdir(parents=True, exist_ok=True)
        incident = {
            "title": "Alert",
            "service": self.service,
            "namespace": self.namespace,
            "started_at": from_onset(self.alert_delay_seconds).isoformat(),
        }
        (directory / "incident.json").write_text(json.dumps(incident))
        tables = {
            "metrics": (self.build_metrics() if metrics else self.series, "time component metric value instance"),
            "logs": (self.logs, "time component message level trace_id"),
            "spans": (self.spans, "time component operation trace_id span_id parent_id duration_ms error"),
            "changes": (self.changes, "time component kind summary"),
            "topology": (self.calls if self.topology else (), "caller callee"),
        }
        for name, (rows, columns) in tables.items():
            if rows:
                table = pl.DataFrame(list(rows), columns.split(), orient="row", infer_schema_length=None)
                if name in ("changes", "topology"):
                    table.write_csv(directory / f"{name}.csv")
                else:
                    table.write_parquet(directory / f"{name}.parquet")
        return directory


def run_investigation(path: Path, data_directory: Path):
    """Investigate the incident at `path` through the production wiring, and return the concluded result."""

    async def investigate_incident():
        async with run_in_process(Settings(data=data_directory)) as ruleout:
            return await LocalClient(ruleout).investigate_path(path)

    result = asyncio.run(investigate_incident())
    assert result.status == "concluded", result.error
    assert not any("could not be analysed" in blind_spot for blind_spot in result.blind_spots)
    return result


def build_step_values(before, after):
    """Return the samples of a series that is `before` until the onset and `after` from then on. None is no sample."""
    return [before] * BASELINE_STEPS + [after] * INCIDENT_STEPS
