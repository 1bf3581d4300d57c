"""Send the queries of one investigation."""

from dataclasses import dataclass
from typing import Any

from ruleout.model.incident import DataKind, Scope
from ruleout.ports.tools import Query, QueryResult, QueryStatus, Tools

COMPLETED_STATUSES = (QueryStatus.FOUND, QueryStatus.EMPTY, QueryStatus.PARTIAL)
"""The query statuses that can be cited. The others become blind spots."""


@dataclass(frozen=True)
class InvestigationQueryClient:
    tools: Tools
    investigation: str
    scope: Scope

    async def fetch_data(self, kind: DataKind, **query_fields: Any) -> QueryResult:
        # The gateway caches results by query, and later follow-ups must not invalidate them.
        scope = self.scope.model_copy(update={"follow_ups": ()})
        return await self.tools.fetch(Query(scope=scope, kind=kind, investigation=self.investigation, **query_fields))
