"""Fetch a live incident's data: first around the alerting service, then what the investigation requests."""

import asyncio
from collections.abc import Awaitable, Sequence
from dataclasses import dataclass, field, replace

from ruleout.messages import AnalysisParameters, HistoryRequest
from ruleout.model.incident import DataKind
from ruleout.ports.query_results import merge_results
from ruleout.ports.tools import QueryResult
from ruleout_agents.features.extractor import TableCache
from ruleout_agents.features.incident_features import LiveFeatures
from ruleout_agents.features.logs.stack_traces import extract_stack_trace_files
from ruleout_agents.features.metrics.history import LABELS_BY_DAY_OFFSET
from ruleout_agents.features.query_client import COMPLETED_STATUSES, InvestigationQueryClient

COMPONENT_KINDS = (DataKind.METRICS, DataKind.LOGS, DataKind.SPANS)
"""The data kinds that can be queried by component."""


@dataclass(frozen=True)
class LiveData:
    """The merged results of all queries so far. Adding to it returns a new instance."""

    client: InvestigationQueryClient
    results: dict[DataKind, QueryResult]
    queried_components: frozenset[str]
    follow_up_count: int = 0
    history: HistoryRequest | None = None
    table_cache: TableCache = field(default_factory=dict)

    def get_covered_components(self) -> dict[DataKind, set[str]]:
        """Return `LiveFeatures.covered_components`. The initial logs are never complete for another component."""
        return {
            kind: set() if kind is DataKind.LOGS else set(self.results[kind].table["component"].drop_nulls().unique())
            for kind in COMPONENT_KINDS
            if self.results[kind].ending in COMPLETED_STATUSES
        }

    def extract_live_features(self) -> LiveFeatures:
        changes, logs = self.results[DataKind.CHANGES].table, self.results[DataKind.LOGS].table
        changed_components = set(changes["component"].drop_nulls()).intersection(logs["component"].unique())
        files = {name: extract_stack_trace_files(logs, name) for name in changed_components}
        return LiveFeatures(set(self.queried_components), self.get_covered_components(), changes, files)

    async def add_history(self, history: HistoryRequest) -> "LiveData":
        queries = [
            (DataKind.METRICS, self.client.fetch_data(DataKind.METRICS, days_earlier=offset, **dict(history)))
            for offset in LABELS_BY_DAY_OFFSET
        ]
        return await replace(self, history=history)._add_results(queries)

    async def add_follow_up(self, components: Sequence[str]) -> "LiveData":
        new_components = set(components) - self.queried_components
        queries = [
            (kind, self.client.fetch_data(kind, components=tuple(sorted(new_components - covered_components))))
            for kind, covered_components in self.get_covered_components().items()
            if new_components - covered_components
        ]
        queried_components = self.queried_components | new_components
        data = replace(self, queried_components=queried_components, follow_up_count=self.follow_up_count + 1)
        return await data._add_results(queries)

    async def add_logs(self, components: Sequence[str]) -> "LiveData":
        """Query each of `components` on its own, so that each has the source's whole line limit."""
        if self.results[DataKind.LOGS].ending not in COMPLETED_STATUSES:
            return self
        queries = [
            (DataKind.LOGS, self.client.fetch_data(DataKind.LOGS, components=(name,)))
            for name in components
            if name not in self.queried_components
        ]
        return await self._add_results(queries)

    async def _add_results(self, queries: Sequence[tuple[DataKind, Awaitable[QueryResult]]]) -> "LiveData":
        results = dict(self.results)
        for (kind, _), result in zip(queries, await asyncio.gather(*(query for _, query in queries)), strict=True):
            if result.table.height or result.problems:
                results[kind] = await asyncio.to_thread(merge_results, kind, [results[kind], result])
        return replace(self, results=results)


async def fetch_live_data(
    client: InvestigationQueryClient, parameters: AnalysisParameters, previous_data: LiveData | None
) -> LiveData:
    """Fetch the history and follow-ups of `client.scope`. Reuse `previous_data` if it covers a part of them."""
    data = previous_data if previous_data and _is_reusable(previous_data, client, parameters) else None
    if data is None:
        results = dict(zip(DataKind, await asyncio.gather(*map(client.fetch_data, DataKind)), strict=True))
        data = LiveData(client, results, frozenset(filter(None, [client.scope.incident.service])))
    data = replace(data, client=client)
    if parameters.history and not data.history:
        data = await data.add_history(parameters.history)
    for components in client.scope.follow_ups[data.follow_up_count :]:
        data = await data.add_follow_up(components)
    return data


def _is_reusable(data: LiveData, client: InvestigationQueryClient, parameters: AnalysisParameters) -> bool:
    earlier_scope = client.scope.model_copy(update={"follow_ups": client.scope.follow_ups[: data.follow_up_count]})
    return data.client.scope == earlier_scope and data.history in (None, parameters.history)
