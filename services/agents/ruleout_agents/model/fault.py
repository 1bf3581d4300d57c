"""A measurement that identifies a fault, with its supporting and refuting evidence."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import IntEnum

from ruleout.model.signals import Signal
from ruleout_agents.model.measurement import Measurement

CERTAIN_SCORE = 1.0
STRONG_SCORE = 0.9
LIKELY_SCORE = 0.8
"""A fault with at least this score explains the anomalies of the components that it affects."""
POSSIBLE_SCORE = 0.6
WEAK_SCORE = 0.25
"""High enough to become a hypothesis, so that the verdict can report why it was ruled out."""


class CausalDepth(IntEnum):
    """Proximity of a fault to the root cause. On one component, a deeper fault explains a shallower one."""

    EFFECT = 0
    """A crash or failed readiness, which can have any cause."""
    INFERRED = 1
    """The most likely cause of such an effect."""
    EXPLICIT = 2
    """The data explicitly names the faulty field or the rejection."""


@dataclass(slots=True)
class Fault(Measurement):
    depth: CausalDepth = CausalDepth.EXPLICIT
    impact_evidence: Measurement | None = None
    """Evidence of the failure that the fault causes."""
    corroborating_evidence: Measurement | None = None
    """Independent evidence that supports the fault."""
    refuting_evidence: Measurement | None = None
    """Evidence that the fault has ended or is harmless."""
    affected_components: frozenset[str] = frozenset()
    """Components that the fault affects directly, regardless of the call graph."""
    priority: int = 0
    """The priority of the analyzer that detected it."""

    def __post_init__(self) -> None:
        if self.refuting_evidence:
            self.anomaly_score = min(self.anomaly_score, WEAK_SCORE)
        self.magnitude = self.anomaly_score


@dataclass(frozen=True)
class FailedRollout:
    """A new revision whose pods may fail. Its final signal can depend on the other faults of `component`."""

    component: str
    signal: Signal | None
    """None if the changed settings do not identify the kind of fault."""
    depth: CausalDepth
    anomaly_score: float
    is_recent: bool
    evidence: Measurement
    impact_evidence: Measurement | None
    corroborating_evidence: Measurement | None


@dataclass
class DetectedFaults:
    """Detected faults and benign signals, as input to the checks of all other hypotheses."""

    faults: list[Fault] = field(default_factory=list)
    benign_signals: dict[tuple[str, Signal], Measurement] = field(default_factory=dict)
    """Signals that a component no longer logs, or logs only about telemetry export."""
    background_signals: dict[tuple[str, Signal], Measurement] = field(default_factory=dict)
    """Signals that a healthy component logs throughout its log."""


def create_fault(
    component: str,
    signal: Signal,
    anomaly_score: float,
    evidence: Measurement,
    *,
    depth: CausalDepth = CausalDepth.EXPLICIT,
    impact_evidence: Measurement | None = None,
    corroborating_evidence: Measurement | None = None,
    refuting_evidence: Measurement | None = None,
    affected_components: Iterable[str] = (),
) -> Fault:
    """Return a `Fault` with the source, query, statement, quote and onset of `evidence`."""
    return Fault(
        component,
        signal,
        anomaly_score,
        evidence.source,
        evidence.query,
        custom_summary=evidence.custom_summary,
        quote=evidence.quote,
        onset=evidence.onset,
        depth=depth,
        impact_evidence=impact_evidence,
        corroborating_evidence=corroborating_evidence,
        refuting_evidence=refuting_evidence,
        affected_components=frozenset(affected_components),
    )


def format_count(count: int, noun: str) -> str:
    return f"{count} {noun}" + ("" if count == 1 else "s")


def format_list(names: Iterable[str] | Iterable[int], max_count: int = 3) -> str:
    """Join the first `max_count` distinct `names` in sorted order, and append the number omitted."""
    sorted_names = sorted({str(name) for name in names})
    return ", ".join(sorted_names[:max_count]) + (
        f" and {len(sorted_names) - max_count} more" if len(sorted_names) > max_count else ""
    )
