"""Predictions for rule-detected faults, and the check that those faults add to all other hypotheses."""

from ruleout.model.signals import SYMPTOM_SIGNALS, Signal
from ruleout_agents.checks.causality import check_any_anomalous, expect_path_to_alerting_service
from ruleout_agents.features.logs.error_groups import SERVER_REJECTION_PATTERN
from ruleout_agents.features.logs.rejections import LOGIN_REJECTED_PATTERN
from ruleout_agents.model.fault import LIKELY_SCORE, CausalDepth, DetectedFaults, Fault
from ruleout_agents.model.findings_index import FindingsIndex
from ruleout_agents.model.measurement import Measurement
from ruleout_agents.model.mechanism import (
    CheckContext,
    CheckResult,
    FailureScope,
    Prediction,
    make_held,
    make_inconclusive,
    make_refuted,
)

_EFFECT_SIGNALS = SYMPTOM_SIGNALS | {
    Signal.RESTARTS,
    Signal.TRAFFIC_DROP,
    Signal.SELF_ERRORS,
    Signal.RETRIES,
    Signal.LOG_CHANGE,
}
"""Signals that a fault elsewhere can cause in a component, in addition to any log-derived signal."""
_GENERIC_SIGNALS = (Signal.ERROR_LOG, Signal.EXCEPTION)


def expect_active_fault() -> Prediction:
    def check_prediction(context: CheckContext) -> CheckResult | None:
        if not isinstance(fault := context.trigger_measurement, Fault):
            return None
        return (
            make_refuted(fault.refuting_evidence.summary, fault.refuting_evidence)
            if fault.refuting_evidence
            else make_held(fault.summary, fault)
        )

    return Prediction("It is in effect now, and neither over nor harmless", check_prediction)


def expect_corroborating_evidence() -> Prediction:
    def check_prediction(context: CheckContext) -> CheckResult | None:
        fault = context.trigger_measurement
        return (
            make_held(fault.corroborating_evidence.summary, fault.corroborating_evidence)
            if isinstance(fault, Fault) and fault.corroborating_evidence
            else None
        )

    return Prediction("A second, independent fact agrees", check_prediction)


def expect_impact() -> Prediction:
    def check_prediction(context: CheckContext) -> CheckResult:
        findings, component, fault = context.findings, context.component, context.trigger_measurement
        if isinstance(fault, Fault) and fault.impact_evidence:
            return make_held(fault.impact_evidence.summary, fault.impact_evidence)
        related_components = (
            component,
            *findings.graph.get_callers(component),
            *sorted(getattr(fault, "affected_components", ())),
        )
        return check_any_anomalous(
            [symptom for name in related_components if (symptom := findings.get_strongest(name, SYMPTOM_SIGNALS))],
            untested_text=f"nothing shows how {component} and its callers are doing",
            refuted_text=f"neither {component} nor its callers show any failure",
        )

    return Prediction("{component} or something that needs it is failing", check_prediction)


def expect_no_deeper_fault() -> Prediction:
    def check_prediction(context: CheckContext) -> CheckResult | None:
        if not isinstance(fault := context.trigger_measurement, Fault):
            return None
        for other_fault in _get_likely_faults(context.findings):
            if other_fault is not fault and _is_cause_of(context.findings, other_fault, fault):
                return make_refuted(f"it follows from this: {other_fault.summary}", other_fault)
        return make_held("no other fault in the data accounts for it")

    return Prediction("It is no effect of another fault", check_prediction)


def expect_impact_on_alerting_service() -> Prediction:
    """Predict that the fault affects the alerting service or one of its dependencies.

    Calls through a service registry do not appear in configuration, so a missing path alone is inconclusive.
    """
    check_path = expect_path_to_alerting_service().check

    def check_prediction(context: CheckContext) -> CheckResult | None:
        findings, component, fault = context.findings, context.component, context.trigger_measurement
        alerting = findings.alerting_service
        if alerting is None or alerting == component:
            return check_path(context)
        affected_components = {component, *getattr(fault, "affected_components", ())}
        if any(findings.graph.find_path(name, alerting) for name in affected_components):
            return make_held(f"it breaks {alerting} or something that {alerting} depends on")
        for other_fault in _get_likely_faults(findings):
            if any(
                findings.graph.find_path(name, alerting)
                for name in (other_fault.component, *other_fault.affected_components)
            ):
                return make_refuted(
                    f"it has no path to {alerting}, which fails for another reason: {other_fault.summary}", other_fault
                )
        return make_inconclusive(f"no path to {alerting} is known")

    return Prediction("It breaks the service that alerted, or something that it depends on", check_prediction)


def expect_no_explaining_fault() -> Prediction:
    def check_prediction(context: CheckContext) -> CheckResult | None:
        findings, component, measurement = context.findings, context.component, context.trigger_measurement
        detected = findings.detected_faults
        if (
            detected is None
            or isinstance(measurement, Fault)
            or not (measurement.quote or measurement.signal in _EFFECT_SIGNALS)
        ):
            return None
        if measurement.quote and (benign := detected.benign_signals.get((component, measurement.signal))):
            return make_refuted(benign.summary, benign)
        if measurement.quote and (background := _find_background_evidence(findings, detected, measurement)):
            return make_refuted(background.summary, background)
        for fault in _get_likely_faults(findings):
            is_local_cause = fault.component == component and (
                fault.depth > CausalDepth.EFFECT or measurement.signal in _EFFECT_SIGNALS
            )
            if is_local_cause or _is_affected_by(findings, component, fault):
                return make_refuted(f"it follows from this: {fault.summary}", fault)
        return None

    return Prediction("It still goes on, and is no effect of a fault that the data states outright", check_prediction)


def expect_rejected_client() -> Prediction:
    """Predict that the component is the rejected client, not the rejecting server or a caller that relays the error."""

    def check_prediction(context: CheckContext) -> CheckResult:
        findings, component, measurement = context.findings, context.component, context.trigger_measurement
        if SERVER_REJECTION_PATTERN.search(measurement.quote or ""):
            return make_refuted(f"the line records {component} refusing someone else", measurement)
        for name in findings.graph.get_downstream(component):
            origin = findings.get_strongest(name, (measurement.signal,))
            if origin and origin.is_anomalous and not SERVER_REJECTION_PATTERN.search(origin.quote or ""):
                return make_refuted(f"it only passes on the error of {origin.component}", origin)
        return make_held(measurement.summary, measurement)

    return Prediction("{component} is itself the one that is refused", check_prediction)


def expect_no_rejected_login() -> Prediction:
    def check_prediction(context: CheckContext) -> CheckResult | None:
        for failure in context.findings.get_measurements(context.component, Signal.AUTH_FAILURE):
            if failure.is_anomalous and LOGIN_REJECTED_PATTERN.search(failure.quote or ""):
                return make_refuted(f"its credentials are the more specific cause ({failure.summary})", failure)
        return None

    return Prediction("No data store rejects the login of {component}", check_prediction, FailureScope.MECHANISM)


def _find_background_evidence(
    findings: FindingsIndex, detected: DetectedFaults, measurement: Measurement
) -> Measurement | None:
    """Return evidence that the logged signal of `measurement` is background noise, or None.

    A fault may predate the log, so a specific signal is discounted only if an unrefuted fault was detected.
    """
    background = detected.background_signals.get((measurement.component, measurement.signal))
    if background is None or (
        findings.alerting_service and findings.graph.find_path(measurement.component, findings.alerting_service)
    ):
        return None
    has_active_fault = any(not fault.refuting_evidence for fault in detected.faults)
    return background if has_active_fault or measurement.signal in _GENERIC_SIGNALS else None


def _get_likely_faults(findings: FindingsIndex) -> list[Fault]:
    detected = findings.detected_faults
    return [fault for fault in detected.faults if fault.anomaly_score >= LIKELY_SCORE] if detected else []


def _is_affected_by(findings: FindingsIndex, component: str, fault: Fault) -> bool:
    downstream = findings.graph.get_downstream(component)
    if component in fault.affected_components:
        return True
    if fault.depth < CausalDepth.EXPLICIT and component in findings.graph.get_downstream(fault.component):
        return False
    return component != fault.component and any(
        name in downstream for name in (fault.component, *fault.affected_components)
    )


def _is_cause_of(findings: FindingsIndex, other_fault: Fault, fault: Fault) -> bool:
    if other_fault.component == fault.component:
        return other_fault.depth > fault.depth
    return fault.depth < CausalDepth.EXPLICIT and _is_affected_by(findings, fault.component, other_fault)
