"""Expiry of derived data and measurement of stored data, on SQLite and MongoDB."""

from datetime import timedelta

import polars as pl
import pytest

from ruleout.clock import get_utc_now
from ruleout.config.settings import RetentionSettings
from ruleout.messages import AnalysisParameters
from ruleout.model.incident import DataKind, Incident, Scope
from ruleout.model.storage_usage import GROWTH_WINDOW_DAYS
from ruleout.ports.document_store import Record
from ruleout.ports.storage_usage import measure_storage_usage
from ruleout.ports.tools import Query, QueryResult, QueryStatus
from ruleout_agents.workers.artifacts import AnalysisKey
from ruleout_gateway.query.result_store import FETCHES_COLLECTION, QueryResultStore, compute_cache_key
from ruleout_orchestrator.runtime.retention import purge_expired_data
from tests.integration.cluster.test_store_contract import build_commit, from_start

SCOPE = Scope(incident=Incident())
ANALYSIS_KEY = AnalysisKey("first", SCOPE, AnalysisParameters())
CACHE_NAMES = [
    ANALYSIS_KEY.get_blob_name(name) for name in ("features.shared", "findings.network", "analysis-without-network")
]
DATA_NAMES = ["first", "first.logs", "first.0123456789abcdef.01234567", "message.0123456789abcdef"]
EXPORTED_QUERY = Query(scope=SCOPE, kind=DataKind.TOPOLOGY, investigation="first")
OTHER_WINDOW_QUERY = EXPORTED_QUERY.model_copy(update={"end": from_start(0)})
RESULT = QueryResult(QueryStatus.FOUND, pl.DataFrame({"caller": ["web"], "callee": ["cart"]}), "jaeger")


@pytest.fixture
def result_store(storage):
    return QueryResultStore(storage.records, storage.blobs, get_utc_now, RetentionSettings())


async def purge_after(storage, **duration):
    now = get_utc_now() + timedelta(**duration)
    await purge_expired_data(storage.store, storage.records, storage.blobs, RetentionSettings(), now)


async def test_only_derived_blobs_expire_by_default(storage):
    names = CACHE_NAMES + DATA_NAMES
    for name in names:
        await storage.blobs.put(name, b"content")
    await purge_after(storage, hours=23)
    assert [name for name in names if await storage.blobs.get(name)] == names
    await purge_after(storage, days=1000)
    assert [name for name in names if await storage.blobs.get(name)] == DATA_NAMES


async def test_only_results_that_are_not_exported_expire_by_default(storage, result_store):
    for query in (EXPORTED_QUERY, OTHER_WINDOW_QUERY):
        await result_store.save_result(query, RESULT)
    assert (await result_store.load_result(OTHER_WINDOW_QUERY)).table.equals(RESULT.table)
    await purge_after(storage, days=1000)
    assert await storage.records.get(FETCHES_COLLECTION, compute_cache_key(OTHER_WINDOW_QUERY)) is None
    assert (await storage.blobs.measure_usage(get_utc_now())).cache_bytes == 0
    [(_, exported_result)] = await result_store.list_results("first")
    assert exported_result.table.equals(RESULT.table)


async def test_result_without_its_cache_blob_is_cached_again(storage, result_store):
    await result_store.save_result(OTHER_WINDOW_QUERY, RESULT)
    assert await storage.blobs.delete_older_than(get_utc_now() + timedelta(hours=1), caches_only=True) == 1
    assert await result_store.load_result(OTHER_WINDOW_QUERY) is None
    await result_store.save_result(OTHER_WINDOW_QUERY, RESULT)
    assert (await result_store.load_result(OTHER_WINDOW_QUERY)).table.equals(RESULT.table)


async def test_usage_separates_data_from_caches_and_old_from_recent(storage):
    await storage.blobs.put(DATA_NAMES[0], bytes(7000))
    await storage.blobs.put(CACHE_NAMES[0], bytes(300))
    now = get_utc_now()
    before = await measure_storage_usage(storage.records, storage.blobs, now)
    assert (before.data_bytes, before.cache_bytes, before.growth_bytes_per_day) == (7000, 300, 1000)
    await storage.records.put("notes", Record("a", 1, now, "x" * 100_000))
    await storage.store.append(build_commit("old"))
    await storage.store.append(build_commit("recent", created=(now - from_start(0)).total_seconds()))
    usage = await measure_storage_usage(storage.records, storage.blobs, now)
    assert usage.database_bytes > before.database_bytes + 90_000
    assert usage.growth_bytes_per_day == (7000 + usage.database_bytes // 2) // GROWTH_WINDOW_DAYS
    later = await measure_storage_usage(storage.records, storage.blobs, now + timedelta(days=8))
    assert (later.data_bytes, later.growth_bytes_per_day) == (7000, 0)
