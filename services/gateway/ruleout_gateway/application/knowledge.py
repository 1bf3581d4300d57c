"""Use cases for indexing and searching runbooks and post-mortems.

Never expose those that take paths over the network: the caller must already have read access to the paths.
"""

from collections import Counter
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import AbstractContextManager, asynccontextmanager
from pathlib import Path
from typing import Any

from ruleout.errors import InputError
from ruleout.model.incident import Incident
from ruleout.model.passage import Passage
from ruleout.ports.documents import DocumentRepository, IndexedDocument, KnowledgeIndex
from ruleout_gateway.auth.access_control import AccessController
from ruleout_gateway.auth.principals import Action, Principal
from ruleout_gateway.formats.file_io import read_text

MARKDOWN_SUFFIXES = (".md", ".markdown", ".mdx")
MAX_FILE_BYTES = 2 * 2**20
THIRD_PARTY_DIRECTORIES = ("node_modules", "vendor", "site-packages")

ProgressTracker = Callable[[int], AbstractContextManager[Callable[[], None]]]
"""Takes the number of items, and yields a callback to call after each."""


class KnowledgeUseCases:
    def __init__(
        self,
        documents: DocumentRepository[Any],
        create_memory_index: Callable[[], KnowledgeIndex],
        create_server_index: Callable[[], KnowledgeIndex],
        access_controller: AccessController,
    ) -> None:
        self._documents = documents
        self._create_memory_index = create_memory_index
        self._create_server_index = create_server_index
        self._access_controller = access_controller

    async def add_documents(
        self,
        principal: Principal,
        paths: Sequence[Path],
        track_progress: ProgressTracker,
        on_error: Callable[[str], None],
    ) -> Counter[str]:
        """Index the changed Markdown files under `paths`, and remove the deleted ones.

        Return the file count by outcome: indexed, unchanged, unreadable or removed. `on_error` receives the message for
        each unreadable file.
        """
        await self._access_controller.require_permission(principal, Action.ADD_DOCUMENTS)
        roots = [path.resolve() for path in paths]
        names = {file: str(file.relative_to(root.parent)) for root in roots for file in _find_markdown_files(root)}
        deleted_documents = _select_deleted(await self._find_documents(roots))
        if not (names or deleted_documents):
            raise InputError(f"found no Markdown file in {', '.join(map(str, paths))}")
        await self._record_action(principal, Action.ADD_DOCUMENTS, roots)
        counts = Counter[str]()
        with track_progress(len(names)) as advance:
            for file, name in names.items():
                try:
                    is_changed = await self._documents.add(file, name, _read_document(file))
                    counts["indexed" if is_changed else "unchanged"] += 1
                except InputError as error:
                    counts["unreadable"] += 1
                    on_error(str(error))
                advance()
        for document in deleted_documents:
            await self._documents.remove(document)
            counts["removed"] += 1
        return counts

    async def compute_embeddings(self, principal: Principal) -> None:
        """Store the missing embeddings. Raise UnavailableError if the embedding model cannot be used."""
        await self._access_controller.require_permission(principal, Action.ADD_DOCUMENTS)
        async with _close_on_exit(self._create_memory_index()) as index:
            await index.sync_index()

    async def list_documents(self, principal: Principal) -> Sequence[IndexedDocument]:
        await self._access_controller.require_permission(principal, Action.READ)
        return await self._documents.list_documents()

    async def remove_documents(self, principal: Principal, paths: Sequence[Path]) -> int:
        """Remove the documents under `paths` from the index, and return their count."""
        await self._access_controller.require_permission(principal, Action.REMOVE_DOCUMENTS)
        roots = [path.resolve() for path in paths]
        documents = await self._find_documents(roots)
        if not documents:
            raise InputError("nothing is indexed there; see `ruleout knowledge list`")
        await self._record_action(principal, Action.REMOVE_DOCUMENTS, roots)
        for document in documents:
            await self._documents.remove(document)
        return len(documents)

    async def search_documents(self, principal: Principal, text: str, service: str | None) -> tuple[Passage, ...]:
        """Return the passages that the SRE analyst would cite for an alert on `service` with the title `text`."""
        await self._access_controller.require_permission(principal, Action.READ)
        async with _close_on_exit(self._create_memory_index()) as index:
            return await index.search_runbooks(Incident(title=text, service=service), None)

    async def rebuild_index(self, principal: Principal) -> int:
        """Synchronize the servers' vector index with the store, and return its vector count."""
        await self._access_controller.require_permission(principal, Action.REINDEX)
        async with _close_on_exit(self._create_server_index()) as index:
            return await index.sync_index(verify=True)

    async def _find_documents(self, roots: Sequence[Path]) -> list[IndexedDocument]:
        documents = await self._documents.list_documents()
        return [document for document in documents if any(map(Path(document.path).is_relative_to, roots))]

    async def _record_action(self, principal: Principal, action: Action, roots: Sequence[Path]) -> None:
        await self._access_controller.record_action(principal, action, "documents", ", ".join(map(str, roots)))


@asynccontextmanager
async def _close_on_exit(index: KnowledgeIndex) -> AsyncIterator[KnowledgeIndex]:
    try:
        yield index
    finally:
        await index.close()


def _select_deleted(documents: Sequence[IndexedDocument]) -> list[IndexedDocument]:
    return [document for document in documents if not Path(document.path).exists()]


def _read_document(file: Path) -> str:
    if file.stat().st_size > MAX_FILE_BYTES:
        raise InputError(f"{file}: is over {MAX_FILE_BYTES // 2**20} MiB; split the file")
    return read_text(file)


def _find_markdown_files(root: Path) -> list[Path]:
    """Return the Markdown files under `root`, or `root` itself if it is a file.

    Symbolic links that leave `root` are skipped, so that a cloned repository cannot index other files.
    """
    if not root.is_dir():
        if not root.is_file():
            raise InputError(f"{root}: no such file or folder")
        return [root]
    return sorted(
        path
        for path in root.rglob("*")
        if path.suffix.lower() in MARKDOWN_SUFFIXES and path.is_file() and path.resolve().is_relative_to(root)
        if not any(part.startswith(".") or part in THIRD_PARTY_DIRECTORIES for part in path.relative_to(root).parts)
    )
