"""Test each source with the queries that an investigation would send."""

import asyncio
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from ruleout.model.base import FrozenModel
from ruleout.model.incident import DataKind, Incident, Scope
from ruleout.model.storage_usage import StorageUsage
from ruleout.model.system import SystemSummary
from ruleout.ports.query_results import merge_results
from ruleout.ports.tools import Query, QueryResult, QueryStatus
from ruleout.tables import create_empty_table
from ruleout_gateway.formats.incident_data import IncidentData
from ruleout_gateway.formats.message_text import format_count, format_list
from ruleout_gateway.query.live_sources import LiveSources
from ruleout_gateway.sources.base.query_context import READ_FAILURE_PREFIX
from ruleout_gateway.sources.base.source import LiveSource

SystemDescriber = Callable[[Incident, Mapping[DataKind, QueryResult]], tuple[SystemSummary, list[str]]]
"""Returns the model that query results show, and its unresolved identities."""

TOOLS_SUBJECT = "tools"
FILES_SOURCE = "files"
_BLIND_SPOT_BY_KIND = {
    DataKind.METRICS: "what is saturated, slow or failing, and since when",
    DataKind.LOGS: "errors in their own words",
    DataKind.SPANS: "which call lost the time",
    DataKind.TOPOLOGY: "who calls whom",
    DataKind.CHANGES: "releases and changed settings",
    DataKind.KUBERNETES: "crash loops, bad images, probes and quotas",
}


class SourceProbe(FrozenModel):
    source: str
    subject: str
    """A data kind, or `tools`."""
    ending: QueryStatus
    saw: str
    problems: tuple[str, ...] = ()

    @property
    def is_healthy(self) -> bool:
        """Whether the probe found nothing to fix. Sampling or ranking of a large source is not a fault."""
        is_sampled = self.ending is QueryStatus.PARTIAL and self.subject != TOOLS_SUBJECT
        return not any(READ_FAILURE_PREFIX in problem or not is_sampled for problem in self.problems)


class SourceDiagnostics(FrozenModel):
    probes: tuple[SourceProbe, ...]
    unseen: tuple[str, ...]
    system: SystemSummary = SystemSummary()
    unresolved: tuple[str, ...] = ()
    """The identities and calls that are ambiguous or assumed."""
    ignored_metrics: tuple[str, ...] = ()
    storage: StorageUsage | None = None

    @property
    def is_healthy(self) -> bool:
        return all(probe.is_healthy for probe in self.probes)


async def diagnose_sources(
    live_sources: LiveSources, incident: Incident, describe_system: SystemDescriber
) -> SourceDiagnostics:
    sources = list(live_sources.sources.values())
    outcomes = await asyncio.gather(*(_probe_source(live_sources, source, incident) for source in sources))
    probes = [probe for source_probes, _ in outcomes for probe in source_probes]
    # As in an investigation, the model is that of one cluster.
    cluster = incident.cluster or next(filter(None, (source.settings.cluster for source in sources)), None)
    results = [
        kind_and_result
        for source, (_, results_by_kind) in zip(sources, outcomes, strict=True)
        if source.settings.cluster in (None, cluster)
        for kind_and_result in results_by_kind.items()
    ]
    return await asyncio.to_thread(_build_diagnostics, probes, results, incident, describe_system)


def diagnose_files(incident_data: IncidentData, describe_system: SystemDescriber) -> SourceDiagnostics:
    """Return what an investigation would see in the files that `incident_data` was read from."""
    results = []
    for kind in DataKind:
        table = incident_data.tables.get(kind, create_empty_table(kind))
        problems = tuple(item.text for item in incident_data.problems if (item.kind or DataKind.METRICS) is kind)
        if kind in incident_data.tables or problems:
            status = QueryStatus.FAILED if problems else QueryStatus.FOUND if table.height else QueryStatus.EMPTY
            ignored_metrics = incident_data.ignored_metrics if kind is DataKind.METRICS else ()
            source = incident_data.origins.get(kind, FILES_SOURCE)
            results.append((kind, QueryResult(status, table, source, problems, ignored_metrics=ignored_metrics)))
    return _build_diagnostics(
        _build_probes(FILES_SOURCE, dict(results)), results, incident_data.incident, describe_system
    )


def _build_diagnostics(
    probes: Sequence[SourceProbe],
    results: Sequence[tuple[DataKind, QueryResult]],
    incident: Incident,
    describe_system: SystemDescriber,
) -> SourceDiagnostics:
    merged_results = {
        kind: merge_results(
            kind,
            [result for result_kind, result in results if result_kind is kind]
            or [QueryResult(QueryStatus.UNSUPPORTED, create_empty_table(kind), "")],
        )
        for kind in DataKind
    }
    system, unresolved = describe_system(incident, merged_results)
    available_subjects = {probe.subject for probe in probes if probe.ending in (QueryStatus.FOUND, QueryStatus.PARTIAL)}
    available_subjects |= {DataKind.TOPOLOGY} if DataKind.SPANS in available_subjects or system.calls else set()
    probed_subjects = {probe.subject for probe in probes}
    blind_spots = (
        f"{description} ({'no source gave any' if kind in probed_subjects else 'no source for'} {kind})"
        for kind, description in _BLIND_SPOT_BY_KIND.items()
        if kind not in available_subjects
    )
    return SourceDiagnostics(
        probes=tuple(probes),
        unseen=tuple(blind_spots),
        system=system,
        unresolved=tuple(unresolved),
        ignored_metrics=tuple(sorted({metric for _, result in results for metric in result.ignored_metrics})),
    )


async def _probe_source(
    live_sources: LiveSources, source: LiveSource[Any], incident: Incident
) -> tuple[list[SourceProbe], dict[DataKind, QueryResult]]:
    scope = Scope(incident=incident.model_copy(update={"cluster": source.settings.cluster or incident.cluster}))
    kinds = list(source.get_fetchers())
    results = await asyncio.gather(
        *(live_sources.query_sources(Query(scope=scope, kind=kind), [source]) for kind in kinds)
    )
    results_by_kind = dict(zip(kinds, results, strict=True))
    probes = _build_probes(source.name, results_by_kind)
    tools, problems = await live_sources.list_source_tools(source)
    if tools or problems:
        status = (QueryStatus.PARTIAL if problems else QueryStatus.FOUND) if tools else QueryStatus.FAILED
        summary = ", ".join(tool.name for tool in tools)
        probes.append(
            SourceProbe(source=source.name, subject=TOOLS_SUBJECT, ending=status, saw=summary, problems=problems)
        )
    return probes, results_by_kind


def _build_probes(source: str, results: Mapping[DataKind, QueryResult]) -> list[SourceProbe]:
    return [
        SourceProbe(
            source=source,
            subject=kind,
            ending=result.ending,
            saw=_summarize_result(kind, result),
            problems=result.problems,
        )
        for kind, result in results.items()
        if kind is not DataKind.IDENTITIES  # The model shows them.
    ]


def _summarize_result(kind: DataKind, result: QueryResult) -> str:
    table = result.table
    if table.is_empty():
        return "nothing" if result.ending is QueryStatus.EMPTY else ""
    if kind is DataKind.KUBERNETES:
        return f"{format_count(table.height, 'object')}: {_format_names(table['kind'].unique())}"
    if kind is DataKind.TOPOLOGY:
        return f"{format_count(table.height, 'call')} by {_format_names(table['caller'].unique())}"
    noun_by_kind = {DataKind.LOGS: "line", DataKind.SPANS: "span", DataKind.CHANGES: "change"}
    count_text = (
        format_count(table.height, noun_by_kind[kind])
        if kind in noun_by_kind
        else format_count(table["metric"].n_unique(), "metric")
    )
    return f"{count_text} of {_format_names(table['component'].unique())}"


def _format_names(names: Iterable[str]) -> str:
    return format_list(sorted(filter(None, names)), 6)
