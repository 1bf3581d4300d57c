"""Separate the failures of exporters, scrapes and probes from those of the services that they observe."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from ruleout.model.signals import Signal
from ruleout.model.system import Role
from ruleout_agents.checks.monitoring import PROBE_METRIC, is_monitoring_outage
from ruleout_agents.features.metrics.metadata import SCRAPE_METRIC
from ruleout_agents.model.findings_index import FindingsIndex
from ruleout_agents.model.measurement import Measurement
from ruleout_agents.model.system import SystemModel

_SIGNALS_BY_PROBE_METRIC = {PROBE_METRIC: Signal.AVAILABILITY, "probe_duration_seconds": Signal.LATENCY}


def classify_monitoring_measurements(measurements: Iterable[Measurement], system: SystemModel) -> Iterator[Measurement]:
    """Yield `measurements`, with the signals that those of probes and exporters have.

    A probe is filed under its target. Of an exporter, which serves no request, only an outage matters.
    """
    exporters = {name for name, profile in system.profiles.items() if profile.role is Role.MONITORING}
    for measurement in measurements:
        if measurement.component not in exporters or measurement.signal is Signal.SCRAPE_FAILURE:
            signal = _SIGNALS_BY_PROBE_METRIC.get(measurement.subject.partition("{")[0])
            yield replace(measurement, signal=signal) if signal else measurement
        elif measurement.signal is Signal.AVAILABILITY:
            yield replace(measurement, signal=Signal.SCRAPE_FAILURE)


def infer_scrape_failures(findings: FindingsIndex) -> Iterator[Measurement]:
    """Yield a scrape failure for each failed scrape or probe that may not be an outage of the component."""
    for outage in findings.get_strongest_per_component(Signal.AVAILABILITY):
        component = findings.resolve_alias(outage.component)
        failures = (item for item in findings.get_measurements(component, Signal.AVAILABILITY) if item.is_anomalous)
        failure = next((item for item in failures if is_monitoring_outage(item) and not item.is_missing_data), None)
        if failure and _has_independent_evidence(findings, component, failure):
            yield replace(failure, signal=Signal.SCRAPE_FAILURE)


def _has_independent_evidence(findings: FindingsIndex, component: str, failure: Measurement) -> bool:
    """Return whether an observer other than that of `failure` measures whether `component` serves."""
    if failure.metric_name == PROBE_METRIC:
        return bool(findings.get_measurements(component, Signal.TRAFFIC))
    availabilities = findings.get_measurements(component, Signal.AVAILABILITY)
    # Callers and probes do not notice the loss of one replica among several.
    if any(
        item.metric_name == SCRAPE_METRIC and item.instance and not _is_down(item, availabilities)
        for item in availabilities
    ):
        return False
    return any(item.metric_name != SCRAPE_METRIC and not item.is_anomalous for item in availabilities)


def _is_down(availability: Measurement, availabilities: Iterable[Measurement]) -> bool:
    return any(item.is_anomalous and item.query == availability.query for item in availabilities)
