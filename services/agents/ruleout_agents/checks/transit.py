"""Checks on transit time. A network fault affects all calls to or from a component, but not its self time."""

from ruleout.model.signals import Signal
from ruleout_agents.features.metrics.classification import classify_metric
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

MIN_DELAYED_EDGE_FRACTION = 0.65
MIN_DELAYED_CALL_FRACTION = 0.7
MIN_UNIFORM_RATIO, MAX_PARTIAL_RATIO = 0.2, 0.08
"""Thresholds on the median's delta divided by the tail's. Histogram bucketing alone can reduce it to 0.25."""


def expect_delay_on_all_edges() -> Prediction:
    def check_prediction(context: CheckContext) -> CheckResult | None:
        findings, component = context.findings, context.component
        inbound, outbound = _split_edges(findings, component)
        if not inbound and not outbound:
            return None
        slowest_edge = findings.get_measurements(component, Signal.NETWORK_DELAY)[0]
        delayed_edges = [edge for edge in (*inbound, *outbound) if _is_delayed(edge, slowest_edge)]
        text = f"{len(delayed_edges)} of its {len(inbound) + len(outbound)} connections got slower in transit"
        if not _are_mostly_delayed(inbound, slowest_edge) and not (
            len(outbound) > 1 and _are_mostly_delayed(outbound, slowest_edge)
        ):
            return make_refuted(text, *[edge for edge in (*inbound, *outbound) if edge not in delayed_edges][-2:])
        if len(peers := {edge.peer for edge in delayed_edges}) == 1 and (peer := peers.pop()):
            peer_edges = [
                edge
                for edge in findings.get_measurements(peer, Signal.NETWORK_DELAY)
                if edge.peer not in (None, component)
            ]
            if peer in findings.graph.get_callers(component) and _are_mostly_delayed(peer_edges, slowest_edge):
                return make_refuted(f"its one slow connection is with {peer}, whose others are slow too", peer_edges[0])
        return make_held(text, *delayed_edges[:3])

    return Prediction("Every call to {component}, or every call from it, lost time in transit", check_prediction)


def _split_edges(findings: FindingsIndex, component: str) -> tuple[list[Measurement], list[Measurement]]:
    edges = [edge for edge in findings.get_measurements(component, Signal.NETWORK_DELAY) if edge.peer]
    callers = findings.graph.get_callers(component)
    return [edge for edge in edges if edge.peer in callers], [edge for edge in edges if edge.peer not in callers]


def _are_mostly_delayed(edges: list[Measurement], slowest_edge: Measurement) -> bool:
    delayed_count = sum(_is_delayed(edge, slowest_edge) for edge in edges)
    return bool(edges) and delayed_count >= MIN_DELAYED_EDGE_FRACTION * len(edges)


def _is_delayed(edge: Measurement, slowest_edge: Measurement) -> bool:
    """Return whether `edge` slowed like `slowest_edge`. A low-traffic edge need not be anomalous itself."""
    return slowest_edge.is_anomalous and edge.delta >= slowest_edge.delta / 4


def expect_uniform_latency(expected: bool = True) -> Prediction:
    """Predict that all requests slowed, or only some if `expected` is False.

    Network delay shifts the median with the tail. Packet loss, like a slow code path, affects only some requests.
    """

    def check_prediction(context: CheckContext) -> CheckResult | None:
        edge = context.findings.get_strongest(context.component, (Signal.NETWORK_DELAY,))
        if edge and edge.affected_fraction is not None:
            make_result = (
                make_held if (edge.affected_fraction >= MIN_DELAYED_CALL_FRACTION) == expected else make_refuted
            )
            return make_result(f"{edge.affected_fraction:.0%} of the calls lost time", edge)
        percentiles = _find_median_and_tail(context.findings, context.component)
        if percentiles is None:
            return None
        median, tail = percentiles
        ratio = median.delta / tail.delta
        text = f"the median gained {max(ratio, 0):.0%} of what the tail did"
        if MAX_PARTIAL_RATIO < ratio < MIN_UNIFORM_RATIO:
            return make_inconclusive(text, median, tail)
        return (make_held if (ratio >= MIN_UNIFORM_RATIO) == expected else make_refuted)(text, median, tail)

    return Prediction(
        f"{'All' if expected else 'Only some'} requests to {{component}} got slower",
        check_prediction,
        FailureScope.MECHANISM,
    )


def _find_median_and_tail(findings: FindingsIndex, component: str) -> tuple[Measurement, Measurement] | None:
    """Return the strongest tail latency of `component`, if anomalous, preceded by the median of the same metric."""
    latencies = findings.get_measurements(component, Signal.LATENCY)
    tail = next((latency for latency in latencies if (classify_metric(latency.subject).percentile or 0) > 50), None)
    if tail is None or not tail.is_anomalous:
        return None
    tail_stem = classify_metric(tail.subject).stem
    for latency in latencies:
        classification = classify_metric(latency.subject)
        if classification.percentile == 50 and classification.stem == tail_stem:
            return latency, tail
    return None
