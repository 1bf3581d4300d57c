"""An in-process vector index: exact search over a matrix, with no server or extra dependency."""

from collections.abc import Collection, Sequence
from functools import cached_property

import numpy as np

from ruleout.errors import UnavailableError
from ruleout.ports.vector_index import Point, Vector


class _PointCollection:
    def __init__(self, points: dict[str, Point]) -> None:
        self.points = points

    @cached_property
    def points_and_matrix(self) -> tuple[list[Point], Vector]:
        points = sorted(self.points.values(), key=lambda point: point.key)
        return points, np.concatenate([point.vector for point in points]).reshape(len(points), -1)


class InMemoryVectorIndex:
    def __init__(self) -> None:
        self._collections: dict[str, _PointCollection] = {}

    async def upsert_points(self, collection: str, points: Sequence[Point]) -> None:
        self._prepare_for_update(collection).update((point.key, point) for point in points)

    async def delete_points(self, collection: str, keys: Collection[str]) -> None:
        points = self._prepare_for_update(collection)
        for key in keys:
            points.pop(key, None)

    async def get_versions(self, collection: str) -> dict[str, int]:
        return (
            {key: point.version for key, point in self._collections[collection].points.items()}
            if collection in self._collections
            else {}
        )

    async def find_nearest(
        self, collection: str, vector: Vector, limit: int, services: Collection[str] = ()
    ) -> dict[str, float]:
        if collection not in self._collections:
            raise UnavailableError(f"the vector index has no collection {collection}")
        if not self._collections[collection].points:
            return {}
        points, matrix = self._collections[collection].points_and_matrix
        cosines = np.einsum("ij,j->i", matrix, vector)  # `@` would start BLAS threads, which is slower here
        rows = np.flatnonzero([point.service in services for point in points]) if services else np.arange(len(points))
        if len(rows) > limit:
            rows = rows[cosines[rows] >= np.partition(cosines[rows], -limit)[-limit]]
        rows = rows[np.argsort(-cosines[rows], kind="stable")[:limit]]
        return {points[row].key: cosine for row, cosine in zip(rows.tolist(), cosines[rows].tolist(), strict=True)}

    async def delete_collections_except(self, collections: Collection[str]) -> None:
        self._collections = {name: points for name, points in self._collections.items() if name in collections}

    async def close(self) -> None:
        self._collections.clear()

    def _prepare_for_update(self, collection: str) -> dict[str, Point]:
        """Return the mutable points of `collection`, creating it if needed, and invalidate its cached matrix."""
        points = self._collections[collection].points if collection in self._collections else {}
        self._collections[collection] = _PointCollection(points)
        return points
