"""Evaluates each verdict and summarizes the run."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from lab.live.cases import LiveCase
from ruleout.model.verdict import Result, Status

MIN_PASS_FRACTION = 0.85
TARGET_P95_SECONDS = 3.0
_ROW_FORMAT = "{:<18} {:<13} {:<28} {:<34} {:>7}  {}"
TABLE_HEADER = _ROW_FORMAT.format("Fault", "Alert", "Expected", "Verdict", "Seconds", "").rstrip()
_NO_CAUSE = "no root cause"


@dataclass(frozen=True)
class CaseOutcome:
    case: LiveCase
    result: Result | None = None
    seconds: float | None = None
    """Time from the webhook's arrival until a client received the verdict."""
    missing_reason: str = ""
    """The reason that `result` is None."""

    @property
    def is_correct(self) -> bool:
        if self.result is None or self.result.status is not Status.CONCLUDED:
            return False
        cause = self.result.root_cause
        return (cause.key if cause else None) == self.case.expected

    @property
    def verdict(self) -> str:
        if self.result is None:
            return self.missing_reason
        if cause := self.result.root_cause:
            return f"{cause.component} {cause.mechanism} {cause.confidence:.0%}"
        return _NO_CAUSE if self.result.status is Status.CONCLUDED else self.result.status


def format_row(outcome: CaseOutcome) -> str:
    return _ROW_FORMAT.format(
        outcome.case.fault,
        outcome.result.title.partition(":")[0] if outcome.result else "",
        " ".join(outcome.case.expected or [_NO_CAUSE]),
        outcome.verdict,
        "" if outcome.seconds is None else f"{outcome.seconds:.2f}",
        "right" if outcome.is_correct else "WRONG",
    )


def has_passed(outcomes: Sequence[CaseOutcome]) -> bool:
    return sum(outcome.is_correct for outcome in outcomes) >= MIN_PASS_FRACTION * len(outcomes)


def format_summary(outcomes: Sequence[CaseOutcome]) -> str:
    correct_count = sum(outcome.is_correct for outcome in outcomes)
    lines = [
        (
            f"\n{correct_count} of {len(outcomes)} right ({correct_count / len(outcomes):.0%}); "
            f"{MIN_PASS_FRACTION:.0%} passes"
        )
    ]
    if seconds := [outcome.seconds for outcome in outcomes if outcome.seconds is not None]:
        median, p95 = np.percentile(seconds, [50, 95])
        target_text = f"{'under' if p95 < TARGET_P95_SECONDS else 'OVER'} the target of {TARGET_P95_SECONDS:g} s"
        lines.append(f"Webhook to verdict: median {median:.2f} s, p95 {p95:.2f} s, {target_text}")
    return "\n".join(lines)
