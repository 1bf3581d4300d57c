"""Add runbooks and post-mortems to the store, and remove them."""

from pathlib import Path

from ruleout.clock import Clock
from ruleout.errors import InputError
from ruleout.ports.document_store import DocumentStore
from ruleout.redaction import redact
from ruleout_learning.runbooks.documents import Document, create_document_collection
from ruleout_learning.runbooks.parser import extract_owner, parse_sections
from ruleout_learning.storage.embeddings import compute_digest
from ruleout_learning.storage.versioned_collection import EMBEDDINGS_COLLECTION, CollectionReplica

MAX_LINE_COUNT = 20_000
"""A document is stored as one record, which MongoDB limits to 16 MiB."""


class DocumentRepository:
    def __init__(self, records: DocumentStore, clock: Clock) -> None:
        self._records, self._collection = records, create_document_collection(records, clock)

    async def list_documents(self) -> list[Document]:
        return sorted((await CollectionReplica(self._collection).sync()).values(), key=lambda document: document.path)

    async def add(self, path: Path, name: str, text: str) -> Document | None:
        """Store `text` as the document at `path` and return it, or return None if it is unchanged."""
        key, text_digest = compute_digest(str(path)), compute_digest(text)
        previous = await self._collection.get(key)
        if previous and previous.digest == text_digest:
            return None
        text = redact(text.replace("\r\n", "\n").replace("\r", "\n"))
        if text.count("\n") > MAX_LINE_COUNT:
            raise InputError(f"{path}: has over {MAX_LINE_COUNT:,} lines; split the file")
        sections = tuple(parse_sections(text, path.stem))
        document = Document(path=str(path), name=name, digest=text_digest, owner=extract_owner(text), sections=sections)
        await self._collection.put(key, document)
        await self._delete_embeddings(key, range(len(sections), len(previous.sections) if previous else 0))
        return document

    async def remove(self, document: Document) -> None:
        key = compute_digest(document.path)
        await self._collection.put(key, None)
        await self._delete_embeddings(key, range(len(document.sections)))

    async def _delete_embeddings(self, key: str, section_indexes: range) -> None:
        for index in section_indexes:
            await self._records.delete(EMBEDDINGS_COLLECTION, f"{key}.{index}")
