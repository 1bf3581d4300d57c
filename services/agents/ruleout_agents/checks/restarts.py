"""Checks that tell a crash loop from one restart, and a killed process from one that kept running."""

import re

from ruleout.model.evidence import BlindSpot, BlindSpotKind
from ruleout.model.hypothesis import Outcome
from ruleout.model.signals import Signal
from ruleout_agents.model.changes import is_single_restart
from ruleout_agents.model.findings_index import CLEAR_SYMPTOM_SCORE
from ruleout_agents.model.mechanism import CheckContext, CheckResult, FailureScope, Prediction, make_held, make_refuted

_KILL_PATTERN = re.compile(r"(?i)kill|oom.events")


def expect_repeated_restarts(expected: bool = True) -> Prediction:
    """Predict several restarts of one replica or a logged crash, or neither if `expected` is False."""

    def check_prediction(context: CheckContext) -> CheckResult | None:
        findings, component = context.findings, context.component
        # The trigger cannot corroborate itself.
        if expected and not is_single_restart(context.trigger_measurement):
            return None
        measurements = (
            *findings.get_measurements(component, Signal.RESTARTS),
            *findings.get_measurements(component, Signal.PROCESS_CRASH),
        )
        crashes = (item for item in measurements if item.is_anomalous and not is_single_restart(item))
        if crash := next(crashes, None):
            return (make_held if expected else make_refuted)(crash.summary, crash)
        restart = context.trigger_measurement
        text = f"no replica restarted more than once, and no crash is logged ({restart.summary})"
        return (make_refuted if expected else make_held)(text, restart)

    text = "restarted more than once, or logged a crash" if expected else "restarted only once"
    return Prediction(f"{{component}} {text}", check_prediction)


def expect_recovery_after_restart() -> Prediction:
    """Predict that a component that restarted once does not go on failing. Why it restarted remains unknown."""

    def check_prediction(context: CheckContext) -> CheckResult:
        errors = context.findings.get_strongest(context.component, (Signal.ERRORS,))
        if errors and errors.anomaly_score >= CLEAR_SYMPTOM_SCORE:
            return make_refuted(f"it runs again and still fails ({errors.summary})", errors)
        text = f"Nothing shows why {context.component} restarted"
        return CheckResult(Outcome.INCONCLUSIVE, text, (), BlindSpot(gap=BlindSpotKind.MECHANISM_UNOBSERVED, text=text))

    return Prediction("{component} fails only while it is down", check_prediction, FailureScope.MECHANISM)


def expect_process_killed(expected: bool = True) -> Prediction:
    """Predict that a failed allocation ended the process, or that it kept running if `expected` is False."""

    def check_prediction(context: CheckContext) -> CheckResult | None:
        findings, component, failure = context.findings, context.component, context.trigger_measurement
        stop = findings.get_strongest(component, (Signal.RESTARTS, Signal.PROCESS_CRASH, Signal.AVAILABILITY))
        availability = findings.get_strongest(component, (Signal.AVAILABILITY,))
        is_killed = _KILL_PATTERN.search(failure.quote or failure.query) or (stop and stop.is_anomalous)
        if availability and not is_killed:
            text = f"it kept running ({availability.summary})"
            return (make_refuted if expected else make_held)(text, availability)
        return None if expected else make_refuted("nothing shows that it kept running", failure)

    text = "was killed or restarted" if expected else "kept running"
    return Prediction(f"{{component}} {text}", check_prediction)
