"""Detect DNS failures caused by the pod's resolver, the cluster's resolver or the host name."""

import re
from collections.abc import Iterator

from ruleout.catalog.products import join_patterns
from ruleout.model.analyst import Analyst
from ruleout.model.signals import Signal
from ruleout_agents.features.kubernetes.context import ACTIVE_WINDOW_SECONDS, ClusterContext
from ruleout_agents.features.kubernetes.objects import get_field
from ruleout_agents.features.kubernetes.routes import is_gateway
from ruleout_agents.features.kubernetes.settings import get_required_references
from ruleout_agents.features.kubernetes.workload_analyzer import define_workload_analyzer
from ruleout_agents.features.kubernetes.workloads import Workload
from ruleout_agents.model.analyzer import define_analyzer
from ruleout_agents.model.fault import (
    CERTAIN_SCORE,
    LIKELY_SCORE,
    POSSIBLE_SCORE,
    STRONG_SCORE,
    CausalDepth,
    Fault,
    create_fault,
    format_list,
)
from ruleout_agents.system.error_targets import UNREACHABLE_SIGNALS, identify_server_product
from ruleout_agents.system.errors import ErrorLogGroup
from ruleout_agents.system.names import Endpoint

MIN_FAILING_CLIENT_COUNT = 3
_DNS_SERVER_PATTERN = re.compile(join_patterns(lambda product: product.dns_server_pattern))
_CLUSTER_RESOLVER_PATTERN = re.compile(r"169\.254\.\d+\.\d+|(?:10|172|100)\.\d+\.\d+\.10")
_RESOLVER_FAILURE_PATTERN = re.compile(r"(?i)temporary failure|eai_again|try again|i/o timeout|server misbehaving|udp")


@define_analyzer(ClusterContext, Analyst.NETWORK, priority=260)
def detect_resolver_failures(context: ClusterContext) -> Iterator[Fault]:
    cluster = context.cluster
    errors_by_workload = {
        workload: lookup_errors
        for workload in cluster.workloads
        if (lookup_errors := _find_valid_name_errors(context, workload))
    }
    servers = [workload for workload in cluster.workloads if _DNS_SERVER_PATTERN.search(workload.component)]
    for workload in cluster.workloads:
        yield from _detect_dns_misconfiguration(context, workload, errors_by_workload.get(workload, []))
    if len(errors_by_workload) >= MIN_FAILING_CLIENT_COUNT or (
        errors_by_workload and any(not server.ready_replicas for server in servers)
    ):
        first_error, names = (
            next(iter(errors_by_workload.values()))[-1],
            [workload.component for workload in errors_by_workload],
        )
        evidence = first_error.build_evidence(f"{format_list(names)} cannot resolve the names of Services that exist")
        faulty_component = servers[0].component if servers else "kube-system"
        is_confirmed = any(context.is_failing(member) for member in names) or any(
            not member.ready_replicas for member in servers
        )
        score = (
            STRONG_SCORE
            if is_confirmed
            else LIKELY_SCORE
            if len(errors_by_workload) > MIN_FAILING_CLIENT_COUNT
            else POSSIBLE_SCORE
        )
        yield create_fault(
            faulty_component,
            Signal.UNRESOLVED,
            score,
            evidence,
            depth=CausalDepth.INFERRED,
            impact_evidence=first_error.build_evidence(),
            affected_components=names,
        )
        return
    for workload, errors in errors_by_workload.items():
        hosts = format_list(endpoint.host for error in errors for endpoint in error.endpoints[:1])
        evidence = errors[-1].build_evidence(
            f"{workload.component} cannot resolve {hosts}, which exists; its own resolver fails"
        )
        is_confirmed = context.is_failing(workload.component) or any(
            _RESOLVER_FAILURE_PATTERN.search(error.line) for error in errors
        )
        impact = context.find_outage_evidence(workload) or errors[-1].build_evidence()
        depth = CausalDepth.INFERRED
        yield create_fault(
            workload.component,
            Signal.UNRESOLVED,
            STRONG_SCORE if is_confirmed else POSSIBLE_SCORE,
            evidence,
            depth=depth,
            impact_evidence=impact,
        )


@define_workload_analyzer(Analyst.NETWORK, priority=170)
def detect_unknown_hosts(context: ClusterContext, workload: Workload) -> Iterator[Fault]:
    """Yield faults for unknown hosts that `workload` calls and that come from a Secret or its image, not a setting."""
    cluster, component = context.cluster, workload.component
    is_failing = context.is_failing(component)
    if _find_valid_name_errors(context, workload):
        return
    for error in context.get_active_errors(workload, Signal.DNS_FAILURE, Signal.CONNECTION_FAILURE):
        for endpoint in error.endpoints[:1]:
            if not _is_unknown_endpoint(context, workload, endpoint) or context.resolver.is_propagated(error):
                continue
            intended_service = cluster.get_object(
                "Service", workload.namespace, cluster.service_names.find_by_typo(endpoint.name)
            )
            target = context.resolve_endpoint(component, Endpoint(intended_service.name)) if intended_service else None
            text = f"{component} calls {endpoint.host}; there is no such Service" + (
                f", but there is {intended_service.name}" if intended_service else ""
            )
            if target and is_gateway(component) and target not in context.resolver.servers:
                yield create_fault(
                    target,
                    Signal.WRONG_ROUTE,
                    STRONG_SCORE,
                    error.build_evidence(text),
                    impact_evidence=error.build_evidence(),
                    affected_components=[component],
                )
            elif (
                is_failing
                and identify_server_product(endpoint.name)
                and not intended_service
                and _is_missing_expected_secret(context, workload)
            ):
                text = (
                    f"{component} refers to no Secret, unlike its peers, "
                    f"and falls back on the unknown host {endpoint.host}"
                )
                evidence = context.build_spec_evidence(workload, "containers[*].envFrom", text)
                yield create_fault(
                    component,
                    Signal.MISSING_OBJECT,
                    STRONG_SCORE,
                    evidence,
                    impact_evidence=context.find_outage_evidence(workload),
                    corroborating_evidence=error.build_evidence(),
                )
            elif intended_service or (is_failing and error.signal is Signal.DNS_FAILURE):
                depth, score = CausalDepth.INFERRED, STRONG_SCORE if is_failing else POSSIBLE_SCORE
                yield create_fault(
                    component,
                    Signal.WRONG_ADDRESS,
                    score,
                    error.build_evidence(text),
                    depth=depth,
                    impact_evidence=error.build_evidence(),
                )


def _is_unknown_endpoint(context: ClusterContext, workload: Workload, endpoint: Endpoint) -> bool:
    is_configured = any(address.endpoint.host == endpoint.host for address in context.addresses)
    is_known = is_configured or endpoint.is_local or context.resolve_workloads(workload.namespace, endpoint)
    return not is_known and context.cluster.is_unknown_host(endpoint.host, workload.namespace)


def _is_missing_expected_secret(context: ClusterContext, workload: Workload) -> bool:
    def has_secret(candidate: Workload) -> bool:
        return any(kind == "Secret" for kind, _ in get_required_references(candidate.spec))

    peers = [peer for peer in context.cluster.workloads if peer.namespace == workload.namespace and has_secret(peer)]
    return not has_secret(workload) and sum(peer.component not in context.resolver.servers for peer in peers) > 1


def _find_valid_name_errors(context: ClusterContext, workload: Workload) -> list[ErrorLogGroup]:
    """Return the DNS errors of `workload` for Services that exist and should resolve.

    A headless Service has no record without ready pods, and resolvers cache misses from before a Service existed.
    """
    cluster, errors = context.cluster, []
    is_failing = context.is_failing(workload.component)
    start_time = min((pod.created_at or cluster.now for pod in workload.active_pods), default=cluster.now)
    for error in context.get_active_errors(workload, Signal.DNS_FAILURE):
        services = (
            cluster.resolve_service(endpoint.host, workload.namespace)
            for endpoint in error.endpoints
            if not endpoint.is_ip_address
        )
        service = next(filter(None, services), None)
        if service is None or context.resolver.is_propagated(error):
            continue
        pods = [pod for backend in cluster.backends[service] for pod in backend.active_pods]
        pods = [pod for pod in pods if any(endpoint.name == pod.name for endpoint in error.endpoints)] or pods
        has_no_records = service["spec.clusterIP"] == "None" and not any(pod.is_ready for pod in pods)
        is_negative_cached = (
            cluster.compute_age(service.created_at) < ACTIVE_WINDOW_SECONDS
            and (service.created_at or 0) > start_time - 60
        )
        if not has_no_records and (
            is_failing or not is_negative_cached or _RESOLVER_FAILURE_PATTERN.search(error.line)
        ):
            errors.append(error)
    return errors


def _detect_dns_misconfiguration(
    context: ClusterContext, workload: Workload, lookup_errors: list[ErrorLogGroup]
) -> Iterator[Fault]:
    spec = workload.spec
    policy, servers = (
        spec.get("dnsPolicy") or "ClusterFirst",
        [str(server) for server in get_field(spec, "dnsConfig.nameservers")],
    )
    uses_cluster_dns = any(
        _CLUSTER_RESOLVER_PATTERN.fullmatch(server) or context.cluster.resolve_service(server, "")
        for server in servers[:1]
    )
    if policy == "None" and not uses_cluster_dns:
        text = f"dnsPolicy is None with nameservers {format_list(servers)}, so the cluster's DNS is never asked"
    elif policy == "Default" or (policy == "ClusterFirst" and spec.get("hostNetwork")):
        setting = policy if policy == "Default" else f"{policy} with hostNetwork"
        text = f"dnsPolicy is {setting}, so it asks the node's resolver, which knows no Services"
    elif alias := _describe_stale_host_alias(context, workload):
        text = alias
    else:
        return
    errors = lookup_errors or context.get_active_errors(
        workload, *((Signal.DNS_FAILURE,) if policy == "Default" or spec.get("hostNetwork") else UNREACHABLE_SIGNALS)
    )
    has_callees = bool(context.resolver.graph.get_callees(workload.component)) and not spec.get("hostNetwork")
    if errors or has_callees:
        evidence, impact = (
            context.build_spec_evidence(workload, text.split()[0], text),
            context.find_outage_evidence(workload),
        )
        corroboration = errors[-1].build_evidence() if errors else None
        score = CERTAIN_SCORE if errors else STRONG_SCORE if impact else LIKELY_SCORE
        if not (impact or corroboration) and context.has_recent_revision(workload):
            callees = format_list(context.resolver.graph.get_callees(workload.component))
            impact = context.build_spec_evidence(
                workload, "containers", f"the new pods of {workload.component} must find {callees}"
            )
        yield create_fault(
            workload.component,
            Signal.UNRESOLVED,
            score,
            evidence,
            impact_evidence=impact or corroboration,
            corroborating_evidence=corroboration,
        )


def _describe_stale_host_alias(context: ClusterContext, workload: Workload) -> str | None:
    for alias in get_field(workload.spec, "hostAliases"):
        for host in get_field(alias, "hostnames"):
            service = context.cluster.resolve_service(host, workload.namespace)
            if service and not context.resolve_workloads(workload.namespace, Endpoint(str(alias.get("ip")))):
                return f"hostAliases sends {host} to {alias.get('ip')}, which is not the address of {service}"
    return None
