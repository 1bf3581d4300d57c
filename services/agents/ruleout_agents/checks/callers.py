"""Checks based on a component's callers: a fault in the component affects all of them."""

from ruleout.model.evidence import BlindSpot, BlindSpotKind
from ruleout.model.hypothesis import Outcome
from ruleout.model.signals import Signal
from ruleout_agents.checks.attribution import compute_explained_fraction
from ruleout_agents.model.mechanism import (
    CheckContext,
    CheckResult,
    Prediction,
    make_held,
    make_inconclusive,
    make_refuted,
)

SERVING_SIGNALS = (Signal.LATENCY, Signal.ERRORS, Signal.TRAFFIC, Signal.AVAILABILITY)
MIN_SIBLING_FRACTION = 2
MIN_MAGNITUDE_RATIO = 0.55
OUTAGE_SIGNALS = (Signal.AVAILABILITY, Signal.TRAFFIC_DROP, Signal.RESTARTS)


def expect_no_dominant_sibling() -> Prediction:
    """Predict that no sibling shows the same symptom over far more requests.

    A load balancer or client-side metric mirrors a subset of a service's requests, and thus its symptoms.
    """

    def check_prediction(context: CheckContext) -> CheckResult | None:
        findings, component, trigger_measurement = context.findings, context.component, context.trigger_measurement
        if (
            trigger_measurement.signal not in (Signal.LATENCY, Signal.ERRORS)
            or trigger_measurement.delta <= 0
            or component not in findings.graph
        ):
            return None
        related = {component, *findings.graph.get_upstream(component), *findings.graph.get_downstream(component)}
        siblings = {
            callee for caller in findings.graph.get_callers(component) for callee in findings.graph.get_callees(caller)
        } - related
        symptoms = [
            measurement
            for measurement in findings.get_measurements(component, trigger_measurement.signal)
            if measurement.anomaly_score >= trigger_measurement.anomaly_score / 2
        ]
        for name in sorted(siblings & findings.anomalous_components):
            for symptom in symptoms:
                fraction, sibling_symptom = compute_explained_fraction(findings, name, symptom) or (0, symptom)
                if (
                    fraction >= MIN_SIBLING_FRACTION
                    and sibling_symptom.is_anomalous
                    and sibling_symptom.magnitude >= MIN_MAGNITUDE_RATIO * symptom.magnitude
                ):
                    return make_refuted(
                        f"{name} shows the same over far more requests; this may only mirror it", sibling_symptom
                    )
        return make_held("nothing beside it shows the same over far more requests") if siblings else None

    return Prediction("{component} is not a side view of a busier component's trouble", check_prediction)


def expect_multiple_deviating_callers() -> Prediction:
    def check_prediction(context: CheckContext) -> CheckResult:
        findings, component = context.findings, context.component
        measurements_by_caller = {
            measurement.peer: measurement
            for measurement in reversed(findings.get_measurements(component, Signal.INVALID_RESPONSES))
        }
        callers = findings.graph.get_callers(component)
        if len(measurements_by_caller) > 1:
            return make_held(
                f"requests of {len(measurements_by_caller)} callers go astray after calling it",
                *list(measurements_by_caller.values())[:3],
            )
        if len(callers) > 1:
            return make_refuted(f"only 1 of its {len(callers)} callers goes astray after calling it")
        return make_inconclusive("it has one caller, so its answers and that caller's code cannot be told apart")

    return Prediction("More than one caller goes astray after calling {component}", check_prediction)


def expect_no_invalid_callee_response() -> Prediction:
    def check_prediction(context: CheckContext) -> CheckResult | None:
        findings, trigger_measurement = context.findings, context.trigger_measurement
        if trigger_measurement.signal is not Signal.PATH_CHANGE or trigger_measurement.peer is None:
            return None
        peer_measurements = [
            measurement
            for measurement in findings.get_measurements(trigger_measurement.peer, Signal.INVALID_RESPONSES)
            if measurement.peer != context.component
        ]
        if peer_measurements:
            return make_refuted(
                f"{peer_measurements[0].peer} also goes astray after calling {trigger_measurement.peer}",
                peer_measurements[0],
            )
        return make_held(f"no other caller of {trigger_measurement.peer} goes astray")

    return Prediction("{component} is not just reacting to a bad answer", check_prediction)


def expect_not_serving() -> Prediction:
    def check_prediction(context: CheckContext) -> CheckResult:
        findings, component = context.findings, context.component
        outage = findings.get_strongest(component, OUTAGE_SIGNALS)
        activity = findings.get_strongest(component, SERVING_SIGNALS)
        if outage and outage.is_anomalous:
            return make_held(outage.summary, outage)
        if activity:
            return make_refuted(f"it is up and serving ({activity.summary})", activity)
        if findings.is_visible(component):
            return make_inconclusive(f"nothing measures whether {component} is serving")
        text = f"Visibility ends at {context.trigger_measurement.peer}: there is no data on {component}, which it calls"
        return CheckResult(
            Outcome.UNTESTED, text, (), BlindSpot(gap=BlindSpotKind.DEPENDENCY_UNINSTRUMENTED, text=text)
        )

    return Prediction("By its own account, {component} has stopped serving", check_prediction)
