"""Detect NetworkPolicies that block a failing call."""

from collections import defaultdict
from collections.abc import Iterator

from ruleout.model.analyst import Analyst
from ruleout.model.signals import Signal
from ruleout_agents.analysts.network.policy_rules import IsolatingPolicies, PolicyIndex
from ruleout_agents.features.kubernetes.context import CHANGE_WINDOW_SECONDS, ClusterContext
from ruleout_agents.features.kubernetes.objects import Resource
from ruleout_agents.features.kubernetes.ports import get_served_ports
from ruleout_agents.features.kubernetes.workloads import Workload
from ruleout_agents.model.analyzer import define_analyzer
from ruleout_agents.model.fault import (
    CERTAIN_SCORE,
    LIKELY_SCORE,
    POSSIBLE_SCORE,
    CausalDepth,
    Fault,
    create_fault,
    format_list,
)
from ruleout_agents.system.error_targets import UNREACHABLE_SIGNALS

DNS_PORT = 53
MIN_BLOCKED_WORKLOAD_COUNT = 3


@define_analyzer(ClusterContext, Analyst.NETWORK, priority=290)
def detect_blocking_policies(context: ClusterContext) -> Iterator[Fault]:
    """Yield a fault for each blocked workload, or one for the namespace if a policy on all pods blocks several."""
    policies = context.cluster.list_objects("NetworkPolicy")
    faults = list(_detect_blocked_workloads(context, PolicyIndex(context.cluster))) if policies else []
    faults_by_policy = defaultdict(list)
    for fault in faults:
        if not fault.refuting_evidence:
            faults_by_policy[_strip_output_option(fault.query)].append(fault)
    grouped_components: set[str] = set()
    for policy in (policy for policy in policies if not any(policy["spec.podSelector"].values())):
        policy_faults = [
            fault
            for fault in faults_by_policy[_strip_output_option(policy.format_kubectl_command("spec"))]
            if fault.component not in grouped_components
        ]
        if len(names := {fault.component for fault in policy_faults}) >= MIN_BLOCKED_WORKLOAD_COUNT:
            strongest_fault = max(policy_faults, key=lambda fault: fault.anomaly_score)
            evidence = context.build_evidence(
                policy, "spec", f"{policy} selects every pod, and cuts off {format_list(names)}"
            )
            affected_components = names.union(*(fault.affected_components for fault in policy_faults))
            yield create_fault(
                policy.namespace,
                Signal.POLICY_BLOCK,
                strongest_fault.anomaly_score,
                evidence,
                impact_evidence=strongest_fault.impact_evidence,
                affected_components=affected_components,
            )
            grouped_components |= names
    yield from (fault for fault in faults if fault.component not in grouped_components)


def _strip_output_option(kubectl_command: str) -> str:
    """Return the part of `kubectl_command` that identifies the object."""
    return kubectl_command.partition(" -o ")[0]


def _detect_blocked_workloads(context: ClusterContext, index: PolicyIndex) -> Iterator[Fault]:
    """Yield faults for blocked calls: on the callee for ingress, and on the caller for egress."""
    cluster = context.cluster
    calls = {
        (caller_name, callee_name)
        for caller_name in cluster.workloads_by_component
        for callee_name in context.resolver.graph.get_callees(caller_name)
    }
    calls |= {
        (error.component, server)
        for error in context.active_errors
        if (server := context.find_unreachable_server(error))
    }
    for names in sorted(calls):
        caller, callee = (cluster.workloads_by_component.get(name) for name in names)
        if caller and callee:
            yield from _detect_blocked_call(context, index, caller, callee, "ingress")
            yield from _detect_blocked_call(context, index, caller, callee, "egress")
    for workload in cluster.workloads:
        yield from _detect_denied_ingress(context, workload, index.find_isolating_policies(workload, "ingress"))
        egress = index.find_isolating_policies(workload, "egress")
        policies = egress.policies
        errors = context.get_active_errors(workload, Signal.DNS_FAILURE)
        if policies and errors and not egress.is_any_port_allowed({DNS_PORT}, []):
            text = f"{policies[0]} allows {workload.component} no egress to DNS on port {DNS_PORT}"
            evidence = context.build_evidence(policies[0], "spec.egress", text)
            yield create_fault(
                workload.component,
                Signal.POLICY_BLOCK,
                CERTAIN_SCORE,
                evidence,
                impact_evidence=errors[-1].build_evidence(),
            )


def _detect_denied_ingress(context: ClusterContext, workload: Workload, ingress: IsolatingPolicies) -> Iterator[Fault]:
    """Yield a fault if a new policy allows no ingress to the ports of `workload`.

    Such a policy also blocks callers that use a service registry and are missing from the call graph.
    """
    new_policies = [
        policy
        for policy in ingress.policies
        if _is_new_policy(context, policy) and any(policy["spec.podSelector"].values())
    ]
    if (
        new_policies
        and not ingress.is_any_port_allowed(get_served_ports(workload), workload.containers)
        and workload.ready_replicas
        and (services := context.cluster.services.get(workload))
    ):
        evidence = context.build_evidence(
            new_policies[0], "spec", f"the new {new_policies[0]} lets nothing in to {workload.component}"
        )
        impact = context.build_evidence(services[0], "spec.selector", f"nothing can get through {services[0]}")
        yield create_fault(
            workload.component,
            Signal.POLICY_BLOCK,
            POSSIBLE_SCORE,
            evidence,
            depth=CausalDepth.INFERRED,
            impact_evidence=impact,
        )


def _is_new_policy(context: ClusterContext, policy: Resource) -> bool:
    return policy.created_at is not None and context.cluster.compute_age(policy.created_at) < CHANGE_WINDOW_SECONDS


def _detect_blocked_call(
    context: ClusterContext, index: PolicyIndex, caller: Workload, callee: Workload, direction: str
) -> Iterator[Fault]:
    selected_workload, peer = (callee, caller) if direction == "ingress" else (caller, callee)
    isolating_policies = index.find_isolating_policies(selected_workload, direction)
    policies = isolating_policies.policies
    if not policies or isolating_policies.is_call_allowed(peer, callee):
        return
    failures = context.get_active_errors(caller, *UNREACHABLE_SIGNALS, Signal.UPSTREAM_ERROR)
    errors = [
        error
        for error in failures
        if callee.component in (*context.resolver.find_named_components(error), context.find_unreachable_server(error))
    ]
    relevant_errors = errors or failures
    impact = relevant_errors[-1].build_evidence() if relevant_errors else context.find_outage_evidence(caller)
    # Many network plugins enforce no policy, and many configured calls are never made.
    has_new_policy = any(_is_new_policy(context, policy) for policy in policies)
    if has_new_policy and not impact:
        impact = context.build_evidence(
            policies[0], "metadata", f"the policy is new, and {caller.component} needs that call"
        )
    refutation = context.build_evidence(
        policies[0], "metadata", f"the policy is not new, and {caller.component} logs no such failure"
    )
    isolation_text = (
        f"NetworkPolicy {format_list(policy.name for policy in policies)} "
        f"isolates {selected_workload.component} for {direction}"
    )
    yield create_fault(
        selected_workload.component,
        Signal.POLICY_BLOCK,
        CERTAIN_SCORE if errors else LIKELY_SCORE,
        context.build_evidence(
            policies[0], "spec", f"{isolation_text}, and no rule allows {caller.component} → {callee.component}"
        ),
        impact_evidence=impact,
        refuting_evidence=None if errors or has_new_policy or context.is_failing(caller.component) else refutation,
        affected_components={caller.component} - {selected_workload.component},
    )
