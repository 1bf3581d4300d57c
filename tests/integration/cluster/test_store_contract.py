"""The storage contract, run against SQLite and MongoDB."""

import asyncio
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest

from ruleout.clock import get_utc_now
from ruleout.config.settings import RetentionSettings
from ruleout.messages import Cancel, DeadlinePassed, Stage
from ruleout.model.incident import Incident
from ruleout.model.verdict import Result, Status
from ruleout.ports.document_store import Record
from ruleout.ports.event_store import Commit, ConflictError, InvestigationFilter, Lease, LogEntry, OutboxMessage, Timer
from ruleout_orchestrator.runtime.retention import purge_expired_data


def from_start(seconds):
    return datetime(2026, 3, 1, 0, 0, 0, 123456, UTC) + timedelta(seconds=seconds)


def build_commit(
    name, version=1, message_ids=(), timer=None, status=Status.RUNNING, title="Slow", service=None, created=0
):
    event = Cancel(investigation=name)
    result = Result(
        id=name, title=title, status=status, created_at=from_start(created), incident=Incident(service=service)
    )
    return Commit(
        LogEntry(version, from_start(version), event),
        [OutboxMessage(message_id, event) for message_id in message_ids],
        Lease("a", from_start(10)),
        timer,
        result,
    )


async def test_append_stores_exactly_one_concurrent_commit_atomically(storage):
    store = storage.store
    for version in (1, 2):
        commits = [build_commit("i", version, [f"{version}.{n}"], title=str(n)) for n in range(5)]
        outcomes = await asyncio.gather(*map(store.append, commits), return_exceptions=True)
        assert sum(isinstance(outcome, ConflictError) for outcome in outcomes) == 4
        winner = commits[outcomes.index(None)]
        assert await store.list_entries("i", version - 1) == [winner.entry]
        assert await store.get_result("i") == winner.result
        assert await store.claim_outbox_messages(Lease("a", from_start(10)), from_start(0)) == winner.outbox_messages
        await store.mark_sent(winner.outbox_messages[0])
    assert [entry.version for entry in await store.list_entries("i")] == [1, 2]


async def test_outbox_messages_change_owner_only_after_lease_expires(storage):
    await storage.store.append(build_commit("i", message_ids=["x", "y"]))
    assert await storage.store.claim_outbox_messages(Lease("b", from_start(20)), from_start(9)) == []
    assert {
        message.id for message in await storage.store.claim_outbox_messages(Lease("b", from_start(20)), from_start(10))
    } == {"x", "y"}
    assert await storage.store.claim_outbox_messages(Lease("a", from_start(30)), from_start(11)) == []


async def test_deadline_stays_overdue_until_replaced_by_commit(storage):
    deadline = DeadlinePassed(investigation="i", stage=Stage.OBSERVE)
    await storage.store.append(build_commit("i", timer=Timer(from_start(5), deadline)))
    assert await storage.store.list_expired_deadlines(from_start(4)) == []
    assert await storage.store.list_expired_deadlines(from_start(5)) == [deadline]
    await storage.store.append(replace(build_commit("i", 2), result=None))
    assert await storage.store.list_expired_deadlines(from_start(5)) == []
    assert await storage.store.get_result("i")


@pytest.mark.parametrize(
    ("criteria", "before", "expected"),
    [
        (InvestigationFilter(), None, "cba"),
        (InvestigationFilter(), (from_start(1), "c"), "ba"),
        (InvestigationFilter(status=Status.FAILED), None, "b"),
        (InvestigationFilter(services={"cart", "web"}), None, "ba"),
        (InvestigationFilter(services=()), None, ""),
        (InvestigationFilter(since=from_start(1)), None, "cb"),
        (InvestigationFilter(until=from_start(1)), None, "a"),
        (InvestigationFilter(text="ÉTÉ (5%"), None, "a"),
        (InvestigationFilter(text=".*"), None, ""),
    ],
)
async def test_summaries_are_filtered_and_paginated(storage, criteria, before, expected):
    await storage.store.append(build_commit("a", title="été (5%)", service="cart"))
    await storage.store.append(build_commit("b", status=Status.FAILED, service="web", created=1))
    await storage.store.append(build_commit("c", created=1))
    assert "".join(summary.id for summary in await storage.store.list_summaries(criteria, 10, before)) == expected
    assert [result.id for result in await storage.store.list_results(5, "b")] == ["b"]


async def test_retention_is_off_by_default_and_skips_unfinished_investigations(storage):
    store, blobs, later = storage.store, storage.blobs, get_utc_now() + timedelta(days=900)
    await store.append(build_commit("done", status=Status.CONCLUDED))
    await store.append(build_commit("unsent", message_ids=["x"], status=Status.CONCLUDED))
    await store.append(build_commit("running"))
    await blobs.put("a/../b", b"old")
    await blobs.put("a/../b", b"new" * 200_000)
    await purge_expired_data(store, storage.records, blobs, RetentionSettings(), later)
    assert len(await store.list_results(9)) == 3
    assert await blobs.get("a/../b") == b"new" * 200_000
    await purge_expired_data(store, storage.records, blobs, RetentionSettings(investigation_days=1), later)
    assert {result.id for result in await store.list_results(9)} == {"unsent", "running"}
    assert (await store.list_entries("done"), await blobs.get("a/../b")) == ([], None)


async def test_documents_support_versions_tag_queries_and_expiry(storage):
    records, first = storage.records, Record("a", 1, from_start(0), "{}", ("red",), from_start(50))
    second = Record("b", 1, from_start(0), "{}", ("red", "blue"))
    for record in (first, second):
        await records.put("c", record)
    for stale in (first, replace(first, version=3), replace(first, key="new", version=2)):
        with pytest.raises(ConflictError):
            await records.put("c", stale)
    assert await records.find("c", 9, tag="red") == [second, first]
    assert await records.find("c", 9, before=(from_start(0), "b")) == [first]
    assert await records.find("c", 9, since=from_start(1)) == await records.find("other", 9) == []
    await records.put("c", replace(second, version=2, tags=()))
    await records.delete_expired(from_start(50))
    assert await records.find("c", 9, tag="red") == []
    assert (await records.get("c", "b")).version == 2
    await records.delete("c", "b")
    assert await records.get("c", "b") is None
