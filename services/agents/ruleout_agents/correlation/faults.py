"""Merge the faults that the analysts detect in Kubernetes objects."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from ruleout.model.signals import Signal
from ruleout_agents.features.kubernetes.extraction import ClusterSummary
from ruleout_agents.model.fault import (
    LIKELY_SCORE,
    POSSIBLE_SCORE,
    CausalDepth,
    DetectedFaults,
    FailedRollout,
    Fault,
    create_fault,
)
from ruleout_agents.model.findings import Findings

UNRELATED_NAMESPACE_WEIGHT = 0.6
"""Score multiplier for a fault in a namespace that the incident neither names nor depends on."""


def merge_cluster_faults(findings: Findings, cluster: ClusterSummary) -> DetectedFaults:
    faults = sorted(findings.faults, key=lambda fault: fault.priority)
    faults_by_component: dict[str, list[Fault]] = {}
    for fault in faults:
        faults_by_component.setdefault(fault.component, []).append(fault)
    for rollout in findings.rollouts:
        if rollout_fault := _attribute_rollout(rollout, faults_by_component.get(rollout.component, ())):
            faults.append(rollout_fault)
    merged_faults = _deduplicate_faults(_weight_by_namespace(fault, cluster) for fault in faults)
    return DetectedFaults(merged_faults, cluster.benign_signals, cluster.background_signals)


def _attribute_rollout(rollout: FailedRollout, faults: Sequence[Fault]) -> Fault | None:
    """Return the fault of `rollout`, or None if it is harmless. `faults` are the others on its workload."""
    inferred_signals = (
        fault.signal for fault in faults if fault.depth is CausalDepth.INFERRED and fault.anomaly_score >= LIKELY_SCORE
    )
    signal = rollout.signal or next(inferred_signals, Signal.FAILED_ROLLOUT)
    if not rollout.impact_evidence and not (signal is Signal.WRONG_CREDENTIALS and rollout.is_recent):
        return None
    matching_faults = (fault for fault in faults if fault.signal is signal and not fault.refuting_evidence)
    return create_fault(
        rollout.component,
        signal,
        rollout.anomaly_score if rollout.impact_evidence else POSSIBLE_SCORE,
        rollout.evidence,
        depth=rollout.depth,
        impact_evidence=rollout.impact_evidence,
        corroborating_evidence=rollout.corroborating_evidence or next(matching_faults, None),
    )


def _weight_by_namespace(fault: Fault, cluster: ClusterSummary) -> Fault:
    workloads = cluster.workloads.intersection([fault.component, *fault.affected_components])
    if workloads and workloads <= cluster.unrelated_workloads:
        return replace(fault, anomaly_score=fault.anomaly_score * UNRELATED_NAMESPACE_WEIGHT)
    return fault


def _deduplicate_faults(faults: Iterable[Fault]) -> list[Fault]:
    """Return the best-supported fault per component and signal, with the affected components of all unrefuted ones."""
    best_faults: dict[tuple[str, Signal], Fault] = {}
    for fault in sorted(faults, key=_get_support_sort_key):
        key = fault.component, fault.signal
        if key not in best_faults:
            best_faults[key] = replace(fault)  # The analyst's findings may be correlated again.
        elif not fault.refuting_evidence:
            best_faults[key].affected_components |= fault.affected_components
    return list(best_faults.values())


def _get_support_sort_key(fault: Fault) -> tuple[bool, int, float, bool]:
    return fault.refuting_evidence is not None, -fault.depth, -fault.anomaly_score, not fault.corroborating_evidence
