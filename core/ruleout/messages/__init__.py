"""All messages between services. A message is published on the subject `ruleout.<topic>.<key>`."""

from collections.abc import Iterable
from enum import StrEnum
from typing import Any, ClassVar

from pydantic import Field, computed_field
from pydantic_core import from_json

from ruleout.model.alert import Alert, Name, OptionalTime
from ruleout.model.analyst import Analyst
from ruleout.model.base import FrozenModel, UtcDatetime
from ruleout.model.consultation import ExpertResult
from ruleout.model.context import IncidentContext
from ruleout.model.evidence import BlindSpot, Observation
from ruleout.model.feedback import Feedback
from ruleout.model.hypothesis import Candidate, Cause, Hypothesis
from ruleout.model.incident import Mode, Scope
from ruleout.model.lesson import Precedent
from ruleout.model.signals import Signal
from ruleout.model.steering import Choice
from ruleout.model.user_actions import UserAction
from ruleout.model.verdict import Result, Verdict

REASONER_POOL = "reasoner"
"""The agent pool that runs the orient and disprove stages. Every analyst has a pool under its own name."""
EXPERT_POOL = "expert"
"""The agent pool that calls language models."""

MESSAGE_TYPES: dict[str, type["Message"]] = {}


class Stage(StrEnum):
    OBSERVE = "observe"
    ORIENT = "orient"
    DECIDE = "decide"
    DISPROVE = "disprove"
    CONCLUDE = "conclude"
    CONSULT = "consult"
    VOTE = "vote"


class Message(FrozenModel, validate_by_name=True):
    topic: ClassVar[str]

    version: int = 1
    investigation: str
    trace: str | None = Field(default=None, exclude_if=lambda value: value is None)
    """A W3C `traceparent`, where tracing is on."""

    def __init_subclass__(cls, topic: str | None = None, **options: Any) -> None:
        super().__init_subclass__(**options)
        if topic:
            cls.topic = topic
            MESSAGE_TYPES[cls.__name__] = cls

    @computed_field  # type: ignore[prop-decorator]
    @property
    def type(self) -> str:
        return self.__class__.__name__

    @property
    def key(self) -> str:
        return self.investigation

    @property
    def subject(self) -> str:
        return f"ruleout.{self.topic}.{self.key}"


def decode_message(body: str | bytes) -> Message:
    """Parse `body`, the output of `model_dump_json`. Raise ValueError unless it is a known message."""
    fields = from_json(body)
    name = fields.get("type") if isinstance(fields, dict) else None
    if not isinstance(name, str) or name not in MESSAGE_TYPES:
        raise ValueError(f"unknown message type {name!r}")
    return MESSAGE_TYPES[name].model_validate(fields)


# Alerts


class AlertReceived(Message, topic="alerts"):
    """The public entry point for alerts. Grouping assigns each alert to an investigation."""

    investigation: str = ""
    alerts: tuple[Alert, ...]
    unlisted: int = 0
    """The count of alerts that the sender omitted from this notification."""
    at: OptionalTime = None
    """The time of receipt, which is the default for an alert's missing timestamps."""
    sender: Name = "bus"

    @property
    def key(self) -> str:
        return "received"


class AlertsGrouped(Message, topic="groups"):
    """The alerts of this investigation changed."""


# Requests from users and API clients


class OpenInvestigation(Message, topic="requests"):
    title: str
    scope: Scope
    mode: Mode = Mode.AUTO
    at: UtcDatetime


class Acted(Message, topic="decisions"):
    id: str
    by: str
    at: UtcDatetime
    act: UserAction
    snapshot: str | None = None
    """The id of the snapshot that stores supplied data."""


class Updated(Message, topic="updates"):
    """A user acted, or the investigation started waiting for a user. The result is in the store."""


class Cancel(Message, topic="decisions"):
    pass


class Interrupted(Message, topic="decisions"):
    """The command that was running the investigation exited."""


# Tasks that the orchestrator dispatches, each followed by its reply


class StageMessage(Message):
    round: int = 1
    """Increments whenever a stage is re-entered. A reply carries the round of its task."""


class Observe(StageMessage, topic="tasks"):
    analyst: Analyst
    scope: Scope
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
    follow_ups: tuple[FollowUpRequest, ...] = ()
    context: IncidentContext | None = None
    """Set by the SRE and architect analysts."""
    blind_spots: tuple[BlindSpot, ...] = ()


def collect_precedents(reports: Iterable[Observed]) -> tuple[Precedent, ...]:
    return tuple(precedent for report in reports if report.context for precedent in report.context.precedents)


class ReasonerTask(StageMessage):
    scope: Scope

    @property
    def key(self) -> str:
        return REASONER_POOL


class ProposeHypotheses(ReasonerTask, topic="tasks"):
    triggers: tuple[tuple[str, Signal], ...] = Field(alias="leads")
    """The component and signal of each anomalous observation."""
    describe: bool = False
    """Whether to return descriptions of the candidates, for a user to choose from."""
    precedents: tuple[Precedent, ...] = ()


class HypothesesProposed(StageMessage, topic="hypotheses"):
    candidates: tuple[Candidate, ...]
    described: tuple[Choice, ...] = ()


class Shortlist(StageMessage, topic="scoring"):
    candidates: tuple[Candidate, ...]
    tested: tuple[Cause, ...] = ()
    previous_cause: Cause | None = Field(default=None, alias="remembered")
    """The confirmed cause of the most similar earlier incidents."""


class Shortlisted(StageMessage, topic="shortlists"):
    causes: tuple[Cause, ...]


class Disprove(ReasonerTask, topic="tasks"):
    cause: Cause


class Tested(StageMessage, topic="disproofs"):
    hypothesis: Hypothesis


class Conclude(StageMessage, topic="scoring"):
    scope: Scope
    reports: tuple[Observed, ...] = ()
    candidates: tuple[Candidate, ...] = ()
    hypotheses: tuple[Hypothesis, ...] = ()
    requested_causes: tuple[Cause, ...] = Field(default=(), alias="asked")
    """Causes that users requested, which the verdict includes regardless of their probability."""
    blind_spots: tuple[BlindSpot, ...] = ()

    @property
    def all_candidates(self) -> tuple[Candidate, ...]:
        """Every candidate, replaced by its hypothesis if it was tested."""
        return tuple({candidate.key: candidate for candidate in (*self.candidates, *self.hypotheses)}.values())


class Scored(StageMessage, topic="scores"):
    verdict: Verdict
    violations: tuple[str, ...] = ()
    """Protocol violations. A verdict with any is rejected."""
    experts: tuple[str, ...] = ()
    """The experts to consult after the verdict is published."""


class Consult(StageMessage, topic="tasks"):
    expert: str
    scope: Scope
    verdict: Verdict

    @property
    def key(self) -> str:
        return EXPERT_POOL


class Consulted(StageMessage, topic="hypotheses"):
    expert_result: ExpertResult = Field(alias="testimony")


class Vote(StageMessage, topic="votes"):
    """Uses a topic other than `scoring`, so that waiting for a model never delays a rule-based verdict."""

    scope: Scope
    verdict: Verdict
    expert_results: tuple[ExpertResult, ...] = Field(alias="testimonies")


class Voted(StageMessage, topic="scores"):
    verdict: Verdict


class DeadlinePassed(StageMessage, topic="deadlines"):
    stage: Stage


class TaskFailed(StageMessage, topic="deadlines"):
    """Replaces the reply of a failed task, so that the stage does not wait for its deadline."""

    stage: Stage
    cause: Cause | None = None
    """The hypothesis, if the task was to disprove one."""


# Completion


class Finished(Message, topic="verdicts"):
    """The investigation concluded, failed or was cancelled. It is sent again at the end of each revision."""

    result: Result


# Feedback events. Each announces a change that is already stored.


class FeedbackGiven(Message, topic="feedback"):
    feedback: Feedback


class LessonForgotten(Message, topic="feedback"):
    pass
