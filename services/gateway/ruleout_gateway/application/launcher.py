"""Use cases for starting investigations."""

import asyncio
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import timedelta
from pathlib import Path

from ruleout.config.gateway import SteeringSettings
from ruleout.errors import InputError
from ruleout.messages import OpenInvestigation
from ruleout.model.alert import MAX_NAME_LENGTH
from ruleout.model.incident import Incident, Mode, Scope
from ruleout.model.playbook import PlaybookAssignment
from ruleout.model.verdict import Result, Status
from ruleout.ports.document_store import Record
from ruleout.ports.event_store import ConflictError
from ruleout_gateway.application.dependencies import ApplicationDependencies
from ruleout_gateway.application.investigations import ACCEPTED_COLLECTION, InvestigationUseCases
from ruleout_gateway.application.naming import derive_id, derive_title, generate_id
from ruleout_gateway.application.schemas import IncidentOverrides, Investigation, NewInvestigation
from ruleout_gateway.application.uploads import UploadedFile, read_upload
from ruleout_gateway.auth.access_control import AccessController
from ruleout_gateway.auth.errors import WrongStateError
from ruleout_gateway.auth.principals import Action, Principal
from ruleout_gateway.formats.alert_time import add_time_zone_warning
from ruleout_gateway.formats.incident_data import IncidentData
from ruleout_gateway.formats.incident_reader import read_incident
from ruleout_gateway.query.snapshots import SnapshotStore

ACCEPTED_TTL = timedelta(days=1)
MAX_CONCURRENT_UPLOADS = 2


@dataclass(frozen=True)
class LiveCapabilities:
    """What an investigation without files can use. The callables defer loading until one is started."""

    match_playbook: Callable[[str], PlaybookAssignment | None]
    require_sources: Callable[[], object]
    """Raises InputError if no source is configured in this process, or one is misconfigured."""
    has_model: bool


class InvestigationLauncher:
    def __init__(
        self,
        dependencies: ApplicationDependencies,
        access_controller: AccessController,
        investigations: InvestigationUseCases,
        snapshots: SnapshotStore,
        live_capabilities: LiveCapabilities,
        steering_settings: SteeringSettings,
    ) -> None:
        self._dependencies = dependencies
        self._access_controller = access_controller
        self._investigations = investigations
        self._snapshots = snapshots
        self._live_capabilities = live_capabilities
        self._steering_settings = steering_settings
        self._upload_semaphore = asyncio.Semaphore(MAX_CONCURRENT_UPLOADS)

    async def create(
        self, principal: Principal, request: NewInvestigation, idempotency_key: str | None = None
    ) -> Investigation:
        """Start an investigation on the live sources.

        Repeating an `idempotency_key` as the same principal returns the same investigation.
        """
        investigation_id = derive_id(principal, idempotency_key)
        message = await self._build_live_message(principal, investigation_id, request.incident, request.mode)
        await self._start_investigation(principal, Action.CREATE, message)
        return await self._investigations.get(principal, message.investigation)

    async def create_strictly(
        self, principal: Principal, investigation_id: str, incident: Incident, mode: Mode
    ) -> None:
        """Like `create`, but raise InputError if this process could not query anything about `incident`."""
        self._live_capabilities.require_sources()
        if incident.started_at and incident.started_at > self._dependencies.clock():
            raise InputError(f"--at {incident.started_at:%F %T} UTC is in the future; give its offset, as in +02:00")
        message = await self._build_live_message(principal, investigation_id, incident, mode)
        if not (message.scope.playbook or incident.service or self._live_capabilities.has_model):
            raise InputError("no playbook fits the ticket (see `ruleout playbooks`); give --service NAME as well")
        await self._start_investigation(principal, Action.CREATE, message)

    async def create_from_upload(
        self, principal: Principal, files: Sequence[UploadedFile], overrides: IncidentOverrides
    ) -> Investigation:
        def read_files() -> tuple[str, IncidentData]:
            return read_upload(files, overrides.started_at)

        message = await self._build_file_message(
            principal, generate_id(), read_files, overrides.incident, overrides.mode
        )
        await self._start_investigation(principal, Action.CREATE, message, "from an upload")
        return await self._investigations.get(principal, message.investigation)

    async def create_from_path(
        self, principal: Principal, investigation_id: str, path: Path, overrides: Incident, mode: Mode
    ) -> None:
        """Start an investigation of the files at `path`, read in place. Set fields of `overrides` take precedence.

        Never expose this over the network: the caller must already have read access to `path`.
        """

        def read_files() -> tuple[str, IncidentData]:
            return derive_title(path), read_incident(path, overrides.started_at)

        message = await self._build_file_message(principal, investigation_id, read_files, overrides, mode)
        await self._start_investigation(principal, Action.CREATE, message, "from local files")

    async def retry(self, principal: Principal, investigation_id: str) -> Investigation:
        """Start a new investigation of the same incident. The original is not modified."""
        if not (await self._investigations.load_result(principal, Action.RETRY, investigation_id)).status.is_final:
            raise WrongStateError("the investigation has not ended; cancel it first")
        first_event = (await self._dependencies.store.list_entries(investigation_id))[0].event
        assert isinstance(first_event, OpenInvestigation)
        retry_id, scope = generate_id(), first_event.scope
        if scope.snapshot is not None:
            # Export finds a snapshot by the investigation's id, and retention by its age, so each needs its own copy.
            await self._snapshots.copy(scope.snapshot, retry_id)
            scope = scope.model_copy(update={"snapshot": retry_id})
        message = self._build_message(retry_id, first_event.title, scope, first_event.mode)
        await self._start_investigation(principal, Action.RETRY, message, f"of {investigation_id}")
        return await self._investigations.get(principal, message.investigation)

    async def _build_live_message(
        self, principal: Principal, investigation_id: str, incident: Incident, mode: Mode | None
    ) -> OpenInvestigation:
        await self._access_controller.require_permission(principal, Action.CREATE)
        await self._access_controller.require_service_access(principal, Action.CREATE, incident.service)
        incident = incident.model_copy(update={"started_at": incident.started_at or self._dependencies.clock()})
        ticket = (incident.description or "").strip()
        title = incident.title or (ticket or f"Trouble with {incident.service}").partition("\n")[0][:MAX_NAME_LENGTH]
        scope = Scope(incident=incident, playbook=self._live_capabilities.match_playbook(ticket) if ticket else None)
        return self._build_message(investigation_id, title, scope, mode)

    async def _build_file_message(
        self,
        principal: Principal,
        investigation_id: str,
        read_files: Callable[[], tuple[str, IncidentData]],
        overrides: Incident,
        mode: Mode | None,
    ) -> OpenInvestigation:
        """Save the data from `read_files` where the agents can query it, and return a message that refers to it."""
        await self._access_controller.require_permission(principal, Action.CREATE)
        async with self._upload_semaphore:
            default_title, incident_data = await asyncio.to_thread(read_files)
            incident = incident_data.incident.model_copy(update=overrides.model_dump(exclude_none=True))
            await self._access_controller.require_service_access(principal, Action.CREATE, incident.service)
            await self._snapshots.save(
                investigation_id, add_time_zone_warning(replace(incident_data, incident=incident))
            )
        scope = Scope(incident=incident, snapshot=investigation_id)
        return self._build_message(investigation_id, incident.title or default_title, scope, mode)

    def _build_message(self, investigation_id: str, title: str, scope: Scope, mode: Mode | None) -> OpenInvestigation:
        mode = mode or self._steering_settings.select_mode(dict(scope.incident))
        now = self._dependencies.clock()
        return OpenInvestigation(investigation=investigation_id, title=title, scope=scope, mode=mode, at=now)

    async def _start_investigation(
        self, principal: Principal, action: Action, message: OpenInvestigation, detail: str | None = None
    ) -> None:
        await self._access_controller.record_action(principal, action, message.investigation, detail)
        scope = message.scope.model_copy(update={"services": principal.services})
        await self._dependencies.bus.publish(message.model_copy(update={"scope": scope}))
        if not await self._dependencies.store.get_result(message.investigation):
            await self._save_accepted_request(message)

    async def _save_accepted_request(self, message: OpenInvestigation) -> None:
        result = Result(
            id=message.investigation,
            title=message.title,
            status=Status.RUNNING,
            mode=message.mode,
            created_at=message.at,
            incident=message.scope.incident,
        )
        record = Record(result.id, 1, message.at, result.model_dump_json(), expires=message.at + ACCEPTED_TTL)
        with suppress(ConflictError):
            await self._dependencies.document_store.put(ACCEPTED_COLLECTION, record)
