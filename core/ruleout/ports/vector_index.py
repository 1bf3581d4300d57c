"""Nearest-neighbor search. The index can always be rebuilt from the store."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.typing import ArrayLike, NDArray

Vector = NDArray[np.float32]
"""A unit vector, so that a dot product is a cosine similarity."""


def normalize_vector(values: ArrayLike) -> Vector:
    vector = np.asarray(values, np.float32)
    return vector / np.float32(math.sqrt(vector.dot(vector)) or 1)


@dataclass(frozen=True)
class Point:
    key: str
    version: int
    vector: Vector
    service: str | None = None


class VectorIndex(Protocol):
    """Named collections of equal-sized vectors, each created by its first upsert.

    Any call may raise UnavailableError.
    """

    async def upsert_points(self, collection: str, points: Sequence[Point]) -> None:
        """Insert `points`, replacing those with the same keys. They are searchable when this returns."""

    async def delete_points(self, collection: str, keys: Collection[str]) -> None: ...

    async def get_versions(self, collection: str) -> dict[str, int]:
        """Return the version of every point by key, or an empty dict if `collection` does not exist."""

    async def find_nearest(
        self, collection: str, vector: Vector, limit: int, services: Collection[str] = ()
    ) -> dict[str, float]:
        """Return cosine similarity to `vector` by key, nearest first. Non-empty `services` filters the points.

        Raises UnavailableError if `collection` does not exist, because the index has then lost it.
        """

    async def delete_collections_except(self, collections: Collection[str]) -> None: ...

    async def close(self) -> None: ...
