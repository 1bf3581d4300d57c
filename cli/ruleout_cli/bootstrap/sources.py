"""Create the live sources from the settings."""

from ruleout.clock import Clock
from ruleout.config.settings import Settings
from ruleout.ports.blobs import BlobStore
from ruleout.ports.document_store import DocumentStore
from ruleout_gateway.query.declared_topology import DeclaredTopologySource
from ruleout_gateway.query.live_sources import LiveSources
from ruleout_gateway.query.recorded_changes import RecordedChangesSource
from ruleout_gateway.query.result_store import QueryResultStore
from ruleout_gateway.query.source_registry import create_sources


def open_sources(settings: Settings, records: DocumentStore, blobs: BlobStore, clock: Clock) -> LiveSources:
    """Create the configured sources without connecting. Raise InputError if one is misconfigured."""
    sources = create_sources(settings.sources)
    # Without telemetry to show their effect, recorded changes could not be verified as causes.
    if any(source.get_fetchers() for source in sources):
        sources.append(RecordedChangesSource(records))
        if settings.topology:
            sources.append(DeclaredTopologySource(settings.topology))
    return LiveSources(sources, QueryResultStore(records, blobs, clock, settings.retention), settings.looking, clock)
