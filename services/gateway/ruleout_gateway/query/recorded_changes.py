"""A built-in source of the releases, configuration changes and feature flags that Ruleout received as webhooks."""

import re
from collections.abc import Mapping
from datetime import timedelta

from ruleout.model.alert import CHANGES_COLLECTION, Change
from ruleout.model.incident import DataKind, Incident
from ruleout.ports.document_store import DocumentStore
from ruleout_gateway.sources.base.change_rows import ChangeRow, build_changes_table
from ruleout_gateway.sources.base.query_context import QueryContext
from ruleout_gateway.sources.base.settings import SourceSettings
from ruleout_gateway.sources.base.source import Fetcher, LiveSource

SOURCE_NAME = "change webhooks"
MAX_CHANGE_COUNT = 2000

_NON_PRODUCTION_PATTERN = re.compile(
    r"\b(stag(?:e|ing)|dev(?:elopment)?|test(?:ing)?|qa|uat|preview|review|sandbox|pre-?prod\w*)\b"
)


class RecordedChangesSource(LiveSource[SourceSettings]):
    def __init__(self, documents: DocumentStore) -> None:
        super().__init__(SOURCE_NAME, SourceSettings())
        self._documents = documents

    def get_fetchers(self) -> Mapping[DataKind, Fetcher]:
        return {DataKind.CHANGES: self._fetch_changes}

    async def _fetch_changes(self, context: QueryContext) -> None:
        start, end = context.window
        records = await self._documents.find(
            CHANGES_COLLECTION, MAX_CHANGE_COUNT, since=start, before=(end + timedelta(seconds=1), "")
        )
        if len(records) == MAX_CHANGE_COUNT:
            context.warnings.append(f"only the last {MAX_CHANGE_COUNT:,} changes were read")
        rows = []
        for record in records:
            change = Change.model_validate_json(record.body)
            if change.component and _can_affect_incident(change, context.incident):
                needs_revision = change.revision and change.revision[:7] not in change.summary
                summary = f"{change.summary} at {change.revision}" if needs_revision else change.summary
                if change.environment and change.environment not in summary:
                    summary += f" in {change.environment}"
                rows.append(ChangeRow(record.at, change.component, change.kind, summary, change.url))
        context.tables.append(build_changes_table(rows, context.window))
        context.add_citation(f"changes received from {context.window}", None)


def _can_affect_incident(change: Change, incident: Incident) -> bool:
    """Return False if `change` targets a non-production environment that `incident` is not in.

    Other environment names differ between tools, so they exclude nothing.
    """

    def extract_non_production_tags(*names: str | None) -> set[str]:
        matches = _NON_PRODUCTION_PATTERN.findall(" ".join(filter(None, names)).lower().replace("_", " "))
        return {match[:3] for match in matches}

    change_tags = extract_non_production_tags(change.environment)
    return not change_tags or not change_tags.isdisjoint(
        extract_non_production_tags(incident.environment, incident.cluster, incident.namespace)
    )
