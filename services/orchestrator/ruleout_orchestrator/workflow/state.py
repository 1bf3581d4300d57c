"""The state of an investigation."""

from dataclasses import dataclass, field
from typing import Any

from ruleout.messages import (
    Acted,
    AnalysisParameters,
    AnalysisStep,
    Observed,
    OpenInvestigation,
    Stage,
    collect_precedents,
)
from ruleout.model.analyst import Analyst
from ruleout.model.consultation import ExpertResult
from ruleout.model.evidence import BlindSpot
from ruleout.model.hypothesis import Candidate, Cause, Hypothesis, HypothesisOutcome
from ruleout.model.incident import Mode, Scope
from ruleout.model.lesson import Precedent
from ruleout.model.revision import MergeTarget, ReanalysisReason, RevisionSummary
from ruleout.model.steering import AwaitedInput, Choice, Confirmation, DataRequest, ReviewDecision
from ruleout.model.verdict import Status, Verdict


@dataclass(frozen=True)
class InvestigationState:
    request: OpenInvestigation
    scope: Scope
    """The request's scope, with the additions of users."""
    mode: Mode
    """The request's mode, until no further user input is needed."""
    status: Status = Status.RUNNING
    stage: Stage = Stage.OBSERVE
    round: int = 1
    """Increments whenever a stage is re-entered, so that replies to earlier tasks are recognized as stale."""
    attempt: int = 1
    """Increments when every hypothesis is disproved and the search is broadened."""
    retry_count: int = 0
    """How often the analysis for the current revision has been started again because it could not run."""
    has_failed_analysis: bool = False
    """Whether the last analysis ended without running, so that its partial results cannot be continued."""
    revision: int = 1
    revising: bool = False
    step: AnalysisStep | None = None
    """The step of the analysis that is in progress, if any."""
    parameters: AnalysisParameters = field(default_factory=AnalysisParameters)
    has_log_source: bool = True
    """Whether the logs of a suspect can be fetched, unless the incident comes from files."""
    awaited_analysts: frozenset[Analyst] = frozenset()
    """The analysts that have yet to report, whether or not their tasks have been dispatched."""
    analyst_reports: tuple[Observed, ...] = ()
    correlated_reports: tuple[Observed, ...] = ()
    candidates: tuple[Candidate, ...] = ()
    described_choices: tuple[Choice, ...] = ()
    shortlist: tuple[Cause, ...] = ()
    requested_causes: tuple[Cause, ...] = ()
    """Causes that users requested to test, regardless of their score."""
    pending_tests: tuple[Cause, ...] = ()
    has_failed_test: bool = False
    """If set, the stage ends in a verdict; otherwise the failed test would be dispatched indefinitely."""
    hypotheses: tuple[Hypothesis, ...] = ()
    blind_spots: tuple[BlindSpot, ...] = ()
    verdict: Verdict | None = None
    expert_results: tuple[ExpertResult, ...] = ()
    error: str | None = None
    action_events: tuple[Acted, ...] = ()
    closed_requests: tuple[DataRequest, ...] = ()
    confirmations: tuple[Confirmation, ...] = ()
    review: ReviewDecision | None = None
    obsolete_action_count: int = 0
    """How many of `action_events` precede the latest re-fire, and so do not apply to its analysis."""
    revisions: tuple[RevisionSummary, ...] = ()
    reanalysis_reason: ReanalysisReason | None = None
    """Set from the start of a re-analysis until the next user action."""
    merged_into: MergeTarget | None = None
    merge_sequence: int = 0

    @property
    def reports(self) -> tuple[Observed, ...]:
        """The analysts' reports, with correlated ones in place of those that they supersede."""
        if not self.correlated_reports:
            return self.analyst_reports
        other_reports = (report for report in self.analyst_reports if not report.findings)
        return tuple(sorted((*self.correlated_reports, *other_reports), key=lambda report: report.analyst))

    @property
    def task_fields(self) -> dict[str, Any]:
        """The fields that every `AgentTask` has."""
        return {"investigation": self.id, "round": self.round, "scope": self.scope, "parameters": self.parameters}

    @property
    def precedents(self) -> tuple[Precedent, ...]:
        return collect_precedents(self.reports)

    @property
    def id(self) -> str:
        return self.request.investigation

    @property
    def is_in_progress(self) -> bool:
        """Whether tasks are outstanding and a deadline is running."""
        return self.status is Status.RUNNING or self.revising

    @property
    def surviving_hypotheses(self) -> list[Hypothesis]:
        return [hypothesis for hypothesis in self.hypotheses if hypothesis.fate is not HypothesisOutcome.DISPROVED]

    def filter_untested(self, *causes: Cause) -> tuple[Cause, ...]:
        tested_keys = {hypothesis.key for hypothesis in self.hypotheses}
        return tuple({cause.key: cause for cause in causes if cause.key not in tested_keys}.values())

    @property
    def awaited_input(self) -> AwaitedInput | None:
        """The user input that a guided investigation needs to continue, or None."""
        if self.mode is not Mode.GUIDED:
            return None
        if not self.surviving_hypotheses:
            return AwaitedInput.CHOICE if self.filter_untested(*self.shortlist) else None
        closed_ids = {request.id for request in self.closed_requests}
        missing_data = (
            need
            for hypothesis in self.surviving_hypotheses
            for need in hypothesis.needs
            if need.decisive and need.name not in closed_ids
        )
        return AwaitedInput.DATA if any(missing_data) else None
