"""Ports for maintaining the runbooks and post-mortems, and their search index."""

from collections.abc import Sequence, Sized
from pathlib import Path
from typing import Protocol, TypeVar

from ruleout.model.hypothesis import Cause
from ruleout.model.incident import Incident
from ruleout.model.passage import Passage


class IndexedDocument(Protocol):
    @property
    def path(self) -> str:
        """Return the absolute path on the machine where the document was added."""

    @property
    def sections(self) -> Sized: ...


DocumentT = TypeVar("DocumentT", bound=IndexedDocument)


class DocumentRepository(Protocol[DocumentT]):
    async def list_documents(self) -> Sequence[DocumentT]:
        """Return all documents, sorted by path."""

    async def add(self, path: Path, name: str, text: str) -> DocumentT | None:
        """Store `text` as the document at `path` and return it, or return None if it is unchanged."""

    async def remove(self, document: DocumentT) -> None: ...


class KnowledgeIndex(Protocol):
    """The search index over lessons and documents, opened in this process."""

    async def search_runbooks(self, incident: Incident, cause: Cause | None) -> tuple[Passage, ...]: ...

    async def sync_index(self, *, verify: bool = False) -> int:
        """Update the index from the store, and return its vector count. `verify` also checks the existing vectors."""

    async def close(self) -> None: ...
