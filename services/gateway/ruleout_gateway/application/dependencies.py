"""The ports that most use cases depend on."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from ruleout.clock import Clock
from ruleout.ports.bus import Bus
from ruleout.ports.document_store import DocumentStore
from ruleout.ports.event_store import EventStore
from ruleout_gateway.application.event_log_watcher import EventLogWatcher


@dataclass(frozen=True)
class ApplicationDependencies:
    bus: Bus
    store: EventStore
    document_store: DocumentStore
    watcher: EventLogWatcher
    clock: Clock
    is_ready: Callable[[], Awaitable[bool]]
    """Returns whether the bus and the store are reachable."""
