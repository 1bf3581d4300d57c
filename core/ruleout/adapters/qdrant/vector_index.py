"""The vector index of the cluster mode. The client takes over a second to import, so it is imported on first use."""

import asyncio
from collections.abc import AsyncIterator, Collection, Sequence
from contextlib import asynccontextmanager
from importlib import import_module
from typing import TYPE_CHECKING
from uuid import NAMESPACE_OID, uuid5

from ruleout.config.learning import IN_MEMORY_URL, QdrantSettings
from ruleout.errors import UnavailableError
from ruleout.ports.vector_index import Point, Vector

if TYPE_CHECKING:
    from qdrant_client import AsyncQdrantClient

PAGE_SIZE = 5000
TIMEOUT_SECONDS = 10


class QdrantVectorIndex:
    def __init__(self, url: str, settings: QdrantSettings) -> None:
        self._url, self._settings = url, settings
        self._prefix = f"{settings.prefix}."
        self.client: AsyncQdrantClient | None = None

    async def upsert_points(self, collection: str, points: Sequence[Point]) -> None:
        async with self._connect() as client:
            from qdrant_client import models  # noqa: PLC0415

            name = self._prefix + collection
            if not await client.collection_exists(name):
                vector_params = models.VectorParams(size=len(points[0].vector), distance=models.Distance.DOT)
                await client.create_collection(name, vector_params)
                if self._url != IN_MEMORY_URL:
                    await client.create_payload_index(name, "service", models.PayloadSchemaType.KEYWORD)
            batch = models.Batch(
                ids=[_to_point_id(point.key) for point in points],
                vectors=[point.vector.tolist() for point in points],
                payloads=[{"key": point.key, "version": point.version, "service": point.service} for point in points],
            )
            await client.upsert(name, batch)

    async def delete_points(self, collection: str, keys: Collection[str]) -> None:
        async with self._connect() as client:
            await client.delete(self._prefix + collection, [_to_point_id(key) for key in keys])

    async def get_versions(self, collection: str) -> dict[str, int]:
        versions: dict[str, int] = {}
        async with self._connect() as client:
            offset, has_more = None, await client.collection_exists(self._prefix + collection)
            while has_more:
                page, offset = await client.scroll(self._prefix + collection, limit=PAGE_SIZE, offset=offset)
                versions |= {point.payload["key"]: point.payload["version"] for point in page if point.payload}
                has_more = offset is not None
        return versions

    async def find_nearest(
        self, collection: str, vector: Vector, limit: int, services: Collection[str] = ()
    ) -> dict[str, float]:
        async with self._connect() as client:
            from qdrant_client import models  # noqa: PLC0415

            service_condition = models.FieldCondition(key="service", match=models.MatchAny(any=list(services)))
            query_filter = models.Filter(must=[service_condition]) if services else None
            response = await client.query_points(
                self._prefix + collection, vector.tolist(), query_filter=query_filter, limit=limit
            )
        return {point.payload["key"]: point.score for point in response.points if point.payload}

    async def delete_collections_except(self, collections: Collection[str]) -> None:
        async with self._connect() as client:
            for description in (await client.get_collections()).collections:
                if (
                    description.name.startswith(self._prefix)
                    and description.name.removeprefix(self._prefix) not in collections
                ):
                    await client.delete_collection(description.name)

    async def close(self) -> None:
        if self.client:
            await self.client.close()

    @asynccontextmanager
    async def _connect(self) -> "AsyncIterator[AsyncQdrantClient]":
        if self.client is None:
            await asyncio.to_thread(import_module, "qdrant_client")
        from qdrant_client import AsyncQdrantClient  # noqa: PLC0415
        from qdrant_client.common.client_exceptions import QdrantException  # noqa: PLC0415
        from qdrant_client.http.exceptions import ApiException  # noqa: PLC0415

        try:
            api_key = self._settings.api_key.get_secret_value() if self._settings.api_key else None
            # With `port=None`, a URL without a port uses its scheme's default port.
            self.client = self.client or AsyncQdrantClient(
                self._url, port=None, api_key=api_key, timeout=TIMEOUT_SECONDS, check_compatibility=False
            )
            yield self.client
        except (ApiException, QdrantException, ValueError) as error:
            status = getattr(error, "status_code", None)
            raise UnavailableError(f"Qdrant failed ({f'HTTP {status}' if status else type(error).__name__})") from error


def _to_point_id(key: str) -> str:
    return str(uuid5(NAMESPACE_OID, key))
