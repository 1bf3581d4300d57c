"""Latency checks. Latency is additive, so an increase that a callee explains is a symptom, not a cause."""

from ruleout.model.signals import SATURATION_SIGNALS, Signal
from ruleout_agents.checks.attribution import compute_explained_fraction, estimate_calls_per_request
from ruleout_agents.checks.callees import build_healthy_callees_result
from ruleout_agents.features.metrics.classification import classify_metric
from ruleout_agents.model.findings_index import FindingsIndex, cache_per_index
from ruleout_agents.model.measurement import NOISE_THRESHOLD, Measurement, format_number
from ruleout_agents.model.mechanism import CheckContext, CheckResult, FailureScope, Prediction, make_held, make_refuted

MIN_EXPLAINED_FRACTION = 0.4
"""The fraction of a latency increase that a callee must explain. Percentiles are not exactly additive."""
REPEATED_CALL_FACTOR, MIN_MAGNITUDE_RATIO = 4, 0.8
"""The slowest requests call a callee many times, so a similar magnitude compensates for a smaller delta."""
MIN_UNMAPPED_MAGNITUDE_RATIO = 1.15
DOMINANCE_FACTOR = 20
MAX_COMMON_PERCENTILE = 95
"""Latency at a higher percentile is rare enough to leave a caller unaffected."""
MIN_CLEAR_SCORE = 0.45
BLOCKING_SIGNALS = (
    Signal.CALLS_FAILING,
    Signal.CPU,
    Signal.LOCKS,
    Signal.QUERY_LATENCY,
    Signal.CONNECTION_LIMIT,
    Signal.DISK_FULL,
    *sorted(SATURATION_SIGNALS),
)
MIN_BLOCKING_SCORE_RATIO = 0.75
MIN_SLOW_CALLEE_FRACTION, MIN_SLOW_CALLEE_COUNT = 0.7, 3


def expect_no_blocking_callee() -> Prediction:
    def check_prediction(context: CheckContext) -> CheckResult | None:
        latency = context.findings.get_strongest(context.component, (Signal.LATENCY,))
        if latency is None or not latency.is_anomalous:
            return None
        refutation = find_blocking_callee(context.findings, context.component)
        return refutation or build_healthy_callees_result(context, (Signal.LATENCY,), "slowed enough to account for it")

    return Prediction("Nothing that {component} calls accounts for its delay", check_prediction)


def expect_all_callers_slowed() -> Prediction:
    def check_prediction(context: CheckContext) -> CheckResult | None:
        findings, component = context.findings, context.component
        latency = findings.get_strongest(component, (Signal.LATENCY,))
        if latency is None or not latency.is_anomalous:
            return None
        for caller in findings.graph.get_callers(component):
            if is_slowing_callees(findings, caller):
                return make_refuted(f"nearly all that {caller} calls got as slow at once", latency)
        if len(findings.graph.get_callers(component)) < 2:
            return None
        if caller_latency := _find_unaffected_caller(findings, latency):
            return make_refuted(f"{caller_latency.component} calls it too, and did not slow down", caller_latency)
        return make_held("no caller is untouched by a delay that it should have felt", latency)

    return Prediction("The delay goes with {component}, whoever calls it", check_prediction, FailureScope.COMPONENT)


@cache_per_index
def find_blocking_callee(findings: FindingsIndex, component: str) -> CheckResult | None:
    """Return a refutation if a callee explains the latency increase of `component`, else None."""
    latencies = findings.get_measurements(component, Signal.LATENCY)
    if not latencies or not latencies[0].is_anomalous or is_slowing_callees(findings, component):
        return None
    strong_latencies = [latency for latency in latencies if latency.anomaly_score >= latencies[0].anomaly_score / 2]
    for latency in strong_latencies:
        mapped_latency = _find_explaining_callee(findings, component, latency)
        if callee_latency := mapped_latency or _find_explaining_unmapped_component(findings, component, latency):
            delta_text = (
                f"{format_number(callee_latency.delta, latency.unit)} against its "
                f"own {format_number(latency.delta, latency.unit)}"
            )
            verb = "waits" if mapped_latency else "seems to wait"
            return make_refuted(
                f"it {verb} for {callee_latency.component}, which gained {delta_text}", latency, callee_latency
            )
    # A database or an external service often has no comparable latency measurement.
    unresponsive_callees = (
        findings.resolve_alias(measurement.component)
        for measurement in findings.get_strongest_per_component(Signal.CALLS_FAILING)
        if measurement.peer == component
    )
    for name in (*findings.graph.get_callees(component), *unresponsive_callees):
        blocking_anomaly = (
            None if findings.get_comparable(name, latencies[0]) else findings.get_strongest(name, BLOCKING_SIGNALS)
        )
        if blocking_anomaly and blocking_anomaly.anomaly_score >= max(
            MIN_BLOCKING_SCORE_RATIO * latencies[0].anomaly_score, MIN_CLEAR_SCORE
        ):
            return make_refuted(f"it waits for {name} ({blocking_anomaly.summary})", latencies[0], blocking_anomaly)
    return None


def _find_explaining_callee(findings: FindingsIndex, component: str, latency: Measurement) -> Measurement | None:
    callers = findings.graph.get_callers(component)
    is_inbound_link_slow = any(
        measurement.is_anomalous and measurement.peer in callers
        for measurement in findings.get_measurements(component, Signal.NETWORK_DELAY)
    )

    def is_explanation(fraction: float, callee_latency: Measurement) -> bool:
        if not callee_latency.is_anomalous or (is_inbound_link_slow and callee_latency.peer == component):
            return False
        adjusted_fraction = _adjust_for_repeated_calls(fraction, callee_latency, latency)
        return adjusted_fraction >= MIN_EXPLAINED_FRACTION and not _find_unaffected_caller(findings, callee_latency)

    attributions = (
        compute_explained_fraction(findings, name, latency)
        for name in findings.graph.get_downstream(component)
        if name in findings.anomalous_components
    )
    return max(
        (pair[1] for pair in attributions if pair and is_explanation(*pair)), key=lambda pair: pair.delta, default=None
    )


def _find_explaining_unmapped_component(
    findings: FindingsIndex, component: str, latency: Measurement
) -> Measurement | None:
    """Return a latency outside the call graph that explains `latency`, or None.

    A callee is faster than its caller, so the same delta has a larger magnitude on the callee.
    """
    is_in_graph = component in findings.graph

    def is_explanation(candidate: Measurement) -> bool:
        is_deeper = (
            candidate.magnitude > latency.magnitude * (MIN_UNMAPPED_MAGNITUDE_RATIO if is_in_graph else 1)
            and candidate.component != findings.alerting_service
        )
        is_downstream = is_deeper or (component == findings.alerting_service and not is_in_graph)
        return (
            is_downstream
            and candidate.anomaly_score >= MIN_CLEAR_SCORE
            and _adjust_for_repeated_calls(0, candidate, latency) >= MIN_EXPLAINED_FRACTION
        )

    candidates = (
        findings.get_comparable(name, latency)
        for name in findings.symptoms
        if name != component and not (is_in_graph and name in findings.graph)
    )
    return max(
        (measurement for measurement in candidates if measurement and is_explanation(measurement)),
        key=lambda measurement: measurement.magnitude,
        default=None,
    )


def _adjust_for_repeated_calls(fraction: float, callee_latency: Measurement, latency: Measurement) -> float:
    factor = REPEATED_CALL_FACTOR if callee_latency.magnitude >= MIN_MAGNITUDE_RATIO * latency.magnitude else 1
    return max(fraction, callee_latency.delta / latency.delta) * factor


def _find_unaffected_caller(findings: FindingsIndex, latency: Measurement) -> Measurement | None:
    """Return the normal latency of a caller that `latency` would have dominated if it affected all callers."""
    callee = findings.resolve_alias(latency.component)
    callers = findings.graph.get_callers(callee)
    if len(callers) < 2 or (classify_metric(latency.subject).percentile or 0) > MAX_COMMON_PERCENTILE:
        return None
    for caller in callers:
        caller_latency = findings.get_comparable(caller, latency)
        if caller_latency and caller_latency.anomaly_score < NOISE_THRESHOLD and caller not in findings.symptoms:
            expected_delta = latency.delta * min(1, estimate_calls_per_request(findings, callee, caller))
            if expected_delta > DOMINANCE_FACTOR * max(caller_latency.before or 0, caller_latency.after or 0):
                return caller_latency
    return None


@cache_per_index
def is_slowing_callees(findings: FindingsIndex, component: str) -> bool:
    """Return whether most callees of `component` slowed together, which implicates their common caller."""
    latency = findings.get_strongest(component, (Signal.LATENCY,))
    if latency is None or not latency.is_anomalous:
        return False
    callee_latencies = [
        measurement
        for name in findings.graph.get_callees(component)
        if (measurement := findings.get_comparable(name, latency))
    ]
    slow_latencies = [measurement for measurement in callee_latencies if measurement.anomaly_score >= MIN_CLEAR_SCORE]
    if len(slow_latencies) < max(MIN_SLOW_CALLEE_COUNT, MIN_SLOW_CALLEE_FRACTION * len(callee_latencies)):
        return False
    min_delta, *_, max_delta = sorted(measurement.delta for measurement in slow_latencies)
    return max_delta < 2 * MIN_EXPLAINED_FRACTION * latency.delta and max_delta < DOMINANCE_FACTOR * min_delta
