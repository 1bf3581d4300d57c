"""Detect pods that cannot be scheduled."""

import re
from collections.abc import Iterator

from ruleout.model.analyst import Analyst
from ruleout.model.signals import Signal
from ruleout_agents.features.kubernetes.context import ClusterContext, truncate_message
from ruleout_agents.features.kubernetes.objects import (
    Json,
    Resource,
    format_labels,
    get_field,
    has_labels,
    matches_selector,
    parse_quantity,
)
from ruleout_agents.features.kubernetes.workload_analyzer import define_workload_analyzer
from ruleout_agents.features.kubernetes.workloads import Pod, Workload
from ruleout_agents.model.fault import CERTAIN_SCORE, STRONG_SCORE, CausalDepth, Fault, create_fault, format_list

_VOLUME_CLAIM_PATTERN = re.compile(r"(?i)persistentvolumeclaim|persistent volumes to bind")
_SCHEDULING_TIMEOUT_SECONDS = 30
"""A running scheduler processes a pod well within this time."""


@define_workload_analyzer(Analyst.INFRASTRUCTURE, priority=30)
def detect_unschedulable_pods(context: ClusterContext, workload: Workload) -> Iterator[Fault]:
    impact = context.find_outage_evidence(workload)
    for pod in [pod for pod in workload.active_pods if not pod.node and pod["status"]][:1]:
        message = "".join(pod.scheduling_failures[-1:]).partition(" preemption:")[0]
        if is_ignored_by_scheduler(context, pod) and not _uses_default_scheduler(pod):
            text = f"schedulerName is {pod['spec.schedulerName']}, and no such scheduler has looked at {pod}"
            evidence = context.build_evidence(pod, "spec.schedulerName", text)
            yield create_fault(workload.component, Signal.UNSCHEDULED, STRONG_SCORE, evidence, impact_evidence=impact)
        elif (
            message or pod.get_condition("PodScheduled").get("status") == "False"
        ) and not _VOLUME_CLAIM_PATTERN.search(message):
            corroboration = context.build_evidence(
                pod, "events", f"{pod} fits no node: {truncate_message(message) or 'PodScheduled is False'}", message
            )
            path, reason = _find_scheduling_constraint(context, pod, message)
            evidence = context.build_evidence(pod, path, f"{pod} fits no node: {reason}") if reason else corroboration
            yield create_fault(
                workload.component,
                Signal.UNSCHEDULED,
                CERTAIN_SCORE,
                evidence,
                depth=CausalDepth.INFERRED,
                impact_evidence=impact,
                corroborating_evidence=corroboration if reason else None,
            )


def is_ignored_by_scheduler(context: ClusterContext, pod: Pod) -> bool:
    """Return whether `pod` has been pending past the timeout with no scheduler condition or Event."""
    is_unscheduled = (
        pod.is_active and not pod.node and pod["status.phase"] == "Pending" and not pod["spec.schedulingGates"]
    )
    is_unprocessed = not pod.get_condition("PodScheduled") and not pod.get_events("FailedScheduling", "Scheduled")
    return (
        is_unscheduled
        and is_unprocessed
        and (pod.created_at is None or context.cluster.compute_age(pod.created_at) >= _SCHEDULING_TIMEOUT_SECONDS)
    )


def find_ignored_pods(context: ClusterContext) -> list[Pod]:
    return [
        pod for pod in context.cluster.pods if is_ignored_by_scheduler(context, pod) and _uses_default_scheduler(pod)
    ]


def matches_node_constraints(pod: Pod, node: Resource) -> bool:
    """Return whether the node selector and required affinity of `pod` allow `node`."""
    terms = _get_required_affinity_terms(pod)
    return has_labels(node.labels, pod["spec.nodeSelector"]) and (
        not terms or any(matches_selector(term, node.labels) for term in terms)
    )


def _uses_default_scheduler(pod: Pod) -> bool:
    return (pod["spec.schedulerName"] or "default-scheduler") == "default-scheduler"


def _get_required_affinity_terms(pod: Pod) -> Json:
    return pod["spec.affinity.nodeAffinity.requiredDuringSchedulingIgnoredDuringExecution.nodeSelectorTerms"]


def _find_scheduling_constraint(context: ClusterContext, pod: Pod, message: str) -> tuple[str, str]:
    """Return the path and a description of the field that excludes the last nodes, or empty strings if unknown.

    Constraints are tested in the order of the scheduler's filters.
    """
    nodes = context.cluster.list_objects("Node")
    schedulable_nodes = [node for node in nodes if not node["spec.unschedulable"]]
    matching_nodes = [node for node in schedulable_nodes if matches_node_constraints(pod, node)]
    if nodes and not schedulable_nodes:
        return "status", f"every node is cordoned ({format_list(node.name for node in nodes)})"
    if nodes and not matching_nodes:
        rules = [
            f"{expression.get('key')} {expression.get('operator')} {format_list(get_field(expression, 'values'))}"
            for term in _get_required_affinity_terms(pod)
            for expression in get_field(term, "matchExpressions")
        ]
        path = "nodeSelector" if pod["spec.nodeSelector"] else "affinity"
        cordoned_nodes = [node.name for node in nodes if matches_node_constraints(pod, node)]
        outcome = (
            f"only the cordoned {format_list(cordoned_nodes)} matches" if cordoned_nodes else "no node has such labels"
        )
        return (
            f"spec.{path}",
            f"its {path} asks for {format_labels(pod['spec.nodeSelector']) or format_list(rules)}; {outcome}",
        )
    taints = {
        node.name: [taint for taint in node["spec.taints"] if _is_untolerated(taint, pod)] for node in matching_nodes
    }
    if matching_nodes and all(taints.values()):
        names = (
            f"{taint.get('key')}={taint.get('value') or ''}:{taint.get('effect')}"
            for node_taints in taints.values()
            for taint in node_taints
        )
        return "spec.tolerations", f"it does not tolerate the taint {format_list(names)} on {format_list(taints)}"
    for resource_name in re.findall(r"Insufficient ([\w/-]+(?:\.[\w/-]+)*)", message):
        requests = [
            request
            for container in pod["spec.containers"]
            if (request := get_field(container, "resources.requests").get(resource_name))
        ]
        max_allocatable = max(
            (node["status.allocatable"].get(resource_name, 0) for node in matching_nodes),
            key=parse_quantity,
            default=None,
        )
        if requests and max_allocatable:
            is_within_capacity = sum(map(parse_quantity, requests)) <= parse_quantity(max_allocatable)
            capacity_text = (
                "no node has that much free" if is_within_capacity else f"the largest node has {max_allocatable}"
            )
            return (
                "spec.containers[*].resources",
                f"it requests {resource_name} {' + '.join(map(str, requests))}; {capacity_text}",
            )
    if "anti-affinity" in message:
        return "spec.affinity", "its required podAntiAffinity rules out every node that is open to it"
    return "", ""


def _is_untolerated(taint: Json, pod: Pod) -> bool:
    return taint.get("effect") != "PreferNoSchedule" and not any(
        toleration.get("effect") in (None, "", taint.get("effect"))
        and (toleration.get("key") or taint.get("key")) == taint.get("key")
        and (toleration.get("operator") == "Exists" or (toleration.get("value") or "") == (taint.get("value") or ""))
        for toleration in pod["spec.tolerations"]
    )
