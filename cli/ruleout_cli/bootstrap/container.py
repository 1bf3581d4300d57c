"""Dependencies that the roles of one process share. Each is imported and created on first use."""

import asyncio
from collections.abc import AsyncIterator, Collection
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING

from ruleout.adapters.memory.bus import LocalBus
from ruleout.clock import Clock, get_utc_now
from ruleout.config.settings import Settings
from ruleout.model.storage_usage import StorageUsage
from ruleout.ports.blobs import BlobStore
from ruleout.ports.bus import Bus
from ruleout.ports.document_store import DocumentStore
from ruleout.ports.event_store import EventStore
from ruleout.ports.heartbeats import HeartbeatStore
from ruleout.ports.storage_usage import measure_storage_usage
from ruleout_cli.bootstrap.readiness import ReadinessProbe
from ruleout_cli.bootstrap.storage import create_bus, create_knowledge_search, open_storage
from ruleout_gateway.application.dependencies import ApplicationDependencies
from ruleout_gateway.application.event_log_watcher import EventLogWatcher

if TYPE_CHECKING:
    from ruleout.llm.client import LlmClient
    from ruleout.ports.tools import Tools
    from ruleout_cli.bootstrap.application import LazyApplication
    from ruleout_gateway.query.live_sources import LiveSources
    from ruleout_gateway.query.snapshots import SnapshotStore
    from ruleout_gateway.query.tool_gateway import ToolGateway
    from ruleout_learning.feedback.repository import StoredFeedbackRepository
    from ruleout_learning.knowledge_search import StoredKnowledgeSearch
    from ruleout_scorer.ranking.weights import Weights


@dataclass(frozen=True)
class ProcessConfig:
    """The roles and pools that this process runs, and its port."""

    roles: Collection[str]
    port: int | None = None
    """None for a command, which runs only its own investigations."""
    pools: Collection[str] = ()
    """Empty means all pools."""
    weights: "Weights | None" = None
    tools: "Tools | None" = None

    @property
    def is_server(self) -> bool:
        return self.port is not None


@dataclass
class Container:
    settings: Settings
    clock: Clock
    store: EventStore
    records: DocumentStore
    blobs: BlobStore
    heartbeats: HeartbeatStore
    bus: Bus
    is_server: bool = False
    knowledge_search: "StoredKnowledgeSearch | None" = None
    background_tasks: list[asyncio.Task[None]] = field(default_factory=list)
    """The roles' servers and background loops. A task that finishes has failed."""

    @cached_property
    def event_watcher(self) -> EventLogWatcher:
        return EventLogWatcher(self.store)

    @cached_property
    def snapshots(self) -> "SnapshotStore":
        from ruleout_gateway.query.snapshots import SnapshotStore

        return SnapshotStore(self.blobs)

    @cached_property
    def gateway(self) -> "ToolGateway":
        from ruleout_gateway.query.tool_gateway import ToolGateway

        return ToolGateway(self.snapshots, self.create_live_sources)

    @cached_property
    def feedback_repository(self) -> "StoredFeedbackRepository":
        from ruleout_learning.feedback.repository import StoredFeedbackRepository

        return StoredFeedbackRepository(self.store, self.records, self.clock)

    def get_knowledge_search(self, is_server: bool) -> "StoredKnowledgeSearch":
        if self.knowledge_search is None:
            self.knowledge_search = create_knowledge_search(
                self.settings, self.records, self.clock, use_qdrant=is_server
            )
        return self.knowledge_search

    @cached_property
    def dependencies(self) -> ApplicationDependencies:
        return ApplicationDependencies(
            bus=self.bus,
            store=self.store,
            document_store=self.records,
            watcher=self.event_watcher,
            clock=self.clock,
            is_ready=self.readiness.is_ready,
        )

    @cached_property
    def application(self) -> "LazyApplication":
        from ruleout_cli.bootstrap.application import LazyApplication

        return LazyApplication(self)

    def create_live_sources(self) -> "LiveSources":
        from ruleout_cli.bootstrap.sources import open_sources

        return open_sources(self.settings, self.records, self.blobs, self.clock)

    async def measure_storage(self) -> StorageUsage:
        return await measure_storage_usage(self.records, self.blobs, self.clock())

    @property
    def has_model(self) -> bool:
        return bool(self.settings.model or self.settings.models or self.settings.experts)

    @cached_property
    def llm_client(self) -> "LlmClient | None":
        if not self.has_model:
            return None
        from ruleout.llm.client import LlmClient

        return LlmClient(self.settings, self.records, self.clock)

    @cached_property
    def readiness(self) -> ReadinessProbe:
        return ReadinessProbe(self.bus, self.store)


@asynccontextmanager
async def open_container(
    settings: Settings, clock: Clock = get_utc_now, *, is_server: bool = False
) -> AsyncIterator[Container]:
    """Open the store, and yield a container in which no role runs yet. Only a server uses the configured bus."""
    async with open_storage(settings) as storage:
        if is_server:
            bus = create_bus(settings, storage, clock)
        else:
            bus = LocalBus(storage.records, settings.retries, clock, enable_replay=False)
        container = Container(
            settings, clock, storage.store, storage.records, storage.blobs, storage.heartbeats, bus, is_server
        )
        try:
            yield container
        finally:
            if llm_client := vars(container).get("llm_client"):
                await llm_client.close()
            if container.knowledge_search:
                await container.knowledge_search.close()
