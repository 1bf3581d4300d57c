"""Build the report of a domain analyst: the anomalous and the normal signals of its domain."""

from collections.abc import Sequence

from ruleout.messages import Correlate, Observe, Observed
from ruleout.model.analyst import Analyst
from ruleout.model.evidence import BlindSpot, Evidence, Observation, compute_evidence_id
from ruleout.model.signals import Signal
from ruleout.model.system import SystemSummary
from ruleout_agents.model.findings_index import FindingsIndex, get_anomaly_sort_key
from ruleout_agents.model.measurement import ANOMALY_THRESHOLD, NOISE_THRESHOLD, Measurement, to_datetime
from ruleout_agents.system.summary import summarize_system

MAX_OBSERVATION_COUNT = 40
MAX_OBSERVATIONS_PER_SIGNAL = 12
"""Prevents one symptom on many affected components from displacing the rare signal that is the cause."""
MAX_EXAMINED_COUNT = 200
HEALTH_SIGNALS = (Signal.LATENCY, Signal.ERRORS, Signal.AVAILABILITY)
"""Only these signals can show that a component is unaffected. Normal logs or CPU usage cannot."""
MAX_SUMMARY_COMPONENT_COUNT = 50
MAX_CALL_EDGE_COUNT = 200
THRESHOLD_BY_ATTEMPT = (ANOMALY_THRESHOLD, 2 * NOISE_THRESHOLD, NOISE_THRESHOLD)
"""Minimum anomaly score by attempt. It decreases each time that every hypothesis is refuted."""


def build_report(
    task: Observe | Correlate, domain: Analyst, findings: FindingsIndex, blind_spots: Sequence[BlindSpot]
) -> Observed:
    threshold = THRESHOLD_BY_ATTEMPT[min(task.attempt, len(THRESHOLD_BY_ATTEMPT)) - 1]
    anomalies: list[Measurement] = []
    normal_observations: list[Observation] = []
    examined_components: set[str] = set()
    for signal in sorted(signal for signal in findings.measured_signals if signal.domain is domain):
        measurements = findings.get_strongest_per_component(signal)
        anomalies += [
            measurement
            for measurement in measurements[:MAX_OBSERVATIONS_PER_SIGNAL]
            if measurement.anomaly_score >= threshold
        ]
        if normal_measurements := [
            measurement for measurement in measurements if measurement.anomaly_score < threshold
        ]:
            normal_observations.append(_build_normal_observation(signal, normal_measurements, len(measurements)))
        if signal in HEALTH_SIGNALS:
            examined_components.update(
                findings.resolve_alias(measurement.component) for measurement in normal_measurements
            )
    anomalous_observations = [
        Observation(
            signal=measurement.signal,
            component=findings.resolve_alias(measurement.component),
            strength=round(measurement.anomaly_score, 4),
            onset=to_datetime(measurement.onset),
            evidence=measurement.to_evidence(),
        )
        for measurement in sorted(anomalies, key=get_anomaly_sort_key)[:MAX_OBSERVATION_COUNT]
    ]
    if findings.alerting_resource_anomaly:
        examined_components.discard(findings.resolve_alias(findings.alerting_resource_anomaly.component))
    healthy_components = sorted(
        examined_components - findings.symptoms.keys(),
        key=lambda component: (component != findings.alerting_service, component),
    )
    return Observed(
        investigation=task.investigation,
        round=task.round,
        analyst=domain,
        observations=(*anomalous_observations, *normal_observations),
        examined=tuple(healthy_components[:MAX_EXAMINED_COUNT]),
        calls=_select_call_edges(findings) if domain is Analyst.DEPENDENCIES else (),
        system=_summarize_system(findings) if domain is Analyst.DEPENDENCIES else None,
        blind_spots=tuple(blind_spots),
    )


def _summarize_system(findings: FindingsIndex) -> SystemSummary:
    relevant_components = {*findings.anomalous_components, *filter(None, [findings.alerting_service])}
    return summarize_system(findings.system, relevant_components, MAX_SUMMARY_COMPONENT_COUNT)


def _select_call_edges(findings: FindingsIndex) -> tuple[tuple[str, str], ...]:
    """Return up to `MAX_CALL_EDGE_COUNT` edges, preferring those of symptomatic or alerting components."""
    calls = [
        (caller, callee)
        for caller in sorted(findings.graph.components)
        for callee in findings.graph.get_callees(caller)
    ]
    calls.sort(
        key=lambda call: (
            -sum(component in findings.symptoms or component == findings.alerting_service for component in call)
        )
    )
    return tuple(calls[:MAX_CALL_EDGE_COUNT])


def _build_normal_observation(
    signal: Signal, normal_measurements: list[Measurement], component_count: int
) -> Observation:
    coverage_text = (
        "the one component" if component_count == 1 else f"{len(normal_measurements)} of {component_count} components"
    )
    summary = f"No unusual {signal.label} on {coverage_text} measured"
    source = ", ".join(sorted({measurement.source for measurement in normal_measurements}))
    query = f"every series of {signal.label}, against its own baseline"
    evidence = Evidence(id=compute_evidence_id(source, query, summary), summary=summary, source=source, query=query)
    return Observation(signal=signal, component=None, evidence=evidence)
