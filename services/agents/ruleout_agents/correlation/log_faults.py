"""Detect faults from logs alone, when there are no Kubernetes objects.

A long-standing error with a constant rate is not a cause, so only signals that an analyst found anomalous count.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from ruleout_agents.features.logs.errors import StandaloneErrors, StandaloneLogs
from ruleout_agents.features.logs.rejections import DIAGNOSTIC_SIGNALS
from ruleout_agents.model.analyzer import Analyzer, run_analyzers
from ruleout_agents.model.call_graph import CallGraph
from ruleout_agents.model.findings import Findings
from ruleout_agents.model.measurement import Measurement
from ruleout_agents.model.system import SystemModel
from ruleout_agents.system.error_targets import ErrorTargetResolver, identify_component_product
from ruleout_agents.system.names import Endpoint


def detect_log_faults(
    logs: StandaloneLogs,
    measurements: Sequence[Measurement],
    system: SystemModel,
    analyzers: Iterable[Analyzer],
) -> Findings | None:
    """Return what `analyzers` find in the errors that are anomalous in `measurements`, or None if none is."""
    anomalies = {
        (measurement.component, measurement.signal): measurement
        for measurement in measurements
        if measurement.is_anomalous and measurement.quote and measurement.signal in DIAGNOSTIC_SIGNALS
    }
    if not anomalies:
        return None
    calls = system.calls
    components = logs.components | {measurement.component for measurement in measurements}
    components |= {name for call in calls for name in call}
    components_by_name = {name.lower(): name for name in components}

    def resolve_endpoint(client: str, endpoint: Endpoint) -> str | None:
        named_component = components_by_name.get(endpoint.host) or components_by_name.get(endpoint.name)
        return system.resolve_address(*endpoint) or named_component

    error_groups = [error for error in logs.facts.error_groups if (error.component, error.signal) in anomalies]
    anomalous_components = {component for component, _ in anomalies}
    logged_calls = {
        (client, resolve_endpoint(client, endpoint) or endpoint.host)
        for client, endpoint in logs.facts.connection_urls
        if client in anomalous_components and not endpoint.is_local
    }
    servers = {name: product for name in sorted(components) if (product := identify_component_product(system, name))}
    resolver = ErrorTargetResolver(error_groups, components, servers, CallGraph(calls | logged_calls), resolve_endpoint)
    ports = defaultdict(set)
    for component, port in logs.facts.listening_ports:
        ports[component].add(port)
    findings = run_analyzers(analyzers, StandaloneErrors(logs.origin, resolver, error_groups, ports))
    for fault in findings.faults:
        impact = fault.impact_evidence
        if impact and (anomaly := anomalies.get((impact.component, impact.signal))):
            fault.onset, fault.resolution = anomaly.onset, anomaly.resolution
    return findings
