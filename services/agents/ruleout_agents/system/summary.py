"""Summarize the system model for a result and for `ruleout doctor`."""

from collections import defaultdict
from collections.abc import Collection

from ruleout.model.system import Call, CallBasis, ComponentProfile, Role, SystemSummary
from ruleout_agents.model.system import SystemModel
from ruleout_agents.system.registry import MAX_PROFILE_VALUE_COUNT

MAX_CALLS_PER_COMPONENT = 4
_CORRELATION_SOURCE = "the caller's errors and client spans"


def summarize_system(
    system: SystemModel, relevant_components: Collection[str] = (), max_component_count: int | None = None
) -> SystemSummary:
    """Return up to `max_component_count` components of `system`, `relevant_components` first, and their calls."""
    aliases_by_component = defaultdict(set)
    for alias, component in system.aliases.items():
        aliases_by_component[component].add(alias)
    calls = _list_calls(system)
    names = {system.aliases.get(name, name) for name in (*system.components, *system.log_components, *system.profiles)}
    connected_names = {name for call in calls for name in (call.caller, call.callee)}

    def get_rank(name: str) -> tuple[bool, bool, bool, str]:
        is_monitoring = name in system.profiles and system.profiles[name].role is Role.MONITORING
        return name not in relevant_components, is_monitoring, name not in connected_names, name

    ranked_names = sorted(names | connected_names, key=get_rank)
    selected_names = set(ranked_names[:max_component_count])
    selected_calls = sorted(
        (call for call in calls if call.caller in selected_names and call.callee in selected_names),
        key=lambda call: call.caller not in relevant_components and call.callee not in relevant_components,
    )
    max_call_count = max_component_count and max_component_count * MAX_CALLS_PER_COMPONENT
    return SystemSummary(
        components=tuple(
            _add_aliases(system.get_profile(name), aliases_by_component[name]) for name in sorted(selected_names)
        ),
        calls=tuple(selected_calls[:max_call_count]),
        omitted_component_count=len(ranked_names) - len(selected_names),
    )


def _list_calls(system: SystemModel) -> list[Call]:
    calls: dict[tuple[str, str], Call] = {}
    for edge in sorted(system.calls):
        caller, callee = (system.aliases.get(name, name) for name in edge)
        if caller != callee and (caller, callee) not in calls:
            call = system.call_details.get(edge)
            basis, source = (call.basis, call.source) if call else (CallBasis.INFERRED, _CORRELATION_SOURCE)
            calls[caller, callee] = Call(caller=caller, callee=callee, basis=basis, source=source)
    return [calls[edge] for edge in sorted(calls)]


def _add_aliases(profile: ComponentProfile, aliases: set[str]) -> ComponentProfile:
    all_aliases = sorted(aliases.union(profile.aliases) - {profile.name})
    return profile.model_copy(update={"aliases": tuple(all_aliases[:MAX_PROFILE_VALUE_COUNT])})
