"""Checks on the other signals of the suspected component."""

import math

from ruleout.model.signals import Signal
from ruleout_agents.checks.attribution import find_caller_retries
from ruleout_agents.checks.causality import MIN_ONSET_TOLERANCE_SECONDS
from ruleout_agents.checks.limits import find_limit_usage
from ruleout_agents.model.changes import is_single_restart
from ruleout_agents.model.measurement import NOISE_THRESHOLD, Measurement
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

RESOURCE_SIGNALS = (Signal.CPU, Signal.MEMORY, Signal.DISK, Signal.CONNECTIONS, Signal.CONNECTION_LIMIT)
MIN_TRAFFIC_MAGNITUDE_RATIO = 0.6
"""Traffic explains an anomaly if its magnitude is at least this fraction of the anomaly's."""
MIN_SURGE_SCORE = 0.5
MIN_COMPETING_SCORE = 0.45
DOUBLING_MAGNITUDE = math.log(2)
LATENCY_SIGNALS = (Signal.LATENCY, Signal.SELF_TIME, Signal.NETWORK_DELAY)
STALL_MAGNITUDE = math.log(6)
MAX_SIDE_EFFECT_MAGNITUDES = {Signal.MEMORY: math.log(1.5), Signal.CONNECTIONS: DOUBLING_MAGNITUDE}
"""Additional work uses memory and connections. Growth up to these magnitudes is a side effect."""


def _format_alternatives(signals: tuple[Signal, ...]) -> str:
    *leading_labels, last_label = (signal.label for signal in signals)
    return f"{', '.join(leading_labels)} or {last_label}" if leading_labels else last_label


def expect_anomaly(*signals: Signal, failure_scope: FailureScope = FailureScope.HYPOTHESIS) -> Prediction:
    def check_prediction(context: CheckContext) -> CheckResult:
        measurement = context.findings.get_strongest(context.component, signals)
        if measurement is None:
            return make_untested(f"no data on {_format_alternatives(signals)} for {context.component}")
        if measurement.is_anomalous:
            return make_held(measurement.summary, measurement)
        if measurement.anomaly_score < NOISE_THRESHOLD:
            return make_refuted(measurement.summary, measurement)
        return make_inconclusive(measurement.summary, measurement)

    return Prediction(f"{{component}} shows unusual {_format_alternatives(signals)}", check_prediction, failure_scope)


def expect_not_caused_by(*signals: Signal, when_slow: bool | None = None) -> Prediction:
    """Predict that no anomaly in `signals` on the same component explains the trigger.

    Resource exhaustion causes errors through latency, whereas fast failures can consume CPU. If `when_slow` is set, the
    check applies only when the component is slow (True) or not slow (False).
    """

    def check_prediction(context: CheckContext) -> CheckResult | None:
        if when_slow is not None:
            latency = context.findings.get_strongest(context.component, LATENCY_SIGNALS)
            if (latency is None or latency.is_anomalous) != when_slow:
                return None
        measurements = [
            measurement
            for signal in signals
            if (measurement := context.findings.get_strongest(context.component, (signal,)))
        ]
        if not measurements:
            return None
        measurements.sort(key=lambda measurement: -measurement.anomaly_score)
        for measurement in measurements:
            if _is_underlying_cause(context, measurement):
                return make_refuted(f"it follows from {measurement.signal.label} ({measurement.summary})", measurement)
        strongest = measurements[0]
        make_result = make_inconclusive if strongest.is_anomalous else make_held
        return make_result(strongest.summary, strongest)

    return Prediction(
        f"It is no side effect of {_format_alternatives(signals)} on {{component}}",
        check_prediction,
        FailureScope.MECHANISM,
    )


def _is_underlying_cause(context: CheckContext, competing_anomaly: Measurement) -> bool:
    trigger_measurement = context.trigger_measurement
    if (
        competing_anomaly.signal is Signal.CHANGE
        and competing_anomaly.onset
        and trigger_measurement.onset
        and competing_anomaly.onset > trigger_measurement.onset + competing_anomaly.resolution
    ):
        return False
    if competing_anomaly.signal in MAX_SIDE_EFFECT_MAGNITUDES and (
        _is_incidental_growth(context, competing_anomaly)
        or (
            trigger_measurement.signal in MAX_SIDE_EFFECT_MAGNITUDES
            and trigger_measurement.magnitude > competing_anomaly.magnitude
        )
    ):
        return False
    if is_single_restart(competing_anomaly) and trigger_measurement.signal in (Signal.ERRORS, Signal.EXCEPTION):
        return False
    usage = find_limit_usage(context.findings, context.component, competing_anomaly)
    if usage and usage.anomaly_score == 0:
        return False
    return competing_anomaly.anomaly_score >= MIN_COMPETING_SCORE


def _is_incidental_growth(context: CheckContext, growth: Measurement) -> bool:
    """Return whether additional work or latency explains `growth`.

    Open connections equal request rate times duration, so latency alone can multiply them.
    """
    latency = context.findings.get_strongest(context.component, (Signal.LATENCY,))
    cpu = context.findings.get_strongest(context.component, (Signal.CPU,))
    is_waiting = (
        latency
        and latency.is_anomalous
        and latency.magnitude > 1.5 * growth.magnitude
        and not (cpu and cpu.is_anomalous)
    )
    return growth.magnitude <= MAX_SIDE_EFFECT_MAGNITUDES[growth.signal] or (
        growth.signal is Signal.CONNECTIONS and bool(is_waiting)
    )


def expect_fast_failures() -> Prediction:
    def check_prediction(context: CheckContext) -> CheckResult | None:
        latency = context.findings.get_strongest(context.component, (Signal.LATENCY, Signal.NETWORK_DELAY))
        if latency is None:
            return None
        if latency.anomaly_score >= MIN_COMPETING_SCORE and latency.magnitude > STALL_MAGNITUDE:
            return make_refuted(f"requests this slow fail by timing out ({latency.summary})", latency)
        return make_held(latency.summary, latency)

    return Prediction("{component} fails promptly, and not by timing out", check_prediction, FailureScope.MECHANISM)


def expect_cpu_increase() -> Prediction:
    """Predict higher CPU usage. Without traces, only this distinguishes compute time from network time."""

    def check_prediction(context: CheckContext) -> CheckResult | None:
        findings, component = context.findings, context.component
        cpu = findings.get_strongest(component, (Signal.CPU,))
        if cpu is None or findings.get_measurements(component, Signal.SELF_TIME):
            return None
        return (
            make_held(cpu.summary, cpu)
            if cpu.delta > 0 and cpu.anomaly_score > 0
            else make_refuted(f"it waits more than it works ({cpu.summary})", cpu)
        )

    return Prediction("{component} uses more CPU", check_prediction, FailureScope.MECHANISM)


def expect_disproportionate_growth() -> Prediction:
    def check_prediction(context: CheckContext) -> CheckResult | None:
        trigger_measurement = context.trigger_measurement
        if trigger_measurement.signal not in MAX_SIDE_EFFECT_MAGNITUDES or trigger_measurement.before is None:
            return None
        load = context.findings.get_strongest(context.component, (Signal.CPU, Signal.LATENCY, Signal.TRAFFIC))
        if not _is_incidental_growth(context, trigger_measurement) or not (
            load and load.anomaly_score >= MIN_COMPETING_SCORE
        ):
            return make_held(trigger_measurement.summary, trigger_measurement)
        return make_refuted(f"it grew no more than extra work or waiting explains ({load.summary})", load)

    return Prediction(
        "It grew by more than a busy or waiting {component} needs", check_prediction, FailureScope.MECHANISM
    )


def expect_not_caused_by_traffic() -> Prediction:
    def check_prediction(context: CheckContext) -> CheckResult:
        traffic = context.findings.get_strongest(context.component, (Signal.TRAFFIC,))
        if traffic is None:
            return make_untested(f"the traffic of {context.component} is not measured")
        if traffic.is_anomalous and (retries := find_caller_retries(context.findings, context.component)):
            return make_held(f"the extra requests are retries by {retries.component}", retries)
        is_proportionate = (
            traffic.is_anomalous
            and traffic.magnitude >= MIN_TRAFFIC_MAGNITUDE_RATIO * context.trigger_measurement.magnitude
        )
        # Near saturation, a small traffic increase has a disproportionate effect.
        if is_proportionate or (traffic.anomaly_score >= MIN_SURGE_SCORE and traffic.magnitude > DOUBLING_MAGNITUDE):
            return make_refuted(f"it follows from the load ({traffic.summary})", traffic)
        return make_held(traffic.summary, traffic)

    return Prediction("Traffic to {component} did not rise enough to explain it", check_prediction)


def expect_no_traffic_surge() -> Prediction:
    """Predict that traffic did not double. Use it where the trigger's magnitude is no factor of change."""

    def check_prediction(context: CheckContext) -> CheckResult | None:
        findings, component, onset = context.findings, context.component, context.trigger_measurement.onset
        traffic = findings.get_strongest(component, (Signal.TRAFFIC,))
        if traffic is None or find_caller_retries(findings, component):
            return None
        is_surge = traffic.anomaly_score >= MIN_SURGE_SCORE and traffic.magnitude > DOUBLING_MAGNITUDE
        is_later = onset and traffic.onset and traffic.onset > onset + MIN_ONSET_TOLERANCE_SECONDS
        if is_surge and not is_later:
            return make_refuted(f"it follows from the load ({traffic.summary})", traffic)
        return make_held(traffic.summary, traffic)

    return Prediction("Traffic to {component} did not surge", check_prediction, FailureScope.MECHANISM)


def expect_no_preceding_memory_growth() -> Prediction:
    """Predict that memory usage did not multiply before an error rate rose. A process at its limit fails promptly."""

    def check_prediction(context: CheckContext) -> CheckResult | None:
        findings, errors = context.findings, context.trigger_measurement
        memory = findings.get_strongest(context.component, (Signal.MEMORY,))
        if errors.signal is not Signal.ERRORS or not (memory and memory.onset and errors.onset):
            return None
        is_earlier = memory.onset < errors.onset - 2 * memory.resolution
        if is_earlier and memory.magnitude > DOUBLING_MAGNITUDE and _is_underlying_cause(context, memory):
            return make_refuted(f"its memory grew first ({memory.summary})", memory)
        return None

    return Prediction("The memory of {component} did not grow first", check_prediction, FailureScope.MECHANISM)
