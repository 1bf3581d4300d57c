"""Detect pods that are never created: zero replicas, rejection by the API server, or an exhausted quota."""

import re
from collections.abc import Iterator

from ruleout.model.analyst import Analyst
from ruleout.model.signals import Signal
from ruleout_agents.analysts.infrastructure.volumes import find_missing_claims
from ruleout_agents.features.kubernetes.context import (
    CHANGE_WINDOW_SECONDS,
    NEW_OBJECT_SECONDS,
    ClusterContext,
    truncate_message,
)
from ruleout_agents.features.kubernetes.objects import Resource, get_field, parse_quantity
from ruleout_agents.features.kubernetes.workload_analyzer import define_workload_analyzer
from ruleout_agents.features.kubernetes.workloads import Workload
from ruleout_agents.model.analyzer import define_analyzer
from ruleout_agents.model.fault import (
    CERTAIN_SCORE,
    LIKELY_SCORE,
    POSSIBLE_SCORE,
    STRONG_SCORE,
    Fault,
    create_fault,
    format_list,
)
from ruleout_agents.model.measurement import Measurement

_REJECTION_RULES = (
    (r"exceeded quota|failed quota|(?:max|min)imum \S+ usage per", Signal.QUOTA_EXHAUSTED),
    (r"serviceaccount \S+ not found|no PriorityClass with name|RuntimeClass \S+ not found", Signal.MISSING_OBJECT),
    (r"violates PodSecurity|security context constraint|denied (?:the )?request", Signal.ACCESS_REFUSED),
)


@define_workload_analyzer(Analyst.INFRASTRUCTURE, priority=10)
def detect_rejected_pods(context: ClusterContext, workload: Workload) -> Iterator[Fault]:
    for controller in (workload.resource, *workload.child_controllers):
        conditions = [controller.get_condition("ReplicaFailure").get("message")]
        messages = [*(event.message for event in controller.get_events("FailedCreate")), *filter(None, conditions)]
        for pattern, signal in _REJECTION_RULES:
            if message := next((candidate for candidate in reversed(messages) if re.search(pattern, candidate)), None):
                reason = truncate_message(message.rpartition("forbidden: ")[2])
                evidence = context.build_evidence(
                    controller, "events", f"{controller} cannot create pods: {reason}", message
                )
                refutation = _find_recovery_evidence(context, workload, controller) or _find_resolved_race(
                    context, controller, message
                )
                faulty_component = workload.namespace if signal is Signal.QUOTA_EXHAUSTED else workload.component
                impact = (
                    None
                    if refutation
                    else context.find_outage_evidence(workload) or context.build_readiness_evidence(workload)
                )
                affected_components = {workload.component} - {faulty_component}
                corroboration = (
                    _find_missing_service_account(context, workload) if signal is Signal.MISSING_OBJECT else None
                )
                yield create_fault(
                    faulty_component,
                    signal,
                    CERTAIN_SCORE,
                    evidence,
                    impact_evidence=impact,
                    corroborating_evidence=corroboration,
                    refuting_evidence=refutation,
                    affected_components=affected_components,
                )
    if (
        workload.is_degraded
        and not workload.active_pods
        and (account_evidence := _find_missing_service_account(context, workload))
    ):
        yield create_fault(
            workload.component,
            Signal.MISSING_OBJECT,
            STRONG_SCORE,
            account_evidence,
            impact_evidence=context.find_outage_evidence(workload),
        )


@define_workload_analyzer(Analyst.INFRASTRUCTURE, priority=20)
def detect_zero_replicas(context: ClusterContext, workload: Workload) -> Iterator[Fault]:
    """Yield a fault if `workload` has zero replicas.

    Idle workloads are common, so the fault is significant only if a Service is left without backends.
    """
    cluster, resource = context.cluster, workload.resource
    if resource["spec.replicas"] != 0 or resource.kind == "ReplicaSet":
        return
    services = cluster.services.get(workload, [])
    empty_services = [
        service for service in services if not any(backend.desired_replicas for backend in cluster.backends[service])
    ]
    callers = [
        address.client.component
        for service in empty_services
        for address in context.addresses_by_service.get(service, ())
        if address.client and address.client.desired_replicas
    ]
    scale_down_events = [
        event
        for event in resource.get_events("ScalingReplicaSet", "SuccessfulDelete")
        if "up" not in event.message.split()
    ]
    is_recent = scale_down_events and cluster.compute_age(scale_down_events[-1].last_timestamp) < CHANGE_WINDOW_SECONDS
    corroboration = (
        context.build_evidence(resource, "events", f"{resource}: {scale_down_events[-1].message}")
        if is_recent
        else None
    )
    impact, refutation = context.find_outage_evidence(workload), None
    if services and not empty_services:
        refutation = context.build_evidence(services[0], "spec.selector", f"another workload serves {services[0]}")
    elif not (
        impact
        or is_recent
        or callers
        or (empty_services and cluster.compute_age(resource.created_at) < NEW_OBJECT_SECONDS)
    ):
        refutation = context.build_evidence(
            resource, "events", f"{resource} was not scaled down lately, and nothing calls it"
        )
    consequence = f", so {empty_services[0]} has no endpoints" if empty_services else ""
    evidence = context.build_evidence(resource, "spec.replicas", f"{resource} has spec.replicas 0{consequence}")
    score = (
        CERTAIN_SCORE
        if impact
        else STRONG_SCORE
        if is_recent and empty_services
        else LIKELY_SCORE
        if empty_services
        else POSSIBLE_SCORE
    )
    impact = impact or (
        context.build_evidence(empty_services[0], "spec.selector", f"{empty_services[0]} has no pods behind it")
        if empty_services
        else None
    )
    yield create_fault(
        workload.component,
        Signal.NO_REPLICAS,
        score,
        evidence,
        impact_evidence=impact,
        corroborating_evidence=corroboration,
        refuting_evidence=refutation,
    )


@define_analyzer(ClusterContext, Analyst.INFRASTRUCTURE, priority=190)
def detect_exhausted_quotas(context: ClusterContext) -> Iterator[Fault]:
    """Yield faults for quotas that block a Service or a claim. The rejection leaves no Event, only a missing object."""
    for quota in context.cluster.list_objects("ResourceQuota"):
        usage = quota["status.used"]
        for resource_name, hard_limit in (quota["status.hard"] or quota["spec.hard"]).items():
            is_exhausted = parse_quantity(usage.get(resource_name)) >= parse_quantity(hard_limit)
            if "services" in resource_name and is_exhausted:
                blocked_workloads, kind = _find_workloads_without_service(context, quota), "Service"
            elif ("persistentvolumeclaims" in resource_name and is_exhausted) or resource_name.endswith(
                "requests.storage"
            ):
                blocked_workloads, kind = _find_workloads_without_claim(context, quota), "PersistentVolumeClaim"
            else:
                continue
            if blocked_workloads:
                names = [workload.component for workload in blocked_workloads]
                text = (
                    f"{quota} allows {resource_name}={hard_limit}, with {usage.get(resource_name, 0)} used; "
                    f"{format_list(names)} got no {kind}"
                )
                impact = next(filter(None, map(context.find_outage_evidence, blocked_workloads)), None)
                evidence = context.build_evidence(quota, "status", text)
                score = CERTAIN_SCORE if impact and is_exhausted else STRONG_SCORE
                yield create_fault(
                    quota.namespace,
                    Signal.QUOTA_EXHAUSTED,
                    score,
                    evidence,
                    impact_evidence=impact,
                    affected_components=names,
                )


def _find_recovery_evidence(context: ClusterContext, workload: Workload, controller: Resource) -> Measurement | None:
    if controller is workload.resource or not controller.raw:
        desired_count, pods = workload.desired_replicas, workload.pods
    else:
        desired_count = controller["spec.replicas"] or 0
        pods = [
            pod
            for pod in workload.pods
            if any(owner.get("name") == controller.name for owner in pod["metadata.ownerReferences"])
        ]
    created_count = max(sum(pod.is_active for pod in pods), 0 if pods else controller["status.replicas"] or 0)
    if workload.is_batch:
        desired_count, created_count = 1, len(pods)
    if created_count < desired_count:
        return None
    return context.build_evidence(
        controller, "status.replicas", f"{controller} has since got all the pods that it wants ({desired_count})"
    )


def _find_resolved_race(context: ClusterContext, controller: Resource, message: str) -> Measurement | None:
    """Return evidence that the missing ServiceAccount in `message` no longer blocks `controller`, or None.

    Objects that are applied together race, so the first attempt often precedes the ServiceAccount.
    """
    match = re.search(r'serviceaccount "(\S+)" not found', message)
    if match and (account := context.cluster.get_object("ServiceAccount", controller.namespace, match[1])):
        return context.build_evidence(account, "metadata", f"{account} exists now")
    later_messages = [
        event.message for event in controller.get_events("FailedCreate")[-1:] if match and match[0] not in event.message
    ]
    return (
        context.build_evidence(controller, "events", f"{controller} has since got past that check")
        if later_messages
        else None
    )


def _find_missing_service_account(context: ClusterContext, workload: Workload) -> Measurement | None:
    account = workload.spec.get("serviceAccountName")
    if account in (None, "default") or not context.cluster.is_missing("ServiceAccount", workload.namespace, account):
        return None
    text = f"serviceAccountName is {account}; namespace {workload.namespace} has no such ServiceAccount"
    return context.build_spec_evidence(workload, "serviceAccountName", text)


def _find_workloads_without_service(context: ClusterContext, quota: Resource) -> list[Workload]:
    cluster = context.cluster
    candidates = [
        workload
        for workload in cluster.workloads
        if workload.namespace == quota.namespace
        and not cluster.services.get(workload)
        and workload.desired_replicas
        and not workload.is_batch
        if cluster.is_missing("Service", workload.namespace, workload.resource.name)
    ]
    with_callers = [workload for workload in candidates if context.resolver.graph.get_callers(workload.component)]
    with_ports = [
        workload for workload in candidates if any(get_field(container, "ports") for container in workload.containers)
    ]
    return with_callers or [
        workload for workload in with_ports if cluster.compute_age(workload.resource.created_at) < NEW_OBJECT_SECONDS
    ]


def _find_workloads_without_claim(context: ClusterContext, quota: Resource) -> list[Workload]:
    return [
        workload
        for workload in context.cluster.workloads
        if workload.namespace == quota.namespace
        and any(find_missing_claims(context, pod) for pod in workload.active_pods)
    ]
