"""Complete the call graph of a small system that has no traces and no declared topology.

A graph that lacks an edge rules its callee out as a cause, which is worse than an edge too many.
"""

from ruleout.model.system import Attribute, CallBasis
from ruleout_agents.system.calls import CallResolver

MAX_APPLICATION_COUNT = 8
"""In a larger system, most assumed calls would be wrong."""


def assume_proxy_backends(resolver: CallResolver) -> None:
    """Connect each proxy without a known backend to the applications without a known caller."""
    graph, applications = resolver.build_graph(), _list_applications(resolver)
    for proxy in resolver.list_by_kind("proxy"):
        for application in () if graph.get_callees(proxy) else applications:
            if not graph.get_callers(application) and proxy not in graph.get_downstream(application):
                resolver.add_call(proxy, application, CallBasis.ASSUMED, f"{proxy} has no known backend")


def assume_callers(resolver: CallResolver) -> None:
    """Give callers to the data stores and the inner services that have none."""
    graph, applications = resolver.build_graph(), _list_applications(resolver)
    entry_services = {
        call.callee
        for call in resolver.calls.values()
        if call.basis is CallBasis.OBSERVED and call.caller in resolver.list_by_kind("proxy")
    }.intersection(applications)
    servers = [name for name in applications if resolver.registry.get_values(name, Attribute.ROUTE)]
    callers_by_callee = dict.fromkeys(resolver.list_by_kind("store"), applications) | {
        name: sorted(entry_services)
        for name in (*servers, *resolver.list_by_kind("proxy"))
        if entry_services.isdisjoint(graph.get_downstream(name))
    }
    for callee, callers in callers_by_callee.items():
        for caller in () if graph.get_callers(callee) else callers:
            resolver.add_call(caller, callee, CallBasis.ASSUMED, f"{callee} has no known caller")


def _list_applications(resolver: CallResolver) -> list[str]:
    applications = resolver.list_by_kind(None)
    return applications if len(applications) <= MAX_APPLICATION_COUNT else []
