"""Resolve the identities and calls of an incident, and give its tables the resolved names."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

import polars as pl

from ruleout.model.addresses import Address, parse_address
from ruleout.model.evidence import BlindSpot, BlindSpotKind
from ruleout.model.incident import DataKind, Incident
from ruleout.model.system import Attribute, CallBasis, Fact, Platform, Role
from ruleout.tables import create_empty_table
from ruleout_agents.features.logs.access_logs import list_upstreams
from ruleout_agents.features.metrics.classification import classify_metric
from ruleout_agents.model.fault import format_list
from ruleout_agents.model.system import SystemModel
from ruleout_agents.system.assumptions import assume_callers, assume_proxy_backends
from ruleout_agents.system.calls import CallResolver
from ruleout_agents.system.log_calls import MAX_SCANNED_ROW_COUNT
from ruleout_agents.system.log_identities import list_systemd_facts, resolve_log_names
from ruleout_agents.system.probes import resolve_probed_addresses
from ruleout_agents.system.registry import ComponentRegistry, get_only_item

Tables = dict[DataKind, pl.DataFrame]
SeriesKey = tuple[str, str, str | None]
"""The component, metric and instance of a series."""

MAX_BLIND_SPOT_COUNT = 6
_SERIES_COLUMNS = ("component", "metric", "instance")
_KUBERNETES_KINDS = ("Service", "Deployment", "StatefulSet", "DaemonSet")
_TARGET_ATTRIBUTES = (Attribute.PRODUCT, Attribute.REPLICA, Attribute.ROLE, Attribute.UNKNOWN_METRICS)
"""A fact with one of these attributes shows that its component exists."""
_DEPLOYMENT_ATTRIBUTES = (Attribute.PLATFORM, Attribute.UNIT)
_PROCESS_METRIC_PATTERN = re.compile(r"up\b|(?:process|go|scrape|promhttp)_")


@dataclass
class SystemResolution:
    tables: Tables
    system: SystemModel
    blind_spots: list[BlindSpot] = field(default_factory=list)
    renames: dict[DataKind, object] = field(default_factory=dict)
    """For each data kind, a value that changes when the resolved names of its rows do."""


def resolve_system(incident: Incident, tables: Tables) -> SystemResolution:
    """Return the model that `tables` show, none of which is empty, and the tables with one name per component.

    Without an identities table, the names in the data are explicit, and are kept.
    """
    has_cluster = DataKind.KUBERNETES in tables
    platform = Platform.KUBERNETES if has_cluster or incident.namespace else Platform.UNKNOWN
    if DataKind.IDENTITIES not in tables:
        return SystemResolution(tables, SystemModel(default_platform=platform))
    facts = sorted(Fact(*row) for row in tables[DataKind.IDENTITIES].drop_nulls().iter_rows())
    logs = tables.get(DataKind.LOGS, create_empty_table(DataKind.LOGS))
    series = _list_series(tables)
    registry = _build_registry(facts, tables, series)
    service = incident.service and (registry.resolve_name(incident.service) or incident.service)
    registry.add_components([service] if service else [])
    file_names = {fact.component for fact in facts if fact.attribute == Attribute.LOG_FILE}
    # Kubernetes objects resolve the names of pods, and their settings show the calls.
    log_names = {} if has_cluster else resolve_log_names(logs, file_names, registry)
    _add_indirect_facts(registry, [*facts, *list_systemd_facts(logs)], log_names)
    resolved_tables = tables | {DataKind.LOGS: _rename_logs(logs, log_names)} if logs.height else dict(tables)
    for kind, columns in ((DataKind.TOPOLOGY, ("caller", "callee")), (DataKind.CHANGES, ("component",))):
        if kind in tables:
            resolved_tables[kind] = _resolve_columns(tables[kind], columns, registry)

    resolver = CallResolver(registry)
    _add_metric_calls(resolver, series, facts)
    if logs.height and not has_cluster and len(registry.components) > 1:
        logs_by_key = resolved_tables[DataKind.LOGS].partition_by("component", as_dict=True)
        logs_by_component = {str(key[0]): table for key, table in logs_by_key.items()}
        resolver.add_log_calls(logs_by_component)
        _add_access_log_calls(resolver, logs_by_component)
    for component in sorted(registry.components):
        resolver.add_product_calls(component)
    resolver.infer_backends_from_paths()
    needs_assumptions = tables.keys().isdisjoint((DataKind.KUBERNETES, DataKind.SPANS, DataKind.TOPOLOGY))
    if needs_assumptions:
        assume_proxy_backends(resolver)
    probe_owners = resolve_probed_addresses(resolver)
    if needs_assumptions:
        assume_callers(resolver)

    series_owners = dict(_iter_series_owners(resolver, series, probe_owners))
    if series_owners:
        resolved_tables[DataKind.METRICS] = _move_series(tables[DataKind.METRICS], series_owners)
    system = _build_model(resolver, platform, has_cluster=has_cluster)
    if incident.service and service and service != incident.service:
        system.aliases[incident.service] = service
    renames: dict[DataKind, object] = dict.fromkeys(DataKind, log_names)
    renames[DataKind.METRICS] = series_owners
    return SystemResolution(resolved_tables, system, list(_iter_blind_spots(resolver)), renames)


def _add_access_log_calls(resolver: CallResolver, logs_by_component: Mapping[str, pl.DataFrame]) -> None:
    for proxy in resolver.list_by_kind("proxy"):
        if proxy in logs_by_component:
            messages = logs_by_component[proxy]["message"].tail(MAX_SCANNED_ROW_COUNT)
            for upstream, replicas in list_upstreams(messages).items():
                resolver.add_peer(proxy, upstream, f"the log of {proxy}", replicas)


def _list_series(tables: Tables) -> list[SeriesKey]:
    metrics = tables.get(DataKind.METRICS, create_empty_table(DataKind.METRICS))
    return metrics.select(_SERIES_COLUMNS).unique(maintain_order=True).drop_nulls(["component", "metric"]).rows()


def _build_registry(facts: list[Fact], tables: Tables, series: list[SeriesKey]) -> ComponentRegistry:
    """Return a registry of the components in metrics, spans and Kubernetes objects."""
    registry = ComponentRegistry()
    probes = {fact.component for fact in facts if fact[1:3] == (Attribute.ROLE, Role.ENDPOINT)}
    registry.add_components(
        fact.component for fact in facts if fact.attribute in _TARGET_ATTRIBUTES and fact.component not in probes
    )
    registry.add_components(component for component, _, _ in series)
    if DataKind.SPANS in tables:
        registry.add_components(tables[DataKind.SPANS]["component"].drop_nulls().unique())
    if DataKind.KUBERNETES in tables:
        registry.add_components(tables[DataKind.KUBERNETES].filter(pl.col("kind").is_in(_KUBERNETES_KINDS))["name"])
    for fact in facts:
        if fact.component in registry.components or fact.component in probes:
            registry.add_fact(fact)
    return registry


def _add_indirect_facts(registry: ComponentRegistry, facts: list[Fact], log_names: Mapping[str, str]) -> None:
    """Add the facts about log files, units and containers to the components that these belong to."""
    for fact in facts:
        component = log_names.get(fact.component)
        if component is None and fact.attribute in _DEPLOYMENT_ATTRIBUTES:
            component = registry.resolve_name(fact.component)
        if component:
            registry.add_fact(fact._replace(component=component))


def _rename_logs(logs: pl.DataFrame, components: Mapping[str, str]) -> pl.DataFrame:
    """Return `logs` with the names in `components`. The earlier name becomes the stream, to tell replicas apart."""
    renames = {name: component for name, component in components.items() if name != component}
    if not renames:
        return logs
    name = pl.col("component")
    stream = pl.coalesce("stream", pl.when(name.is_in(list(renames))).then(name))
    return logs.with_columns(component=name.replace(renames), stream=stream)


def _resolve_columns(table: pl.DataFrame, columns: tuple[str, ...], registry: ComponentRegistry) -> pl.DataFrame:
    names = {name for column in columns for name in table[column].drop_nulls().unique()}
    return table.with_columns(pl.col(columns).replace({name: registry.resolve_name(name) or name for name in names}))


def _add_metric_calls(resolver: CallResolver, series: list[SeriesKey], facts: list[Fact]) -> None:
    replicas: dict[tuple[str, str], list[str]] = defaultdict(list)
    sources: dict[tuple[str, str], str] = {}
    for component, metric, _ in series:
        classification = classify_metric(metric) if "{" in metric else None
        if classification and classification.peer and not _is_probe_metric(metric):
            key = component, classification.peer
            replicas[key] += filter(None, [classification.peer_instance])
            name = metric.partition("{")[0]
            sources[key] = min(sources.get(key, name), name)
    for (component, peer), source in sorted(sources.items()):
        resolver.add_peer(component, peer, source, replicas[component, peer])
    registry = resolver.registry
    for fact in facts:
        if fact.attribute == Attribute.CALLS:
            resolver.add_peer(registry.resolve_name(fact.component) or fact.component, fact.value, fact.source)
        elif fact.attribute == Attribute.CALLED_BY:
            client = registry.resolve_name(fact.value)
            if client and not registry.get_product(client):
                resolver.add_call(client, fact.component, CallBasis.OBSERVED, fact.source)


def _is_probe_metric(metric: str) -> bool:
    return metric.startswith("probe_")


def _iter_series_owners(
    resolver: CallResolver, series: list[SeriesKey], probe_owners: Mapping[Address, str]
) -> Iterator[tuple[SeriesKey, str]]:
    """Yield each series that describes an exporter or a probe's target, with that component."""
    registry = resolver.registry
    for key in series:
        component, metric, instance = key
        owner = None
        if _is_probe_metric(metric):
            url = classify_metric(metric).peer or instance or ""
            owner = probe_owners.get(parse_address(url) or Address(url))
            resolver.peers[url] = owner or component
        elif metric == "exporter_up" or _PROCESS_METRIC_PATTERN.match(metric):
            exporters = registry.list_owners(Attribute.MONITORS, component)
            owner = get_only_item(
                name for name in exporters if instance in registry.get_values(name, Attribute.REPLICA)
            )
            owner = owner or (get_only_item(exporters) if metric == "exporter_up" else None)
        if owner and owner != component:
            yield key, owner


def _move_series(metrics: pl.DataFrame, owners: Mapping[SeriesKey, str]) -> pl.DataFrame:
    schema = dict.fromkeys((*_SERIES_COLUMNS, "owner"), pl.Categorical)
    owner_table = pl.DataFrame([(*key, owner) for key, owner in owners.items()], schema, orient="row")
    joined_table = metrics.join(owner_table, _SERIES_COLUMNS, "left", nulls_equal=True, maintain_order="left")
    return joined_table.with_columns(component=pl.coalesce("owner", "component")).drop("owner")


def _build_model(resolver: CallResolver, platform: Platform, *, has_cluster: bool) -> SystemModel:
    registry = resolver.registry
    hosts = defaultdict(set)
    for component in () if has_cluster else registry.components:
        for host in map(registry.resolve_host, registry.get_values(component, Attribute.HOST)):
            if host:
                hosts[host].add(component)
    return SystemModel(
        calls=set(resolver.calls),
        hosts=dict(hosts),
        profiles={name: registry.build_profile(name, platform) for name in sorted(registry.components)},
        default_platform=platform,
        sourced_calls=[resolver.calls[edge] for edge in sorted(resolver.calls)],
        peers=resolver.peers,
    )


def _iter_blind_spots(resolver: CallResolver) -> Iterator[BlindSpot]:
    registry = resolver.registry
    texts = [
        f"{component} runs a product that is not in the catalog; its {prefix}_* metrics are judged by name only"
        for component in sorted(registry.components)
        for prefix in registry.get_values(component, Attribute.UNKNOWN_METRICS)
    ]
    texts += dict.fromkeys(registry.ambiguities)
    if len(texts) > MAX_BLIND_SPOT_COUNT:
        texts[MAX_BLIND_SPOT_COUNT:] = [f"{len(texts) - MAX_BLIND_SPOT_COUNT} more identities are unresolved"]
    assumed_calls = [
        f"{call.caller} → {call.callee}" for call in resolver.calls.values() if call.basis is CallBasis.ASSUMED
    ]
    if assumed_calls:
        texts.append(f"No data shows the assumed calls {format_list(assumed_calls)}; declare calls in `topology`")
    return (BlindSpot(gap=BlindSpotKind.UNRESOLVED_IDENTITY, text=text) for text in texts)
