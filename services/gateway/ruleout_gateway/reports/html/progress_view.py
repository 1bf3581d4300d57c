"""Derive progress from the event log, because the stored result changes only at major transitions."""

from collections.abc import Sequence
from dataclasses import dataclass

from ruleout.messages import (
    Acted,
    AnalysisFailed,
    Correlated,
    DeadlinePassed,
    HypothesesProposed,
    Message,
    Observed,
    OpenInvestigation,
    Reanalyze,
    Scored,
    Shortlisted,
    Stage,
    TaskFailed,
    Tested,
)
from ruleout.model.analyst import Analyst
from ruleout.model.hypothesis import Outcome
from ruleout.model.incident import Mode
from ruleout.model.steering import AwaitedInput
from ruleout.model.user_actions import ChooseHypothesis, ExtendWindow, Resume, SuggestHypothesis, SupplyData
from ruleout.model.verdict import Result, Status
from ruleout.ports.event_store import LogEntry
from ruleout_gateway.reports.message_text import format_cause
from ruleout_gateway.reports.progress import describe_event

STAGE_DESCRIPTIONS = {
    Stage.OBSERVE: "The analysts are gathering evidence",
    Stage.ORIENT: "Proposing rival causes",
    Stage.DECIDE: "Choosing which causes to test",
    Stage.DISPROVE: "Trying to disprove each cause",
    Stage.CONCLUDE: "Weighing what survived",
}
DOMAIN_DESCRIPTIONS = {
    Analyst.APPLICATION: "errors, latency, logs and changes",
    Analyst.DATABASE: "queries, locks and connections",
    Analyst.NETWORK: "delay, loss, DNS and traffic",
    Analyst.INFRASTRUCTURE: "CPU, memory, disks and restarts",
    Analyst.DEPENDENCIES: "calls between services",
    Analyst.ARCHITECT: "blast radius and single points of failure",
    Analyst.SRE: "past incidents and runbooks",
}


@dataclass(frozen=True)
class StatusRow:
    name: str
    state: str
    note: str = ""


class ProgressView:
    def __init__(self, entries: Sequence[LogEntry], result: Result) -> None:
        self.version, self._result = len(entries), result
        self.log = [(entry.at, describe_event(entry.event)) for entry in entries]
        self._stage, self._round = Stage.OBSERVE, 0
        self._reports: dict[str, Observed] = {}
        self._hypothesis_rows: dict[tuple[str, str], StatusRow] = {}
        for entry in entries:
            self._apply_event(entry.event)
        if result.waiting_for:
            self._stage = Stage.DECIDE if result.waiting_for is AwaitedInput.CHOICE else Stage.DISPROVE
        self.uses_live_sources = any(
            isinstance(entry.event, OpenInvestigation) and not entry.event.scope.snapshot for entry in entries
        )
        verdict_at = next((entry.at for entry in entries if isinstance(entry.event, Scored)), None)
        self.seconds_to_verdict = verdict_at and (verdict_at - entries[0].at).total_seconds()

    @property
    def stage_description(self) -> str:
        return STAGE_DESCRIPTIONS[self._stage]

    @property
    def stages(self) -> dict[Stage, str]:
        if self._result.is_finished and not self._result.status.is_aborted:
            is_testing_skipped = self._result.mode is Mode.OBSERVE and not self._result.hypotheses
            return {
                stage: "ahead" if is_testing_skipped and stage not in (Stage.OBSERVE, Stage.CONCLUDE) else "done"
                for stage in STAGE_DESCRIPTIONS
            }
        current_index, current_state = (
            list(STAGE_DESCRIPTIONS).index(self._stage),
            "stopped" if self._result.status.is_aborted else "current",
        )
        return {
            stage: "done" if index < current_index else current_state if index == current_index else "ahead"
            for index, stage in enumerate(STAGE_DESCRIPTIONS)
        }

    @property
    def analysts(self) -> list[StatusRow]:
        is_observing = self._stage is Stage.OBSERVE and self._result.is_in_progress
        rows = [
            StatusRow(name, "working", f"Looking at {domain}")
            if is_observing
            else StatusRow(name, "silent", "Did not report")
            for name, domain in DOMAIN_DESCRIPTIONS.items()
        ]
        return list(
            (
                {item.name: item for item in rows}
                | {analyst: _build_analyst_row(item) for analyst, item in self._reports.items()}
            ).values()
        )

    @property
    def hypothesis_rows(self) -> list[StatusRow]:
        """The status of each hypothesis while the investigation is running. Afterwards the verdict shows them."""
        return list(self._hypothesis_rows.values()) if self._result.status is Status.RUNNING else []

    def _apply_event(self, event: Message) -> None:
        match event:
            case Observed() if self._stage is not Stage.DISPROVE or event.round > self._round:
                if event.round > self._round:
                    self._round, self._reports = event.round, {}
                self._reports[event.analyst] = event
                self._stage = Stage.ORIENT if self._reports.keys() >= DOMAIN_DESCRIPTIONS.keys() else Stage.OBSERVE
            case Correlated():
                self._reports |= {report.analyst: report for report in event.reports if report.analyst in self._reports}
            case DeadlinePassed(step=None) | TaskFailed(cause=None, step=None):
                self._stage = Stage.ORIENT if event.stage is Stage.OBSERVE else Stage.CONCLUDE
            case AnalysisFailed(will_retry=True):
                self._stage, self._reports, self._hypothesis_rows = Stage.OBSERVE, {}, {}
            case HypothesesProposed():
                self._stage = Stage.DECIDE
            case Shortlisted():
                self._stage = Stage.DISPROVE
                state = "untested" if self._result.mode is Mode.GUIDED else "testing"
                self._hypothesis_rows |= {cause.key: StatusRow(format_cause(cause), state) for cause in event.causes}
            case Tested(hypothesis=hypothesis):
                refutations = (
                    check.finding for check in hypothesis.checks if check.decisive and check.outcome is Outcome.REFUTED
                )
                self._hypothesis_rows[hypothesis.key] = StatusRow(
                    hypothesis.claim, hypothesis.fate, next(refutations, hypothesis.detail)
                )
                is_testing = any(row.state in ("testing", "untested") for row in self._hypothesis_rows.values())
                self._stage = Stage.DISPROVE if is_testing else Stage.CONCLUDE
            case Acted(act=SupplyData() | ExtendWindow()) | Reanalyze():
                self._stage, self._reports, self._hypothesis_rows = Stage.OBSERVE, {}, {}
            case Acted(act=ChooseHypothesis() | SuggestHypothesis() as user_action) if self._stage is not Stage.OBSERVE:
                self._stage, self._hypothesis_rows[user_action.cause.key] = (
                    Stage.DISPROVE,
                    StatusRow(format_cause(user_action.cause), "testing"),
                )
            case Acted(act=Resume()) if self._stage is not Stage.OBSERVE:
                self._stage = Stage.DISPROVE


def _build_analyst_row(report: Observed) -> StatusRow:
    anomalies = [observation for observation in report.observations if observation.component]
    if anomalies:
        strongest = max(anomalies, key=lambda observation: observation.strength)
        note = f"{len(anomalies)} abnormal, most of all {strongest.signal.label} on {strongest.component}"
    elif report.analyst is Analyst.ARCHITECT:
        note = "Traced who depends on each suspect"
    elif report.context:
        note = f"Similar incidents: {len(report.context.similar)}; runbook passages: {len(report.context.passages)}"
    else:
        note = "Nothing abnormal" if report.observations else "No data to look at"
    return StatusRow(report.analyst, "done", note)
