"""Checks that tell a failed scrape or probe from an outage of the service."""

from ruleout.model.evidence import BlindSpot, BlindSpotKind
from ruleout.model.hypothesis import Outcome
from ruleout.model.signals import SYMPTOM_SIGNALS, Signal
from ruleout_agents.features.metrics.metadata import PRODUCT_UP_PATTERN, SCRAPE_METRIC
from ruleout_agents.model.findings_index import CLEAR_SYMPTOM_SCORE, FindingsIndex
from ruleout_agents.model.measurement import Measurement
from ruleout_agents.model.mechanism import CheckContext, CheckResult, FailureScope, Prediction, make_held, make_refuted

PROBE_METRIC = "probe_success"
_REQUEST_SIGNALS = (Signal.ERRORS, Signal.LATENCY)
_FAILURE_SIGNALS = SYMPTOM_SIGNALS | {Signal.CALLS_FAILING, Signal.CERTIFICATE_EXPIRY, Signal.TRAFFIC_DROP}


def is_monitoring_outage(measurement: Measurement) -> bool:
    """Return whether `measurement` shows only that a scrape or a probe failed."""
    return measurement.signal is Signal.AVAILABILITY and (
        measurement.is_missing_data or measurement.metric_name in (SCRAPE_METRIC, PROBE_METRIC)
    )


def check_service_serving(findings: FindingsIndex, service: str) -> CheckResult:
    """Return whether `service` serves, by its own data and that of its callers, or of all others if none is known."""
    observers = findings.graph.get_callers(service) or [name for name in findings.components if name != service]
    failures = (
        measurement
        for name in dict.fromkeys((service, *observers, findings.alerting_service or service))
        for signal in sorted(_FAILURE_SIGNALS)
        for measurement in findings.get_measurements(name, signal)
        if measurement.anomaly_score >= CLEAR_SYMPTOM_SCORE and not is_monitoring_outage(measurement)
    )
    if failure := next(failures, None):
        return make_refuted(f"more than the monitoring fails: {failure.summary}", failure)
    measurements = (findings.get_strongest(name, _REQUEST_SIGNALS) for name in (service, *observers))
    normal_measurements = [item for item in measurements if item and not item.is_anomalous]
    if normal_measurements:
        return make_held(f"requests are served as before: {normal_measurements[0].summary}", *normal_measurements[:2])
    text = f"Nothing else shows whether {service} is serving"
    return CheckResult(Outcome.UNTESTED, text, (), BlindSpot(gap=BlindSpotKind.MECHANISM_UNOBSERVED, text=text))


def expect_service_serving() -> Prediction:
    def check_prediction(context: CheckContext) -> CheckResult:
        findings, component = context.findings, context.component
        return check_service_serving(findings, findings.system.get_profile(component).monitors or component)

    return Prediction("The monitored service keeps serving", check_prediction)


def expect_not_only_monitoring() -> Prediction:
    def check_prediction(context: CheckContext) -> CheckResult | None:
        findings, component = context.findings, context.component
        scrape_failures = (
            failure
            for failure in findings.get_strongest_per_component(Signal.SCRAPE_FAILURE)
            if component in (failure.component, findings.system.get_profile(failure.component).monitors)
        )
        if not is_monitoring_outage(context.trigger_measurement):
            return _check_exporter_report(context)
        if (failure := next(scrape_failures, None)) is None:
            return None
        result = check_service_serving(findings, component)
        if result.outcome is Outcome.HELD:
            return make_refuted(f"only its monitoring failed, and {result.text}", failure, *result.measurements)
        return make_held(result.text, *result.measurements) if result.outcome is Outcome.REFUTED else result

    return Prediction("More than the monitoring of {component} fails", check_prediction)


def _check_exporter_report(context: CheckContext) -> CheckResult | None:
    """Return a blind spot if only an exporter, which may have lost its own access, reports the outage."""
    findings, component = context.findings, context.component
    if not PRODUCT_UP_PATTERN.fullmatch(context.trigger_measurement.metric_name or ""):
        return None
    measurements = (findings.get_strongest(name, SYMPTOM_SIGNALS) for name in findings.graph.get_callers(component))
    symptoms = list(filter(None, measurements))
    if not symptoms or any(symptom.is_anomalous for symptom in symptoms):
        return None
    text = f"Only its exporter reports {component} as down, and its callers are unaffected"
    blind_spot = BlindSpot(gap=BlindSpotKind.MECHANISM_UNOBSERVED, text=text)
    return CheckResult(Outcome.INCONCLUSIVE, text, symptoms[:2], blind_spot)


def expect_stopped_process() -> Prediction:
    """Predict more than a failed probe or health check, which a running process can fail for many reasons."""

    def check_prediction(context: CheckContext) -> CheckResult | None:
        availabilities = context.findings.get_measurements(context.component, Signal.AVAILABILITY)
        own_availabilities = [item for item in availabilities if item.metric_name != PROBE_METRIC and not item.peer]
        if not own_availabilities or own_availabilities[0].is_anomalous:
            return None
        text = f"{context.component} is running, and nothing shows why it fails its checks"
        blind_spot = BlindSpot(gap=BlindSpotKind.MECHANISM_UNOBSERVED, text=text)
        return CheckResult(Outcome.INCONCLUSIVE, text, own_availabilities[:1], blind_spot)

    return Prediction("The process of {component} stopped or hangs", check_prediction, FailureScope.MECHANISM)
