"""Detect configured addresses and routes whose target is missing or wrong."""

import re
from collections.abc import Iterator

from ruleout.model.analyst import Analyst
from ruleout.model.signals import Signal
from ruleout_agents.features.kubernetes.context import ClusterContext
from ruleout_agents.features.kubernetes.objects import Resource
from ruleout_agents.features.kubernetes.ports import get_served_ports
from ruleout_agents.features.kubernetes.routes import is_gateway
from ruleout_agents.features.kubernetes.settings import Address
from ruleout_agents.model.analyzer import define_analyzer
from ruleout_agents.model.fault import (
    CERTAIN_SCORE,
    LIKELY_SCORE,
    STRONG_SCORE,
    CausalDepth,
    Fault,
    create_fault,
    format_list,
)
from ruleout_agents.model.measurement import Measurement
from ruleout_agents.system.error_targets import identify_server_product
from ruleout_agents.system.errors import ErrorLogGroup

_VARIANT_SUFFIX_PATTERN = re.compile(r"s?(?:v\d+|canary|stable|primary|blue|green|headless|internal|api)?")


@define_analyzer(ClusterContext, Analyst.DEPENDENCIES, priority=250)
def detect_wrong_addresses(context: ClusterContext) -> Iterator[Fault]:
    cluster = context.cluster
    for address in context.addresses:
        if address.client and not address.client.desired_replicas:
            continue
        if service := cluster.resolve_service(address.endpoint.host, address.namespace):
            yield from _detect_wrong_port(context, address, service)
            yield from _detect_wrong_service(context, address, service)
        elif cluster.is_unknown_host(address.endpoint.host, address.namespace):
            yield from _detect_missing_service(context, address)
        else:
            yield from _detect_wrong_namespace(context, address)


def _find_address_errors(context: ClusterContext, address: Address) -> list[ErrorLogGroup]:
    """Return the active errors that name `address`, logged by its client or by an upstream caller."""
    endpoint, client = address.endpoint, address.client
    service = context.cluster.resolve_service(endpoint.host, address.namespace)
    hosts = {endpoint.host, service["spec.clusterIP"] or None} if service else {endpoint.host}
    related_components = {client.component, *context.resolver.graph.get_upstream(client.component)} if client else None
    return [
        error
        for error in context.active_errors
        if (related_components is None or error.component in related_components)
        and not error.is_telemetry_error
        and any(
            logged_endpoint.host in hosts and (logged_endpoint.port == endpoint.port or not service)
            for logged_endpoint in error.endpoints
        )
    ]


def _infer_intended_service(context: ClusterContext, address: Address) -> Resource | None:
    """Return the Service that the variable name or route path of `address` implies, or None."""
    hints = (
        [segment for path in address.paths for segment in path.split("/")] if address.paths else [address.setting.stem]
    )
    name = context.cluster.service_names.find_by_hints(hint for hint in hints if not re.fullmatch(r"api|v\d+", hint))
    return context.cluster.get_object("Service", address.namespace, name) if name else None


def _get_sibling_addresses(context: ClusterContext, address: Address) -> list[Address]:
    namespace_addresses = (
        sibling for sibling in context.addresses if sibling is not address and sibling.namespace == address.namespace
    )
    return [sibling for sibling in namespace_addresses if sibling.client is address.client]


def _resolve_service(context: ClusterContext, address: Address) -> Resource | None:
    return context.cluster.resolve_service(address.endpoint.host, address.namespace)


def _has_common_backend(context: ClusterContext, service: Resource, other_service: Resource | None) -> bool:
    backends = context.cluster.backends
    return service is other_service or (
        other_service is not None and not set(backends[service]).isdisjoint(backends[other_service])
    )


def _has_working_alternative(context: ClusterContext, address: Address, intended_service: Resource) -> bool:
    """Return whether another address of the same client resolves to `intended_service`.

    An address does not count if it is intended for another Service or if `address` overrides it.
    """
    is_override = address.paths is not None and address.setting.path.endswith(("env", "args"))
    return any(
        _resolve_service(context, sibling) is intended_service
        and _infer_intended_service(context, sibling) in (intended_service, None)
        and not (is_override and sibling.setting.path == "data")
        for sibling in _get_sibling_addresses(context, address)
    )


def _create_address_faults(
    context: ClusterContext, address: Address, intended_service: Resource | None, text: str, score: float
) -> Iterator[Fault]:
    """Yield a fault for `address`: on the unreachable service if it is a route, else on its client."""
    client, errors = address.client, _find_address_errors(context, address)
    evidence = context.build_evidence(address.setting.resource, address.setting.path, text)
    impact: Measurement | None = (
        errors[-1].build_evidence() if errors else context.find_outage_evidence(client) if client else None
    )
    unreachable_component = (
        next(
            (backend.component for backend in context.cluster.backends.get(intended_service, ())), intended_service.name
        )
        if intended_service
        else None
    )
    is_route = address.paths is not None or (client and is_gateway(client.component))
    score = CERTAIN_SCORE if errors else score
    if is_route and unreachable_component and unreachable_component not in context.resolver.servers:
        affected_components = [client.component] if client else []
        impact = impact or context.build_evidence(
            address.setting.resource, address.setting.path, f"that route cannot reach {unreachable_component}"
        )
        yield create_fault(
            unreachable_component,
            Signal.WRONG_ROUTE,
            score,
            evidence,
            impact_evidence=impact,
            affected_components=affected_components,
        )
    elif client:
        if not impact and intended_service and context.has_recent_revision(client):
            text = f"the new pods of {client.component} cannot reach {intended_service.name} by that address"
            impact = context.build_evidence(address.setting.resource, address.setting.path, text)
        yield create_fault(client.component, Signal.WRONG_ADDRESS, score, evidence, impact_evidence=impact)
    else:
        yield create_fault(address.endpoint.name, Signal.WRONG_ROUTE, LIKELY_SCORE, evidence, impact_evidence=impact)


def _detect_missing_service(context: ClusterContext, address: Address) -> Iterator[Fault]:
    cluster, client, name = context.cluster, address.client, address.endpoint.name
    errors = _find_address_errors(context, address)
    if (workload := cluster.find_workload(address.namespace, name)) and not cluster.services.get(workload):
        text = f"{address}, but {workload.component} has no Service"
        evidence, impact = (
            context.build_evidence(address.setting.resource, address.setting.path, text),
            errors[-1].build_evidence() if errors else None,
        )
        score = STRONG_SCORE if errors else LIKELY_SCORE
        yield create_fault(
            workload.component,
            Signal.SERVICE_MISMATCH,
            score,
            evidence,
            depth=CausalDepth.INFERRED,
            impact_evidence=impact,
        )
        return
    typo_match = cluster.get_object("Service", address.namespace, cluster.service_names.find_by_typo(name))
    intended_service = _infer_intended_service(context, address) or typo_match
    if intended_service and _has_working_alternative(context, address, intended_service) and not errors:
        return
    # Optional features often point at services that were never deployed, and may log errors indefinitely.
    peers = {
        peer_address.client
        for peer_address in context.addresses
        if peer_address.client and peer_address.endpoint == address.endpoint
    } - {client}
    has_healthy_peer = any(peer.ready_replicas and not context.is_failing(peer.component) for peer in peers)
    is_client_down = client is not None and context.is_failing(client.component) and not has_healthy_peer
    is_required = errors and (
        is_client_down
        or address.paths is not None
        or identify_server_product(name)
        or identify_server_product(address.setting.key)
    )
    if intended_service or is_required or client is None:
        text = f"{address}; there is no such Service" + (
            f", but there is {intended_service.name}" if intended_service else ""
        )
        yield from _create_address_faults(context, address, intended_service, text, STRONG_SCORE)


def _detect_wrong_namespace(context: ClusterContext, address: Address) -> Iterator[Fault]:
    """Yield a fault if `address` fails to resolve and its own namespace has a Service of that name.

    A DNS error is required, because the Service may also exist in a namespace that was not captured.
    """
    endpoint = address.endpoint
    local_service = context.cluster.get_object("Service", address.namespace, endpoint.name)
    if (
        local_service
        and ".svc" in endpoint.host
        and any(error.signal is Signal.DNS_FAILURE for error in _find_address_errors(context, address))
    ):
        text = f"{address}, which does not resolve; {local_service} is in namespace {address.namespace}"
        yield from _create_address_faults(context, address, local_service, text, STRONG_SCORE)


def _detect_wrong_port(context: ClusterContext, address: Address, service: Resource) -> Iterator[Fault]:
    port, backends = address.endpoint.port, context.cluster.backends[service]
    service_ports = {port_spec.get("port") for port_spec in service["spec.ports"]}
    container_ports = {number for workload in backends for number in get_served_ports(workload)}
    is_headless = service["spec.clusterIP"] == "None"
    if (
        not port
        or not service_ports
        or port in service_ports
        or (is_headless and (port in container_ports or not _find_address_errors(context, address)))
    ):
        return
    text = f"{address}; {service} offers port {format_list(service_ports)}"
    if (
        port in container_ports
        and not any(caller.endpoint.port in service_ports for caller in context.addresses_by_service[service])
        and address.client
    ):
        # No caller uses a Service port and this one uses the container port, so the Service is what changed.
        errors = _find_address_errors(context, address)
        evidence, impact = (
            context.build_evidence(service, "spec.ports", text),
            errors[-1].build_evidence() if errors else None,
        )
        yield create_fault(
            backends[0].component,
            Signal.SERVICE_MISMATCH,
            CERTAIN_SCORE if errors else STRONG_SCORE,
            evidence,
            impact_evidence=impact,
        )
    elif address.client not in backends:
        yield from _create_address_faults(context, address, service, text, STRONG_SCORE)


def _detect_wrong_service(context: ClusterContext, address: Address, service: Resource) -> Iterator[Fault]:
    """Yield a fault if `address` resolves to a `service` other than the one that its name implies.

    Naming is only a convention, so the client's other addresses must follow it, or the route must be explicit.
    """
    cluster, intended_service = context.cluster, _infer_intended_service(context, address)
    if intended_service is None or _has_common_backend(context, intended_service, service):
        return
    is_route = address.paths is not None or (address.client is not None and is_gateway(address.client.component))
    intended_stem, actual_stem = (
        cluster.service_names.compute_stem(intended_service.name),
        cluster.service_names.compute_stem(service.name),
    )
    is_variant = actual_stem.startswith(intended_stem) and (
        not is_route or _VARIANT_SUFFIX_PATTERN.fullmatch(actual_stem.removeprefix(intended_stem))
    )
    if is_variant or is_gateway(service.name) or "proxy" in service.name:
        return
    siblings = [
        (_infer_intended_service(context, sibling), _resolve_service(context, sibling))
        for sibling in _get_sibling_addresses(context, address)
    ]
    convention_matches = [_has_common_backend(context, intended, target) for intended, target in siblings if intended]
    hints = [segment for path in address.paths or () for segment in path.split("/")]
    is_explicit = is_route and (
        not hints or any(hint == intended_service.name or hint.endswith("service") for hint in hints)
    )
    if address.client in cluster.backends[intended_service] or _has_working_alternative(
        context, address, intended_service
    ):
        return
    if (convention_matches and sum(convention_matches) >= len(convention_matches) / 2) or (
        is_explicit and not convention_matches
    ):
        path_text = f" for {address.paths[0]}" if address.paths and address.client else ""
        yield from _create_address_faults(
            context,
            address,
            intended_service,
            f"{address}{path_text}, which does not lead to {intended_service.name}",
            STRONG_SCORE,
        )
