"""Parse each table of an incident once, and partition the features by domain."""

import re
from collections.abc import Callable, Mapping
from dataclasses import replace

import polars as pl

from ruleout.model.analyst import DOMAIN_ANALYSTS
from ruleout.model.evidence import BlindSpot, BlindSpotKind, is_input_warning
from ruleout.model.incident import DataKind, Incident
from ruleout.model.system import Call, CallBasis
from ruleout.ports.tools import SAMPLED_MARKER, QueryResult, QueryStatus
from ruleout_agents.features.changes import extract_change_features
from ruleout_agents.features.incident_features import (
    DataCoverage,
    DomainFeatures,
    FeatureSets,
    IncidentFeatures,
    LiveFeatures,
    SharedFeatures,
)
from ruleout_agents.features.kubernetes.extraction import (
    extend_system_model,
    extract_cluster_features,
    find_custom_controller_blind_spots,
    summarize_cluster,
)
from ruleout_agents.features.logs.errors import extract_standalone_logs
from ruleout_agents.features.logs.extraction import extract_log_features
from ruleout_agents.features.metrics.extraction import extract_metric_features
from ruleout_agents.features.metrics.history import split_historical_samples
from ruleout_agents.features.spans.extraction import extract_span_features
from ruleout_agents.features.system_resolution import SystemResolution, resolve_system
from ruleout_agents.features.table_features import TableFeatures
from ruleout_agents.model.analyzer import report_analysis_error
from ruleout_agents.model.inventory import DataInventory
from ruleout_agents.model.origin import Origin
from ruleout_agents.model.system import SystemModel

TableCache = dict[DataKind, tuple[object, TableFeatures]]
"""The version and features by data kind. Tables only grow, so the version is the row count and the resolved names."""

MAX_SMALL_ROW_COUNTS = {
    DataKind.METRICS: 25_000,
    DataKind.TOPOLOGY: 1000,
    DataKind.CHANGES: 100,
    DataKind.IDENTITIES: 1000,
}
"""Within these row counts the whole analysis takes a few milliseconds."""
_DECLARED_TOPOLOGY_PATTERN = re.compile(r"topology setting|\.(?:csv|tsv|parquet|jsonl?)\b")


def _extract_topology_features(table: pl.DataFrame, origin: Origin, incident: Incident) -> TableFeatures:
    return TableFeatures(calls={(caller, callee) for caller, callee in table.rows() if caller and callee})


EXTRACTORS_BY_KIND: dict[DataKind, Callable[[pl.DataFrame, Origin, Incident], TableFeatures]] = {
    DataKind.METRICS: extract_metric_features,
    DataKind.SPANS: extract_span_features,
    DataKind.LOGS: extract_log_features,
    DataKind.CHANGES: extract_change_features,
    DataKind.TOPOLOGY: _extract_topology_features,
}


def is_small_incident(results: Mapping[DataKind, QueryResult]) -> bool:
    return all(result.table.height <= MAX_SMALL_ROW_COUNTS.get(kind, 0) for kind, result in results.items())


def extract_features(
    incident: Incident, results: Mapping[DataKind, QueryResult], cache: TableCache, live: LiveFeatures | None = None
) -> IncidentFeatures:
    """Return the features of `results`. A table that cannot be parsed becomes a blind spot, and the others are used."""
    tables = {kind: result.table for kind, result in results.items()}
    tables[DataKind.METRICS], historical_samples = split_historical_samples(tables[DataKind.METRICS], incident)
    tables = {kind: table for kind, table in tables.items() if table.height}
    try:
        resolution = resolve_system(incident, tables)
    except Exception as error:  # noqa: BLE001
        blind_spot = report_analysis_error(results[DataKind.IDENTITIES].source, error)
        resolution = SystemResolution(tables, SystemModel(), [blind_spot])
    tables = {kind: table for kind, table in resolution.tables.items() if kind is not DataKind.IDENTITIES}
    parsed_tables = {
        kind: _extract_table(kind, resolution, _build_origin(results[kind]), incident, cache)
        for kind in EXTRACTORS_BY_KIND
        if kind in tables
    }
    system = _extend_with_features(resolution.system, parsed_tables, results, has_data=bool(tables))
    blind_spots = [blind_spot for parsed in parsed_tables.values() for blind_spot in parsed.blind_spots]
    blind_spots += resolution.blind_spots
    objects, logs = results[DataKind.KUBERNETES], results[DataKind.LOGS]
    logs = replace(logs, table=tables.get(DataKind.LOGS, logs.table))
    cluster = cluster_summary = standalone_logs = None
    try:
        if DataKind.KUBERNETES in tables:
            cluster = extract_cluster_features(objects.table, objects.source, incident, logs.table, logs.source, system)
            system, cluster_summary = extend_system_model(system, cluster.context), summarize_cluster(cluster.context)
            blind_spots += find_custom_controller_blind_spots(cluster.context.cluster)
        elif DataKind.LOGS in tables and (failing_components := parsed_tables[DataKind.LOGS].failing_components):
            standalone_logs = extract_standalone_logs(logs.table, _build_origin(logs), failing_components)
    except Exception as error:  # noqa: BLE001
        cluster = None
        blind_spots.append(report_analysis_error((objects if objects.table.height else logs).source, error))
    coverage, is_small = _describe_coverage(results, blind_spots), is_small_incident(results)
    inventory = DataInventory.from_tables(tables)
    system = replace(system, log_components=inventory.components_with_logs)
    shared = SharedFeatures(
        system, coverage, inventory, is_small, cluster_summary, standalone_logs, historical_samples, live
    )
    features = IncidentFeatures(shared, cluster)
    for domain in DOMAIN_ANALYSTS:
        feature_sets = [item for parsed in parsed_tables.values() for item in parsed.feature_sets.get(domain, ())]
        features.domains[domain] = DomainFeatures(system, coverage, FeatureSets(feature_sets), bool(cluster), is_small)
    return features


def _extend_with_features(
    system: SystemModel,
    parsed_tables: Mapping[DataKind, TableFeatures],
    results: Mapping[DataKind, QueryResult],
    *,
    has_data: bool,
) -> SystemModel:
    """Return `system` with the components and calls in `parsed_tables`."""
    calls = dict(system.call_details)
    for kind, parsed in parsed_tables.items():
        source = results[kind].source
        # A live source reports the calls that it has seen, whereas a file or the setting declares them.
        is_declared = kind is DataKind.TOPOLOGY and _DECLARED_TOPOLOGY_PATTERN.search(source)
        basis = CallBasis.DECLARED if is_declared else CallBasis.OBSERVED
        for edge in sorted(parsed.calls):
            if edge not in calls or calls[edge].basis is not CallBasis.OBSERVED:
                calls[edge] = Call(caller=edge[0], callee=edge[1], basis=basis, source=source)
    components = {name for parsed in parsed_tables.values() for name in parsed.components}
    return replace(system, components=components, calls=set(calls), sourced_calls=[*calls.values()], has_data=has_data)


def _extract_table(
    kind: DataKind, resolution: SystemResolution, origin: Origin, incident: Incident, cache: TableCache
) -> TableFeatures:
    table = resolution.tables[kind]
    version = table.height, resolution.renames.get(kind)
    if kind not in cache or cache[kind][0] != version:
        try:
            features = EXTRACTORS_BY_KIND[kind](table, origin, incident)
        except Exception as error:  # noqa: BLE001
            features = TableFeatures(blind_spots=[report_analysis_error(origin.source, error)])
        cache[kind] = version, features
    return cache[kind][1]


def _build_origin(result: QueryResult) -> Origin:
    return Origin(result.source, result.citations, any(SAMPLED_MARKER in problem for problem in result.problems))


def _describe_coverage(results: Mapping[DataKind, QueryResult], table_blind_spots: list[BlindSpot]) -> DataCoverage:
    query_blind_spots = [
        BlindSpot(gap=_classify_problem(result, problem), text=problem)
        for kind, result in results.items()
        if kind is not DataKind.IDENTITIES or not results[DataKind.METRICS].problems  # One outage fails both.
        for problem in result.problems
    ]
    missing_kinds: list[DataKind] = [
        kind
        for kind, result in results.items()
        if result.ending is QueryStatus.UNSUPPORTED and kind is not DataKind.IDENTITIES
    ]
    return DataCoverage(query_blind_spots, missing_kinds, table_blind_spots)


def _classify_problem(result: QueryResult, problem: str) -> BlindSpotKind:
    if is_input_warning(problem):
        return BlindSpotKind.NO_CONTEXT
    return BlindSpotKind.PARTIAL if result.ending is QueryStatus.PARTIAL else BlindSpotKind.UNREADABLE
