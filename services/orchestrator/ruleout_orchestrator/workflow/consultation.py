"""Consults the experts after the rule-based verdict is published. The scorer's vote becomes the next revision."""

from dataclasses import replace

from ruleout.messages import Consult, Consulted, Scored, Stage, Vote
from ruleout.model.consultation import Consultation, ExpertAnswer, ExpertResult
from ruleout.model.incident import Mode
from ruleout_orchestrator.workflow import stages
from ruleout_orchestrator.workflow.stages import Transition
from ruleout_orchestrator.workflow.state import InvestigationState


def publish_and_consult(state: InvestigationState, scored: Scored) -> Transition:
    # An alert storm would otherwise pay for the experts once per service.
    is_unattended_member = state.merged_into and not state.action_events
    if not scored.experts or state.awaited_input or state.mode is Mode.OBSERVE or is_unattended_member:
        return stages.publish_verdict(state, scored.verdict)
    pending_consultation = Consultation(
        awaited=scored.experts, note="This verdict is from code; the experts are still at work."
    )
    state, messages = stages.publish_verdict(
        state, scored.verdict.model_copy(update={"consultation": pending_consultation})
    )
    state = replace(stages.start_stage(state, Stage.CONSULT), expert_results=())
    return state, messages + [
        Consult(**state.task_fields, expert=expert, verdict=scored.verdict) for expert in scored.experts
    ]


def handle_expert_result(state: InvestigationState, event: Consulted) -> Transition:
    if event.expert_result.answer.expert not in list_pending_experts(state):
        return state, []
    state = replace(state, expert_results=(*state.expert_results, event.expert_result))
    return (state, []) if list_pending_experts(state) else start_vote(state)


def start_vote(state: InvestigationState) -> Transition:
    assert state.verdict
    timeout_results = (
        ExpertResult(answer=ExpertAnswer(expert=expert, problems=("no answer in time",)))
        for expert in list_pending_experts(state)
    )
    expert_results = tuple(sorted((*state.expert_results, *timeout_results), key=lambda result: result.answer.expert))
    state = stages.start_stage(state, Stage.VOTE)
    return state, [
        Vote(
            investigation=state.id,
            round=state.round,
            scope=state.scope,
            verdict=state.verdict,
            expert_results=expert_results,
        )
    ]


def publish_without_vote(state: InvestigationState) -> Transition:
    assert state.verdict
    skipped_consultation = Consultation(note="This verdict is from code; the experts' answers were not weighed.")
    return stages.publish_verdict(state, state.verdict.model_copy(update={"consultation": skipped_consultation}))


def list_pending_experts(state: InvestigationState) -> list[str]:
    requested_experts = state.verdict.consultation.awaited if state.verdict and state.verdict.consultation else ()
    return [
        expert for expert in requested_experts if all(result.answer.expert != expert for result in state.expert_results)
    ]
