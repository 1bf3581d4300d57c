"""Extract the object graph, the error logs of its workloads, and their placement and calls."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import polars as pl

from ruleout.model.evidence import BlindSpot, BlindSpotKind
from ruleout.model.incident import Incident
from ruleout.model.signals import Signal
from ruleout.model.system import Call, CallBasis
from ruleout_agents.features.kubernetes.cluster import Cluster
from ruleout_agents.features.kubernetes.context import ClusterContext
from ruleout_agents.features.logs.error_groups import group_error_logs
from ruleout_agents.features.logs.errors import ActiveErrors, LogFacts
from ruleout_agents.model.analyzer import FeatureSet
from ruleout_agents.model.fault import format_list
from ruleout_agents.model.measurement import Measurement
from ruleout_agents.model.system import SystemModel
from ruleout_agents.system.log_metadata import extract_connection_urls, extract_listening_ports

SHARED_NAMESPACES = ("kube-system", "")
"""A fault in these can affect any incident. A component that is not a workload has the empty namespace."""


@dataclass
class ClusterFeatures:
    """The input of the Kubernetes analyzers of all domains."""

    source: str
    incident: Incident
    objects: pl.DataFrame
    logs: LogFacts
    calls: set[tuple[str, str]]
    """The calls that other data kinds show."""

    @cached_property
    def context(self) -> ClusterContext:
        return ClusterContext(_build_cluster(self.objects, self.incident), self.source, self.logs, self.calls)

    def get_feature_sets(self) -> list[FeatureSet]:
        context = self.context
        return [context, ActiveErrors(context.origin, context.resolver, context.active_errors)]


@dataclass(frozen=True)
class ClusterSummary:
    """What correlation needs to know about the cluster, without its objects."""

    workloads: set[str]
    unrelated_workloads: set[str]
    """Workloads outside the incident's namespace that nothing in it depends on."""
    benign_signals: dict[tuple[str, Signal], Measurement]
    background_signals: dict[tuple[str, Signal], Measurement]


def extract_cluster_features(
    objects: pl.DataFrame, source: str, incident: Incident, logs: pl.DataFrame, log_source: str, system: SystemModel
) -> ClusterFeatures:
    cluster = _build_cluster(objects, incident)
    log_facts = LogFacts()
    if logs.height:
        error_groups = group_error_logs(logs, log_source, cluster.aliases, cluster.now)
        log_facts = LogFacts(error_groups, extract_connection_urls(logs), extract_listening_ports(logs))
    features = ClusterFeatures(source, incident, objects, log_facts, system.calls)
    features.context = ClusterContext(cluster, source, log_facts, system.calls)
    return features


def extend_system_model(system: SystemModel, context: ClusterContext) -> SystemModel:
    """Return `system` with the workloads, calls, aliases and placement in `context`."""
    cluster = context.cluster
    hosts = defaultdict(set)
    for workload in cluster.workloads:
        for host in (workload.namespace, *(pod.node for pod in workload.active_pods)):
            if host and host not in cluster.workloads_by_component:
                hosts[host].add(workload.component)
    failing_calls = {
        (error.component, server)
        for error in context.active_errors
        if (server := context.find_unreachable_server(error))
    }
    sourced_calls = [
        Call(caller=caller, callee=callee, basis=basis, source=source)
        for calls, basis, source in (
            (context.calls - system.calls, CallBasis.DECLARED, "Kubernetes objects"),
            (failing_calls - context.calls - system.calls, CallBasis.INFERRED, "an error in the caller's log"),
        )
        for caller, callee in sorted(calls)
    ]
    return replace(
        system,
        components=system.components.union(cluster.workloads_by_component),
        calls=system.calls | context.calls | failing_calls,
        aliases=system.aliases | cluster.aliases,
        hosts=dict(hosts),
        has_data=True,
        sourced_calls=system.sourced_calls + sourced_calls,
    )


def summarize_cluster(context: ClusterContext) -> ClusterSummary:
    return ClusterSummary(
        set(context.cluster.workloads_by_component),
        _find_unrelated_workloads(context),
        _find_benign_signals(context),
        _find_background_signals(context),
    )


def _build_cluster(objects: pl.DataFrame, incident: Incident) -> Cluster:
    return Cluster(objects.select("kind", "namespace", "name", "object").iter_rows(), incident)


def _find_unrelated_workloads(context: ClusterContext) -> set[str]:
    namespace, graph = context.cluster.incident.namespace, context.resolver.graph
    if not namespace:
        return set()
    workloads = context.cluster.workloads_by_component
    queue = [
        name
        for name in graph.components.union(workloads)
        if context.get_namespace(name) in (namespace, *SHARED_NAMESPACES)
    ]
    related = set(queue)
    for name in queue:
        new_callees = set(graph.get_callees(name)) - related
        related |= new_callees
        queue += new_callees
    return workloads.keys() - related


def _find_benign_signals(context: ClusterContext) -> dict[tuple[str, Signal], Measurement]:
    active_keys = {(error.component, error.signal) for error in context.active_errors if not error.is_telemetry_error}
    return {
        (error.component, error.signal): error.build_evidence(
            f"{error.component} only fails to export its telemetry"
            if error.is_telemetry_error
            else f"{error.component} has stopped logging {error.signal.label}, and runs on"
        )
        for error in context.error_groups
        if (error.component, error.signal) not in active_keys
        and error.component in context.cluster.workloads_by_component
    }


def _find_background_signals(context: ClusterContext) -> dict[tuple[str, Signal], Measurement]:
    """Return the signals that each ready workload has logged persistently while no caller reported errors about it."""
    new_keys = {(error.component, error.signal) for error in context.active_errors if not error.is_persistent}
    healthy_components = {
        workload.component
        for workload in context.cluster.workloads
        if workload.ready_replicas and not workload.is_degraded
    } - set(context.errors_by_target)
    return {
        (error.component, error.signal): error.build_evidence(
            f"{error.component} has logged this all along, and is ready"
        )
        for error in context.active_errors
        if error.component in healthy_components and (error.component, error.signal) not in new_keys
    }


def find_custom_controller_blind_spots(cluster: Cluster) -> Iterator[BlindSpot]:
    """Yield a blind spot if degraded workloads belong to custom controllers, whose desired state is not read."""
    owners = (
        owner
        for workload in cluster.workloads
        for owner in workload.resource["metadata.ownerReferences"]
        if workload.is_degraded
    )
    if kinds := {str(owner.get("kind")) for owner in owners} - {"Node"}:
        text = (
            f"Pods that are not ready belong to a {format_list(kinds)}, a kind whose settings and status are not read"
        )
        yield BlindSpot(gap=BlindSpotKind.PARTIAL, text=text)
