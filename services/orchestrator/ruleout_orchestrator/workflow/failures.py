"""Retry an analysis that could not run, and fail the investigation if it still cannot.

A missed deadline or a failed task normally becomes a blind spot. If that would leave nothing to base a verdict on,
or on the first timeout, AnalysisFailed is logged in its place. Logs from releases without that event therefore replay
unchanged.
"""

from dataclasses import replace

from ruleout.messages import AnalysisFailed, AnalysisStep, DeadlinePassed, Message, Observed, Stage, TaskFailed
from ruleout.model.analyst import DOMAIN_ANALYSTS
from ruleout_orchestrator.workflow import stages
from ruleout_orchestrator.workflow.stages import Transition
from ruleout_orchestrator.workflow.state import InvestigationState

MAX_RETRY_COUNT = 2
TIMEOUT_REASON = "did not answer in time"
FAILURE_REASON = "failed (see `ruleout dead-letters`)"


def escalate_failure(
    old_state: InvestigationState, event: Message, new_state: InvestigationState
) -> AnalysisFailed | None:
    """Return the event to log instead of `event`, which leads from `old_state` to `new_state`, or None to keep it."""
    is_failure = isinstance(event, DeadlinePassed | TaskFailed) or (isinstance(event, Observed) and event.is_failure)
    if not is_failure or new_state is old_state or not (error := _describe_failure(old_state, event, new_state)):
        return None
    return AnalysisFailed(
        investigation=old_state.id,
        round=old_state.round,
        stage=old_state.stage,
        error=error,
        will_retry=old_state.retry_count < MAX_RETRY_COUNT,
    )


def handle_analysis_failure(state: InvestigationState, event: AnalysisFailed) -> Transition:
    if event.will_retry:
        return stages.restart_analysis(replace(state, retry_count=state.retry_count + 1))
    return stages.fail_investigation(replace(state, has_failed_analysis=True), event.error)


def _describe_failure(old_state: InvestigationState, event: Message, new_state: InvestigationState) -> str | None:
    reason = TIMEOUT_REASON if isinstance(event, DeadlinePassed) else FAILURE_REASON
    if _has_only_failed_analysts(new_state) and not _has_only_failed_analysts(old_state):
        return f"the data was not analyzed: the analysts {reason}"
    if isinstance(event, Observed):
        return None
    # A NATS failover can lose a message unnoticed, and a verdict without it may name the wrong cause.
    is_first_timeout = isinstance(event, DeadlinePassed) and old_state.retry_count == 0
    if is_first_timeout and new_state.parameters.failed_analysts != old_state.parameters.failed_analysts:
        return f"an analyst {reason}"
    match old_state.stage, old_state.step:
        case Stage.OBSERVE, AnalysisStep.EXTRACT if isinstance(event, TaskFailed):
            return f"the data was not read: the extractor {reason}"
        case Stage.OBSERVE, AnalysisStep.CORRELATE:
            return f"the analysts' findings were not compared: the reasoner {reason}"
        case Stage.ORIENT, _:
            return f"no hypotheses were proposed: the reasoner {reason}"
        case Stage.DECIDE, _:
            return f"no hypotheses were chosen: the scorer {reason}"
        case Stage.DISPROVE, _ if not (new_state.hypotheses or new_state.pending_tests):
            return f"no hypothesis was tested: the reasoner {reason}"
        case Stage.DISPROVE, None if is_first_timeout:
            return f"a hypothesis was not tested: the reasoner {reason}"
        case Stage.CONCLUDE, _:
            return f"the scorer {reason}"
    return None


def _has_only_failed_analysts(state: InvestigationState) -> bool:
    return DOMAIN_ANALYSTS.issubset(state.parameters.failed_analysts)
