"""Projects the workflow state to the public `Result`."""

from ruleout.model.advice import DataRequirement, NextStep
from ruleout.model.hypothesis import Cause, Hypothesis
from ruleout.model.steering import Choice, DataRequest, Escalation, Importance, UserActionRecord
from ruleout.model.user_actions import Escalate, ReviewOutcome
from ruleout.model.verdict import Result, Status, Verdict
from ruleout_orchestrator.workflow.state import InvestigationState

MIN_COMPETING_CONFIDENCE = 0.1
"""The confidence at which a hypothesis's data requests become important to the user."""

_IMPORTANCE_ORDER = list(Importance)


def build_result(state: InvestigationState) -> Result:
    is_waiting = state.status is Status.WAITING
    return Result(
        id=state.id,
        title=state.request.title,
        status=state.status,
        revision=state.revision,
        created_at=state.request.at,
        incident=state.scope.incident,
        error=state.error,
        revisions=state.revisions,
        reanalysis=state.scope.reanalysis,
        merged_into=state.merged_into,
        merge_sequence=state.merge_sequence,
        mode=state.request.mode,
        revising=state.revising,
        waiting_for=state.awaited_input if is_waiting else None,
        choices=_build_choices(state) if is_waiting else (),
        requests=(
            *(list_open_requests(state) if is_waiting or state.status is Status.CONCLUDED else ()),
            *state.closed_requests,
        ),
        next_steps=_select_next_steps(state) if state.status is Status.CONCLUDED else (),
        confirmations=state.confirmations,
        review=state.review,
        escalations=tuple(
            Escalation(by=event.by, at=event.at, **dict(event.act))
            for event in state.action_events
            if isinstance(event.act, Escalate)
        ),
        acts=tuple(
            UserActionRecord(
                id=event.id,
                by=event.by,
                at=event.at,
                act=event.act.act,
                text=event.act.description,
                reason=event.act.reason,
            )
            for event in state.action_events
        ),
        **dict(state.verdict or Verdict()),
    )


def should_update_result(old_state: InvestigationState | None, new_state: InvestigationState) -> bool:
    """Return whether the stored result is stale. It is rewritten on status, revision, action and merge changes only."""
    return old_state is None or _get_change_key(old_state) != _get_change_key(new_state)


def list_open_requests(state: InvestigationState) -> list[DataRequest]:
    """Return one request per data kind and component, regardless of how many hypotheses require it."""
    closed_ids = {request.id for request in state.closed_requests}
    requirements = [
        (_classify_importance(state, hypothesis, requirement), hypothesis, requirement)
        for hypothesis in state.surviving_hypotheses
        for requirement in hypothesis.needs
    ]
    requests: dict[str, DataRequest] = {}
    for importance, _, requirement in sorted(requirements, key=lambda entry: _IMPORTANCE_ORDER.index(entry[0])):
        if requirement.name not in closed_ids and requirement.name not in requests:
            causes = (
                Cause(**dict(hypothesis))
                for _, hypothesis, other_requirement in requirements
                if other_requirement.name == requirement.name
            )
            requests[requirement.name] = DataRequest(
                id=requirement.name, importance=importance, causes=tuple(causes), **dict(requirement)
            )
    return list(requests.values())


def _get_change_key(state: InvestigationState) -> tuple[object, ...]:
    return state.status, state.revising, state.revision, len(state.action_events), state.merge_sequence


def _classify_importance(state: InvestigationState, hypothesis: Hypothesis, requirement: DataRequirement) -> Importance:
    verdict = state.verdict or Verdict()
    confidence = next((scored.confidence for scored in verdict.hypotheses if scored.key == hypothesis.key), 0)
    is_requested = any(cause.key == hypothesis.key for cause in state.requested_causes)
    if confidence >= MIN_COMPETING_CONFIDENCE or (is_requested and not verdict.root_cause):
        return Importance.DECISIVE if requirement.decisive else Importance.USEFUL
    return Importance.MINOR if verdict.root_cause and not is_requested else Importance.USEFUL


def _build_choices(state: InvestigationState) -> tuple[Choice, ...]:
    choices_by_key = {choice.key: choice for choice in state.described_choices}
    probabilities = {suspect.key: suspect.probability for suspect in (state.verdict or Verdict()).suspects}
    return tuple(
        choices_by_key[cause.key].model_copy(update={"likelihood": probabilities.get(cause.key)})
        if cause.key in choices_by_key
        else Choice(
            claim=f"{cause.mechanism} on {cause.component}",
            detail="",
            likelihood=probabilities.get(cause.key),
            **dict(cause),
        )
        for cause in state.filter_untested(*state.shortlist)
    )


def _select_next_steps(state: InvestigationState) -> tuple[NextStep, ...]:
    cause: Cause | None = state.verdict.root_cause if state.verdict else None
    if state.review and state.review.cause:
        cause = state.review.cause
    elif state.review and state.review.decision is ReviewOutcome.REJECT and state.review.revision == state.revision:
        cause = None
    return next((hypothesis.next_steps for hypothesis in state.hypotheses if cause and hypothesis.key == cause.key), ())
