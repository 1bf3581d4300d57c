"""Measure the availability of workloads and Services from their Kubernetes status."""

from collections.abc import Iterator
from dataclasses import replace

from ruleout.model.analyst import Analyst
from ruleout.model.signals import Signal
from ruleout_agents.features.kubernetes.context import ClusterContext
from ruleout_agents.features.kubernetes.startup import MAX_STARTUP_SECONDS
from ruleout_agents.features.kubernetes.workloads import Workload
from ruleout_agents.model.analyzer import define_analyzer
from ruleout_agents.model.fault import LIKELY_SCORE, POSSIBLE_SCORE, STRONG_SCORE, WEAK_SCORE
from ruleout_agents.model.measurement import Measurement


@define_analyzer(ClusterContext, Analyst.INFRASTRUCTURE)
def measure_availability(context: ClusterContext) -> Iterator[Measurement]:
    for workload in context.cluster.workloads:
        if workload.has_status and not workload.is_batch:
            score = _score_unavailability(context, workload)
            evidence = context.build_readiness_evidence(workload)
            yield replace(
                evidence, component=workload.component, signal=Signal.AVAILABILITY, anomaly_score=score, magnitude=score
            )
    for service, backends in context.cluster.backends.items():
        errors = (
            [
                error
                for error in context.active_errors
                if any(endpoint.name == service.name for endpoint in error.endpoints)
            ]
            if not backends
            else []
        )
        if errors and service["spec.selector"] and service.name not in context.cluster.workloads_by_component:
            evidence = context.build_evidence(
                service, "spec.selector", f"{service} has no pods behind it", errors[-1].line
            )
            yield replace(evidence, signal=Signal.AVAILABILITY, anomaly_score=LIKELY_SCORE, magnitude=LIKELY_SCORE)


def _score_unavailability(context: ClusterContext, workload: Workload) -> float:
    if not workload.is_degraded:
        return STRONG_SCORE if not workload.desired_replicas and workload.component in context.errors_by_target else 0.0
    containers = [
        container
        for pod in workload.active_pods
        if not pod.is_ready
        for container in pod.containers
        if not container.is_ready
    ]
    are_pods_starting = all(
        context.cluster.compute_age(pod.created_at) < MAX_STARTUP_SECONDS
        for pod in workload.active_pods
        if not pod.is_ready
    )
    if (
        containers
        and are_pods_starting
        and not any(
            container.restart_count or "Err" in container.waiting_reason or "Off" in container.waiting_reason
            for container in containers
        )
    ):
        return WEAK_SCORE
    return (
        POSSIBLE_SCORE * (1 - workload.ready_replicas / max(workload.desired_replicas, len(workload.active_pods)))
        if workload.ready_replicas
        else STRONG_SCORE
    )
