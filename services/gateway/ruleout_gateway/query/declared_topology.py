"""A built-in source of the calls in the `topology` setting."""

from collections.abc import Mapping, Sequence

import polars as pl

from ruleout.model.incident import DataKind
from ruleout.tables import SCHEMAS
from ruleout_gateway.sources.base.query_context import QueryContext
from ruleout_gateway.sources.base.settings import SourceSettings
from ruleout_gateway.sources.base.source import Fetcher, LiveSource

SOURCE_NAME = "topology setting"


class DeclaredTopologySource(LiveSource[SourceSettings]):
    def __init__(self, callees_by_caller: Mapping[str, Sequence[str]]) -> None:
        super().__init__(SOURCE_NAME, SourceSettings())
        self._calls = [(caller, callee) for caller, callees in callees_by_caller.items() for callee in callees]

    def get_fetchers(self) -> Mapping[DataKind, Fetcher]:
        return {DataKind.TOPOLOGY: self._fetch_calls}

    async def _fetch_calls(self, context: QueryContext) -> None:
        context.tables.append(pl.DataFrame(self._calls, schema=SCHEMAS[DataKind.TOPOLOGY], orient="row"))
        context.add_citation("the calls declared in the settings", None)
