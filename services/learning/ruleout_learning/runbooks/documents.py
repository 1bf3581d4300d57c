"""Storage models of runbooks and post-mortems."""

from ruleout.clock import Clock
from ruleout.model.base import FrozenModel
from ruleout.ports.document_store import DocumentStore
from ruleout_learning.storage.versioned_collection import KNOWLEDGE_COLLECTION, VersionedCollection


class RunbookStep(FrozenModel):
    text: str
    line: int
    listed: bool = False


class Section(FrozenModel):
    headings: tuple[str, ...]
    """The heading path, starting with the document's title."""
    steps: tuple[RunbookStep, ...]


class Document(FrozenModel):
    path: str
    """Absolute path on the machine where the document was added."""
    name: str
    """Display name for reports."""
    digest: str
    owner: str | None = None
    sections: tuple[Section, ...]


def create_document_collection(records: DocumentStore, clock: Clock) -> VersionedCollection[Document]:
    return VersionedCollection(records, clock, KNOWLEDGE_COLLECTION, Document)
