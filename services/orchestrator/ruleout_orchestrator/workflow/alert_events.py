"""Applies the decisions of alert grouping to an investigation: re-analysis, merging and splitting."""

from dataclasses import replace

from ruleout.messages import AlertsGrouped, Finished, Merge, Message, Reanalyze, Updated
from ruleout.model.incident import Mode
from ruleout.model.revision import ReanalysisReason
from ruleout_orchestrator.workflow import stages
from ruleout_orchestrator.workflow.projection import build_result
from ruleout_orchestrator.workflow.stages import Transition
from ruleout_orchestrator.workflow.state import InvestigationState


def handle_alert_event(state: InvestigationState, event: Merge | Reanalyze) -> Transition:
    return _apply_merge(state, event) if isinstance(event, Merge) else _start_reanalysis(state, event)


def _start_reanalysis(state: InvestigationState, event: Reanalyze) -> Transition:
    """Analyze `event.incident`, unless work is in progress. Grouping repeats `event` until it has been applied."""
    if event.number <= state.scope.reanalysis or state.is_in_progress:
        return state, []
    scope = state.scope.model_copy(update={"incident": event.incident, "reanalysis": event.number, "follow_ups": ()})
    state = replace(state, scope=scope, reanalysis_reason=event.reason, error=None)
    if event.reason is ReanalysisReason.REFIRED:
        state = _discard_user_input(state)
    if event.reason is ReanalysisReason.HIGHER_SEVERITY and event.incident.title:
        state = replace(state, request=state.request.model_copy(update={"title": event.incident.title}))
    if event.mode is Mode.AUTO and state.mode is not Mode.AUTO:
        state = replace(state, mode=Mode.AUTO, request=state.request.model_copy(update={"mode": Mode.AUTO}))
    state, tasks = stages.restart_analysis(state)
    return state, [*tasks, Updated(investigation=state.id)]


def _discard_user_input(state: InvestigationState) -> InvestigationState:
    """Stop applying what users said about the previous firing, which may have had another cause."""
    return replace(
        state,
        scope=state.scope.model_copy(update={"supplied": ()}),
        requested_causes=(),
        closed_requests=(),
        review=None,
        obsolete_action_count=len(state.action_events),
    )


def _apply_merge(state: InvestigationState, event: Merge) -> Transition:
    if event.sequence <= state.merge_sequence:
        return state, []
    state = replace(state, merged_into=event.target, merge_sequence=event.sequence)
    primary_id = event.target.id if event.target else state.id
    messages: list[Message] = [Updated(investigation=state.id), AlertsGrouped(investigation=primary_id)]
    if event.target is None and state.status.is_final and not state.revising:
        # The verdict was not notified while the investigation was merged.
        messages.append(Finished(investigation=state.id, result=build_result(state)))
    return state, messages
