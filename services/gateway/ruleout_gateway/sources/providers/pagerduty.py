"""Resolved PagerDuty incidents with their last note. The API has no text search, so recent ones are matched locally."""

from datetime import datetime, timedelta

import msgspec
from pydantic import Field, HttpUrl

from ruleout.model.passage import Passage
from ruleout_gateway.sources.base.http_client import encode_path_segment
from ruleout_gateway.sources.base.query_context import QueryContext
from ruleout_gateway.sources.base.query_session import gather_or_cancel
from ruleout_gateway.sources.base.search_source import (
    MAX_RESULT_COUNT,
    SearchSettings,
    SearchSource,
    count_keyword_matches,
)
from ruleout_gateway.sources.base.settings import BaseUrl, HeaderValue
from ruleout_gateway.sources.base.source import SourceDefinition

PAGE_SIZE = 100
MAX_PAGE_COUNT = 3


class PagerDutySettings(SearchSettings):
    url: BaseUrl = HttpUrl("https://api.pagerduty.com")
    api_key: HeaderValue
    days: int = Field(90, ge=1, le=180)
    """PagerDuty limits a query's date range to six months."""
    service_ids: tuple[str, ...] = ()
    """Empty means all services."""


class _Reference(msgspec.Struct):
    summary: str | None = None
    type: str = ""


class _Incident(msgspec.Struct):
    id: str
    title: str
    created_at: datetime
    service: _Reference
    html_url: str | None = None
    last_status_change_by: _Reference | None = None


class _IncidentsResponse(msgspec.Struct):
    incidents: list[_Incident]
    more: bool = False


class _Note(msgspec.Struct):
    content: str
    created_at: datetime
    user: _Reference | None = None


class _NotesResponse(msgspec.Struct):
    notes: list[_Note]


class PagerDutySource(SearchSource[PagerDutySettings]):
    def get_default_headers(self) -> dict[str, str]:
        key = self.settings.api_key.get_secret_value()
        return {"Authorization": f"Token token={key}", "Accept": "application/vnd.pagerduty+json;version=2"}

    async def search_passages(self, context: QueryContext, subject: str, keywords: list[str]) -> list[Passage]:
        now, matches = context.window.end, list[_Incident]()
        for page_index in range(MAX_PAGE_COUNT):
            parameters: dict[str, str | int | list[str]] = {
                "statuses[]": "resolved",
                "service_ids[]": list(self.settings.service_ids),
                "since": (now - timedelta(self.settings.days)).isoformat(timespec="seconds"),
                "until": now.isoformat(timespec="seconds"),
                "sort_by": "created_at:desc",
                "limit": PAGE_SIZE,
                "offset": page_index * PAGE_SIZE,
            }
            page = (await self.http.get(context, "/incidents", parameters)).decode_json(_IncidentsResponse)
            matches += [
                incident
                for incident in page.incidents
                if count_keyword_matches(f"{incident.title} {incident.service.summary}", [subject])
            ]
            if not page.more:
                break
        top_matches = sorted(matches, key=lambda incident: -count_keyword_matches(incident.title, keywords))[
            :MAX_RESULT_COUNT
        ]
        return await gather_or_cancel(
            *(
                self._fetch_passage(context, incident)
                for incident in top_matches
                if count_keyword_matches(incident.title, keywords) or not keywords
            )
        )

    async def _fetch_passage(self, context: QueryContext, incident: _Incident) -> Passage:
        notes = (
            (await self.http.get(context, f"/incidents/{encode_path_segment(incident.id)}/notes"))
            .decode_json(_NotesResponse)
            .notes
        )
        note = max(notes, key=lambda note: note.created_at, default=None)
        actors = (incident.last_status_change_by, note.user if note else None)
        resolver_name = next((actor.summary for actor in actors if actor and actor.type.startswith("user")), None)
        title = f"{incident.title} ({incident.created_at:%Y-%m-%d})"
        return self.build_passage(
            title, note.content if note else "Resolved, with no note", incident.html_url, resolver_name
        )


SOURCE = SourceDefinition(PagerDutySource, PagerDutySettings)
