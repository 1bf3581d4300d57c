"""Compute how much of one component's added latency or errors another component accounts for."""

from ruleout.model.signals import Signal
from ruleout_agents.model.findings_index import FindingsIndex, cache_per_index
from ruleout_agents.model.measurement import Measurement

MAX_CALLS_PER_REQUEST = 20


def compute_explained_fraction(
    findings: FindingsIndex, source: str, symptom: Measurement
) -> tuple[float, Measurement] | None:
    """Return the fraction of the increase in `symptom` that `source` explains, and the measurement on `source`.

    Return None if `source` has no comparable measurement or `symptom` did not increase.
    """
    comparable = findings.get_comparable(source, symptom)
    if comparable is None or symptom.delta <= 0:
        return None
    # Error counts add up directly. Error ratios and latencies are multiplied by the calls per request.
    is_count = symptom.signal is Signal.ERRORS and symptom.unit != "%"
    calls = 1.0 if is_count else estimate_calls_per_request(findings, source, findings.resolve_alias(symptom.component))
    # Callers observe the transit time to a component as part of its latency.
    transit_times = [
        measurement
        for measurement in findings.get_measurements(source, Signal.NETWORK_DELAY)
        if measurement.source == comparable.source and measurement.unit == comparable.unit
        if measurement.is_anomalous and measurement.peer in findings.graph.get_callers(source)
    ]
    comparable = max((comparable, *transit_times), key=lambda measurement: measurement.delta)
    return (max(comparable.delta, 0) * calls / symptom.delta if comparable.anomaly_score > 0 else 0.0), comparable


@cache_per_index
def estimate_calls_per_request(findings: FindingsIndex, callee: str, caller: str) -> float:
    """Return the ratio of the traffic of `callee` to that of `caller`, or 1 if it is unknown."""
    for caller_traffic in findings.get_measurements(caller, Signal.TRAFFIC):
        callee_traffic = findings.get_comparable(callee, caller_traffic)
        if callee_traffic is None:
            continue
        if callee_traffic.after and caller_traffic.after:
            return min(callee_traffic.after / caller_traffic.after, MAX_CALLS_PER_REQUEST)
        # A component too slow to complete any request reports no traffic, so fall back to the baseline rates.
        if callee_traffic.before and caller_traffic.before:
            return min(callee_traffic.before / caller_traffic.before, MAX_CALLS_PER_REQUEST)
    return 1.0


def find_caller_retries(findings: FindingsIndex, component: str) -> Measurement | None:
    """Return an anomalous retry measurement on a caller of `component`. Retry load is an effect, not a cause."""
    retries = (findings.get_strongest(caller, (Signal.RETRIES,)) for caller in findings.graph.get_callers(component))
    return next((measurement for measurement in retries if measurement and measurement.is_anomalous), None)
