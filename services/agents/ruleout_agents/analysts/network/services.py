"""Detect Services whose selector or ports do not match their pods."""

from collections.abc import Iterator

from ruleout.model.analyst import Analyst
from ruleout.model.signals import Signal
from ruleout_agents.features.kubernetes.context import ClusterContext
from ruleout_agents.features.kubernetes.objects import Json, Resource, format_labels, get_field, has_labels
from ruleout_agents.features.kubernetes.ports import (
    get_served_ports,
    resolve_port_number,
)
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
from ruleout_agents.model.measurement import Measurement


@define_analyzer(ClusterContext, Analyst.NETWORK, priority=240)
def detect_misconfigured_services(context: ClusterContext) -> Iterator[Fault]:
    cluster = context.cluster
    for service, backends in cluster.backends.items():
        if not service["spec.selector"]:
            continue
        same_name_workload = cluster.find_workload(service.namespace, service.name)
        if not backends or (
            same_name_workload and same_name_workload.desired_replicas and not cluster.services.get(same_name_workload)
        ):
            if intended_workload := same_name_workload or _infer_intended_workload(context, service):
                yield from _detect_wrong_selector(context, service, intended_workload)
        else:
            yield from _detect_wrong_ports(
                context,
                service,
                same_name_workload if same_name_workload in backends and same_name_workload else backends[0],
            )


def _infer_intended_workload(context: ClusterContext, service: Resource) -> Workload | None:
    cluster, selector = context.cluster, service["spec.selector"]
    candidates = [
        workload for workload in cluster.workloads if workload.namespace == service.namespace and not workload.is_batch
    ]
    match_counts = {
        workload: sum(has_labels(workload.label_sets[0], {key: value}) for key, value in selector.items())
        for workload in candidates
    }
    max_count = max(match_counts.values(), default=0)
    best_matches = [workload for workload in candidates if match_counts[workload] == max_count > 0]
    if len(best_matches) == 1:
        return best_matches[0]
    names = context.workload_names
    inferred_name = names.find_by_hints([service.name]) or names.find_by_typo(service.name)
    return cluster.find_workload(service.namespace, inferred_name) if inferred_name else None


def _detect_wrong_selector(context: ClusterContext, service: Resource, workload: Workload) -> Iterator[Fault]:
    cluster, selector = context.cluster, service["spec.selector"]
    endpoints = cluster.get_object("Endpoints", service.namespace, service.name)
    selected_components = [backend.component for backend in cluster.backends[service]]
    if not selected_components and endpoints and any(get_field(subset, "addresses") for subset in endpoints["subsets"]):
        return
    labels = workload.label_sets[0]
    pod_labels_text = format_labels({key: labels[key] for key in selector if key in labels} or labels)
    selected_text = f", which leads to {format_list(selected_components)}" if selected_components else ""
    text = (
        f"{service} selects {format_labels(selector)}{selected_text}; "
        f"the pods of {workload.component} have {pod_labels_text}"
    )
    corroboration = (
        context.build_evidence(endpoints, "subsets", f"{endpoints} has no addresses")
        if endpoints and not selected_components
        else None
    )
    is_optional = bool(cluster.services.get(workload)) and service.name != workload.resource.name
    yield _create_service_fault(
        context,
        service,
        workload,
        context.build_evidence(service, "spec.selector", text),
        corroboration,
        is_optional=is_optional,
    )


def _detect_wrong_ports(context: ClusterContext, service: Resource, workload: Workload) -> Iterator[Fault]:
    served_ports = get_served_ports(workload)
    mismatches = {
        port_spec.get("port"): text
        for port_spec in service["spec.ports"]
        if (text := _describe_port_mismatch(context, port_spec, workload, served_ports))
    }
    for port, text in mismatches.items():
        is_used = any(address.endpoint.port == port for address in context.addresses_by_service.get(service, ()))
        siblings = (
            port_spec
            for other_service in context.cluster.services[workload]
            for port_spec in other_service["spec.ports"]
        )
        is_optional = not is_used and any(
            not _describe_port_mismatch(context, port_spec, workload, served_ports) for port_spec in siblings
        )
        is_optional = is_optional and (
            len(mismatches) < len(service["spec.ports"]) or service.name != workload.resource.name
        )
        corroboration = context.build_spec_evidence(
            workload, "containers[*].ports", f"{workload.component} serves {format_list(served_ports)}"
        )
        evidence = context.build_evidence(service, "spec.ports", f"{service} {text}")
        yield _create_service_fault(
            context, service, workload, evidence, corroboration, is_optional=is_optional, port=port
        )


def _describe_port_mismatch(
    context: ClusterContext, port: Json, workload: Workload, served_ports: set[int]
) -> str | None:
    target, protocol = port.get("targetPort") or port.get("port"), port.get("protocol") or "TCP"
    containers = workload.all_containers
    number = resolve_port_number(target, containers)
    declared_protocols = {
        port_spec.get("protocol") or "TCP"
        for container in containers
        for port_spec in get_field(container, "ports")
        if port_spec.get("containerPort") == number
    }
    if number is None:
        return f"sends port {port.get('port')} to the port named {target}, which no container declares"
    if declared_protocols:
        return (
            None
            if protocol in declared_protocols
            else (
                f"forwards port {port.get('port')} as {protocol}; "
                f"the container listens on {format_list(declared_protocols)}"
            )
        )
    if not served_ports or number in served_ports or number in context.logged_ports.get(workload.component, ()):
        return None
    return f"sends port {port.get('port')} to targetPort {target}; the container listens on {format_list(served_ports)}"


def _create_service_fault(
    context: ClusterContext,
    service: Resource,
    workload: Workload,
    evidence: Measurement,
    corroboration: Measurement | None,
    *,
    is_optional: bool,
    port: int | None = None,
) -> Fault:
    """Return a mismatch fault for `service`, refuted if it `is_optional` and unused.

    An optional Service or port, such as one for replicas or metrics, can be misconfigured without any impact.
    """
    cluster = context.cluster
    errors = [
        error
        for error in context.active_errors
        for endpoint in error.endpoints
        if cluster.resolve_service(endpoint.host, context.get_namespace(error.component)) is service
        and (not is_optional or port is None or endpoint.port == port)
    ]
    has_callers = port is None or not is_optional
    has_callers = has_callers and any(
        address.client is not workload for address in context.addresses_by_service.get(service, ())
    )
    is_primary = port is None and any(role in service.name for role in ("leader", "primary", "master", "-rw"))
    errors = errors or (context.errors_by_target.get(workload.component, []) if is_primary or not is_optional else [])
    refutation = context.build_evidence(
        service, "spec", f"nothing is seen to use it, and {workload.component} is reached in another way"
    )
    score = (
        CERTAIN_SCORE
        if errors
        else STRONG_SCORE
        if has_callers
        else LIKELY_SCORE
        if context.is_new(workload)
        else POSSIBLE_SCORE
    )
    return create_fault(
        workload.component,
        Signal.SERVICE_MISMATCH,
        score,
        evidence,
        # Operators set labels such as `role` only on running pods.
        depth=CausalDepth.EFFECT if is_optional and workload.is_degraded else CausalDepth.EXPLICIT,
        impact_evidence=errors[-1].build_evidence() if errors else None,
        corroborating_evidence=corroboration,
        refuting_evidence=refutation if is_optional and not (errors or has_callers) else None,
    )
