"""Infer the availability of backends from the health checks of their proxy."""

from collections.abc import Iterator
from dataclasses import replace

from ruleout.model.signals import Signal
from ruleout_agents.correlation.reattribution import is_misrouted
from ruleout_agents.features.metrics.classification import classify_metric
from ruleout_agents.model.findings_index import FindingsIndex
from ruleout_agents.model.measurement import Measurement

_DEGRADATION_SIGNALS = {Signal.UPSTREAM_ERROR: Signal.ERRORS, Signal.CLIENT_LATENCY: Signal.LATENCY}


def infer_backend_measurements(findings: FindingsIndex) -> Iterator[Measurement]:
    """Yield each health check as the availability of its backend.

    A backend that passes all checks answers for itself, so the proxy's view replaces the metrics that it lacks.
    """
    for proxy in findings.components:
        checks_by_backend: dict[str, list[Measurement]] = {}
        for backend, measurement in _iter_peer_measurements(findings, proxy, Signal.UPSTREAM_ERROR):
            classification = classify_metric(measurement.subject)
            if classification.definition and classification.definition.role == "peer_up":
                checks_by_backend.setdefault(backend, []).append(measurement)
                if measurement.is_anomalous and is_misrouted(findings, measurement, backend):
                    continue
                yield replace(
                    _move_measurement(measurement, backend, Signal.AVAILABILITY), instance=classification.peer_instance
                )
        for proxy_signal, signal in _DEGRADATION_SIGNALS.items():
            for backend, measurement in _iter_peer_measurements(findings, proxy, proxy_signal):
                checks = checks_by_backend.get(backend, [])
                is_passing = checks and not any(check.is_anomalous or check is measurement for check in checks)
                if is_passing and not findings.get_measurements(backend, signal):
                    yield _move_measurement(measurement, backend, signal)


def _iter_peer_measurements(findings: FindingsIndex, proxy: str, signal: Signal) -> Iterator[tuple[str, Measurement]]:
    for measurement in findings.get_measurements(proxy, signal):
        peer = classify_metric(measurement.subject).peer if measurement.metric_name else None
        if peer and (
            backend := findings.resolve_alias(findings.system.resolve_peer(peer))
        ) in findings.graph.get_callees(proxy):
            yield backend, measurement


def _move_measurement(measurement: Measurement, backend: str, signal: Signal) -> Measurement:
    return replace(
        measurement, component=backend, signal=signal, peer=measurement.component, custom_summary=measurement.summary
    )
