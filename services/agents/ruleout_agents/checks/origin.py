"""Checks that locate the origin of an anomaly. Failures propagate to callers, and load to callees."""

from ruleout.catalog.names import find_product_by_name
from ruleout.model.signals import FAILURE_SIGNALS, LATENCY_SIGNALS, SATURATION_SIGNALS, Signal
from ruleout_agents.checks.attribution import compute_explained_fraction, find_caller_retries
from ruleout_agents.checks.callees import (
    MIN_COMPARABLE_RATIO,
    build_healthy_callees_result,
    find_strongest_callee_anomaly,
)
from ruleout_agents.checks.latency import MIN_EXPLAINED_FRACTION, find_blocking_callee
from ruleout_agents.model.findings_index import FindingsIndex
from ruleout_agents.model.measurement import Measurement
from ruleout_agents.model.mechanism import CheckContext, CheckResult, Prediction, make_held, make_refuted, make_untested
from ruleout_agents.system.registry import get_products_by_stem

FAILURE_SOURCE_SIGNALS = (
    FAILURE_SIGNALS | SATURATION_SIGNALS | {Signal.SELF_ERRORS, Signal.CALLS_FAILING, Signal.CERTIFICATE_EXPIRY}
)
DEVIATION_SIGNALS = (Signal.PATH_CHANGE, Signal.INVALID_RESPONSES)
MIN_REFERENCE_SCORE = 0.75
MIN_TIMEOUT_MAGNITUDE = 1.1
"""The logarithm of a factor of three."""


def expect_no_failing_callee() -> Prediction:
    def check_prediction(context: CheckContext) -> CheckResult:
        findings, component, trigger_measurement = context.findings, context.component, context.trigger_measurement
        # The order of path deviations was already resolved per request.
        signals = (
            FAILURE_SOURCE_SIGNALS - {Signal.PATH_CHANGE}
            if trigger_measurement.signal in DEVIATION_SIGNALS
            else FAILURE_SOURCE_SIGNALS
        )
        callee_anomaly = find_strongest_callee_anomaly(findings, component, signals, trigger_measurement.anomaly_score)
        if callee_anomaly and not _is_negligible(findings, callee_anomaly, trigger_measurement):
            return make_refuted(
                f"it {_describe_dependency(findings)} on {callee_anomaly.component}, which fails too", callee_anomaly
            )
        refutation = find_blocking_callee(findings, component)
        if refutation and refutation.measurements[0].magnitude >= MIN_TIMEOUT_MAGNITUDE:
            return refutation
        return build_healthy_callees_result(context, FAILURE_SIGNALS, "fails enough to account for it")

    return Prediction("Nothing that {component} calls fails or hangs", check_prediction)


def expect_healthy_callees() -> Prediction:
    def check_prediction(context: CheckContext) -> CheckResult | None:
        findings, component = context.findings, context.component
        symptom = findings.symptoms.get(component)
        reference_score = max(symptom.anomaly_score if symptom else 0, MIN_REFERENCE_SCORE)
        if callee_anomaly := find_strongest_callee_anomaly(
            findings, component, FAILURE_SOURCE_SIGNALS | {Signal.TIMEOUT}, reference_score
        ):
            return make_refuted(
                f"it {_describe_dependency(findings)} on {callee_anomaly.component}, which is in trouble itself",
                callee_anomaly,
            )
        if refutation := find_blocking_callee(findings, component):
            return refutation
        return (
            build_healthy_callees_result(context, LATENCY_SIGNALS | FAILURE_SIGNALS, "is in trouble")
            if component in findings.graph
            else None
        )

    return Prediction("Nothing that {component} calls is in trouble", check_prediction)


def expect_no_matching_callee_anomaly() -> Prediction:
    def check_prediction(context: CheckContext) -> CheckResult | None:
        findings, trigger_measurement = context.findings, context.trigger_measurement
        callees = findings.graph.get_callees(context.component) if trigger_measurement.subject else []
        callee_measurements = [
            measurement for name in callees if (measurement := findings.get_comparable(name, trigger_measurement))
        ]
        if not callee_measurements:
            return None
        min_magnitude = MIN_COMPARABLE_RATIO * trigger_measurement.magnitude
        for measurement in callee_measurements:
            if measurement.is_anomalous and measurement.magnitude >= min_magnitude:
                return make_refuted(f"it depends on {measurement.component}, where the same happened", measurement)
        return make_held("the same measure did not move as much on what it calls", *callee_measurements[:2])

    return Prediction("The change does not come from something that {component} calls", check_prediction)


def expect_load_origin() -> Prediction:
    def check_prediction(context: CheckContext) -> CheckResult:
        findings, component, trigger_measurement = context.findings, context.component, context.trigger_measurement
        if retries := find_caller_retries(findings, component):
            return make_refuted(f"the extra requests are retries by {retries.component}", retries)
        is_in_graph = component in findings.graph
        callers = (
            findings.graph.get_upstream(component)
            if is_in_graph
            else {findings.alerting_service or component} - {component}
        )
        if backend_traffic := _find_overloaded_backend(findings, component):
            return make_refuted(f"it passes the load on to {backend_traffic.component}", backend_traffic)
        # A proxy forwards its load, so the first application behind it is the one to scale.
        caller_traffic = [
            measurement
            for name in callers
            if not _is_proxy(findings, name)
            and (
                measurement := findings.get_comparable(name, trigger_measurement)
                or findings.get_strongest(name, (Signal.TRAFFIC,))
            )
        ]
        for traffic in caller_traffic:
            if traffic.is_anomalous and traffic.magnitude >= MIN_EXPLAINED_FRACTION * trigger_measurement.magnitude:
                return make_refuted(f"the load comes through {traffic.component}", traffic)
        if not is_in_graph:
            return make_untested(f"who calls {component} is not known")
        return make_held("no caller got more traffic", *caller_traffic[:2])

    return Prediction("The extra load does not merely pass through {component}", check_prediction)


def _is_proxy(findings: FindingsIndex, component: str) -> bool:
    profile = findings.system.profiles.get(component)
    product = get_products_by_stem().get(profile.product or "") if profile else find_product_by_name(component)
    return product is not None and product.identity.kind == "proxy"


def _find_overloaded_backend(findings: FindingsIndex, component: str) -> Measurement | None:
    """Return the anomalous traffic of a callee that has symptoms, if `component` is a proxy."""
    backends = findings.graph.get_callees(component) if _is_proxy(findings, component) else ()
    traffic = (findings.get_strongest(name, (Signal.TRAFFIC,)) for name in backends if name in findings.symptoms)
    return next((measurement for measurement in traffic if measurement and measurement.is_anomalous), None)


def _describe_dependency(findings: FindingsIndex) -> str:
    return "depends" if findings.graph else "probably depends"


def _is_negligible(findings: FindingsIndex, callee_anomaly: Measurement, trigger_measurement: Measurement) -> bool:
    attribution = (
        compute_explained_fraction(findings, findings.resolve_alias(callee_anomaly.component), trigger_measurement)
        if trigger_measurement.signal is Signal.ERRORS
        else None
    )
    return (
        attribution is not None
        and callee_anomaly.signal is Signal.ERRORS
        and attribution[0] < MIN_EXPLAINED_FRACTION / 4
    )


def expect_no_callee_anomaly(*signals: Signal, description: str) -> Prediction:
    """Predict that no callee has an anomaly in `signals` as strong as the trigger. `description` names the anomaly."""

    def check_prediction(context: CheckContext) -> CheckResult | None:
        findings, component = context.findings, context.component
        if component not in findings.graph:
            return None
        anomaly = find_strongest_callee_anomaly(findings, component, signals, context.trigger_measurement.anomaly_score)
        if anomaly is None:
            return None
        return make_refuted(f"it depends on {anomaly.component}, which {description}", anomaly)

    return Prediction(f"Nothing that {{component}} calls {description}", check_prediction)
