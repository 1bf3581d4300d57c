"""Model state that replicas share: the response cache, discovered capabilities and the request log."""

import json
from contextlib import suppress
from datetime import timedelta
from hashlib import sha256
from secrets import token_hex
from time import time_ns

from ruleout.clock import Clock
from ruleout.config.llm import BudgetSettings
from ruleout.llm.capabilities import ModelCapabilities
from ruleout.llm.registry import ModelEndpoint
from ruleout.model.base import FrozenModel, UtcDatetime
from ruleout.model.consultation import LlmUsage
from ruleout.ports.document_store import DocumentStore, Record
from ruleout.ports.event_store import ConflictError

RESPONSES_COLLECTION, CAPABILITIES_COLLECTION, REQUEST_LOG_COLLECTION = (
    "model-replies",
    "model-quirks",
    "model-exchanges",
)
CAPABILITIES_TTL = timedelta(days=7)
"""Capabilities expire, because a server may be upgraded or given a larger context window."""
MAX_LOG_ENTRY_COUNT = 5000


class RequestLogEntry(FrozenModel):
    """One request to a model, redacted."""

    at: UtcDatetime
    agent: str
    model: str
    messages: tuple[dict[str, str], ...]
    reply: str = ""
    error: str | None = None
    spend: LlmUsage = LlmUsage()


async def load_request_log(document_store: DocumentStore, investigation: str) -> list[RequestLogEntry]:
    """Return the logged requests of `investigation`, oldest first."""
    records = await document_store.find(REQUEST_LOG_COLLECTION, MAX_LOG_ENTRY_COUNT, tag=investigation)
    return [RequestLogEntry.model_validate_json(record.body) for record in reversed(records)]


def compute_fingerprint(*parts: object) -> str:
    return sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()


class LlmStateStore:
    def __init__(self, document_store: DocumentStore, clock: Clock, settings: BudgetSettings) -> None:
        self._document_store, self._clock, self._settings = document_store, clock, settings

    async def load_response(self, cache_key: str) -> str | None:
        return await self._load_body(RESPONSES_COLLECTION, cache_key) if self._settings.cache_hours else None

    async def save_response(self, cache_key: str, response: str) -> None:
        if self._settings.cache_hours:
            await self._save_body(
                RESPONSES_COLLECTION, cache_key, response, timedelta(hours=self._settings.cache_hours)
            )

    async def load_capabilities(self, endpoint: ModelEndpoint) -> ModelCapabilities:
        stored_json = await self._load_body(CAPABILITIES_COLLECTION, _compute_endpoint_key(endpoint))
        return ModelCapabilities.model_validate_json(stored_json) if stored_json else endpoint.capabilities

    async def save_capabilities(self, endpoint: ModelEndpoint, capabilities: ModelCapabilities) -> None:
        await self._save_body(
            CAPABILITIES_COLLECTION, _compute_endpoint_key(endpoint), capabilities.model_dump_json(), CAPABILITIES_TTL
        )

    async def save_log_entry(self, investigation: str, log_entry: RequestLogEntry) -> None:
        key, expires_at = f"{time_ns():x}{token_hex(4)}", log_entry.at + timedelta(days=self._settings.prompt_days)
        await self._document_store.put(
            REQUEST_LOG_COLLECTION,
            Record(key, 1, log_entry.at, log_entry.model_dump_json(), (investigation,), expires_at),
        )

    async def _load_body(self, collection: str, key: str) -> str | None:
        record = await self._document_store.get(collection, key)
        return record.body if record and record.expires and record.expires > self._clock() else None

    async def _save_body(self, collection: str, key: str, body: str, ttl: timedelta) -> None:
        current_record, now = await self._document_store.get(collection, key), self._clock()
        with suppress(ConflictError):
            version = current_record.version + 1 if current_record else 1
            await self._document_store.put(collection, Record(key, version, now, body, expires=now + ttl))


def _compute_endpoint_key(endpoint: ModelEndpoint) -> str:
    """Return a hash of `endpoint` that includes its settings, so that changing them invalidates stored capabilities."""
    return compute_fingerprint(endpoint.base_url, endpoint.model, endpoint.capabilities.model_dump())
