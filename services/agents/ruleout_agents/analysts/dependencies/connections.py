"""Detect failing calls to a healthy server: wrong client credentials or address, or broken node routing."""

import re
from collections import defaultdict
from collections.abc import Iterator

from ruleout.model.analyst import Analyst
from ruleout.model.signals import Signal
from ruleout.redaction import is_secret_name
from ruleout_agents.features.kubernetes.context import ClusterContext, truncate_message
from ruleout_agents.features.kubernetes.objects import get_field
from ruleout_agents.features.kubernetes.ports import get_reachable_ports
from ruleout_agents.features.kubernetes.startup import find_startup_race
from ruleout_agents.features.kubernetes.workload_analyzer import define_workload_analyzer
from ruleout_agents.features.kubernetes.workloads import Workload
from ruleout_agents.features.logs.datastore_patterns import MISSING_GRANT_PATTERN, UNKNOWN_DATABASE_PATTERN
from ruleout_agents.features.logs.rejections import LOGIN_REJECTED_PATTERN, MIN_REJECTED_CLIENT_COUNT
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
from ruleout_agents.model.measurement import Measurement
from ruleout_agents.system.errors import ErrorLogGroup

_CONNECT_SIGNALS = (Signal.CONNECTION_FAILURE, Signal.TIMEOUT)
_CONNECT_TIMEOUT_PATTERN = re.compile(r"(?i)dial tcp \S+ i/o timeout|connect(?:ion)? ?time(?:d ?)?out|no route to host")
_UNKNOWN_DATABASE_PATTERN = re.compile(UNKNOWN_DATABASE_PATTERN, re.IGNORECASE)
_MISSING_GRANT_PATTERN = re.compile(MISSING_GRANT_PATTERN, re.IGNORECASE)
_IP_ADDRESS_PATTERN = re.compile(r"(?<!\d)\d+(?:\.\d+){3}")


@define_analyzer(ClusterContext, Analyst.DEPENDENCIES, priority=270)
def detect_rejected_logins(context: ClusterContext) -> Iterator[Fault]:
    """Yield faults for clients whose login is rejected.

    If only the server logs the rejection, the client is identified by the IP address in that line.
    """
    cluster = context.cluster
    errors_by_client: dict[Workload, list[ErrorLogGroup]] = defaultdict(list)
    for error in (
        group
        for group in context.active_errors
        if group.signal is Signal.AUTH_FAILURE and LOGIN_REJECTED_PATTERN.search(group.line)
    ):
        owners = (
            cluster.workloads_by_pod[pod]
            for address in _IP_ADDRESS_PATTERN.findall(error.line)
            if (pod := cluster.find_pod_by_ip(address))
        )
        server, reporter = context.resolver.resolve_server(error), cluster.workloads_by_component.get(error.component)
        if client := next((owner for owner in owners if owner.component != server), None):
            errors_by_client[client].append(error)
        elif reporter and server != error.component and not context.resolver.is_propagated(error):
            errors_by_client[reporter].append(error)
    for workload, errors in errors_by_client.items():
        errors.sort(key=lambda group: group.component == workload.component)
        log_evidence = errors[-1].build_evidence(
            f"the login of {workload.component} is refused: {truncate_message(errors[-1].line)}"
        )
        password_evidence = _find_password_mismatch(context, workload)
        is_failing = context.is_failing(workload.component)
        yield create_fault(
            workload.component,
            Signal.WRONG_CREDENTIALS,
            CERTAIN_SCORE if is_failing or password_evidence else STRONG_SCORE,
            password_evidence or log_evidence,
            depth=CausalDepth.EXPLICIT
            if password_evidence or len(errors_by_client) < MIN_REJECTED_CLIENT_COUNT
            else CausalDepth.INFERRED,
            impact_evidence=context.find_outage_evidence(workload) or errors[-1].build_evidence(),
            corroborating_evidence=log_evidence if password_evidence else None,
        )
    for workload in cluster.workloads:
        if (
            workload not in errors_by_client
            and context.is_failing(workload.component)
            and (password_evidence := _find_password_mismatch(context, workload))
        ):
            impact = context.find_outage_evidence(workload)
            yield create_fault(
                workload.component,
                Signal.WRONG_CREDENTIALS,
                LIKELY_SCORE,
                password_evidence,
                depth=CausalDepth.INFERRED,
                impact_evidence=impact,
            )


@define_workload_analyzer(Analyst.DEPENDENCIES, priority=150)
def detect_rejected_statements(context: ClusterContext, workload: Workload) -> Iterator[Fault]:
    """Yield faults if a data store reports that `workload` requests an unknown database or lacks a grant."""
    if workload.component in context.resolver.servers:
        return
    for error in context.get_active_errors(
        workload, Signal.PERMISSION_FAILURE, Signal.EXCEPTION, Signal.ERROR_LOG, Signal.PROCESS_CRASH
    ):
        for pattern, signal, description in (
            (_UNKNOWN_DATABASE_PATTERN, Signal.WRONG_ADDRESS, "asks for a database that does not exist"),
            (_MISSING_GRANT_PATTERN, Signal.ACCESS_REFUSED, "lacks a grant in its database"),
        ):
            if (match := pattern.search(error.line)) and not context.resolver.is_propagated(error):
                evidence = error.build_evidence(
                    f"{workload.component} {description}: "
                    f"{truncate_message(error.line[match.start() :].splitlines()[0])}"
                )
                impact = context.find_outage_evidence(workload) or error.build_evidence()
                yield create_fault(
                    workload.component,
                    signal,
                    STRONG_SCORE,
                    evidence,
                    depth=CausalDepth.INFERRED,
                    impact_evidence=impact,
                )


@define_workload_analyzer(Analyst.DEPENDENCIES, priority=180)
def detect_single_client_failures(context: ClusterContext, workload: Workload) -> Iterator[Fault]:
    """Yield a wrong-address fault if `workload` cannot connect to a ready server that serves other clients."""
    component, cluster = workload.component, context.cluster
    is_failing = context.is_failing(component)
    if any(
        find_startup_race(context, workload, container) for pod in workload.active_pods for container in pod.containers
    ):
        return
    for error in context.get_active_errors(workload, *_CONNECT_SIGNALS):
        server = cluster.workloads_by_component.get(
            next(iter(context.resolver.find_named_components(error)), context.find_unreachable_server(error) or "")
        )
        if server is None or server.is_degraded or not server.ready_replicas or context.resolver.is_propagated(error):
            continue
        ports = get_reachable_ports(context, server)
        server_endpoints = [
            endpoint
            for endpoint in error.endpoints
            if endpoint.port and context.resolve_endpoint(component, endpoint) == server.component
        ]
        product = context.resolver.servers.get(server.component)
        wrong_endpoints = [
            endpoint
            for endpoint in server_endpoints
            if ports and endpoint.port not in {*ports, *(product.ports if product else ())}
        ]
        other_clients = {group.component for group in context.errors_by_target.get(server.component, ())} - {component}
        other_clients -= set(context.resolver.graph.get_upstream(component))
        if wrong_endpoints and not cluster.find_pod_by_ip(wrong_endpoints[0].host):
            text = f"{component} connects to {wrong_endpoints[0]}; {server.component} listens on {format_list(ports)}"
        elif is_failing and product and not other_clients and not server_endpoints and error.is_ongoing:
            text = f"{component} alone cannot connect to {product.name}, though {server.component} is ready"
        else:
            continue
        yield create_fault(
            component,
            Signal.WRONG_ADDRESS,
            STRONG_SCORE if wrong_endpoints else LIKELY_SCORE,
            error.build_evidence(text),
            depth=CausalDepth.INFERRED,
            impact_evidence=context.find_outage_evidence(workload) or error.build_evidence(),
            corroborating_evidence=context.build_readiness_evidence(server),
        )


@define_analyzer(ClusterContext, Analyst.DEPENDENCIES, priority=280)
def detect_node_routing_failures(context: ClusterContext) -> Iterator[Fault]:
    """Yield a fault for the node from which most calls to ready Services time out.

    A cluster IP exists only as rules that kube-proxy writes on each node; without them, connections time out.
    """
    cluster, graph = context.cluster, context.resolver.graph
    errors_by_node: dict[str, dict[str, ErrorLogGroup]] = defaultdict(dict)
    for error in context.active_errors:
        if (
            error.signal not in _CONNECT_SIGNALS
            or not _CONNECT_TIMEOUT_PATTERN.search(error.line)
            or context.resolver.is_propagated(error)
        ):
            continue
        for service in filter(
            None,
            (
                cluster.resolve_service(endpoint.host, context.get_namespace(error.component))
                for endpoint in error.endpoints
            ),
        ):
            for target in cluster.backends[service]:
                if target.is_degraded or not target.ready_replicas or service["spec.clusterIP"] == "None":
                    continue
                # An error that is wrapped by several RPCs originates in a downstream caller.
                is_propagated = error.line.count("rpc error") > 1
                candidates = graph.get_downstream(error.component) if is_propagated else (error.component,)
                callers = [
                    cluster.workloads_by_component.get(name)
                    for name in candidates
                    if target.component in graph.get_callees(name)
                ]
                for pod in (pod for caller in callers if caller for pod in caller.active_pods):
                    errors_by_node[pod.node][target.component] = error
    ranked_nodes = sorted(errors_by_node, key=lambda name: -len(errors_by_node[name]))
    if (
        not ranked_nodes
        or not ranked_nodes[0]
        or (len(ranked_nodes) > 1 and len(errors_by_node[ranked_nodes[0]]) == len(errors_by_node[ranked_nodes[1]]))
    ):
        return
    node, failed_calls = ranked_nodes[0], errors_by_node[ranked_nodes[0]]
    error = next(iter(failed_calls.values()))
    text = (
        f"calls from node {node} to the Services of {format_list(failed_calls)} time out, though their pods are ready"
    )
    corroboration = context.build_readiness_evidence(cluster.workloads_by_component[next(iter(failed_calls))])
    score = LIKELY_SCORE if len(failed_calls) > 1 else POSSIBLE_SCORE
    affected_components = {group.component for group in failed_calls.values()}
    evidence = error.build_evidence(text)
    yield create_fault(
        node,
        Signal.UNROUTED,
        score,
        evidence,
        depth=CausalDepth.EFFECT,
        impact_evidence=error.build_evidence(),
        corroborating_evidence=corroboration,
        affected_components=affected_components,
    )


def _find_password_mismatch(context: ClusterContext, workload: Workload) -> Measurement | None:
    """Return evidence that a password of `workload` differs from its peers' or overrides its Secret, or None.

    Redaction numbers each distinct secret, so values can be compared without being read.
    """
    for key, setting in context.env[workload].items():
        if not is_secret_name(key) or not setting.value.startswith("[redacted"):
            continue
        peer_values = {
            peer.component: env[key].value
            for peer, env in context.env.items()
            if key in env and peer.ready_replicas and peer is not workload
        }
        if len(peer_values) > 1 and len(set(peer_values.values())) == 1 and setting.value not in peer_values.values():
            return context.build_evidence(
                setting.resource, setting.path, f"{key} differs from the value that {format_list(peer_values)} share"
            )
        uses_secret = any(
            source.get("secretRef") for container in workload.containers for source in get_field(container, "envFrom")
        )
        if uses_secret and not peer_values and re.search(r"(?i)pass|pwd", key):
            return context.build_evidence(
                setting.resource, setting.path, f"{key} is set in env, which overrides its Secret's value"
            )
    return None
