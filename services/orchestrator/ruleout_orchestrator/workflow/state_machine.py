"""The investigation as a pure function from (state, event) to (state, messages).

A duplicate or stale event returns the identical state object. An event from a future step raises
IllegalTransitionError.
"""

from dataclasses import replace

from ruleout.messages import (
    Acted,
    AnalysisFailed,
    AnalysisStep,
    Cancel,
    Consulted,
    Correlated,
    DeadlinePassed,
    FeaturesExtracted,
    HypothesesProposed,
    Interrupted,
    Merge,
    Message,
    Observed,
    OpenInvestigation,
    Reanalyze,
    Scored,
    Shortlisted,
    Stage,
    StageMessage,
    TaskFailed,
    Tested,
    Voted,
)
from ruleout.model.analyst import Analyst
from ruleout.model.hypothesis import Cause
from ruleout.model.verdict import Status
from ruleout_orchestrator.workflow import analysis, consultation, stages
from ruleout_orchestrator.workflow.alert_events import handle_alert_event
from ruleout_orchestrator.workflow.failures import FAILURE_REASON, TIMEOUT_REASON, handle_analysis_failure
from ruleout_orchestrator.workflow.manual_checks import apply_manual_checks
from ruleout_orchestrator.workflow.stages import STAGE_ORDER, Transition
from ruleout_orchestrator.workflow.state import InvestigationState
from ruleout_orchestrator.workflow.steering import handle_user_action


class IllegalTransitionError(Exception):
    """The event is invalid in this state, and a retry cannot make it valid."""


def apply_event(state: InvestigationState | None, event: Message) -> Transition:
    if isinstance(event, OpenInvestigation):
        return (state, []) if state else stages.start_analysis(_build_initial_state(event), frozenset(Analyst))
    if state is None:
        raise IllegalTransitionError(f"{event.type} for {event.investigation}, which was never opened")
    if isinstance(event, Merge | Reanalyze):
        return handle_alert_event(state, event)
    if state.status in (Status.FAILED, Status.CANCELLED):
        return state, []
    match event:
        case Cancel() if not state.status.is_final:
            return stages.finish_investigation(replace(state, status=Status.CANCELLED))
        case Interrupted() if state.is_in_progress:
            return _handle_interrupted(state)
        case Acted():
            return handle_user_action(state, event)
        case FeaturesExtracted() if _is_current_step(state, event, AnalysisStep.EXTRACT):
            return analysis.start_domain_analysts(state)
        case Observed() if _is_current_stage(state, event, state.stage if state.step else Stage.OBSERVE):
            return analysis.handle_report(state, event)
        case Correlated() if _is_current_step(state, event, AnalysisStep.CORRELATE):
            return analysis.handle_correlation(state, event)
        case HypothesesProposed() if _is_current_stage(state, event, Stage.ORIENT):
            return stages.start_decide_stage(
                replace(state, candidates=event.candidates, described_choices=event.described)
            )
        case Shortlisted() if _is_current_stage(state, event, Stage.DECIDE):
            return stages.advance_workflow(replace(state, shortlist=event.causes))
        case Tested() if _is_current_stage(state, event, Stage.DISPROVE):
            return _handle_tested(state, event)
        case Scored() if _is_current_stage(state, event, Stage.CONCLUDE):
            return _handle_scored(state, event)
        case Consulted() if _is_current_stage(state, event, Stage.CONSULT):
            return consultation.handle_expert_result(state, event)
        case Voted() if _is_current_stage(state, event, Stage.VOTE):
            return stages.publish_verdict(state, event.verdict)
        case AnalysisFailed() if _is_current_stage(state, event, event.stage):
            return handle_analysis_failure(state, event)
        case DeadlinePassed() | TaskFailed() if event.step:
            if event.stage is state.stage and _is_current_step(state, event, event.step):
                return analysis.skip_step(state, FAILURE_REASON if isinstance(event, TaskFailed) else TIMEOUT_REASON)
        case DeadlinePassed() if _is_current_stage(state, event, event.stage):
            return _abort_stage(state, TIMEOUT_REASON)
        case TaskFailed() if _is_current_stage(state, event, event.stage):
            return _handle_test_failure(state, event.cause) if event.cause else _abort_stage(state, FAILURE_REASON)
    return state, []


def _build_initial_state(request: OpenInvestigation) -> InvestigationState:
    return InvestigationState(
        request, request.scope, request.mode, merged_into=request.merged_into, merge_sequence=request.merge_sequence
    )


def _is_current_stage(state: InvestigationState, event: StageMessage, stage: Stage) -> bool:
    if state.status.is_final and not state.revising:
        return False
    current_position, event_position = (
        (state.round, STAGE_ORDER.index(state.stage)),
        (event.round, STAGE_ORDER.index(stage)),
    )
    if event_position > current_position:
        raise IllegalTransitionError(f"{event.type} of round {event.round} during {state.stage}, round {state.round}")
    return event_position == current_position and state.is_in_progress


def _is_current_step(state: InvestigationState, event: StageMessage, step: AnalysisStep) -> bool:
    return state.step is step and _is_current_stage(state, event, state.stage)


def _handle_tested(state: InvestigationState, event: Tested) -> Transition:
    remaining_causes = tuple(cause for cause in state.pending_tests if cause.key != event.hypothesis.key)
    if remaining_causes == state.pending_tests:
        return state, []
    hypotheses = sorted(
        (*state.hypotheses, apply_manual_checks(event.hypothesis, state.action_events[state.obsolete_action_count :])),
        key=lambda hypothesis: hypothesis.key,
    )
    state = replace(state, pending_tests=remaining_causes, hypotheses=tuple(hypotheses))
    return _advance_after_test(state)


def _handle_test_failure(state: InvestigationState, cause: Cause) -> Transition:
    """Drop the test of `cause` and continue with those of the competing hypotheses."""
    if all(pending.key != cause.key for pending in state.pending_tests):
        return state, []
    return _advance_after_test(_discard_test(state, cause, FAILURE_REASON))


def _advance_after_test(state: InvestigationState) -> Transition:
    if state.pending_tests:
        return state, []
    return stages.start_conclude_stage(state) if state.has_failed_test else stages.advance_workflow(state)


def _discard_test(state: InvestigationState, cause: Cause, reason: str) -> InvestigationState:
    return replace(
        stages.add_blind_spot(
            state, f"The checks of {cause.mechanism} on {cause.component} did not finish: the reasoner {reason}"
        ),
        pending_tests=tuple(pending for pending in state.pending_tests if pending.key != cause.key),
        requested_causes=tuple(requested for requested in state.requested_causes if requested.key != cause.key),
        has_failed_test=True,
    )


def _handle_interrupted(state: InvestigationState) -> Transition:
    if state.stage in (Stage.CONSULT, Stage.VOTE):
        return consultation.publish_without_vote(state)
    return stages.fail_investigation(state, "the command was stopped before it finished")


def _handle_scored(state: InvestigationState, event: Scored) -> Transition:
    if event.violations:
        return stages.fail_investigation(state, f"the verdict broke the protocol: {'; '.join(event.violations)}")
    return consultation.publish_and_consult(state, event)


def _abort_stage(state: InvestigationState, reason: str) -> Transition:
    match state.stage:
        case Stage.OBSERVE:
            return stages.start_orient_stage(analysis.drop_analysts(state, state.awaited_analysts))
        case Stage.ORIENT:
            return stages.start_conclude_stage(
                stages.add_blind_spot(state, f"No hypotheses were proposed: the reasoner {reason}")
            )
        case Stage.DECIDE:
            return stages.start_conclude_stage(
                stages.add_blind_spot(state, f"No hypotheses were chosen: the scorer {reason}")
            )
        case Stage.DISPROVE:
            for cause in state.pending_tests:
                state = _discard_test(state, cause, reason)
            return stages.start_conclude_stage(state)
        case Stage.CONCLUDE:
            return stages.fail_investigation(state, f"the scorer {reason}")
        case Stage.CONSULT:
            return consultation.start_vote(state)
        case Stage.VOTE:
            return consultation.publish_without_vote(state)
