"""Keep one collection of the vector index synchronized with the store, and search it."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Collection, Mapping, Sequence

from ruleout.errors import UnavailableError
from ruleout.ports.vector_index import Point, Vector, VectorIndex
from ruleout.resilience.circuit_breaker import CircuitBreaker

BATCH_SIZE = 128
COOLDOWN_SECONDS = 30

VersionsByKey = Mapping[str, int]
"""The version of each item that belongs in the collection. Compared by identity, so a change needs a new object."""
PointBuilder = Callable[[Sequence[str]], Awaitable[list[Point]]]

log = logging.getLogger(__name__)


class VectorCollection:
    def __init__(self, index: VectorIndex, name: str, build_points: PointBuilder) -> None:
        self._index, self.name, self._build_points = index, name, build_points
        self._indexed_versions: dict[str, int] | None = None
        self._synced_versions: VersionsByKey | None = None
        self._sync_task: asyncio.Task[None] | None = None

    async def sync(self, versions: VersionsByKey) -> None:
        """Update the index to match `versions`.

        The update continues if the caller is cancelled, so that a long initial indexing is not restarted repeatedly.
        """
        while self._sync_task and not self._sync_task.done():
            await asyncio.wait([self._sync_task])
        if self._synced_versions is not versions:
            self._sync_task = asyncio.create_task(self._sync_points(versions))
            self._sync_task.add_done_callback(lambda task: task.cancelled() or task.exception())
            await asyncio.shield(self._sync_task)

    async def find_nearest(
        self, versions: VersionsByKey, vector: Vector, limit: int, services: Collection[str]
    ) -> dict[str, float]:
        await self.sync(versions)
        try:
            return await self._index.find_nearest(self.name, vector, limit, services)
        except UnavailableError:
            self.invalidate_cache()
            raise

    def invalidate_cache(self) -> None:
        """Make the next `sync` read the stored versions from the index."""
        self._indexed_versions = self._synced_versions = None

    def stop(self) -> None:
        if self._sync_task:
            self._sync_task.cancel()

    async def _sync_points(self, versions: VersionsByKey) -> None:
        indexed_versions, self._indexed_versions, self._synced_versions = self._indexed_versions, None, None
        if indexed_versions is None:
            indexed_versions = await self._index.get_versions(self.name)
        if deleted_keys := indexed_versions.keys() - versions.keys():
            await self._index.delete_points(self.name, deleted_keys)
        stale_keys = [key for key, version in versions.items() if indexed_versions.get(key) != version]
        for start in range(0, len(stale_keys), BATCH_SIZE):
            if points := await self._build_points(stale_keys[start : start + BATCH_SIZE]):
                await self._index.upsert_points(self.name, points)
            await asyncio.sleep(0)
        self._indexed_versions, self._synced_versions = dict(versions), versions


class FallbackVectorCollection:
    """A collection in Qdrant, if configured, with an in-memory fallback that is populated only if Qdrant fails."""

    def __init__(
        self,
        memory_index: VectorIndex,
        remote_index: VectorIndex | None,
        name: str,
        build_points: PointBuilder,
        timeout_seconds: float,
    ) -> None:
        self._fallback = VectorCollection(memory_index, name, build_points)
        self.primary = VectorCollection(remote_index, name, build_points) if remote_index else self._fallback
        self._timeout_seconds = timeout_seconds
        self._circuit_breaker = CircuitBreaker(failure_threshold=1, cooldown_seconds=COOLDOWN_SECONDS)

    async def find_nearest(
        self, versions: VersionsByKey, vector: Vector, limit: int, services: Collection[str] = ()
    ) -> dict[str, float]:
        if self.primary is not self._fallback and not self._circuit_breaker.is_open:
            try:
                async with asyncio.timeout(self._timeout_seconds):
                    return await self.primary.find_nearest(versions, vector, limit, services)
            except (UnavailableError, TimeoutError) as error:
                log.warning("Searching %s in memory: %s", self.primary.name, str(error) or "Qdrant timed out")
                self._circuit_breaker.record_failure()
        return await self._fallback.find_nearest(versions, vector, limit, services)

    def stop(self) -> None:
        self.primary.stop()
        self._fallback.stop()
