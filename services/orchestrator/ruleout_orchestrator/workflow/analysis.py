"""Advance through the analysis: extraction, the domain analysts, correlation, and then the context analysts.

A report is accepted whenever its analyst is awaited, whatever the step. An event log without the extraction and
correlation events, as in storage format 1, therefore replays.
"""

from collections.abc import Collection
from dataclasses import replace

from ruleout.messages import AnalysisStep, Correlated, Observed, Stage
from ruleout.model.analyst import DOMAIN_ANALYSTS, Analyst
from ruleout_orchestrator.workflow import stages
from ruleout_orchestrator.workflow.follow_ups import start_follow_up
from ruleout_orchestrator.workflow.stages import Transition
from ruleout_orchestrator.workflow.state import InvestigationState


def start_domain_analysts(state: InvestigationState) -> Transition:
    state = replace(state, step=AnalysisStep.ANALYZE)
    analysts = state.awaited_analysts & DOMAIN_ANALYSTS
    return stages.dispatch_analysts(state, analysts) if analysts else _finish_domain_analysts(state)


def handle_report(state: InvestigationState, report: Observed) -> Transition:
    if report.analyst not in state.awaited_analysts:
        return state, []
    state = _store_report(replace(state, awaited_analysts=state.awaited_analysts - {report.analyst}), report)
    if report.is_failure:
        state = stages.set_failed_analysts(state, [*state.parameters.failed_analysts, report.analyst])
    if state.step and report.analyst in DOMAIN_ANALYSTS and state.awaited_analysts.isdisjoint(DOMAIN_ANALYSTS):
        return _finish_domain_analysts(state)
    return (state, []) if state.step or state.awaited_analysts else _finish_observation(state)


def handle_correlation(state: InvestigationState, event: Correlated) -> Transition:
    state = replace(state, correlated_reports=event.reports, has_log_source=event.has_log_source)
    if event.history and not state.parameters.history:
        parameters = state.parameters.model_copy(update={"history": event.history})
        return stages.repeat_analysis(replace(state, parameters=parameters))
    return start_follow_up(state) or _start_context_analysts(state)


def skip_step(state: InvestigationState, reason: str) -> Transition:
    """Continue without the replies of the current step, whose agent `reason` describes."""
    if state.step is AnalysisStep.EXTRACT:
        # An analyst that finds no features extracts them itself.
        return start_domain_analysts(state)
    if state.step is AnalysisStep.ANALYZE:
        return _finish_domain_analysts(drop_analysts(state, state.awaited_analysts & DOMAIN_ANALYSTS))
    state = stages.add_blind_spot(state, f"The analysts' findings were not compared: the reasoner {reason}")
    return _start_context_analysts(state)


def drop_analysts(state: InvestigationState, analysts: Collection[Analyst]) -> InvestigationState:
    """Stop waiting for `analysts`, each of which becomes a blind spot."""
    for analyst in sorted(analysts):
        state = stages.add_blind_spot(state, f"The {analyst} analyst did not answer", analyst)
    state = stages.set_failed_analysts(state, [*state.parameters.failed_analysts, *analysts])
    return replace(state, awaited_analysts=state.awaited_analysts.difference(analysts))


def _store_report(state: InvestigationState, report: Observed) -> InvestigationState:
    if state.stage is Stage.DISPROVE:
        # The hypotheses were chosen from the earlier reports, so these add only what could not be read.
        known_blind_spots = {spot for earlier in state.analyst_reports for spot in earlier.blind_spots}
        new_blind_spots = (spot for spot in report.blind_spots if spot not in known_blind_spots)
        return replace(state, blind_spots=tuple(dict.fromkeys((*state.blind_spots, *new_blind_spots))))
    reports = {entry.analyst: entry for entry in (*state.analyst_reports, report)}
    return replace(state, analyst_reports=tuple(reports[analyst] for analyst in sorted(reports)))


def _finish_domain_analysts(state: InvestigationState) -> Transition:
    if state.stage is Stage.DISPROVE:
        return stages.dispatch_tests(state)
    if any(report.findings for report in state.analyst_reports):
        return stages.start_correlation(state)
    return _start_context_analysts(state)


def _start_context_analysts(state: InvestigationState) -> Transition:
    state = replace(state, step=None)
    return (
        stages.dispatch_analysts(state, state.awaited_analysts)
        if state.awaited_analysts
        else _finish_observation(state)
    )


def _finish_observation(state: InvestigationState) -> Transition:
    return start_follow_up(state) or stages.start_orient_stage(state)
