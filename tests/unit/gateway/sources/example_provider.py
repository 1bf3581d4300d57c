"""A service that lists when feature flags were toggled."""

from collections.abc import Mapping
from datetime import datetime

import msgspec

from ruleout.model.incident import DataKind
from ruleout_gateway.sources.base.change_rows import ChangeRow, build_changes_table
from ruleout_gateway.sources.base.query_context import QueryContext
from ruleout_gateway.sources.base.settings import HttpSettings
from ruleout_gateway.sources.base.source import Fetcher, HttpSource, SourceDefinition


class FlagsSettings(HttpSettings):
    project: str


class _Toggle(msgspec.Struct):
    time: datetime
    service: str
    flag: str


class FlagsSource(HttpSource[FlagsSettings]):
    def get_fetchers(self) -> Mapping[DataKind, Fetcher]:
        return {DataKind.CHANGES: self._fetch_changes}

    async def _fetch_changes(self, context: QueryContext) -> None:
        since, _ = context.window.to_iso()
        response = await self.http.get(context, "/toggles", {"project": self.settings.project, "since": since})
        toggles = response.decode_json(list[_Toggle])
        rows = (ChangeRow(toggle.time, toggle.service, "flag", toggle.flag) for toggle in toggles)
        context.tables.append(build_changes_table(rows, context.window))
        context.add_citation(f"GET /toggles?project={self.settings.project}&since={since}", None)


SOURCE = SourceDefinition(FlagsSource, FlagsSettings, aliases=("feature_flags",))
