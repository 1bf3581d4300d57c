"""Steering of investigations. Every transport submits user actions through `SteeringUseCases.submit_action`."""

import asyncio

from ruleout.config.settings import Settings
from ruleout.errors import InputError, UnavailableError
from ruleout.messages import Acted, OpenInvestigation
from ruleout.model.feedback import Judgement, NewFeedback
from ruleout.model.incident import DataKind, Scope
from ruleout.model.user_actions import (
    ChooseHypothesis,
    Escalate,
    ExtendWindow,
    ReviewOutcome,
    ReviewVerdict,
    SupplyData,
    UserAction,
)
from ruleout.model.verdict import Result
from ruleout_gateway.application.action_validation import validate_user_action
from ruleout_gateway.application.dependencies import ApplicationDependencies
from ruleout_gateway.application.investigations import InvestigationUseCases
from ruleout_gateway.application.learning import LearningUseCases
from ruleout_gateway.application.naming import derive_id
from ruleout_gateway.application.pasted_data import build_excerpt, parse_pasted_text
from ruleout_gateway.application.schemas import Investigation
from ruleout_gateway.auth.access_control import AccessController
from ruleout_gateway.auth.errors import WrongStateError
from ruleout_gateway.auth.principals import Action, Principal
from ruleout_gateway.query.snapshots import SnapshotStore, build_pasted_snapshot_name

RECORD_TIMEOUT_SECONDS = 30
JUDGEMENT_BY_DECISION = {
    ReviewOutcome.ACCEPT: Judgement.RIGHT,
    ReviewOutcome.MODIFY: Judgement.CORRECTED,
    ReviewOutcome.REJECT: Judgement.WRONG,
}


class SteeringUseCases:
    def __init__(
        self,
        dependencies: ApplicationDependencies,
        access_controller: AccessController,
        investigations: InvestigationUseCases,
        learning: LearningUseCases,
        snapshots: SnapshotStore,
        settings: Settings,
    ) -> None:
        self._dependencies = dependencies
        self._access_controller = access_controller
        self._investigations = investigations
        self._learning = learning
        self._snapshots = snapshots
        self._settings = settings.steering
        self._default_lookback_seconds = settings.looking.seconds_before

    async def submit_action(
        self, principal: Principal, investigation_id: str, user_action: UserAction, idempotency_key: str | None = None
    ) -> Investigation:
        """Return the investigation once `user_action` is in its event log. Work that it starts may still be running.

        Repeating an `idempotency_key` as the same principal has no further effect.
        """
        await self._access_controller.require_permission(principal, Action.STEER, investigation_id)
        result = await self._investigations.get(principal, investigation_id)
        action_id = derive_id(principal, idempotency_key)
        if _contains_action(result, action_id):
            return result
        validate_user_action(result, user_action)
        snapshot_id = None
        match user_action:
            case SupplyData():
                snapshot_id = build_pasted_snapshot_name(investigation_id, action_id)
                user_action = await self._save_supplied_data(principal, result, user_action, snapshot_id)
            case ExtendWindow():
                self._validate_window_extension(await self._load_scope(investigation_id), user_action)
            case Escalate():
                user_action = self._resolve_owner(result, user_action)
        if feedback := _derive_feedback(result, user_action):
            await self._learning.submit_feedback(principal, investigation_id, feedback)
        detail = f"{user_action.description}: {user_action.reason}" if user_action.reason else user_action.description
        await self._access_controller.record_action(principal, Action.STEER, investigation_id, detail)
        now = self._dependencies.clock()
        await self._publish_action(
            Acted(
                investigation=investigation_id,
                id=action_id,
                by=principal.name,
                at=now,
                act=user_action,
                snapshot=snapshot_id,
            )
        )
        return await self._investigations.get(principal, investigation_id)

    def has_recorded_action(self, principal: Principal, result: Result, idempotency_key: str) -> bool:
        return _contains_action(result, derive_id(principal, idempotency_key))

    async def wait_until_idle(self, principal: Principal, investigation_id: str) -> Investigation:
        """Wait until the investigation has ended, has finished its revision or needs user input, and return it."""
        await self._investigations.wait_until_idle(principal, investigation_id)
        return await self._investigations.get(principal, investigation_id)

    async def _publish_action(self, event: Acted) -> None:
        watcher = self._dependencies.watcher
        try:
            async with asyncio.timeout(RECORD_TIMEOUT_SECONDS):
                # The orchestrator rejects an action on an investigation that it has not opened yet.
                await watcher.wait_until(event.investigation, lambda _: True)
                await self._dependencies.bus.publish(event)
                result = await watcher.wait_until(
                    event.investigation,
                    lambda current: _contains_action(current, event.id) or current.status.is_aborted,
                )
        except TimeoutError:
            raise UnavailableError(f"the orchestrator did not respond within {RECORD_TIMEOUT_SECONDS} s") from None
        if not _contains_action(result, event.id):
            raise WrongStateError(f"the investigation has {result.status}")

    async def _save_supplied_data(
        self, principal: Principal, result: Result, user_action: SupplyData, snapshot_id: str
    ) -> SupplyData:
        request = next((candidate for candidate in result.requests if candidate.id == user_action.request), None)
        component = user_action.component or (request.component if request else result.incident.service)
        incident_data = await asyncio.to_thread(
            parse_pasted_text, user_action.text, component, result.incident, principal.name
        )
        if request and request.kind not in incident_data.tables:
            # Any text parses as log lines, including the error message of a failed command.
            if DataKind.LOGS in incident_data.tables:
                raise InputError(f"this is not {request.what}; to supply log lines, name their component instead")
            request = None
        await self._snapshots.save(snapshot_id, incident_data)
        updated_fields = {
            "component": component,
            "request": request and request.id,
            "text": build_excerpt(incident_data),
        }
        return user_action.model_copy(update=updated_fields)

    async def _load_scope(self, investigation_id: str) -> Scope:
        await self._dependencies.watcher.wait_until(investigation_id, lambda _: True)
        events = [entry.event for entry in await self._dependencies.store.list_entries(investigation_id)]
        assert isinstance(events[0], OpenInvestigation)
        lookbacks_seconds = [
            event.act.minutes * 60
            for event in events
            if isinstance(event, Acted) and isinstance(event.act, ExtendWindow)
        ]
        return events[0].scope.model_copy(
            update={"seconds_before": max([self._default_lookback_seconds, *lookbacks_seconds])}
        )

    def _validate_window_extension(self, scope: Scope, user_action: ExtendWindow) -> None:
        if scope.snapshot:
            raise WrongStateError("all of this incident's files have been read; supply the earlier data instead")
        if user_action.minutes * 60 <= (seconds := scope.seconds_before or 0):
            raise InputError(f"the window already begins {seconds / 60:g} minutes before the alert")

    def _resolve_owner(self, result: Result, user_action: Escalate) -> Escalate:
        component = user_action.component or (
            result.root_cause.component if result.root_cause else result.incident.service
        )
        owner = user_action.owner or self._settings.find_owner(component)
        if owner is None:
            raise InputError(f"steering.owners names no owner of {component or 'this incident'}; name one")
        return user_action.model_copy(update={"component": component, "owner": owner})


def _contains_action(result: Result, action_id: str) -> bool:
    return any(record.id == action_id for record in result.acts)


def _derive_feedback(result: Result, user_action: UserAction) -> NewFeedback | None:
    """Return the feedback that `user_action` implies, or None."""
    match user_action:
        case ReviewVerdict():
            review_fields = user_action.model_dump(include={"component", "mechanism", "reason"})
            return NewFeedback(
                judgement=JUDGEMENT_BY_DECISION[user_action.decision], revision=result.revision, **review_fields
            )
        case ChooseHypothesis() if user_action.reason:
            return NewFeedback(reason=f"{user_action.description}: {user_action.reason}")
    return None
