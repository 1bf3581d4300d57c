"""The accuracy of verdicts against their labels: the JSON that `ruleout eval` prints."""

from collections.abc import Iterable
from itertools import groupby
from statistics import fmean

from ruleout.model.base import FrozenModel
from ruleout.model.label import Label
from ruleout.model.verdict import Suspect

RELIABILITY_BIN_COUNT = 5


class CaseResult(FrozenModel):
    suite: str
    label: Label
    first: Suspect | None
    place: int | None
    """The 1-based rank of the labelled component among the suspects."""
    joint: bool
    named_a_cause: bool
    reason: str
    """Why the top suspect ranked first."""
    rebuttal: str | None
    """The evidence against the labelled component, if it was tested."""
    seconds: float


class ReliabilityBin(FrozenModel):
    low: float
    high: float
    cases: int
    probability: float
    hit_rate: float


def compute_reliability_bins(predictions: Iterable[tuple[float, bool]]) -> tuple[ReliabilityBin, ...]:
    """Group `predictions`, pairs of probability and correctness, into equal-width bins. Empty bins are omitted."""
    groups = groupby(
        sorted(predictions),
        lambda prediction: min(int(prediction[0] * RELIABILITY_BIN_COUNT), RELIABILITY_BIN_COUNT - 1),
    )
    return tuple(
        ReliabilityBin(
            low=bin_index / RELIABILITY_BIN_COUNT,
            high=(bin_index + 1) / RELIABILITY_BIN_COUNT,
            cases=len(group),
            probability=round(fmean(probability for probability, _ in group), 4),
            hit_rate=round(fmean(is_correct for _, is_correct in group), 4),
        )
        for bin_index, group in ((bin_index, list(group)) for bin_index, group in groups)
    )


class EvaluationMetrics(FrozenModel):
    """Aggregate metrics. A metric is None if no case applies to it."""

    cases: int
    faulty: int
    top1: float | None
    top3: float | None
    joint: float | None
    sure: float | None
    sure_and_right: float | None
    calibration_error: float | None
    quiet_sure: float | None
    quiet_root_cause: float | None
    median_seconds: float


class ExpertMetrics(FrozenModel):
    cases: int
    passed: float
    """The fraction of answers that passed validation."""
    right: float
    """The fraction of answers that passed validation and named the labelled component."""
    median_input_tokens: float
    dollars: float


class Evaluation(FrozenModel):
    overall: EvaluationMetrics
    suites: dict[str, EvaluationMetrics]
    faults: dict[str, EvaluationMetrics]
    reliability: tuple[ReliabilityBin, ...]
    misses: tuple[CaseResult, ...]
    experts: dict[str, ExpertMetrics] = {}  # noqa: RUF012  (pydantic copies defaults)


class LearningCaseResult(FrozenModel):
    """The result of one case, replayed after feedback on the preceding cases."""

    without: CaseResult
    with_lessons: CaseResult
    late: bool
    """Whether the case is in the second half of its ordering."""
    seen_before: bool
    recalled: bool
    """Whether an earlier case of the same fault was among the three most similar."""


class ErrorCounts(FrozenModel):
    """Counts of cases whose top suspect was not the labelled component."""

    cases: int
    without: int
    with_lessons: int


class LearningGains(FrozenModel):
    all: ErrorCounts
    second_half: ErrorCounts
    new_faults: ErrorCounts
    repeats: int
    recalled: int
    without: EvaluationMetrics
    with_lessons: EvaluationMetrics


class LearningEvaluation(FrozenModel):
    """The JSON that `ruleout eval --learn` prints. Counts are summed over all case orderings."""

    overall: LearningGains
    suites: dict[str, LearningGains]
