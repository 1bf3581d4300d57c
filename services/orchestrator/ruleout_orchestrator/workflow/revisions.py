"""Numbers an investigation's verdicts, and decides which of them are notified."""

from dataclasses import replace

from ruleout.messages import Stage
from ruleout.model.hypothesis import Cause
from ruleout.model.revision import RevisionSummary
from ruleout.model.verdict import Verdict
from ruleout_orchestrator.workflow.state import InvestigationState


def record_revision(state: InvestigationState, verdict: Verdict) -> InvestigationState:
    """Return `state` with the revision number and the history that follow from publishing `verdict`."""
    is_new_data = state.scope.reanalysis > (state.revisions[-1].reanalysis if state.revisions else 0)
    is_revised = state.revising and verdict != (state.verdict or verdict)
    number = state.revision + (is_new_data or is_revised)
    if state.revising and number == state.revision:
        return state
    earlier_revisions = [summary for summary in state.revisions if summary.revision < number]
    cause = verdict.root_cause and Cause(**dict(verdict.root_cause))
    is_voted = state.stage in (Stage.CONSULT, Stage.VOTE)
    summary = RevisionSummary(
        revision=number,
        root_cause=cause,
        incident=state.scope.incident,
        reanalysis=state.scope.reanalysis,
        reason=state.reanalysis_reason,
        should_notify=not state.reanalysis_reason or _is_new_answer(earlier_revisions, cause, is_voted=is_voted),
        round=state.round,
        is_voted=is_voted,
    )
    return replace(state, revision=number, revisions=(*earlier_revisions, summary))


def _is_new_answer(revisions: list[RevisionSummary], cause: Cause | None, *, is_voted: bool) -> bool:
    """Return whether `cause` differs from that of the last notified one of `revisions`.

    A verdict from code must also differ from the previous verdict from code. Otherwise, where the experts overrule it,
    every re-analysis would notify twice.
    """
    baselines = [summary for summary in revisions if summary.should_notify][-1:]
    if not is_voted:
        baselines += [summary for summary in revisions if not summary.is_voted][-1:]
    return all(summary.root_cause != cause for summary in baselines)
