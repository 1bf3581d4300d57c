"""Dependencies that the lesson search and the runbook search share."""

import asyncio
from collections.abc import Collection
from dataclasses import dataclass, field

from ruleout.clock import Clock
from ruleout.config.learning import LearningSettings
from ruleout.errors import UnavailableError
from ruleout.ports.vector_index import VectorIndex
from ruleout_learning.storage.embeddings import EmbeddingStore
from ruleout_learning.storage.vector_collection import FallbackVectorCollection, PointBuilder, VersionsByKey

QDRANT_TIMEOUT_FRACTION, EMBEDDING_TIMEOUT_FRACTION = 0.2, 0.5
"""Fractions of the search timeout. The remainder is reserved for the fallback."""


@dataclass(frozen=True)
class SearchContext:
    settings: LearningSettings
    clock: Clock
    memory_index: VectorIndex
    qdrant: VectorIndex | None
    embeddings: EmbeddingStore | None
    _collections: list[FallbackVectorCollection] = field(default_factory=list)

    def create_collection(self, name: str, build_points: PointBuilder) -> FallbackVectorCollection:
        timeout_seconds = QDRANT_TIMEOUT_FRACTION * self.settings.timeout_seconds
        collection = FallbackVectorCollection(self.memory_index, self.qdrant, name, build_points, timeout_seconds)
        self._collections.append(collection)
        return collection

    def stop(self) -> None:
        for collection in self._collections:
            collection.stop()

    def create_text_collection(self, subject: str, build_points: PointBuilder) -> FallbackVectorCollection | None:
        """Create the embedding collection for `subject`, or return None if embeddings are disabled.

        Its name includes the model's digest, so that each model has a separate collection.
        """
        if not self.embeddings:
            return None
        return self.create_collection(f"{subject}-text-{self.embeddings.model_digest}", build_points)

    async def search_by_text(
        self,
        collection: FallbackVectorCollection | None,
        versions: VersionsByKey,
        text: str,
        limit: int,
        services: Collection[str] = (),
    ) -> tuple[dict[str, float], tuple[str, ...]]:
        """Return cosine similarity to `text` by key, and error messages if embedding fails or times out."""
        if not (collection and self.embeddings and text):
            return {}, ()
        try:
            async with asyncio.timeout(EMBEDDING_TIMEOUT_FRACTION * self.settings.timeout_seconds):
                vector = await self.embeddings.embed_query(text)
                return await collection.find_nearest(versions, vector, limit, services), ()
        except (UnavailableError, TimeoutError) as error:
            return {}, (f"Searched without text vectors: {str(error) or 'the text model was not ready in time'}",)
