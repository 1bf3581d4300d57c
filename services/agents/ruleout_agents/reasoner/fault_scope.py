"""Find the labels that confine a fault, such as one replica, route or region."""

import re
from collections.abc import Iterator

from ruleout.model.signals import Signal
from ruleout_agents.features.metrics.classification import parse_metric_name
from ruleout_agents.model.findings_index import FindingsIndex
from ruleout_agents.model.measurement import NOISE_THRESHOLD, Measurement

_SCOPE_LABEL_PATTERN = re.compile(
    r"(?:.*[_.])?(?:instance|pod|route|handler|endpoint|path|uri|url_rule|region|zone|cluster|mountpoint|pool|queue"
    r"|topic|shard|datname|tenant)"
)
_LOGGED_FAILURE_SIGNALS = (Signal.EXCEPTION, Signal.ERROR_LOG)


def find_fault_scope(findings: FindingsIndex, component: str, measurement: Measurement) -> dict[str, str]:
    """Return the labels that all anomalous series like `measurement` share, and that a normal series lacks."""
    if measurement.signal in (*_LOGGED_FAILURE_SIGNALS, Signal.CHANGE):
        measurement = findings.get_strongest(component, (Signal.ERRORS,)) or measurement
    if not measurement.is_anomalous or measurement.metric_name is None:
        return {}
    related = [
        other
        for other in _iter_comparable(findings, component, measurement.signal)
        if other.metric_name == measurement.metric_name
    ]
    anomalous_labels = [
        _get_labels(other) for other in related if other.is_anomalous and other.signal is measurement.signal
    ]
    normal_labels = [_get_labels(other) for other in related if other.anomaly_score < NOISE_THRESHOLD]
    scope = {}
    for label in sorted({label for labels in anomalous_labels for label in labels}):
        values = {labels[label] for labels in anomalous_labels if label in labels}
        if len(values) == 1 and any(label in labels and labels[label] not in values for labels in normal_labels):
            scope[label] = values.pop()
    return scope


def _iter_comparable(findings: FindingsIndex, component: str, signal: Signal) -> Iterator[Measurement]:
    yield from findings.get_measurements(component, signal)
    if signal is Signal.ERRORS:
        # A route that never failed has only the series of its successful requests.
        yield from findings.get_measurements(component, Signal.TRAFFIC)


def _get_labels(measurement: Measurement) -> dict[str, str]:
    labels = parse_metric_name(measurement.subject)[1]
    if measurement.instance:
        labels["instance"] = measurement.instance
    return {label: value for label, value in labels.items() if _SCOPE_LABEL_PATTERN.fullmatch(label)}
