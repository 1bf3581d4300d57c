"""Stores alert groups and the details of their alerts.

The groups of one subject (a service, or a rule that names none) are records with sequential keys. Two replicas that
create the same group write the same key, so one of them gets a conflict, reloads and joins the other's group.
"""

import json
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from hashlib import blake2b

from cachetools import LRUCache

from ruleout.clock import Clock
from ruleout.model.alert import Alert
from ruleout.model.alert_group import (
    ALERTS_COLLECTION,
    GROUPS_COLLECTION,
    TITLES_COLLECTION,
    AlertGroup,
    build_alert_key,
    build_member_key,
)
from ruleout.model.fingerprint import compute_fingerprint
from ruleout.ports.document_store import DocumentStore, Record, update_document
from ruleout.ports.event_store import ConflictError

REGROUP_TAG, REANALYZE_TAG = "regroup", "reanalyze"
EARLY_ENDS_COLLECTION = "early-ends"
"""Resolutions that arrived before their firing."""
EARLY_END_TTL = timedelta(days=1)
MIN_GROUP_TTL = timedelta(days=90)
MAX_RULE_TAG_COUNT = 20
DECODED_CACHE_CHARACTERS = 16_000_000


@dataclass
class GroupEntry:
    record: Record
    """As last read or written. A new group's has version 0."""
    group: AlertGroup


class GroupRepository:
    def __init__(self, document_store: DocumentStore, clock: Clock, retention_days: float | None) -> None:
        """Keep alerts at least as long as investigations, whose limit is `retention_days`."""
        self._document_store, self._clock = document_store, clock
        self._ttl = max(timedelta(days=retention_days), MIN_GROUP_TTL) if retention_days else None
        # In an alert storm the same large groups are loaded for every alert, and decoding would dominate the cost.
        self._decoded = LRUCache[str, tuple[str, AlertGroup]](DECODED_CACHE_CHARACTERS, lambda entry: len(entry[0]))

    async def find_groups(self, limit: int, tag: str | None = None, since: datetime | None = None) -> list[GroupEntry]:
        """Return up to `limit` groups, newest first."""
        records = await self._document_store.find(GROUPS_COLLECTION, limit, tag=tag, since=since)
        return list(map(self._decode_record, records))

    async def reload_group(self, entry: GroupEntry) -> GroupEntry:
        record = await self._document_store.get(GROUPS_COLLECTION, entry.record.key)
        return self._decode_record(record) if record else entry

    async def save_group(self, entry: GroupEntry) -> None:
        """Write `entry` and update its record. Raise ConflictError if the stored record has changed."""
        record = replace(
            entry.record,
            version=entry.record.version + 1,
            body=entry.group.model_dump_json(exclude_defaults=True),
            tags=tuple(dict.fromkeys(_iter_tags(entry.group))),
            expires=self._compute_expiry(),
        )
        await self._document_store.put(GROUPS_COLLECTION, record)
        entry.record = record
        self._cache_group(record, entry.group)

    async def update_group(self, entry: GroupEntry, transform: Callable[[AlertGroup], AlertGroup]) -> GroupEntry:
        """Store `transform` of the group of `entry`, retrying on a version conflict."""
        while (group := transform(entry.group)) is not entry.group:
            updated_entry = GroupEntry(entry.record, group)
            with suppress(ConflictError):
                await self.save_group(updated_entry)
                return updated_entry
            record = await self._document_store.get(GROUPS_COLLECTION, entry.record.key)
            if record is None:
                break
            entry = self._decode_record(record)
        return entry

    async def save_alert(self, alert: Alert, started_at: datetime) -> None:
        """Store the description, labels and link of the firing of `alert` at `started_at`."""
        key = build_alert_key(alert.service, build_member_key(alert), started_at)
        record = Record(key, 1, self._clock(), alert.model_dump_json(), expires=self._compute_expiry())
        with suppress(ConflictError):
            await self._document_store.put(ALERTS_COLLECTION, record)

    async def add_titles(self, investigation: str, titles: Iterable[str]) -> None:
        """Make `investigation` findable by each of `titles`."""
        folded_titles = {title.casefold() for title in titles}

        def merge_titles(body: str) -> str:
            return json.dumps(sorted(folded_titles.union(json.loads(body))), ensure_ascii=False)

        await update_document(
            self._document_store,
            TITLES_COLLECTION,
            investigation,
            self._clock(),
            merge_titles,
            default_body="[]",
            expires=self._compute_expiry(),
        )

    async def save_early_end(self, alert: Alert) -> None:
        """Store the ended `alert` until its firing arrives."""
        now = self._clock()
        key, body = _build_early_end_key(alert, alert.episode), alert.model_dump_json()
        await update_document(
            self._document_store, EARLY_ENDS_COLLECTION, key, now, lambda _: body, expires=now + EARLY_END_TTL
        )

    async def find_early_end(self, alert: Alert) -> Alert | None:
        """Return the stored resolution that may belong to the firing `alert`, or None."""
        for episode in dict.fromkeys((alert.episode, None)):
            if record := await self._document_store.get(EARLY_ENDS_COLLECTION, _build_early_end_key(alert, episode)):
                return Alert.model_validate_json(record.body)
        return None

    def _decode_record(self, record: Record) -> GroupEntry:
        cached_body, group = self._decoded.get(record.key, ("", None))
        if group is None or cached_body != record.body:
            group = AlertGroup.model_validate_json(record.body)
            self._cache_group(record, group)
        return GroupEntry(record, group)

    def _cache_group(self, record: Record, group: AlertGroup) -> None:
        if len(record.body) <= DECODED_CACHE_CHARACTERS:
            self._decoded[record.key] = record.body, group

    def _compute_expiry(self) -> datetime | None:
        return self._clock() + self._ttl if self._ttl else None


def create_entry(group: AlertGroup, key: str, older_entries: list[GroupEntry]) -> GroupEntry:
    """Return an unsaved entry that sorts before `older_entries`, even if the replicas' clocks are skewed."""
    earliest_time = older_entries[0].record.at + timedelta(milliseconds=1) if older_entries else group.received_at
    return GroupEntry(Record(key, 0, max(group.received_at, earliest_time), ""), group)


def build_next_key(subject_tag: str, older_entries: list[GroupEntry]) -> str:
    sequence = int(older_entries[0].record.key.rpartition(".")[2]) + 1 if older_entries else 1
    return f"{subject_tag}.{sequence}"


def build_investigation_id(key: str, alert: Alert, started_at: datetime) -> str:
    """Return the id for the group `key` that `alert` opens. Every replica computes the same one."""
    return _compute_digest(f"{key} {build_member_key(alert)} {started_at}", size=6)


def build_subject_tag(alert: Alert) -> str:
    return build_tag("service", alert.service) if alert.service else build_tag("rule", alert.name)


def build_tag(kind: str, name: str) -> str:
    return f"{kind}-{_compute_digest(name.lower(), size=12)}"


def _iter_tags(group: AlertGroup) -> Iterable[str]:
    yield from (group.investigation, group.primary_id, build_subject_tag(group.first))
    yield from (build_tag("explains", component) for component in group.explains)
    if group.first.service:
        yield from (build_tag("had", name) for name in sorted(group.rule_names)[:MAX_RULE_TAG_COUNT])
    if group.needs_regrouping:
        yield REGROUP_TAG
    if group.needs_reanalysis:
        yield REANALYZE_TAG


def _build_early_end_key(alert: Alert, episode: str | None) -> str:
    return compute_fingerprint(build_subject_tag(alert), build_member_key(alert), episode)


def _compute_digest(text: str, size: int) -> str:
    return blake2b(text.encode(), digest_size=size).hexdigest()
