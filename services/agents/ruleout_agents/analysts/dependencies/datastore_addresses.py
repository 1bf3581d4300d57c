"""Detect environment variables that name a data store product and hold a wrong port or host."""

from collections.abc import Iterator

from ruleout.model.analyst import Analyst
from ruleout.model.signals import Signal
from ruleout_agents.features.kubernetes.context import ClusterContext
from ruleout_agents.features.kubernetes.ports import get_reachable_ports
from ruleout_agents.features.kubernetes.workload_analyzer import define_workload_analyzer
from ruleout_agents.features.kubernetes.workloads import Workload
from ruleout_agents.model.fault import (
    CERTAIN_SCORE,
    LIKELY_SCORE,
    STRONG_SCORE,
    CausalDepth,
    Fault,
    create_fault,
    format_list,
)
from ruleout_agents.system.error_targets import (
    GENERIC_SQL,
    UNREACHABLE_SIGNALS,
    identify_error_product,
    identify_server_product,
)
from ruleout_agents.system.names import Endpoint, extract_endpoints, split_words


@define_workload_analyzer(Analyst.DEPENDENCIES, priority=160)
def detect_wrong_datastore_ports(context: ClusterContext, workload: Workload) -> Iterator[Fault]:
    """Yield faults for port variables of `workload` that do not match the data store's ports.

    The host often comes from a Secret, but a name such as `ORDERS_<PRODUCT>_PORT` identifies the product.
    """
    if not (context.is_failing(workload.component) or context.get_active_errors(workload, *UNREACHABLE_SIGNALS)):
        return
    errors = [
        error
        for error in context.get_active_errors(workload, *UNREACHABLE_SIGNALS)
        if context.find_unreachable_server(error)
    ]
    for key, setting in context.env[workload].items():
        product = identify_server_product(" ".join(split_words(key))) if key.upper().endswith("PORT") else None
        if not product or not setting.value.isdecimal() or workload.component in context.resolver.servers:
            continue
        servers = [
            context.cluster.workloads_by_component[name]
            for name, server_product in context.resolver.servers.items()
            if product in (server_product, GENERIC_SQL)
        ]
        ports = {port for server in servers for port in get_reachable_ports(context, server)}
        if (ports or product.ports) and int(setting.value) not in (ports or product.ports):
            ports_text = format_list(ports.intersection(product.ports) or ports or product.ports)
            evidence = context.build_evidence(
                setting.resource, setting.path, f"{key} is {setting.value}; {product.name} listens on {ports_text}"
            )
            corroboration = errors[-1].build_evidence() if errors else None
            score = CERTAIN_SCORE if errors and ports else LIKELY_SCORE
            yield create_fault(
                workload.component,
                Signal.WRONG_ADDRESS,
                score,
                evidence,
                impact_evidence=context.find_outage_evidence(workload),
                corroborating_evidence=corroboration,
            )


@define_workload_analyzer(Analyst.DEPENDENCIES, priority=140)
def detect_localhost_datastores(context: ClusterContext, workload: Workload) -> Iterator[Fault]:
    """Yield faults for data store addresses on localhost, where nothing else listens in a single-container pod."""
    errors = context.get_active_errors(workload, Signal.CONNECTION_FAILURE)
    if not errors or len(workload.containers) > 1 or workload.spec.get("hostNetwork"):
        return
    for key, setting in context.env[workload].items():
        product = identify_server_product(" ".join(split_words(key))) if setting.stem != key else None
        endpoints = extract_endpoints(setting.value) or [Endpoint(setting.value)]
        if product and endpoints[0].is_local and workload.component not in context.resolver.servers:
            datastore_errors = [
                error
                for error in errors
                if identify_error_product(error) or any(endpoint.is_local for endpoint in error.endpoints)
            ]
            if datastore_errors or context.is_failing(workload.component):
                text = f"{key} is {endpoints[0]}, and no {product.name} runs in the pod"
                evidence, impact = (
                    context.build_evidence(setting.resource, setting.path, text),
                    (datastore_errors or errors)[-1].build_evidence(),
                )
                yield create_fault(
                    workload.component,
                    Signal.WRONG_ADDRESS,
                    STRONG_SCORE,
                    evidence,
                    depth=CausalDepth.INFERRED,
                    impact_evidence=impact,
                )
