"""Detect PersistentVolumeClaims that do not exist or that no volume satisfies."""

from collections.abc import Iterator

from ruleout.model.analyst import Analyst
from ruleout.model.signals import Signal
from ruleout_agents.features.kubernetes.context import ClusterContext, truncate_message
from ruleout_agents.features.kubernetes.objects import (
    Resource,
    format_labels,
    get_field,
    matches_selector,
    parse_quantity,
)
from ruleout_agents.features.kubernetes.workload_analyzer import define_workload_analyzer
from ruleout_agents.features.kubernetes.workloads import Pod, Workload
from ruleout_agents.model.fault import CERTAIN_SCORE, LIKELY_SCORE, CausalDepth, Fault, create_fault, format_list


def find_missing_claims(context: ClusterContext, pod: Pod) -> list[str]:
    message = " ".join(pod.scheduling_failures[-1:])
    return [
        name
        for name in _get_claim_names(pod)
        if not pod.node and not context.cluster.get_object("PersistentVolumeClaim", pod.namespace, name)
        if f'"{name}" not found' in message or context.cluster.is_missing("PersistentVolumeClaim", pod.namespace, name)
    ]


@define_workload_analyzer(Analyst.INFRASTRUCTURE, priority=40)
def detect_unbound_claims(context: ClusterContext, workload: Workload) -> Iterator[Fault]:
    component, impact = workload.component, context.find_outage_evidence(workload)
    for pod in (pod for pod in workload.active_pods if not pod.node):
        message = "".join(pod.scheduling_failures[-1:])
        corroboration = (
            context.build_evidence(pod, "events", f"the scheduler says: {truncate_message(message)}", message)
            if message
            else None
        )
        for name in find_missing_claims(context, pod):
            evidence = context.build_evidence(
                pod, "spec.volumes", f"{pod} mounts PersistentVolumeClaim {name}, which does not exist"
            )
            yield create_fault(
                component,
                Signal.UNBOUND_CLAIM,
                CERTAIN_SCORE,
                evidence,
                depth=CausalDepth.INFERRED,
                impact_evidence=impact,
                corroborating_evidence=corroboration,
            )
        claims = (
            context.cluster.get_object("PersistentVolumeClaim", pod.namespace, name) for name in _get_claim_names(pod)
        )
        pending_claims = [claim for claim in claims if claim and claim["status.phase"] in ("Pending", "Lost")]
        # A claim that waits for its first consumer is an effect of an unschedulable pod, not the cause.
        is_volume_failure = "volume" in message.lower()
        for claim in pending_claims:
            if is_volume_failure or claim.get_events("ProvisioningFailed", "FailedBinding"):
                evidence = context.build_evidence(
                    claim, "spec", f"{claim} is {claim['status.phase']}: {_explain_unbound_claim(context, claim)}"
                )
                yield create_fault(
                    component,
                    Signal.UNBOUND_CLAIM,
                    CERTAIN_SCORE,
                    evidence,
                    impact_evidence=impact,
                    corroborating_evidence=corroboration,
                )
        if corroboration and not pending_claims and "unbound" in message:
            yield create_fault(component, Signal.UNBOUND_CLAIM, LIKELY_SCORE, corroboration, impact_evidence=impact)


def _get_claim_names(pod: Pod) -> list[str]:
    return [name for volume in pod["spec.volumes"] if (name := get_field(volume, "persistentVolumeClaim.claimName"))]


def _explain_unbound_claim(context: ClusterContext, claim: Resource) -> str:
    storage_class = claim["spec.storageClassName"] or ""
    if storage_class and context.cluster.is_missing("StorageClass", "", storage_class):
        classes = format_list(resource.name for resource in context.cluster.list_objects("StorageClass"))
        return f"storageClassName is {storage_class}; the cluster has {classes}"
    failures = claim.get_events("ProvisioningFailed")
    mismatches = [
        (_list_volume_mismatches(claim, volume), volume.name)
        for volume in context.cluster.list_objects("PersistentVolume")
    ]
    reasons, name = min(mismatches, key=lambda mismatch: len(mismatch[0]), default=([], ""))
    if reasons and not failures:
        return f"the nearest PersistentVolume, {name}, {' and '.join(reasons)}"
    events = failures or claim.events
    return truncate_message(events[-1].message) if events else "no volume is bound to it"


def _list_volume_mismatches(claim: Resource, volume: Resource) -> list[str]:
    size, requested_size = volume["spec.capacity.storage"], claim["spec.resources.requests.storage"]
    requested_modes, offered_modes = claim["spec.accessModes"], volume["spec.accessModes"]
    owner, volume_class = volume["spec.claimRef.name"], volume["spec.storageClassName"] or ""
    labels = format_labels(claim["spec.selector.matchLabels"]) or "that the claim selects"
    conditions = {
        f"holds {size} where {requested_size} is requested": parse_quantity(size) < parse_quantity(requested_size),
        f"offers {format_list(offered_modes)} where {format_list(requested_modes)} is requested": not set(
            requested_modes
        )
        <= set(offered_modes),
        f"is bound to claim {owner}": owner and owner != claim.name,
        f"is of class {volume_class!r}": volume_class != (claim["spec.storageClassName"] or ""),
        f"lacks the label {labels}": not matches_selector(claim["spec.selector"], volume.labels),
    }
    return [text for text, is_mismatch in conditions.items() if is_mismatch]
