"""The architect analyst: computes the blast radius and single points of failure of anomalous components."""

from ruleout.messages import Observe, Observed
from ruleout.model.context import BlastRadius, IncidentContext
from ruleout_agents.model.findings_index import FindingsIndex

MAX_COMPONENT_COUNT = 40
MAX_LISTED_COUNT = 30


def analyze_blast_radii(task: Observe, findings: FindingsIndex) -> Observed:
    def get_sort_key(name: str) -> tuple[float, str]:
        return -max(
            findings.get_measurements(name, signal)[0].anomaly_score for signal in findings.get_signals(name)
        ), name

    anomalous_components = sorted(findings.anomalous_components, key=get_sort_key)[:MAX_COMPONENT_COUNT]
    radii = (compute_blast_radius(findings, name) for name in anomalous_components)
    context = IncidentContext(
        blast_radii=tuple(radius for radius in radii if radius.affected or radius.at_risk or radius.sole_host)
    )
    return Observed(investigation=task.investigation, round=task.round, analyst=task.analyst, context=context)


def compute_blast_radius(findings: FindingsIndex, component: str) -> BlastRadius:
    hosted_components = sorted(findings.hosts.get(component, ()))
    dependents = dict.fromkeys(
        [
            *hosted_components,
            *(name for source in (component, *hosted_components) for name in findings.graph.get_upstream(source)),
        ]
    )
    hosts = [host for host, host_components in findings.hosts.items() if component in host_components]
    return BlastRadius(
        component=component,
        affected=tuple([name for name in dependents if name in findings.symptoms][:MAX_LISTED_COUNT]),
        at_risk=tuple([name for name in dependents if name not in findings.symptoms][:MAX_LISTED_COUNT]),
        single_points=_find_single_points_of_failure(findings, component),
        sole_host=hosts[0] if len(hosts) == 1 else None,
    )


def _find_single_points_of_failure(findings: FindingsIndex, component: str) -> tuple[str, ...]:
    """Return the components that every path from the alerting service to `component` passes through.

    A node on one such path qualifies if no earlier node can reach a later one without it.
    """
    path = findings.graph.find_path(component, findings.alerting_service)[::-1] if findings.alerting_service else ()
    index_by_name = {name: index for index, name in enumerate(path)}
    single_points, visited, max_reachable_index = [], set(path), 0
    for index, name in enumerate(path[:-1]):
        if 0 < index == max_reachable_index:
            single_points.append(name)
        queue = [name]
        for node in queue:
            for callee in findings.graph.get_callees(node):
                max_reachable_index = max(max_reachable_index, index_by_name.get(callee, 0))
                if callee not in visited:
                    visited.add(callee)
                    queue.append(callee)
    return tuple(single_points)
