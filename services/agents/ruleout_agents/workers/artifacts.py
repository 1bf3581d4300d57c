"""Keep the features and findings of running investigations: in memory, and as blobs for other processes."""

import asyncio
import logging
import math
from collections.abc import Callable, Coroutine
from dataclasses import dataclass, field
from functools import cached_property
from hashlib import blake2b
from typing import Any, TypeVar

import msgspec
from cachetools import LRUCache

from ruleout.messages import AgentTask, AnalysisParameters
from ruleout.model.incident import Scope
from ruleout.ports.blobs import BlobStore
from ruleout.resilience.single_flight import SingleFlight
from ruleout_agents.workers.serialization import deserialize_artifact, serialize_artifact

T = TypeVar("T")

INVESTIGATION_CACHE_SIZE = 64
MAX_INLINE_BYTES = 2**18
"""A blob of this size is decoded in a few milliseconds, so a thread would add significant overhead."""

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class AnalysisKey:
    investigation: str
    scope: Scope
    parameters: AnalysisParameters

    @classmethod
    def from_task(cls, task: AgentTask) -> "AnalysisKey":
        return cls(task.investigation, task.scope, task.parameters)

    @cached_property
    def data_version(self) -> str:
        """A hash of everything that selects the data. Follow-ups, pasted data and a longer window change it."""
        selection = self.scope.model_dump_json() + self.parameters.model_dump_json(exclude={"failed_analysts"})
        return blake2b(selection.encode(), digest_size=6).hexdigest()

    def get_blob_name(self, artifact_name: str) -> str:
        return f"{self.investigation}.{self.data_version}.{artifact_name}"


@dataclass(frozen=True)
class CachedArtifacts:
    """The artifacts of one data version that this process has computed or read."""

    data_version: str
    results: SingleFlight[Any] = field(default_factory=lambda: SingleFlight(math.inf))
    lock: asyncio.Lock = field(default_factory=asyncio.Lock)
    """Held by an analyst while it runs, because analysts in one process share lazily computed features."""


class ArtifactStore:
    def __init__(self, blobs: BlobStore | None) -> None:
        """`blobs` is None if all agents run in this process, where serialization would gain nothing."""
        self._blobs = blobs
        self._cache = LRUCache[str, CachedArtifacts](INVESTIGATION_CACHE_SIZE)

    def get_cached(self, key: AnalysisKey) -> CachedArtifacts:
        """Return the artifacts of `key` in memory. They replace those of the investigation's earlier data version."""
        cached = self._cache.get(key.investigation)
        if cached is None or cached.data_version != key.data_version:
            cached = self._cache[key.investigation] = CachedArtifacts(key.data_version)
        return cached

    def evict_investigation(self, investigation: str) -> None:
        self._cache.pop(investigation, None)

    async def get_or_compute(self, key: AnalysisKey, name: str, compute: Callable[[], Coroutine[Any, Any, T]]) -> T:
        artifact: T = await self.get_cached(key).results.run(name, compute)
        return artifact

    async def write_blobs(self, key: AnalysisKey, artifacts: dict[str, object]) -> None:
        if self._blobs is not None:
            contents = await asyncio.to_thread(list, map(serialize_artifact, artifacts.values()))
            await asyncio.gather(*map(self._blobs.put, map(key.get_blob_name, artifacts), contents))

    async def read_blob(self, key: AnalysisKey, name: str, artifact_type: type[T]) -> T | None:
        """Return the artifact `name`, or None if it has expired or another release wrote it in another form."""
        content = await self._blobs.get(key.get_blob_name(name)) if self._blobs is not None else None
        if content is None:
            return None
        try:
            if len(content) <= MAX_INLINE_BYTES:
                return deserialize_artifact(content, artifact_type)
            return await asyncio.to_thread(deserialize_artifact, content, artifact_type)
        except msgspec.DecodeError as error:
            log.warning("Ignoring the blob %s: %s", key.get_blob_name(name), error)
            return None
