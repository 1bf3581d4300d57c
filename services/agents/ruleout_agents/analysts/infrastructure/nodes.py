"""Detect nodes that are down or under pressure, and a stopped control plane."""

import re
from collections.abc import Iterator

from ruleout.model.analyst import Analyst
from ruleout.model.signals import Signal
from ruleout_agents.analysts.infrastructure.scheduling import find_ignored_pods, matches_node_constraints
from ruleout_agents.features.kubernetes.context import ACTIVE_WINDOW_SECONDS, ClusterContext, truncate_message
from ruleout_agents.features.kubernetes.objects import Resource, parse_timestamp
from ruleout_agents.features.kubernetes.workloads import Pod
from ruleout_agents.model.analyzer import define_analyzer
from ruleout_agents.model.fault import (
    CERTAIN_SCORE,
    LIKELY_SCORE,
    STRONG_SCORE,
    Fault,
    create_fault,
    format_count,
    format_list,
)

STALE_CONDITION_SECONDS = 3600
_UNHEALTHY_CONDITIONS = (
    ("Ready", ("False", "Unknown"), Signal.NODE_FAILURE),
    ("NetworkUnavailable", ("True",), Signal.NODE_FAILURE),
    ("PIDPressure", ("True",), Signal.NODE_FAILURE),
    ("DiskPressure", ("True",), Signal.OUT_OF_SPACE),
    ("MemoryPressure", ("True",), Signal.OUT_OF_MEMORY),
)
"""Only conditions that Kubernetes defines: for a vendor-specific one, `True` may mean healthy or unhealthy."""
_NETWORK_AGENT_PATTERN = re.compile(r"kube-proxy|calico-node|cilium$|flannel|aws-node|weave-net|kindnet")
_CONTROL_PLANE_PATTERN = re.compile(r"kube-(?:scheduler|controller-manager|apiserver)|^etcd$")
_NETWORK_SETUP_ERROR_PATTERN = re.compile(r"(?i)setup network|assign an ip|no ip addresses|cni|\.sock")


@define_analyzer(ClusterContext, Analyst.INFRASTRUCTURE, priority=200)
def detect_unhealthy_nodes(context: ClusterContext) -> Iterator[Fault]:
    cluster = context.cluster
    unscheduled_pods = [pod for pod in cluster.pods if pod.is_active and not pod.node and pod.scheduling_failures]
    for node in cluster.list_objects("Node"):
        for name, unhealthy_statuses, signal in _UNHEALTHY_CONDITIONS:
            condition = node.get_condition(name)
            if condition.get("status") not in unhealthy_statuses:
                continue
            transition_time = parse_timestamp(condition.get("lastTransitionTime"))
            is_stale = cluster.compute_age(transition_time) > STALE_CONDITION_SECONDS
            hosted_pods = [pod for pod in cluster.pods if pod.node == node.name and (not is_stale or pod.is_active)]
            hosted_pods = [
                pod for pod in hosted_pods if cluster.workloads_by_pod[pod].resource.kind != "DaemonSet" or not is_stale
            ]
            hosted_pods = [pod for pod in hosted_pods if signal is Signal.NODE_FAILURE or not pod.is_ready]
            waiting_pods = [
                pod for pod in unscheduled_pods if _is_waiting_for_node(context, pod, node) and not is_stale
            ]
            affected_components = {cluster.workloads_by_pod[pod].component for pod in (*hosted_pods, *waiting_pods)}
            reason = condition.get("message") or condition.get("reason") or "no reason given"
            evidence = context.build_evidence(
                node, "status.conditions", f"{node} has {name}={condition['status']}: {truncate_message(reason)}"
            )
            evidence.onset = transition_time
            impact = (
                context.build_evidence(
                    node, "status", f"{format_list(affected_components)} ran on {node} or wait for it"
                )
                if affected_components
                else None
            )
            idle_evidence = context.build_evidence(
                node, "status", f"{node} has been so for over an hour, and no pod needs it"
            )
            refutation = idle_evidence if is_stale and not affected_components else None
            score = CERTAIN_SCORE if affected_components else LIKELY_SCORE
            yield create_fault(
                node.name,
                signal,
                score,
                evidence,
                impact_evidence=impact,
                refuting_evidence=refutation,
                affected_components=affected_components,
            )


@define_analyzer(ClusterContext, Analyst.INFRASTRUCTURE, priority=210)
def detect_node_network_failures(context: ClusterContext) -> Iterator[Fault]:
    """Yield faults for nodes that are Ready but cannot assign pod addresses or route pod traffic."""
    cluster = context.cluster
    stuck_pods_by_node: dict[str, list[Pod]] = {}
    for pod in cluster.pods:
        if not pod.is_active or pod.is_ready or not pod.node or pod.node in context.down_nodes:
            continue
        owner, failures = cluster.workloads_by_pod[pod], pod.get_events("FailedCreatePodSandBox", "NetworkNotReady")
        if failures and _NETWORK_SETUP_ERROR_PATTERN.search(failures[-1].message) and not pod["status.podIP"]:
            stuck_pods_by_node.setdefault(pod.node, []).append(pod)
        if (
            _NETWORK_AGENT_PATTERN.search(owner.component)
            and owner.ready_replicas
            and any(map(context.is_crashing, pod.containers))
        ):
            evidence = context.build_evidence(
                pod, "status", f"{pod}, which routes the traffic of node {pod.node}, keeps crashing"
            )
            hosted_components = {
                cluster.workloads_by_pod[node_pod].component for node_pod in cluster.pods if node_pod.node == pod.node
            }
            yield create_fault(
                pod.node, Signal.NODE_FAILURE, STRONG_SCORE, evidence, affected_components=hosted_components
            )
    for node, pods in stuck_pods_by_node.items():
        event = pods[0].get_events("FailedCreatePodSandBox", "NetworkNotReady")[-1]
        text = (
            f"node {node} cannot set up the network of {format_count(len(pods), 'pod')}: "
            f"{truncate_message(event.message)}"
        )
        affected_workloads = [cluster.workloads_by_pod[node_pod] for node_pod in pods]
        evidence, impact = (
            context.build_evidence(pods[0], "events", text, event.message),
            context.find_outage_evidence(affected_workloads[0]),
        )
        yield create_fault(
            node,
            Signal.NODE_FAILURE,
            STRONG_SCORE,
            evidence,
            impact_evidence=impact,
            affected_components=[workload.component for workload in affected_workloads],
        )


@define_analyzer(ClusterContext, Analyst.INFRASTRUCTURE, priority=220)
def detect_control_plane_stall(context: ClusterContext) -> Iterator[Fault]:
    cluster = context.cluster
    unready_pods = [
        pod
        for pod in cluster.pods
        if _CONTROL_PLANE_PATTERN.search(cluster.workloads_by_pod[pod].component) and pod.is_active and not pod.is_ready
    ]
    unready_pods = [pod for pod in unready_pods if not cluster.workloads_by_pod[pod].ready_replicas and pod.node]
    corroboration = (
        context.build_evidence(unready_pods[0], "status", f"{unready_pods[0]} is not ready") if unready_pods else None
    )
    ignored_pods = find_ignored_pods(context)
    unreconciled_workloads = [
        workload
        for workload in cluster.workloads
        if workload.resource["status.observedGeneration"]
        and (workload.resource["metadata.generation"] or 0) > workload.resource["status.observedGeneration"]
    ]
    if ignored_pods:
        wait_text = (
            f"has waited {cluster.compute_age(ignored_pods[0].created_at):.0f} s for a node"
            if ignored_pods[0].created_at
            else "is Pending"
        )
        text = (
            f"{ignored_pods[0]} {wait_text} with no PodScheduled condition and no Event: the scheduler is not running"
        )
        evidence, affected_workloads = (
            context.build_evidence(ignored_pods[0], "status", text),
            [cluster.workloads_by_pod[pod] for pod in ignored_pods],
        )
    elif corroboration:
        evidence, corroboration, affected_workloads = corroboration, None, unreconciled_workloads
    else:
        return
    node_name = unready_pods[0].node if unready_pods else _find_control_plane_node(context)
    impact = next(filter(None, map(context.find_outage_evidence, affected_workloads)), None)
    affected_components = {
        *(member.component for member in affected_workloads),
        *(cluster.workloads_by_pod[member].component for member in unready_pods),
    }
    yield create_fault(
        node_name,
        Signal.CONTROL_PLANE_STALL,
        CERTAIN_SCORE,
        evidence,
        impact_evidence=impact,
        corroborating_evidence=corroboration,
        affected_components=affected_components,
    )


@define_analyzer(ClusterContext, Analyst.INFRASTRUCTURE, priority=230)
def detect_evictions(context: ClusterContext) -> Iterator[Fault]:
    """Yield faults for pods evicted for exceeding their own storage limit. Node-pressure evictions are node faults."""
    for pod, workload in context.cluster.workloads_by_pod.items():
        message = str(pod["status.message"] or "")
        if pod["status.reason"] == "Evicted" and re.search(r"(?i)exceeds the|exceeded its local", message):
            eviction_time = max((event.last_timestamp or 0 for event in pod.events), default=0) or pod.created_at
            is_stale = context.cluster.compute_age(eviction_time) > ACTIVE_WINDOW_SECONDS and not workload.is_degraded
            evidence = context.build_evidence(pod, "status.message", f"{pod} was evicted: {truncate_message(message)}")
            refutation = context.build_readiness_evidence(workload) if is_stale else None
            yield create_fault(
                workload.component,
                Signal.OUT_OF_SPACE,
                STRONG_SCORE,
                evidence,
                impact_evidence=evidence,
                refuting_evidence=refutation,
            )


def _is_waiting_for_node(context: ClusterContext, pod: Pod, node: Resource) -> bool:
    taint_match = re.search(
        r"node.kubernetes.io/(?:not-ready|unreachable|\w+-pressure|network)", pod.scheduling_failures[-1]
    )
    return bool(taint_match) and matches_node_constraints(pod, node)


def _find_control_plane_node(context: ClusterContext) -> str:
    """Return the node of the last scheduler leader, else a control-plane node, else `kube-system`.

    A managed cluster exposes no control-plane node.
    """
    cluster = context.cluster
    elections = sorted(
        cluster.events.get(("Lease", "kube-system", "kube-scheduler"), ()), key=lambda event: event.last_timestamp or 0
    )
    lease = cluster.get_object("Lease", "kube-system", "kube-scheduler")
    holders = [str(lease["spec.holderIdentity"])] if lease else [event.message for event in elections[-1:]]
    leaders = [name for holder in holders if cluster.get_object("Node", "", name := holder.partition("_")[0])]
    role_pattern = re.compile(r"role\S*[/=](?:control-?plane|master)")
    control_plane_nodes = [
        node.name
        for node in cluster.list_objects("Node")
        if any(role_pattern.search(f"{key}={value}") for key, value in node.labels.items())
    ]
    return next(iter(leaders or control_plane_nodes), "kube-system")
