"""Stage transitions, and the choice of the next stage.

Any stage can be entered from any other, also after the verdict: the status then stays `concluded`, `revising` is set,
and the next verdict becomes a new revision if it differs. To revise, change the state and call `advance_workflow`, or
`restart_analysis` if the data changed.
"""

from collections.abc import Iterable
from dataclasses import replace

from ruleout.messages import (
    AnalysisParameters,
    AnalysisStep,
    Conclude,
    Correlate,
    Disprove,
    ExtractFeatures,
    Finished,
    Message,
    Observe,
    ProposeHypotheses,
    Shortlist,
    Stage,
    Updated,
)
from ruleout.model.analyst import DOMAIN_ANALYSTS, Analyst
from ruleout.model.evidence import BlindSpot, BlindSpotKind
from ruleout.model.hypothesis import Cause
from ruleout.model.incident import Mode
from ruleout.model.lesson import find_recurring_cause
from ruleout.model.user_actions import VerdictAspect
from ruleout.model.verdict import Status, Verdict
from ruleout_orchestrator.workflow.projection import build_result
from ruleout_orchestrator.workflow.revisions import record_revision
from ruleout_orchestrator.workflow.state import InvestigationState

MAX_ATTEMPTS = 3
STAGE_ORDER = list(Stage)

Transition = tuple[InvestigationState, list[Message]]


def start_stage(state: InvestigationState, stage: Stage) -> InvestigationState:
    is_concluded = state.status is Status.CONCLUDED
    return replace(
        state,
        stage=stage,
        round=state.round + (STAGE_ORDER.index(stage) <= STAGE_ORDER.index(state.stage)),
        status=Status.CONCLUDED if is_concluded else Status.RUNNING,
        revising=is_concluded,
        step=None,
        awaited_analysts=frozenset(),
        pending_tests=(),
        has_failed_test=False,
        has_failed_analysis=False,
    )


def start_analysis(state: InvestigationState, analysts: frozenset[Analyst]) -> Transition:
    """Have the data extracted, so that `analysts` can report on it. A playbook has no tables to extract."""
    state = replace(set_failed_analysts(state, DOMAIN_ANALYSTS - analysts), awaited_analysts=analysts)
    if state.scope.playbook:
        return dispatch_analysts(state, analysts)
    return replace(state, step=AnalysisStep.EXTRACT), [ExtractFeatures(**state.task_fields, stage=state.stage)]


def set_failed_analysts(state: InvestigationState, analysts: Iterable[Analyst]) -> InvestigationState:
    failed_analysts = tuple(sorted(DOMAIN_ANALYSTS.intersection(analysts)))
    return replace(state, parameters=state.parameters.model_copy(update={"failed_analysts": failed_analysts}))


def dispatch_analysts(state: InvestigationState, analysts: Iterable[Analyst]) -> Transition:
    return state, [Observe(**state.task_fields, attempt=state.attempt, analyst=analyst) for analyst in sorted(analysts)]


def start_correlation(state: InvestigationState) -> Transition:
    return replace(state, step=AnalysisStep.CORRELATE), [Correlate(**state.task_fields, attempt=state.attempt)]


def repeat_analysis(state: InvestigationState) -> Transition:
    """Observe the extended data of `state` in a new round, without the analysts that did not answer."""
    analysts = state.awaited_analysts.union(report.analyst for report in state.analyst_reports)
    return start_analysis(replace(start_stage(state, Stage.OBSERVE), correlated_reports=()), analysts)


def restart_analysis(state: InvestigationState) -> Transition:
    """Discard all findings, which depend on the old data, and observe again. User input is preserved."""
    state = replace(
        state,
        attempt=1,
        parameters=AnalysisParameters(),
        analyst_reports=(),
        correlated_reports=(),
        candidates=(),
        shortlist=(),
        hypotheses=(),
        blind_spots=(),
    )
    return start_analysis(start_stage(state, Stage.OBSERVE), frozenset(Analyst))


def start_orient_stage(state: InvestigationState) -> Transition:
    if state.mode is Mode.OBSERVE:
        return start_conclude_stage(state)
    state = start_stage(state, Stage.ORIENT)
    triggers = tuple(
        (observation.component, observation.signal)
        for report in state.reports
        for observation in report.observations
        if observation.component is not None
    )
    describe = state.mode is Mode.GUIDED
    return state, [
        ProposeHypotheses(
            **state.task_fields,
            triggers=triggers,
            describe=describe,
            precedents=state.precedents,
        )
    ]


def start_decide_stage(state: InvestigationState) -> Transition:
    state = start_stage(state, Stage.DECIDE)
    tested_causes = tuple(
        Cause(component=hypothesis.component, mechanism=hypothesis.mechanism) for hypothesis in state.hypotheses
    )
    return state, [
        Shortlist(
            investigation=state.id,
            round=state.round,
            candidates=state.candidates,
            tested=tested_causes,
            previous_cause=find_recurring_cause(state.precedents),
        )
    ]


def advance_workflow(state: InvestigationState) -> Transition:
    """Test the untested causes, broaden the search if every hypothesis is disproved, or else request the verdict."""
    if state.surviving_hypotheses and not (state.awaited_input or state.filter_untested(*state.requested_causes)):
        # A user's choice sets the order but must not bias the verdict, so the competing hypotheses are tested too.
        state = replace(state, mode=Mode.AUTO)
    if causes := state.filter_untested(*state.requested_causes, *(state.shortlist if state.mode is Mode.AUTO else ())):
        return _start_disprove_stage(state, causes)
    if (
        state.surviving_hypotheses
        or state.awaited_input
        or not (state.shortlist and state.reports)
        or state.attempt == MAX_ATTEMPTS
    ):
        return start_conclude_stage(state)
    state = replace(state, attempt=state.attempt + 1)
    # The findings include normal measurements, so a lower threshold needs no new analysis.
    return start_correlation(start_stage(state, Stage.OBSERVE)) if state.correlated_reports else repeat_analysis(state)


def _start_disprove_stage(state: InvestigationState, causes: tuple[Cause, ...]) -> Transition:
    """Test `causes`. With live sources, first analyze the logs of the components that have not been queried."""
    state = replace(start_stage(state, Stage.DISPROVE), pending_tests=causes)
    scope, suspects = state.scope, state.parameters.suspects
    new_suspects = {cause.component for cause in causes}.difference(
        suspects, [scope.incident.service], *scope.follow_ups
    )
    if scope.snapshot or scope.playbook or not (state.has_log_source and new_suspects):
        return dispatch_tests(state)
    parameters = state.parameters.model_copy(update={"suspects": (*suspects, *sorted(new_suspects))})
    return start_analysis(replace(state, parameters=parameters), DOMAIN_ANALYSTS.difference(parameters.failed_analysts))


def dispatch_tests(state: InvestigationState) -> Transition:
    return replace(state, step=None), [Disprove(**state.task_fields, cause=cause) for cause in state.pending_tests]


def start_conclude_stage(state: InvestigationState) -> Transition:
    state = start_stage(state, Stage.CONCLUDE)
    task = Conclude(
        investigation=state.id,
        round=state.round,
        scope=state.scope,
        reports=state.reports,
        candidates=state.candidates,
        hypotheses=state.hypotheses,
        blind_spots=state.blind_spots,
        requested_causes=state.requested_causes,
    )
    return state, [task]


def publish_verdict(state: InvestigationState, verdict: Verdict) -> Transition:
    """Publish `verdict`. If a guided investigation awaits user input, it is published as an interim result."""
    previous_verdict = state.verdict or verdict
    state = replace(
        record_revision(state, verdict),
        verdict=verdict,
        error=None,
        confirmations=tuple(
            confirmation
            for confirmation in state.confirmations
            if _get_aspect_value(previous_verdict, confirmation.aspect)
            == _get_aspect_value(verdict, confirmation.aspect)
        ),
    )
    if state.awaited_input:
        return replace(state, status=Status.WAITING), [Updated(investigation=state.id)]
    return finish_investigation(
        replace(state, status=Status.CONCLUDED, mode=Mode.AUTO if state.mode is Mode.GUIDED else state.mode)
    )


def fail_investigation(state: InvestigationState, error: str) -> Transition:
    """Finish with `error`. A failed revision leaves the previous verdict in effect."""
    return finish_investigation(
        replace(state, status=Status.CONCLUDED if state.revising else Status.FAILED, error=error)
    )


def finish_investigation(state: InvestigationState) -> Transition:
    state = replace(state, revising=False, retry_count=0)
    return state, [Finished(investigation=state.id, result=build_result(state))]


def _get_aspect_value(verdict: Verdict, aspect: VerdictAspect) -> object:
    """Return the value that a confirmation of `aspect` covers. It excludes evidence ids, order and confidence."""
    match aspect:
        case VerdictAspect.WHAT:
            return {symptom.text for symptom in verdict.what.symptoms}
        case VerdictAspect.WHERE:
            return set(verdict.where.affected)
        case VerdictAspect.WHY:
            return verdict.root_cause and verdict.root_cause.key


def add_blind_spot(state: InvestigationState, text: str, analyst: Analyst | None = None) -> InvestigationState:
    kind = BlindSpotKind.NO_CONTEXT if analyst and analyst.is_context_analyst else BlindSpotKind.AGENT_UNAVAILABLE
    return replace(state, blind_spots=(*state.blind_spots, BlindSpot(gap=kind, text=text, analyst=analyst)))
