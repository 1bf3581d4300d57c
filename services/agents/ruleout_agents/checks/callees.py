"""Queries on the callees of a suspected component, shared by several checks."""

from collections.abc import Collection

from ruleout.model.evidence import BlindSpot, BlindSpotKind
from ruleout.model.hypothesis import Outcome
from ruleout.model.signals import Signal
from ruleout_agents.model.findings_index import FindingsIndex
from ruleout_agents.model.measurement import Measurement
from ruleout_agents.model.mechanism import CheckContext, CheckResult, make_held, make_inconclusive, make_untested

MIN_COMPARABLE_RATIO = 0.6


def find_strongest_callee_anomaly(
    findings: FindingsIndex, component: str, signals: Collection[Signal], reference_score: float
) -> Measurement | None:
    """Return the strongest anomaly in `signals` downstream of `component`, if comparable to `reference_score`.

    Without a call graph, the alerting service is assumed to depend on every other component.
    """
    search_all = not findings.graph and component == findings.alerting_service
    names = (
        findings.anomalous_components - {component}
        if search_all
        else findings.anomalous_components.intersection(findings.graph.get_downstream(component))
    )
    measurements = (measurement for name in sorted(names) if (measurement := findings.get_strongest(name, signals)))
    strongest = max(measurements, key=lambda measurement: measurement.anomaly_score, default=None)
    return (
        strongest
        if strongest and strongest.is_anomalous and strongest.anomaly_score >= MIN_COMPARABLE_RATIO * reference_score
        else None
    )


def build_healthy_callees_result(
    context: CheckContext, signals: Collection[Signal], condition_text: str
) -> CheckResult:
    """Return the check result when no callee is at fault. It holds only if the callees have telemetry."""
    findings, component = context.findings, context.component
    if component not in findings.graph:
        return make_untested(f"what {component} depends on is not known")
    callees = findings.graph.get_callees(component)
    if not callees:
        return make_held(f"{component} calls nothing else")
    measurements = [measurement for name in callees if (measurement := findings.get_strongest(name, signals))]
    internal_measurement = findings.get_strongest(
        component, (Signal.SELF_TIME, Signal.SELF_ERRORS, Signal.EXCEPTION, Signal.NETWORK_DELAY)
    )
    uninstrumented_callees = [name for name in callees if not findings.is_visible(name)]
    if uninstrumented_callees and not (internal_measurement and internal_measurement.is_anomalous):
        text = (
            f"Visibility ends at {component}: there is no data on {', '.join(uninstrumented_callees)}, which it calls"
        )
        return CheckResult(
            Outcome.INCONCLUSIVE,
            text,
            measurements[:2],
            BlindSpot(gap=BlindSpotKind.DEPENDENCY_UNINSTRUMENTED, text=text),
        )
    if not measurements:
        return make_inconclusive(f"this is not measured on what {component} calls")
    return make_held(f"nothing that it calls {condition_text}", *measurements[:2])
