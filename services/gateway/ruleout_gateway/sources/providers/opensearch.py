"""OpenSearch and Elasticsearch, which are compatible in every API that is used here."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal
from urllib.parse import quote

import msgspec
from pydantic import Field

from ruleout.model.incident import DataKind
from ruleout_gateway.sources.base.cached_value import CachedValue
from ruleout_gateway.sources.base.errors import SourceError
from ruleout_gateway.sources.base.log_fetcher import ERROR_KEYWORDS, LogLine, LogSearch, build_log_batch, fetch_logs
from ruleout_gateway.sources.base.query_context import QueryContext, TimeWindow
from ruleout_gateway.sources.base.sampling import RowBatch
from ruleout_gateway.sources.base.settings import HttpSettings
from ruleout_gateway.sources.base.source import Fetcher, HttpSource, SourceDefinition

FieldRole = Literal["time", "message", "component", "level", "trace_id", "pod", "namespace", "cluster"]

# The field names that ECS, the OpenTelemetry exporters, Fluent Bit and Vector write.
_DEFAULT_FIELD_NAMES: dict[FieldRole, str] = {
    "time": "@timestamp timestamp time",
    "message": "message body.text body log msg",
    "component": "service.name resource.service.name resource.attributes.service.name serviceName service app "
    "component kubernetes.labels.app kubernetes.deployment.name kubernetes.container.name kubernetes.container_name",
    "level": "log.level level severity.text severity_text severityText severity",
    "trace_id": "trace.id trace_id traceId",
    "pod": "kubernetes.pod.name kubernetes.pod_name resource.k8s.pod.name",
    "namespace": "kubernetes.namespace kubernetes.namespace_name kubernetes.pod_namespace resource.k8s.namespace.name",
    "cluster": "orchestrator.cluster.name resource.k8s.cluster.name cluster",
}
_REQUIRED_ROLES: tuple[FieldRole, ...] = ("time", "message", "component")


class OpenSearchSettings(HttpSettings):
    index: str = Field("logs-*", pattern=r"^[\w*][\w*.,:+-]*$")
    fields: dict[FieldRole, str] = Field(default_factory=dict)
    """Overrides the default field names."""


class _FieldCapabilities(msgspec.Struct):
    fields: dict[str, dict[str, Any]]


class _Hit(msgspec.Struct):
    sort: tuple[int]
    source: dict[str, Any] = msgspec.field(name="_source", default_factory=dict)


class _Hits(msgspec.Struct):
    hits: list[_Hit]


class _Shards(msgspec.Struct):
    total: int = 0
    failed: int = 0


class _SearchResponse(msgspec.Struct):
    hits: _Hits
    timed_out: bool = False
    shards: _Shards = msgspec.field(name="_shards", default_factory=_Shards)


@dataclass(frozen=True)
class _FieldMapping:
    fields: dict[FieldRole, str]
    keyword_fields: set[str]

    def build_term_filter(self, role: FieldRole, value: str) -> dict[str, Any]:
        """Match `value` on the keyword subfield if it exists. On a text field, "cart" also matches "cart-worker"."""
        name = self.fields[role]
        return {"match_phrase": {f"{name}.keyword" if f"{name}.keyword" in self.keyword_fields else name: value}}

    def get_value(self, hit: _Hit, role: FieldRole) -> str | None:
        value = _get_field(hit.source, self.fields[role]) if role in self.fields else None
        return value if value is None or isinstance(value, str) else json.dumps(value)


class OpenSearchSource(HttpSource[OpenSearchSettings]):
    def __init__(self, name: str, settings: OpenSearchSettings) -> None:
        super().__init__(name, settings)
        self._mapping = CachedValue(self._discover_mapping)

    def get_fetchers(self) -> Mapping[DataKind, Fetcher]:
        return {DataKind.LOGS: partial(fetch_logs, self)}

    async def fetch_lines(self, context: QueryContext, search: LogSearch, window: TimeWindow, limit: int) -> RowBatch:
        mapping = await self._mapping.get(context)
        body = {
            "query": _build_query(mapping, context, search, window),
            "size": limit,
            "sort": [{mapping.fields["time"]: {"order": "desc", "numeric_type": "date"}}],
            "_source": list(mapping.fields.values()),
            "track_total_hits": False,
            "timeout": f"{self.settings.timeout * 800:.0f}ms",
        }
        response = (await self.http.post_query(context, f"/{self.settings.index}/_search", body)).decode_json(
            _SearchResponse
        )
        if response.timed_out:
            context.warnings.append("a search timed out, and gave what it had found")
        if response.shards.failed:
            context.warnings.append(f"{response.shards.failed} of {response.shards.total} shards failed")
        lines = (
            LogLine(
                hit.sort[0] * 1000,
                mapping.get_value(hit, "component") or "unknown",
                mapping.get_value(hit, "message") or "",
                *(mapping.get_value(hit, role) for role in ("trace_id", "pod", "level")),
            )
            for hit in reversed(response.hits.hits)
        )
        return build_log_batch(lines, is_truncated=len(response.hits.hits) >= limit)

    async def add_log_citation(self, context: QueryContext, search: LogSearch) -> None:
        mapping = await self._mapping.get(context)
        query = json.dumps({"query": _build_query(mapping, context, search, context.window)}, ensure_ascii=False)
        kql_query = f"{mapping.fields['component']}:{json.dumps(search.component)}" if search.component else ""
        start, end = context.window.to_iso()
        url_state = (
            f"_g=(time:(from:'{start}',to:'{end}'))&_a=(query:(language:kuery,query:'{_encode_rison(kql_query)}'))"
        )
        link = f"{self.ui_url}/app/discover#/?{url_state}" if self.settings.ui_url else None
        context.add_citation(f"POST /{self.settings.index}/_search {query}", link, search.components)

    async def _discover_mapping(self, context: QueryContext) -> _FieldMapping:
        candidates_by_role = {role: names.split() for role, names in _DEFAULT_FIELD_NAMES.items()}
        candidates_by_role |= {role: [name] for role, name in self.settings.fields.items()}
        field_list = ",".join(f"{name},{name}.keyword" for names in candidates_by_role.values() for name in names)
        page = await self.http.get(context, f"/{self.settings.index}/_field_caps", {"fields": field_list})
        types = page.decode_json(_FieldCapabilities).fields
        leaf_fields = {name for name, kinds in types.items() if kinds.keys() - {"object", "nested"}}
        fields = {
            role: name for role, names in candidates_by_role.items() for name in reversed(names) if name in leaf_fields
        }
        for role in _REQUIRED_ROLES:
            if role not in fields:
                raise SourceError(f"{self.settings.index} has no field for the {role}; set index or fields.{role}")
        return _FieldMapping(fields, {name for name in leaf_fields if "keyword" in types[name]})


def _build_query(
    mapping: _FieldMapping, context: QueryContext, search: LogSearch, window: TimeWindow
) -> dict[str, Any]:
    start, end = window.to_iso()
    filters = [{"range": {mapping.fields["time"]: {"gte": start, "lt": end, "format": "strict_date_optional_time"}}}]
    if search.component:
        filters.append(mapping.build_term_filter("component", search.component))
    scope_values: dict[FieldRole, str | None] = {
        "namespace": context.incident.namespace,
        "cluster": context.incident.cluster,
    }
    for role, value in scope_values.items():
        if value and role in mapping.fields:
            field_missing_query = {"bool": {"must_not": {"exists": {"field": mapping.fields[role]}}}}
            filters.append(_build_or_query(mapping.build_term_filter(role, value), field_missing_query))
    if search.errors_only:
        keyword_query = {"match": {mapping.fields["message"]: " ".join(ERROR_KEYWORDS)}}
        levels = [level for name in ("warn", "warning", "error", "fatal", "critical") for level in (name, name.upper())]
        level_queries = [{"terms": {mapping.fields["level"]: levels}}] if mapping.fields.get("level") else []
        filters.append(_build_or_query(keyword_query, *level_queries))
    return {"bool": {"filter": filters}}


def _build_or_query(*queries: dict[str, Any]) -> dict[str, Any]:
    return {"bool": {"should": queries, "minimum_should_match": 1}}


def _get_field(document: Any, path: str) -> Any:
    """Return the value at the dotted `path`, or None. A dot may be part of a key or separate two keys."""
    if not isinstance(document, dict) or path in document:
        return document.get(path) if isinstance(document, dict) else None
    nested_values = (
        _get_field(value, path[len(key) + 1 :]) for key, value in document.items() if path.startswith(f"{key}.")
    )
    return next((value for value in nested_values if value is not None), None)


def _encode_rison(text: str) -> str:
    return quote(text.replace("!", "!!").replace("'", "!'"), safe="")


SOURCE = SourceDefinition(OpenSearchSource, OpenSearchSettings, aliases=("elasticsearch",))
