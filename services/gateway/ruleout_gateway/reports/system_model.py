"""Format the system model as lines of text, for reports and `ruleout doctor`."""

from collections import defaultdict
from collections.abc import Iterable

from ruleout.model.system import Call, ComponentProfile, Platform, Role, SystemSummary


def format_component(profile: ComponentProfile) -> str:
    """Return the name of `profile` and everything else that is known of it."""
    traits = [
        profile.product,
        None if profile.role is Role.SERVICE or profile.monitors else profile.role.value,
        profile.monitors and f"exporter of {profile.monitors}",
        None if profile.platform is Platform.UNKNOWN else profile.platform.value,
        profile.host and f"on {profile.host}",
    ]
    addresses = [address for address in profile.addresses if address not in profile.replicas]
    values_by_label = {"aliases": profile.aliases, "replicas": profile.replicas, "addresses": addresses}
    trait_text = ", ".join(filter(None, traits))
    details = "; ".join(f"{label} {', '.join(values)}" for label, values in values_by_label.items() if values)
    return profile.name + (f" ({trait_text})" if trait_text else "") + (f": {details}" if details else "")


def format_call(call: Call) -> str:
    return f"{call.caller} → {call.callee} ({call.basis}: {call.source})"


def list_system_lines(system: SystemSummary) -> list[str]:
    """Return one line for each component of which more than the name is known, and one for each call."""
    plain_names = [profile.name for profile in system.components if format_component(profile) == profile.name]
    lines = [format_component(profile) for profile in system.components if profile.name not in plain_names]
    if plain_names:
        lines.append(f"Known by name only: {', '.join(plain_names)}")
    if system.omitted_component_count:
        lines.append(f"Components left out: {system.omitted_component_count}")
    return [*lines, *map(format_call, system.calls)]


def group_metric_families(metrics: Iterable[str]) -> list[str]:
    """Return one line for each first word in `metrics`, which lists the metrics that begin with it."""
    metrics_by_prefix = defaultdict(list)
    for metric in sorted(metrics):
        metrics_by_prefix[metric.partition("_")[0]].append(metric)
    return [" ".join(names) for names in metrics_by_prefix.values()]
