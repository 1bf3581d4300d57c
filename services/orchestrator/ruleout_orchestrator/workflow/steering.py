"""Applies user actions to an investigation.

Actions are validated before they are sent, but two users may act concurrently. Every action is therefore recorded, and
one that no longer applies has no other effect.
"""

from dataclasses import replace

from ruleout.messages import Acted, Stage, Updated
from ruleout.model.hypothesis import Cause
from ruleout.model.incident import Mode
from ruleout.model.steering import Confirmation, RequestState, ReviewDecision
from ruleout.model.user_actions import (
    ChooseHypothesis,
    ConfirmAspect,
    ExtendWindow,
    Resume,
    ReviewVerdict,
    SetCheckOutcome,
    SkipRequest,
    SuggestHypothesis,
    SupplyData,
)
from ruleout.model.verdict import Status
from ruleout_orchestrator.workflow import stages
from ruleout_orchestrator.workflow.manual_checks import apply_manual_checks
from ruleout_orchestrator.workflow.projection import list_open_requests
from ruleout_orchestrator.workflow.stages import Transition
from ruleout_orchestrator.workflow.state import InvestigationState


def handle_user_action(state: InvestigationState, event: Acted) -> Transition:
    if any(recorded.id == event.id for recorded in state.action_events):
        return state, []
    state = replace(state, action_events=(*state.action_events, event), reanalysis_reason=None)
    state, tasks = _apply_action(state, event)
    return state, [*tasks, Updated(investigation=state.id)]


def _apply_action(state: InvestigationState, event: Acted) -> Transition:
    match action := event.act:
        case ChooseHypothesis() | SuggestHypothesis():
            return _request_test(state, action.cause)
        case Resume() if state.mode is not Mode.AUTO:
            return _resume_workflow(state, Mode.AUTO)
        case SupplyData() if event.snapshot:
            scope = state.scope.model_copy(update={"supplied": (*state.scope.supplied, event.snapshot)})
            return stages.restart_analysis(
                replace(_close_request(state, action.request, RequestState.ANSWERED), scope=scope)
            )
        case SkipRequest():
            state = _close_request(state, action.request, RequestState.SKIPPED)
            return (
                _resume_workflow(state, state.mode)
                if state.status is Status.WAITING and not state.awaited_input
                else (state, [])
            )
        case ExtendWindow() if action.minutes * 60 > (state.scope.seconds_before or 0):
            scope = state.scope.model_copy(update={"seconds_before": action.minutes * 60})
            return stages.restart_analysis(replace(state, scope=scope))
        case SetCheckOutcome() if state.hypotheses:
            hypotheses = tuple(apply_manual_checks(hypothesis, [event]) for hypothesis in state.hypotheses)
            return _resume_workflow(replace(state, hypotheses=hypotheses), state.mode)
        case ConfirmAspect():
            confirmation = Confirmation(by=event.by, at=event.at, **dict(action))
            other_confirmations = (existing for existing in state.confirmations if existing.aspect is not action.aspect)
            return replace(state, confirmations=(*other_confirmations, confirmation)), []
        case ReviewVerdict():
            review_decision = ReviewDecision(
                by=event.by,
                at=event.at,
                cause=action.cause,
                **(dict(action) | {"revision": action.revision or state.revision}),
            )
            state = replace(state, review=review_decision)
            return _request_test(state, action.cause) if action.cause else (state, [])
    return state, []


def _request_test(state: InvestigationState, cause: Cause) -> Transition:
    if cause in state.requested_causes:
        return state, []
    # In observe mode no competing hypothesis is tested, so a single one would win by default.
    return _resume_workflow(
        replace(state, requested_causes=(*state.requested_causes, cause)),
        Mode.AUTO if state.mode is Mode.OBSERVE else state.mode,
    )


def _resume_workflow(state: InvestigationState, mode: Mode) -> Transition:
    was_observe_only = state.mode is Mode.OBSERVE
    state = replace(state, mode=mode)
    if state.has_failed_analysis:
        return stages.restart_analysis(state)
    if state.stage in (Stage.OBSERVE, Stage.ORIENT, Stage.DECIDE):
        return state, []
    return stages.start_orient_stage(state) if was_observe_only else stages.advance_workflow(state)


def _close_request(
    state: InvestigationState, request_id: str | None, request_state: RequestState
) -> InvestigationState:
    """Close `request_id`. If it is answered, the hypotheses that required it are tested even if not shortlisted."""
    request = next((candidate for candidate in list_open_requests(state) if candidate.id == request_id), None)
    if request is None:
        return state
    dependent_causes = request.causes if request_state is RequestState.ANSWERED else ()
    return replace(
        state,
        requested_causes=(
            *state.requested_causes,
            *(cause for cause in dependent_causes if cause not in state.requested_causes),
        ),
        closed_requests=(*state.closed_requests, request.model_copy(update={"state": request_state})),
    )
