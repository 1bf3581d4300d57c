"""Checks that a diagnosis rests on positive evidence, and is not merely what remains when the rest is unobserved."""

from ruleout.model.evidence import BlindSpot, BlindSpotKind
from ruleout.model.hypothesis import Outcome
from ruleout.model.signals import Signal
from ruleout_agents.model.mechanism import CheckContext, CheckResult, FailureScope, Prediction


def expect_direct_evidence(*signals: Signal, description: str) -> Prediction:
    """Predict an anomaly in `signals`, which show the mechanism itself. `description` says what they would show.

    The check applies only if there is none, because the trigger is then a symptom that other mechanisms share.
    """

    def check_prediction(context: CheckContext) -> CheckResult | None:
        measurement = context.findings.get_strongest(context.component, signals)
        if context.trigger_measurement.signal in signals or (measurement and measurement.is_anomalous):
            return None
        text = f"No log line, span or metric shows {description.format(component=context.component)}"
        return CheckResult(Outcome.UNTESTED, text, (), BlindSpot(gap=BlindSpotKind.MECHANISM_UNOBSERVED, text=text))

    return Prediction(f"The data shows {description}", check_prediction, FailureScope.MECHANISM)


def expect_known_callees(*signals: Signal) -> Prediction:
    """Predict that the callees of the alerting service are known, unless `signals` locate the fault inside it."""

    def check_prediction(context: CheckContext) -> CheckResult | None:
        findings, component = context.findings, context.component
        measurement = findings.get_strongest(component, signals)
        if component != findings.alerting_service or findings.graph.get_callees(component):
            return None
        if context.trigger_measurement.signal in signals or (measurement and measurement.is_anomalous):
            return None
        text = f"Visibility ends at {component}: nothing shows what it calls, so a dependency may be the cause"
        blind_spot = BlindSpot(gap=BlindSpotKind.DEPENDENCY_UNINSTRUMENTED, text=text)
        return CheckResult(Outcome.UNTESTED, text, (), blind_spot)

    return Prediction("The dependencies of {component} are known", check_prediction, FailureScope.COMPONENT)
