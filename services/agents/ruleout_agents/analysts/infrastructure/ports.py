"""Detect port conflicts within a pod."""

from collections.abc import Iterator
from itertools import permutations

from ruleout.model.analyst import Analyst
from ruleout.model.signals import Signal
from ruleout_agents.features.kubernetes.context import ClusterContext
from ruleout_agents.features.kubernetes.ports import get_listening_ports
from ruleout_agents.features.kubernetes.workload_analyzer import define_workload_analyzer
from ruleout_agents.features.kubernetes.workloads import Workload
from ruleout_agents.model.fault import CERTAIN_SCORE, LIKELY_SCORE, Fault, create_fault


@define_workload_analyzer(Analyst.INFRASTRUCTURE, priority=70)
def detect_port_conflicts(context: ClusterContext, workload: Workload) -> Iterator[Fault]:
    """Yield a fault if two containers of `workload` listen on the same port.

    Containers of a pod share a network namespace. The sidecar may answer the probe, so the pod can appear ready.
    """
    errors = context.get_active_errors(workload, Signal.PORT_IN_USE)
    for first, second in permutations(workload.containers, 2):
        if common_ports := get_listening_ports(first) & get_listening_ports(second):
            text = f"containers {first.get('name')} and {second.get('name')} both listen on port {min(common_ports)}"
            evidence, impact = (
                context.build_spec_evidence(workload, "containers", text),
                context.find_outage_evidence(workload),
            )
            is_healthy = workload.has_status and not (errors or impact or workload.has_restarted)
            yield create_fault(
                workload.component,
                Signal.PORT_TAKEN,
                CERTAIN_SCORE if errors or impact or workload.has_restarted else LIKELY_SCORE,
                evidence,
                impact_evidence=impact or (evidence if workload.has_restarted else None),
                corroborating_evidence=errors[-1].build_evidence() if errors else None,
                refuting_evidence=context.build_readiness_evidence(workload)
                if is_healthy and not context.is_new(workload)
                else None,
            )
            return
