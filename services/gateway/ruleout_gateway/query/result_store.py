"""Store an investigation's query results for other agents, other replicas and export."""

import asyncio
from datetime import datetime, timedelta
from hashlib import blake2b
from secrets import token_hex

import polars as pl

from ruleout.clock import Clock
from ruleout.config.settings import RetentionSettings
from ruleout.model.base import FrozenModel
from ruleout.model.evidence import Citation
from ruleout.model.incident import DataKind
from ruleout.ports.blobs import CACHE_SUFFIX, BlobStore
from ruleout.ports.document_store import DocumentStore, Record
from ruleout.ports.event_store import ConflictError
from ruleout.ports.tools import Query, QueryResult, QueryStatus
from ruleout.tables import create_empty_table, serialize_table

FETCHES_COLLECTION = "fetches"
MAX_RESULT_COUNT = 1000


class _StoredResult(FrozenModel):
    kind: DataKind
    ending: QueryStatus
    source: str
    problems: tuple[str, ...]
    citations: tuple[Citation, ...]
    blob: str | None


def compute_cache_key(query: Query) -> str:
    query_json = query.model_dump_json(exclude={"scope": {"follow_ups", "supplied"}})
    return f"{query.investigation}.{blake2b(query_json.encode(), digest_size=8).hexdigest()}"


class QueryResultStore:
    def __init__(self, documents: DocumentStore, blobs: BlobStore, clock: Clock, retention: RetentionSettings) -> None:
        self._documents, self._blobs, self._clock = documents, blobs, clock
        retention_days = retention.effective_data_days
        self._data_ttl = timedelta(days=retention_days) if retention_days else None
        self._cache_ttl = min(timedelta(hours=retention.cache_hours), self._data_ttl or timedelta.max)

    async def get_first_query_time(self, investigation_id: str) -> datetime:
        """Return the time of the investigation's first query, recording the current time if there was none.

        It bounds the investigation's window, so that later queries cover the same time range.
        """
        record = await self._documents.get(FETCHES_COLLECTION, investigation_id)
        if record is None:
            await self._insert_document(investigation_id, "{}", (), self._data_ttl)
            return await self.get_first_query_time(investigation_id)
        return record.at

    async def load_result(self, query: Query) -> QueryResult | None:
        record = await self._documents.get(FETCHES_COLLECTION, compute_cache_key(query))
        if record is None:
            return None
        entry = _StoredResult.model_validate_json(record.body)
        result = await self._load_table(entry)
        if result is None and not _is_exported(query):
            # A cache blob has expired before its record, or was left out of a backup.
            await self._documents.delete(FETCHES_COLLECTION, record.key)
            return None
        return result or _build_missing_result(entry)

    async def save_result(self, query: Query, result: QueryResult) -> QueryResult:
        """Save and return `result`. If another replica saved a result for `query` first, return that one."""
        key = compute_cache_key(query)
        is_exported = _is_exported(query)
        blob_key = f"{key}.{token_hex(4)}{'' if is_exported else CACHE_SUFFIX}" if result.table.height else None
        if blob_key:
            await self._blobs.put(blob_key, await asyncio.to_thread(serialize_table, result.table))
        entry = _StoredResult(
            kind=query.kind,
            ending=result.ending,
            source=result.source,
            problems=result.problems,
            citations=result.citations,
            blob=blob_key,
        )
        tags, ttl = ((query.analysis_id,), self._data_ttl) if is_exported else ((), self._cache_ttl)
        if await self._insert_document(key, entry.model_dump_json(), tags, ttl):
            return result
        return await self.load_result(query) or result

    async def list_results(self, investigation_id: str) -> list[tuple[DataKind, QueryResult]]:
        """Return the results for the investigation's default window, oldest first."""
        records = await self._documents.find(FETCHES_COLLECTION, MAX_RESULT_COUNT, tag=investigation_id)
        entries = [_StoredResult.model_validate_json(record.body) for record in reversed(records)]
        return [(entry.kind, await self._load_table(entry) or _build_missing_result(entry)) for entry in entries]

    async def _insert_document(self, key: str, body: str, tags: tuple[str, ...], ttl: timedelta | None) -> bool:
        now = self._clock()
        try:
            await self._documents.put(FETCHES_COLLECTION, Record(key, 1, now, body, tags, now + ttl if ttl else None))
        except ConflictError:
            return False
        return True

    async def _load_table(self, entry: _StoredResult) -> QueryResult | None:
        """Return `entry` with its table, or None if its blob is missing."""
        table = create_empty_table(entry.kind)
        if entry.blob:
            if (table_bytes := await self._blobs.get(entry.blob)) is None:
                return None
            table = await asyncio.to_thread(pl.read_ipc, table_bytes)
        return QueryResult(entry.ending, table, entry.source, entry.problems, entry.citations)


def _is_exported(query: Query) -> bool:
    """Return whether `ruleout export` includes the result of `query`. Any other result is only a cache."""
    return not (query.start or query.end)


def _build_missing_result(entry: _StoredResult) -> QueryResult:
    problem = f"The stored copy of the {entry.kind} from {entry.source} is gone"
    return QueryResult(QueryStatus.FAILED, create_empty_table(entry.kind), entry.source, (problem,))
