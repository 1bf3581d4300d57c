"""The tasks of the observe stage, each followed by its reply."""

from collections.abc import Iterable
from enum import StrEnum

from ruleout.messages.base import (
    EXTRACTOR_POOL,
    REASONER_POOL,
    Message,
    Stage,
    StageMessage,
)
from ruleout.model.analyst import Analyst
from ruleout.model.base import FrozenModel
from ruleout.model.context import IncidentContext
from ruleout.model.evidence import BlindSpot, BlindSpotKind, Observation
from ruleout.model.incident import Scope
from ruleout.model.lesson import Precedent
from ruleout.model.system import SystemSummary


class AnalysisStep(StrEnum):
    """The steps from data to an analysis. They run in the observe stage, and before tests that need further logs."""

    EXTRACT = "extract"
    ANALYZE = "analyze"
    CORRELATE = "correlate"


class HistoryRequest(FrozenModel):
    """The series to fetch from earlier days, to tell a seasonal change from an anomaly."""

    metrics: tuple[str, ...]
    components: tuple[str, ...]


class AnalysisParameters(FrozenModel):
    """What identifies an analysis, together with the scope."""

    history: HistoryRequest | None = None
    suspects: tuple[str, ...] = ()
    """Components under test whose logs are fetched from live sources."""
    failed_analysts: tuple[Analyst, ...] = ()
    """Domain analysts without findings. Checks that need their signals are untested."""


class AgentTask(StageMessage):
    scope: Scope
    parameters: AnalysisParameters = AnalysisParameters()


class ExtractFeatures(AgentTask, topic="tasks"):
    stage: Stage = Stage.OBSERVE

    @property
    def key(self) -> str:
        return EXTRACTOR_POOL


class FeaturesExtracted(StageMessage, topic="analysis"):
    pass


class Observe(AgentTask, topic="tasks"):
    analyst: Analyst
    attempt: int = 1
    """Increments when every hypothesis is disproved and the search is broadened."""

    @property
    def key(self) -> str:
        return self.analyst


class FollowUpRequest(FrozenModel):
    """An analyst's request that all analysts query a component whose data has not been fetched."""

    component: str
    reason: str
    weight: float


class Observed(StageMessage, topic="observations"):
    analyst: Analyst
    observations: tuple[Observation, ...] = ()
    examined: tuple[str, ...] = ()
    """Components for which the analyst had data and found no anomaly."""
    calls: tuple[tuple[str, str], ...] = ()
    """Caller and callee. Only the dependencies analyst reports them."""
    system: SystemSummary | None = None
    """Only the dependencies analyst reports it."""
    follow_ups: tuple[FollowUpRequest, ...] = ()
    context: IncidentContext | None = None
    """Set by the SRE and architect analysts."""
    blind_spots: tuple[BlindSpot, ...] = ()
    findings: str | None = None
    """The name of the blob with all of a domain analyst's measurements, which is written only in a cluster."""

    @property
    def is_failure(self) -> bool:
        """Whether this report replaces that of an analyst that failed."""
        return any(blind_spot.gap is BlindSpotKind.AGENT_UNAVAILABLE for blind_spot in self.blind_spots)


class Correlate(AgentTask, topic="tasks"):
    attempt: int = 1

    @property
    def key(self) -> str:
        return REASONER_POOL


class Correlated(StageMessage, topic="analysis"):
    reports: tuple[Observed, ...]
    """One report per domain, after the rules that need several domains. It supersedes the analyst's own."""
    history: HistoryRequest | None = None
    has_log_source: bool = False
    """Whether the logs of further components can be fetched."""


def collect_latest_reports(events: Iterable[Message]) -> list[Observed]:
    """Return the last report of each analyst in `events`, correlated if it was."""
    reports: dict[Analyst, Observed] = {}
    for event in events:
        if isinstance(event, Correlated):
            reports |= {report.analyst: report for report in event.reports}
        elif isinstance(event, Observed) and not (event.findings and event.analyst in reports):
            reports[event.analyst] = event
    return list(reports.values())


def collect_precedents(reports: Iterable[Observed]) -> tuple[Precedent, ...]:
    return tuple(precedent for report in reports if report.context for precedent in report.context.precedents)
