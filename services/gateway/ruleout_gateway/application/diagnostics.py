"""Use cases for testing the configured sources and measuring the store."""

import asyncio
from collections.abc import Awaitable, Callable
from pathlib import Path

from ruleout.model.incident import Incident
from ruleout.model.storage_usage import StorageUsage
from ruleout_gateway.auth.access_control import AccessController
from ruleout_gateway.auth.principals import Action, Principal
from ruleout_gateway.formats.incident_reader import read_incident
from ruleout_gateway.query.diagnostics import SourceDiagnostics, SystemDescriber, diagnose_files, diagnose_sources
from ruleout_gateway.query.live_sources import LiveSources


class DiagnosticsUseCases:
    def __init__(
        self,
        create_sources: Callable[[], LiveSources],
        measure_storage: Callable[[], Awaitable[StorageUsage]],
        describe_system: SystemDescriber,
        access_controller: AccessController,
    ) -> None:
        self._describe_system = describe_system
        self._measure_storage = measure_storage
        self._create_sources = create_sources
        self._access_controller = access_controller

    async def diagnose_sources(self, principal: Principal, incident: Incident) -> SourceDiagnostics:
        """Send each source the queries that an investigation of `incident` would, and return what they found."""
        await self._access_controller.require_permission(principal, Action.DIAGNOSE_SOURCES)
        live_sources = self._create_sources()
        try:
            return await diagnose_sources(live_sources, incident, self._describe_system)
        finally:
            await live_sources.close()

    async def diagnose_files(self, principal: Principal, path: Path) -> SourceDiagnostics:
        """Return what an investigation of the incident at `path` would see. Raise `InputError` if it is unusable."""
        await self._access_controller.require_permission(principal, Action.DIAGNOSE_SOURCES)
        return await asyncio.to_thread(lambda: diagnose_files(read_incident(path), self._describe_system))

    async def measure_storage(self, principal: Principal) -> StorageUsage:
        await self._access_controller.require_permission(principal, Action.DIAGNOSE_SOURCES)
        return await self._measure_storage()
