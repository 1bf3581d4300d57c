"""The answers of language-model experts, their validation results and their cost."""

from enum import StrEnum

from ruleout.model.base import FrozenModel
from ruleout.model.evidence import Evidence
from ruleout.model.hypothesis import Cause, Check, Hypothesis, Statement


class LlmUsage(FrozenModel):
    calls: int = 0
    cached: int = 0
    """The count of `calls` that were served from the cache at no cost."""
    input_tokens: int = 0
    output_tokens: int = 0
    dollars: float = 0.0
    unpriced: int = 0
    """The count of `calls` to models without a known price, which `dollars` excludes."""

    def __add__(self, other: "LlmUsage") -> "LlmUsage":
        return LlmUsage(
            **{name: round(getattr(self, name) + getattr(other, name), 9) for name in LlmUsage.model_fields}
        )

    @property
    def tokens(self) -> int:
        return self.input_tokens + self.output_tokens


class Cost(LlmUsage):
    agents: dict[str, LlmUsage] = {}  # noqa: RUF012  (pydantic copies defaults)


class RemediationType(StrEnum):
    """The category of a remediation, independent of its text."""

    ROLL_BACK = "roll_back"
    RESTART = "restart"
    SCALE = "scale"
    RECONFIGURE = "reconfigure"
    FAIL_OVER = "fail_over"
    FIX_CODE = "fix_code"
    ESCALATE = "escalate"
    INVESTIGATE = "investigate"


class Fix(FrozenModel):
    """A remediation for a user to apply. Ruleout never runs it."""

    text: str
    command: str | None = None


class AuditedFix(Fix):
    syntax: float
    safety: float
    relevance: float | None
    """A model's uncalibrated rating. None if the judge failed or was not needed."""
    score: float
    faults: tuple[str, ...]
    """The reasons why the audit rejected the fix."""


class ExpertAnswer(FrozenModel):
    expert: str
    model: str = ""
    passed: bool = False
    """Whether every claim in the answer was verified against evidence."""
    cause: Cause | None = None
    """None if the expert found no cause, or if no answer passed validation."""
    move: RemediationType | None = None
    explanation: Statement | None = None
    proof: tuple[str, ...] = ()
    """Ids of evidence that the rule-based verdict lacked and that the rules classify as a fault of the component."""
    stated_confidence: float | None = None
    """The model's self-reported confidence. It is uncalibrated and does not affect the vote."""
    weight: float = 0.0
    """This answer's share of the vote."""
    rounds: int = 0
    problems: tuple[str, ...] = ()
    """The reasons why validation failed."""


class ProbeResult(Cause):
    """The results of a sub-agent's tool calls for one hypothesis."""

    checks: tuple[Check, ...]


class ExpertResult(FrozenModel):
    """One expert's input to the vote."""

    answer: ExpertAnswer
    hypothesis: Hypothesis | None = None
    """The result of running the checks on the answer's cause."""
    fix: Fix | None = None
    probed: tuple[ProbeResult, ...] = ()
    evidence: tuple[Evidence, ...] = ()
    """The cited evidence that the verdict does not contain."""


class Alternative(Cause):
    move: RemediationType | None
    experts: tuple[str, ...]
    weight: float


class Consultation(FrozenModel):
    awaited: tuple[str, ...] = ()
    """The experts whose answers are pending. Empty once the answers are in the verdict."""
    note: str
    """One sentence on how the experts affected the verdict."""
    answers: tuple[ExpertAnswer, ...] = ()
    """Validated answers first, in descending order of weight."""
    alternatives: tuple[Alternative, ...] = ()
    """Validated answers that differ from the verdict or from the selected action."""
    explanation: Statement | None = None
    actions: tuple[AuditedFix, ...] = ()
    rejected_actions: tuple[AuditedFix, ...] = ()
    """Retained for audit. Never display these as advice."""
    open_questions: tuple[str, ...] = ()


class QuestionAnswer(FrozenModel):
    """The answer to a question about a verdict."""

    question: str
    answer: str
    evidence: tuple[Evidence, ...] = ()
    model: str | None = None
    """None if the answer was generated without a model."""
    note: str | None = None
    """The reason why no model's answer was used."""
