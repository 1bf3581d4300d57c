"""Grafana annotations, with which teams mark releases and other changes."""

from collections.abc import Mapping
from datetime import UTC, datetime

import msgspec

from ruleout.model.incident import DataKind
from ruleout_gateway.sources.base.change_rows import ChangeRow, build_changes_table
from ruleout_gateway.sources.base.http_client import QueryParameters
from ruleout_gateway.sources.base.links import build_url
from ruleout_gateway.sources.base.query_context import QueryContext
from ruleout_gateway.sources.base.settings import HttpSettings
from ruleout_gateway.sources.base.source import Fetcher, HttpSource, SourceDefinition

MAX_ANNOTATION_COUNT = 500
_SERVICE_TAGS = ("service", "app", "component")
_CHANGE_KIND_BY_TAG = {
    "deploy": "deployment",
    "deployment": "deployment",
    "release": "deployment",
    "config": "config",
    "flag": "flag",
}


class GrafanaSettings(HttpSettings):
    tags: tuple[str, ...] = ()
    """If set, only annotations with one of these tags are read."""


class _Annotation(msgspec.Struct):
    time: int
    text: str = ""
    tags: list[str] | None = None


class GrafanaSource(HttpSource[GrafanaSettings]):
    def get_fetchers(self) -> Mapping[DataKind, Fetcher]:
        return {DataKind.CHANGES: self._fetch_changes}

    async def _fetch_changes(self, context: QueryContext) -> None:
        start, end = context.window.to_epoch(1000)
        parameters: QueryParameters = {
            "from": start,
            "to": end,
            "type": "annotation",
            "limit": MAX_ANNOTATION_COUNT,
            "tags": [*self.settings.tags],
            "matchAny": "true",
        }
        annotations = (await self.http.get(context, "/api/annotations", parameters)).decode_json(list[_Annotation])
        if len(annotations) >= MAX_ANNOTATION_COUNT:
            context.warnings.append(f"only the last {MAX_ANNOTATION_COUNT} annotations were read")
        rows = []
        for annotation in annotations:
            tags = [tag.replace("=", ":").partition(":") for tag in annotation.tags or ()]
            kind = next((_CHANGE_KIND_BY_TAG[key] for key, _, _ in tags if key in _CHANGE_KIND_BY_TAG), "change")
            time = datetime.fromtimestamp(annotation.time / 1000, UTC)
            rows += [
                ChangeRow(time, service, kind, annotation.text)
                for key, _, service in tags
                if service and key in _SERVICE_TAGS
            ]
        context.tables.append(build_changes_table(rows, context.window))
        context.add_citation(f"GET {build_url('/api/annotations', parameters)}", None)


SOURCE = SourceDefinition(GrafanaSource, GrafanaSettings)
