"""Search of lessons and runbooks behind one port."""

from collections.abc import Collection
from functools import cached_property
from pathlib import Path

from ruleout.clock import Clock
from ruleout.config.learning import LearningSettings
from ruleout.model.context import IncidentContext
from ruleout.model.hypothesis import Cause
from ruleout.model.incident import Incident, Scope
from ruleout.model.lesson import FalseAlarm, Lesson, Signature
from ruleout.model.passage import Passage
from ruleout.ports.document_store import DocumentStore
from ruleout.ports.vector_index import VectorIndex
from ruleout_learning.runbooks.documents import create_document_collection
from ruleout_learning.runbooks.search import RunbookSearch
from ruleout_learning.similarity.search import SimilarIncidentSearch
from ruleout_learning.storage.embeddings import EmbeddingStore
from ruleout_learning.storage.search_context import SearchContext
from ruleout_learning.storage.versioned_collection import (
    FALSE_ALARMS_COLLECTION,
    KNOWLEDGE_COLLECTION,
    LESSONS_COLLECTION,
    VERSIONS_COLLECTION,
    CollectionReplica,
    VersionedCollection,
)


class StoredKnowledgeSearch:
    def __init__(
        self,
        records: DocumentStore,
        clock: Clock,
        settings: LearningSettings,
        model_directory: Path,
        memory_index: VectorIndex,
        qdrant: VectorIndex | None = None,
    ) -> None:
        """Create the search. `model_directory` caches the files of a local embedding model.

        `memory_index` is searched if `qdrant` is None or fails.
        """
        self._records, self._clock, self._settings, self._qdrant = records, clock, settings, qdrant
        model = settings.embeddings
        embeddings = EmbeddingStore(model, model_directory, records, clock) if model else None
        self._search_context = SearchContext(settings, clock, memory_index, qdrant, embeddings)

    async def find_similar_incidents(self, investigation: str, scope: Scope, signature: Signature) -> IncidentContext:
        if self._settings.recall and (
            "_incident_search" in vars(self) or await self._has_collection(LESSONS_COLLECTION)
        ):
            return await self._incident_search.find_similar(investigation, scope, signature)
        return IncidentContext()

    async def search_runbooks(
        self, incident: Incident, cause: Cause | None, components: Collection[str] = ()
    ) -> tuple[Passage, ...]:
        if not await self._has_collection(KNOWLEDGE_COLLECTION):
            return ()
        return await self._runbook_search.find_passages(incident, cause, components)

    async def sync_index(self, *, verify: bool = False) -> int:
        """Update the vector index, and return its vector count. Raise UnavailableError if it cannot be updated.

        With `verify`, read back the index's contents, and delete the collections of other embedding models.
        """
        sync_targets = []
        if await self._has_collection(LESSONS_COLLECTION):
            sync_targets += await self._incident_search.list_sync_targets()
        if await self._has_collection(KNOWLEDGE_COLLECTION):
            sync_targets += await self._runbook_search.list_sync_targets()
        if verify and sync_targets and self._qdrant:
            await self._qdrant.delete_collections_except([collection.primary.name for collection, _ in sync_targets])
        for collection, versions in sync_targets:
            if verify:
                collection.primary.invalidate_cache()
            await collection.primary.sync(versions)
        return sum(len(versions) for _, versions in sync_targets)

    async def close(self) -> None:
        self._search_context.stop()
        if self._qdrant:
            await self._qdrant.close()

    async def _has_collection(self, name: str) -> bool:
        return await self._records.get(VERSIONS_COLLECTION, name) is not None

    @cached_property
    def _incident_search(self) -> SimilarIncidentSearch:
        lessons = VersionedCollection(self._records, self._clock, LESSONS_COLLECTION, Lesson)
        false_alarms = VersionedCollection(self._records, self._clock, FALSE_ALARMS_COLLECTION, FalseAlarm)
        return SimilarIncidentSearch(CollectionReplica(lessons), CollectionReplica(false_alarms), self._search_context)

    @cached_property
    def _runbook_search(self) -> RunbookSearch:
        documents = create_document_collection(self._records, self._clock)
        return RunbookSearch(CollectionReplica(documents), self._search_context)
