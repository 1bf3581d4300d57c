"""Checks that compare the usage of a resource with its limit."""

import re

from ruleout.model.signals import Signal
from ruleout_agents.features.metrics.limits import DESCRIPTOR_PATTERN
from ruleout_agents.model.findings_index import FindingsIndex
from ruleout_agents.model.measurement import Measurement
from ruleout_agents.model.mechanism import (
    CheckContext,
    CheckResult,
    Prediction,
    make_held,
    make_inconclusive,
    make_refuted,
)

_SATURATION_SIGNALS_BY_SIGNAL = {
    Signal.CONNECTIONS: Signal.CONNECTION_SATURATION,
    Signal.CONNECTION_LIMIT: Signal.CONNECTION_SATURATION,
    Signal.MEMORY: Signal.MEMORY_SATURATION,
    Signal.DISK: Signal.DISK_SATURATION,
}
_RESOURCE_PATTERNS = (
    DESCRIPTOR_PATTERN,
    re.compile(r"(?i)heap|jvm|gc|metaspace"),
    re.compile(r"(?i)conntrack"),
    re.compile(r"(?i)thread|worker"),
    re.compile(r"(?i)evict"),
    re.compile(r"(?i)virtual"),
)
"""Each matches a resource whose limit is separate from the others of its signal."""


def find_limit_usage(findings: FindingsIndex, component: str, measurement: Measurement) -> Measurement | None:
    """Return the highest usage against a limit of the resource that `measurement` is about, or None."""
    signal = _SATURATION_SIGNALS_BY_SIGNAL.get(measurement.signal)
    usages = findings.get_measurements(component, signal) if signal else ()
    return next((usage for usage in usages if _is_same_resource(usage, measurement)), None)


def expect_usage_near_limit() -> Prediction:
    def check_prediction(context: CheckContext) -> CheckResult | None:
        usage = find_limit_usage(context.findings, context.component, context.trigger_measurement)
        if usage is None:
            return None
        if usage.is_anomalous:
            return make_held(usage.summary, usage)
        return (make_inconclusive if usage.anomaly_score > 0 else make_refuted)(usage.summary, usage)

    return Prediction("The usage of {component} is near its limit", check_prediction)


def _is_same_resource(usage: Measurement, measurement: Measurement) -> bool:
    if usage.signal is Signal.DISK_SATURATION:
        # Free space says nothing about throughput.
        return usage.metric_name == measurement.metric_name
    text = measurement.metric_name or measurement.summary
    return all(bool(pattern.search(usage.subject)) == bool(pattern.search(text)) for pattern in _RESOURCE_PATTERNS)
