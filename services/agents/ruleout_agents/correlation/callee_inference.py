"""Infer measurements of callees, which may have no telemetry, from the data of their callers."""

import re
from collections.abc import Iterator
from dataclasses import replace

from ruleout.model.signals import Signal
from ruleout_agents.correlation.reattribution import is_misrouted
from ruleout_agents.features.metrics.classification import classify_metric
from ruleout_agents.model.findings_index import FindingsIndex
from ruleout_agents.model.measurement import NOISE_THRESHOLD, Measurement

CLIENT_FAILURE_SIGNALS = (Signal.TIMEOUT, Signal.CONNECTION_FAILURE, Signal.UPSTREAM_ERROR, Signal.CLIENT_LATENCY)
MAX_MEASUREMENTS_PER_SIGNAL = 3
MAX_ERROR_TEXT_LENGTH = 1000
"""The host search takes quadratic time, and an operation name has no length limit."""
INFERRED_SCORE_FACTOR = 0.85
"""Multiplies the anomaly score of a measurement that is attributed to another component."""
MIN_TRAFFIC_DROP_SCORE = 0.5
STOPPED_CALLS_SCORE_FACTOR = 0.4
"""Low, because a change in the request mix can also stop the calls to a component."""

_TOKEN_PATTERN = re.compile(r"[\w-]+")
_NAME_PATTERN = re.compile(r"\w[\w.-]*\w")
_HELP_LINK_PATTERN = re.compile(r"(?i)\b(?:see|visit|refer to|details|more info\w*)\W+https?://\S+")
_ADDRESS_PATTERN = re.compile(r"\b(?:to|on|at|server:?|tcp) (?!localhost)([a-z][a-z0-9.-]+)(?:/[0-9.]+)?:[0-9]{2,5}\b")
_HOST_PATTERN = re.compile(
    r"(?:https?://|host[=:] ?['\"]?)((?:[a-z0-9-]+\.)+[a-z]{2,})|\b((?:[a-z0-9-]+\.)+[a-z]{2,}):443\b"
)


def infer_call_edges(findings: FindingsIndex) -> set[tuple[str, str]]:
    """Return the (caller, callee) edges that client spans name but the call graph lacks."""
    components_by_key = {_normalize_name(name): name for name in findings.components}
    client_latencies = (
        latency
        for caller in findings.components
        for latency in findings.get_measurements(caller, Signal.CLIENT_LATENCY)
        if latency.unit == " ms"
    )
    edges = (
        (latency.component, components_by_key.get(_normalize_name(token)))
        for latency in client_latencies
        for token in _TOKEN_PATTERN.findall(latency.subject)
    )
    return {
        (caller, callee)
        for caller, callee in edges
        if callee and callee not in (caller, *findings.graph.get_callees(caller))
    }


def _normalize_name(name: str) -> str:
    return name.lower().replace("-", "").replace("_", "")


def infer_callee_measurements(findings: FindingsIndex) -> Iterator[Measurement]:
    known_components = {*findings.components, *findings.graph.components}
    for caller in findings.components:
        for signal in CLIENT_FAILURE_SIGNALS:
            for measurement in findings.get_measurements(caller, signal)[:MAX_MEASUREMENTS_PER_SIGNAL]:
                if (
                    measurement.anomaly_score >= NOISE_THRESHOLD
                    and (callee := _identify_callee(findings, caller, measurement, known_components))
                    and not is_misrouted(findings, measurement, callee)
                ):
                    yield _attribute_measurement(
                        measurement, callee, Signal.CALLS_FAILING, f"Calls to {callee} fail or hang"
                    )
        for measurement in findings.get_measurements(caller, Signal.PATH_CHANGE)[:MAX_MEASUREMENTS_PER_SIGNAL]:
            if measurement.peer:
                yield _attribute_measurement(
                    measurement,
                    measurement.peer,
                    Signal.INVALID_RESPONSES,
                    f"Requests go astray after calling {measurement.peer}",
                )
        yield from _infer_stopped_calls(findings, caller)


def _identify_callee(
    findings: FindingsIndex, caller: str, measurement: Measurement, known_components: set[str]
) -> str | None:
    """Return the callee that `measurement` refers to, or None.

    Try its peer label, a component named in its text, the only callee of `caller` without data, and an external host.
    """
    if peer := classify_metric(measurement.subject).peer if measurement.metric_name else None:
        callee = findings.resolve_alias(findings.system.resolve_peer(peer))
        if callee in findings.graph.get_callees(caller):
            return callee
    text = (measurement.quote or measurement.subject)[:MAX_ERROR_TEXT_LENGTH]
    for token in _NAME_PATTERN.findall(text):
        for name in (findings.resolve_alias(token), findings.resolve_alias(token.partition(".")[0])):
            if (
                name != caller
                and name in known_components
                and (name in findings.graph.get_callees(caller) or not findings.graph.get_callees(caller))
            ):
                return name
    uninstrumented_callees = [
        callee for callee in findings.graph.get_callees(caller) if not findings.get_signals(callee)
    ]
    if len(uninstrumented_callees) == 1 and measurement.signal is not Signal.CLIENT_LATENCY:
        return uninstrumented_callees[0]
    text = _HELP_LINK_PATTERN.sub("", text)
    # With a single component's log, an address is the only identifier of the server.
    match = _HOST_PATTERN.search(text) or (_ADDRESS_PATTERN.search(text) if len(known_components) == 1 else None)
    host = match and match[match.lastindex or 0]
    return host if host and findings.resolve_alias(host.partition(".")[0]) not in known_components else None


def _attribute_measurement(measurement: Measurement, component: str, signal: Signal, claim: str) -> Measurement:
    return replace(
        measurement,
        component=component,
        signal=signal,
        anomaly_score=measurement.anomaly_score * INFERRED_SCORE_FACTOR,
        peer=measurement.component,
        custom_summary=f"{claim}: {measurement.summary}",
    )


def _infer_stopped_calls(findings: FindingsIndex, callee: str) -> Iterator[Measurement]:
    """Yield a path change on the only caller of `callee` if it stopped calling while its own traffic is normal."""
    drop, callers = findings.get_strongest(callee, (Signal.TRAFFIC_DROP,)), findings.graph.get_callers(callee)
    if drop and drop.anomaly_score >= MIN_TRAFFIC_DROP_SCORE and len(callers) == 1 and callee not in findings.symptoms:
        caller_drop = findings.get_strongest(callers[0], (Signal.TRAFFIC_DROP,))
        if (
            findings.get_measurements(callers[0], Signal.TRAFFIC)
            and not (caller_drop and caller_drop.is_anomalous)
            and callers[0] not in findings.symptoms
        ):
            yield replace(
                _attribute_measurement(drop, callers[0], Signal.PATH_CHANGE, f"{callers[0]} stopped calling {callee}"),
                peer=None,
                anomaly_score=drop.anomaly_score * STOPPED_CALLS_SCORE_FACTOR,
            )
