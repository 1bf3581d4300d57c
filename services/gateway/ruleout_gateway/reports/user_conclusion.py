"""The latest cause that a user stated in a review or in feedback. It takes precedence over the verdict."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from ruleout.model.feedback import Feedback, Judgement
from ruleout.model.hypothesis import Cause
from ruleout.model.user_actions import ReviewOutcome
from ruleout.model.verdict import Result


@dataclass(frozen=True)
class UserConclusion:
    by: str
    at: datetime
    cause: Cause | None
    """None if the user only rejected the verdict or reported a false alarm."""
    false_alarm: bool = False


def find_user_conclusion(result: Result, feedback: Sequence[Feedback]) -> UserConclusion | None:
    conclusions = [
        UserConclusion(entry.by, entry.at, entry.cause, entry.judgement is Judgement.FALSE_ALARM)
        for entry in feedback
        if entry.judgement
    ]
    # An acceptance or rejection applies to one revision, whereas a named cause applies to all.
    if (review := result.review) and (review.cause or review.revision == result.revision):
        accepted_cause = result.root_cause if review.decision is ReviewOutcome.ACCEPT else None
        conclusions.append(UserConclusion(review.by, review.at, review.cause or accepted_cause))
    return max(conclusions, key=lambda conclusion: conclusion.at, default=None)
