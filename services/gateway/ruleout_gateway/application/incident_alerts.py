"""Read the alerts of an incident, including those of the investigations merged into it."""

import json
from collections.abc import Iterable, Sequence

from ruleout.model.alert import Alert, AlertState
from ruleout.model.alert_group import (
    ALERTS_COLLECTION,
    GROUPS_COLLECTION,
    MAX_INCIDENT_GROUP_COUNT,
    TITLES_COLLECTION,
    AlertGroup,
    build_alert_key,
)
from ruleout.model.incident_alerts import AlertCount, MemberAlert, MemberAlertDetails
from ruleout.ports.document_store import DocumentStore
from ruleout_gateway.auth.pagination import DEFAULT_PAGE_SIZE, CursorPosition, Page, decode_cursor, encode_next_cursor

MAX_TITLE_MATCH_COUNT = 10_000


async def load_alert_groups(document_store: DocumentStore, investigation_id: str) -> list[AlertGroup]:
    """Return the groups of `investigation_id` and of the investigations merged into it, newest first."""
    records = await document_store.find(GROUPS_COLLECTION, MAX_INCIDENT_GROUP_COUNT, tag=investigation_id)
    return [AlertGroup.model_validate_json(record.body) for record in records]


async def search_alert_titles(document_store: DocumentStore, text: str) -> list[str]:
    """Return the ids of the investigations with an alert whose title or rule name contains `text`, in any case."""
    encoded_text = json.dumps(text.casefold(), ensure_ascii=False)[1:-1]
    return await document_store.search_keys(TITLES_COLLECTION, encoded_text, MAX_TITLE_MATCH_COUNT) if text else []


def summarize_alerts(groups: Sequence[AlertGroup], investigation_id: str) -> AlertCount:
    members = _list_members(groups)
    own_groups = (group for group in groups if group.leads and group.investigation == investigation_id)
    incident_ids = {group.investigation for group in groups}
    return AlertCount(
        count=len(members),
        **{state.value: sum(member.state is state for member in members) for state in AlertState},
        unlisted=sum(group.unlisted for group in groups),
        flaps=sum(group.flaps + len(group.firings) for group in groups) - len(members),
        services=tuple(sorted({group.first.service for group in groups if group.first.service})),
        sources=tuple(sorted({member.source for member in members})),
        previous=next((group.previous for group in own_groups if group.previous not in incident_ids), None),
        members=tuple(members[:DEFAULT_PAGE_SIZE]),
        awaits_reanalysis=any(group.is_awaiting_reanalysis for group in groups),
    )


async def load_alert_page(
    document_store: DocumentStore, groups: Sequence[AlertGroup], limit: int, cursor: str | None
) -> Page[MemberAlertDetails]:
    """Return up to `limit` alerts of `groups` after `cursor`, oldest first."""
    position = decode_cursor(cursor)
    members = [member for member in _list_members(groups) if position is None or _get_position(member) > position]
    items = []
    for member in members[:limit]:
        record = await document_store.get(ALERTS_COLLECTION, _get_position(member)[1])
        # Storage format 1 has no details.
        details = dict(Alert.model_validate_json(record.body)) if record else {}
        items.append(MemberAlertDetails(**(details | dict(member))))
    return Page(items=tuple(items), next=encode_next_cursor(members, limit, _get_position))


def _list_members(groups: Iterable[AlertGroup]) -> list[MemberAlert]:
    """Return the latest firing of each alert in `groups`, oldest first."""
    firings = sorted(
        ((firing, key, group) for group in groups for key, firing in group.firings.items()),
        key=lambda entry: entry[0].started_at,
    )
    latest_firings = {(group.service, key): (firing, group) for firing, key, group in firings}
    members = (
        MemberAlert(**dict(firing), service=group.first.service, investigation=group.investigation)
        for firing, group in latest_firings.values()
    )
    return sorted(members, key=_get_position)


def _get_position(member: MemberAlert) -> CursorPosition:
    return member.started_at, build_alert_key(member.service, f"{member.source}:{member.identity}", member.started_at)
