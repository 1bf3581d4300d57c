"""Causality checks: a cause must have a propagation path to the symptoms, and must precede them."""

from collections.abc import Sequence

from ruleout.model.evidence import BlindSpot, BlindSpotKind
from ruleout.model.hypothesis import Outcome
from ruleout.model.signals import SYMPTOM_SIGNALS, Signal
from ruleout_agents.model.findings_index import CLEAR_SYMPTOM_SCORE, RESOURCE_ALERT_SIGNALS
from ruleout_agents.model.measurement import Measurement, format_time
from ruleout_agents.model.mechanism import (
    CheckContext,
    CheckResult,
    FailureScope,
    Prediction,
    make_held,
    make_inconclusive,
    make_refuted,
    make_untested,
)

IMPACT_SIGNALS = SYMPTOM_SIGNALS | {Signal.SELF_TIME, Signal.NETWORK_DELAY, Signal.CALLS_FAILING}
DEGRADATION_SIGNALS = frozenset(Signal) - {
    Signal.CHANGE,
    Signal.RESTARTS,
    Signal.HOST_LOAD,
    Signal.TRAFFIC,
    Signal.TRAFFIC_DROP,
    Signal.LOG_CHANGE,
    Signal.OTHER,
    Signal.NETWORK_TRAFFIC,
    Signal.CLIENT_LATENCY,
}
"""Excludes signals that any release changes, such as restarts and log patterns."""
ONSET_TOLERANCE_BUCKETS = 3
MIN_ONSET_TOLERANCE_SECONDS = 60
"""Rates are averaged over about a minute, so one series can lag another by that much."""


def expect_path_to_alerting_service() -> Prediction:
    def check_prediction(context: CheckContext) -> CheckResult:
        findings, component = context.findings, context.component
        alerting_service = findings.alerting_service
        if alerting_service is None:
            return make_untested("the alert names no service")
        if component == alerting_service:
            return make_held(f"{component} is the service that alerted")
        for source in (component, *sorted(findings.hosts.get(component, ()))):
            if chain := findings.graph.find_path(source, alerting_service):
                return make_held(f"a fault can travel {' → '.join(dict.fromkeys((component, *chain)))}")
        if alerting_service not in findings.graph:
            reason = f"what {alerting_service} depends on is not known"
            return CheckResult(Outcome.UNTESTED, reason, (), _find_shared_symptom_blind_spot(context))
        # Nodes are not in the call graph, and a graph from sampled traces can omit an affected service.
        if component not in findings.graph and not _is_unaffected_service(context):
            return make_inconclusive(f"{component} is not in the call graph")
        if context.trigger_measurement.signal is not Signal.CHANGE and _is_plausible_unlinked_cause(
            context, alerting_service
        ):
            return make_inconclusive(
                f"no path to {alerting_service} is known, yet nothing that it is known to call is in trouble"
            )
        return make_refuted(f"no path to {alerting_service}")

    return Prediction("The service that alerted depends on {component}", check_prediction)


def _find_shared_symptom_blind_spot(context: CheckContext) -> BlindSpot | None:
    """Return a blind spot if there is no call graph and another component has the same symptom.

    Callers inherit latency and errors, so a shared symptom does not identify its origin.
    """
    findings, component, signal = context.findings, context.component, context.trigger_measurement.signal
    if findings.graph or signal not in SYMPTOM_SIGNALS:
        return None
    other_components = sorted(findings.anomalous_components - {component, findings.alerting_service})
    affected_components = (
        name
        for name in other_components
        if (measurement := findings.get_strongest(name, (signal,))) and measurement.anomaly_score >= CLEAR_SYMPTOM_SCORE
    )
    if (other_component := next(affected_components, None)) is None:
        return None
    text = (
        f"{other_component} has the same symptom as {component}, "
        f"and no call graph says which of them depends on the other"
    )
    return BlindSpot(gap=BlindSpotKind.NO_CALL_GRAPH, text=text)


def _is_plausible_unlinked_cause(context: CheckContext, alerting_service: str) -> bool:
    """Return whether a missing edge could link the suspect to `alerting_service`.

    A trace that breaks at a proxy or a queue splits the call graph.
    """
    findings = context.findings
    are_both_affected = (
        not _is_unaffected_service(context)
        and context.component in findings.symptoms
        and alerting_service in findings.symptom_origins
    )
    return are_both_affected and context.component not in findings.graph.get_upstream(alerting_service)


def _is_unaffected_service(context: CheckContext) -> bool:
    symptom = context.findings.get_strongest(context.component, (Signal.LATENCY, Signal.ERRORS))
    return context.findings.is_serving_requests(context.component) and not (symptom and symptom.is_anomalous)


def check_any_anomalous(measurements: Sequence[Measurement], *, untested_text: str, refuted_text: str) -> CheckResult:
    if not measurements:
        return make_untested(untested_text)
    strongest = max(measurements, key=lambda measurement: measurement.anomaly_score)
    return make_held(strongest.summary, strongest) if strongest.is_anomalous else make_refuted(refuted_text, strongest)


def expect_caller_impact() -> Prediction:
    def check_prediction(context: CheckContext) -> CheckResult | None:
        findings, component = context.findings, context.component
        if (
            findings.alerting_resource_anomaly
            and component == findings.alerting_service
            and context.trigger_measurement.signal in RESOURCE_ALERT_SIGNALS
        ):
            return None
        neighbours = [component, *findings.graph.get_callers(component), *sorted(findings.hosts.get(component, ()))]
        if not findings.graph or not findings.is_serving_requests(component):
            neighbours += [findings.alerting_service] if findings.alerting_service else []
        if (
            findings.graph
            and component not in findings.graph
            and not findings.is_serving_requests(component)
            and component not in findings.hosts
        ):
            neighbours += findings.symptom_origins  # Possibly a node that hosts any of them.
        return check_any_anomalous(
            [measurement for name in neighbours if (measurement := findings.get_strongest(name, IMPACT_SIGNALS))],
            untested_text=f"no latency or errors are measured on {component} or its callers",
            refuted_text=f"neither {component} nor its callers got slower or failed more",
        )

    return Prediction("{component} or its callers got slower or failed", check_prediction)


def expect_alerting_service_impact() -> Prediction:
    """Predict a symptom on the alerting service.

    Busy systems always have some failures, so a healthy alerting service makes the check inconclusive.
    """

    def check_prediction(context: CheckContext) -> CheckResult | None:
        findings = context.findings
        if findings.alerting_service is None or context.trigger_measurement.signal in (
            Signal.ERRORS,
            Signal.SELF_ERRORS,
        ):
            return None
        symptom = findings.get_strongest(findings.alerting_service, IMPACT_SIGNALS)
        if symptom is None:
            return None
        if symptom.is_anomalous:
            return make_held(symptom.summary, symptom)
        text = (
            f"Nothing ties the failures in {context.component} to the alert: "
            f"the data of {findings.alerting_service} is calm"
        )
        return CheckResult(
            Outcome.INCONCLUSIVE, text, (symptom,), BlindSpot(gap=BlindSpotKind.UNCORRELATED_FAILURES, text=text)
        )

    return Prediction("The failures show in the service that alerted", check_prediction, FailureScope.COMPONENT)


def expect_own_degradation() -> Prediction:
    def check_prediction(context: CheckContext) -> CheckResult | None:
        measurement = context.findings.get_strongest(context.component, DEGRADATION_SIGNALS)
        if measurement is None:
            return expect_caller_impact().check(context)
        if measurement.is_anomalous:
            return make_held(measurement.summary, measurement)
        return make_refuted(f"{context.component} behaves as it did before", measurement)

    return Prediction("{component} itself got worse", check_prediction)


def expect_recent_onset() -> Prediction:
    """Predict that the anomaly did not begin long before the symptoms.

    Latency and errors reach a caller within the same request. Only resource exhaustion can have a lead time.
    """

    def check_prediction(context: CheckContext) -> CheckResult | None:
        findings, measurement = context.findings, context.trigger_measurement
        symptom = findings.symptoms.get(findings.alerting_service or "")
        if (
            symptom is None
            or symptom.onset is None
            or measurement.onset is None
            or context.component == findings.alerting_service
        ):
            return None
        if (
            measurement.onset
            < symptom.onset - 1.5 * max(symptom.resolution, measurement.resolution) - 2 * MIN_ONSET_TOLERANCE_SECONDS
        ):
            onset_text = (
                f"since {format_time(measurement.onset)}, and {findings.alerting_service} "
                f"was fine until {format_time(symptom.onset)}"
            )
            return make_refuted(f"it has been so {onset_text}", measurement, symptom)
        return make_held("it did not go on unnoticed before the symptoms", measurement, symptom)

    return Prediction("It was not already so while all was well", check_prediction, FailureScope.COMPONENT)


def expect_onset_before_symptoms() -> Prediction:
    def check_prediction(context: CheckContext) -> CheckResult:
        findings, measurement = context.findings, context.trigger_measurement
        if measurement.onset is None:
            return make_untested("the data does not show when it began")
        symptom = findings.symptoms.get(findings.alerting_service or "")
        if symptom and symptom.onset is not None and symptom.anomaly_score >= CLEAR_SYMPTOM_SCORE:
            symptom_onset, resolution, cited_measurements = symptom.onset, symptom.resolution, [measurement, symptom]
        elif findings.incident.started_at and measurement.signal is Signal.CHANGE:
            symptom_onset, resolution, cited_measurements = findings.incident.started_at.timestamp(), 0.0, [measurement]
        else:
            return make_untested("the data does not show when the symptoms began")
        tolerance = ONSET_TOLERANCE_BUCKETS * max(resolution, measurement.resolution)
        order_text = f"it began at {format_time(measurement.onset)}, the symptoms at {format_time(symptom_onset)}"
        if measurement.signal is Signal.CHANGE:
            tolerance = resolution + measurement.resolution
        if measurement.onset <= symptom_onset + max(tolerance, MIN_ONSET_TOLERANCE_SECONDS):
            return make_held(order_text, *cited_measurements)
        # The symptom may have an earlier, milder cause. An anomaly that precedes the alert may still have triggered it.
        is_before_alert = (
            measurement.onset
            <= (findings.incident.alert_time or 0) + measurement.resolution + MIN_ONSET_TOLERANCE_SECONDS
        )
        return (make_inconclusive if is_before_alert and measurement.signal is not Signal.CHANGE else make_refuted)(
            order_text, *cited_measurements
        )

    return Prediction("It began no later than the symptoms", check_prediction)
