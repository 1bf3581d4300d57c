"""Find contributing factors: conditions on a fault's propagation path that worsened it but did not cause it."""

from ruleout.model.evidence import Evidence
from ruleout.model.hypothesis import Statement
from ruleout.model.signals import Signal
from ruleout_agents.model.findings_index import FindingsIndex
from ruleout_agents.model.mechanism import Trigger

MAX_FACTOR_COUNT = 4

EFFECTS_BY_SIGNAL = {
    Signal.RETRIES: "Retries multiply the load",
    Signal.TRAFFIC: "More traffic than usual meets the fault",
    Signal.QUEUE: "Work piles up behind the fault",
    Signal.CONNECTIONS: "Waiting calls hold connections that others need",
    Signal.THROTTLING: "A rate limit turns slowness into failures",
    Signal.HOST_LOAD: "A busy host leaves less headroom",
}


def find_contributing_factors(
    findings: FindingsIndex, component: str, chain: tuple[str, ...], trigger: Trigger
) -> list[tuple[Statement, Evidence]]:
    factors = []
    for signal, effect in EFFECTS_BY_SIGNAL.items():
        if signal in trigger.signal_ids:
            continue
        measurements = (findings.get_strongest(name, (signal,)) for name in chain or (component,))
        anomalies = (measurement for measurement in measurements if measurement and measurement.is_anomalous)
        if anomaly := next(anomalies, None):
            evidence = anomaly.to_evidence()
            factors.append((Statement(text=f"{effect} ({anomaly.summary})", evidence=(evidence.id,)), evidence))
    return factors[:MAX_FACTOR_COUNT]
