"""Distinguish a container that is still starting, or that started too early, from one that fails."""

from ruleout_agents.features.kubernetes.context import ClusterContext
from ruleout_agents.features.kubernetes.objects import parse_timestamp
from ruleout_agents.features.kubernetes.workloads import Container, Workload
from ruleout_agents.model.measurement import Measurement
from ruleout_agents.system.error_targets import UNREACHABLE_SIGNALS

MAX_STARTUP_SECONDS = 300
"""A large application may refuse probe connections for this long during startup."""


def find_startup_race(context: ClusterContext, workload: Workload, container: Container) -> Measurement | None:
    """Return evidence that the last run of `container` began before a server that it needs was up, or None."""
    run_start_time = parse_timestamp(container.last_termination.get("startedAt"))
    for error in context.get_active_errors(workload, *UNREACHABLE_SIGNALS):
        for name in filter(
            None, (*context.resolver.find_named_components(error), context.find_unreachable_server(error))
        ):
            server = context.cluster.workloads_by_component[name]
            server_start_time = min(
                (
                    server_container.running_since or 0
                    for pod in server.active_pods
                    for server_container in pod.containers
                    if not server_container.is_init
                ),
                default=0,
            )
            if (
                run_start_time
                and server_start_time > run_start_time
                and not server.is_degraded
                and container.restart_count < 5
            ):
                text = f"{name}, which it needs, came up only after its last run began, and is ready now"
                return context.build_evidence(server.active_pods[0], "status.containerStatuses", text)
    return None
