"""The verdict on one incident, the feedback on it, and the lesson derived from both."""

from datetime import datetime

from ruleout.errors import InputError
from ruleout.model.base import FrozenModel, UtcDatetime
from ruleout.model.feedback import Feedback, Judgement, NewFeedback
from ruleout.model.hypothesis import Cause
from ruleout.model.lesson import AttemptedFix, FalseAlarm, Lesson, Signature
from ruleout.model.mechanisms import MechanismId

MAX_FEEDBACK_COUNT = 200


class Claim(FrozenModel):
    """The cause that the verdict, an analyst or an expert named."""

    by: str
    component: str
    mechanism: MechanismId | None = None
    confidence: float | None


class CheckOutcome(Cause):
    """The outcome of one check of one hypothesis."""

    prediction: str
    refuted: bool


class FeedbackRecord(FrozenModel):
    """Contains all the data that learning needs, so that it remains usable after the investigation is deleted."""

    id: str
    title: str
    description: str | None = None
    service: str | None = None
    at: UtcDatetime
    signature: Signature = {}  # noqa: RUF012  (pydantic copies defaults)
    suspected: dict[str, float] = {}  # noqa: RUF012
    components: tuple[str, ...] = ()
    verdict: Claim | None = None
    analysts: tuple[Claim, ...] = ()
    experts: tuple[Claim, ...] = ()
    trials: tuple[CheckOutcome, ...] = ()
    feedback: tuple[Feedback, ...] = ()

    def add_feedback(self, new_feedback: NewFeedback, author: str, at: datetime) -> "FeedbackRecord":
        component = self._normalize_component_name(new_feedback.component) if new_feedback.component else None
        mechanism, judgement = new_feedback.mechanism, new_feedback.judgement
        if judgement is Judgement.RIGHT and self.verdict and component in (None, self.verdict.component):
            component, mechanism = self.verdict.component, mechanism or self.verdict.mechanism
        elif judgement is Judgement.RIGHT and not component:
            raise InputError("the verdict names no cause to confirm; name the true one, or call it a false alarm")
        if component:
            agrees = (
                self.verdict and matches_claim(self.verdict, component, mechanism) and judgement is not Judgement.WRONG
            )
            judgement = Judgement.RIGHT if agrees else Judgement.CORRECTED
        resolved_fields = {"component": component, "mechanism": mechanism, "judgement": judgement}
        feedback = Feedback(**(dict(new_feedback) | resolved_fields), by=author, at=at)
        if self.feedback and self.feedback[-1].model_copy(update={"at": at}) == feedback:
            return self
        if new_feedback.fix_worked is not None and not (new_feedback.fix or self.fixes):
            raise InputError("fix_worked requires a fix, and none was given or recorded")
        if len(self.feedback) >= MAX_FEEDBACK_COUNT:
            raise InputError(f"an investigation accepts at most {MAX_FEEDBACK_COUNT} feedback entries")
        return self.model_copy(update={"feedback": (*self.feedback, feedback)})

    @property
    def decision(self) -> Feedback | None:
        """The latest judgement. WRONG does not override CORRECTED, which implies it and also names the cause."""
        decision = None
        for feedback in self.feedback:
            is_corrected = decision is not None and decision.judgement is Judgement.CORRECTED
            if feedback.judgement and not (is_corrected and feedback.judgement is Judgement.WRONG):
                decision = feedback
        return decision

    @property
    def fixes(self) -> tuple[AttemptedFix, ...]:
        fixes: dict[str, AttemptedFix] = {}
        for feedback in self.feedback:
            if feedback.fix or (fixes and feedback.fix_worked is not None):
                key = normalize_text(feedback.fix) if feedback.fix else next(reversed(fixes))
                fix = fixes.pop(key, None) or AttemptedFix(text=feedback.fix or "", by=feedback.by)
                fixes[key] = (
                    fix if feedback.fix_worked is None else fix.model_copy(update={"worked": feedback.fix_worked})
                )
        return tuple(fixes.values())

    @property
    def lesson(self) -> Lesson | None:
        decision = self.decision
        if decision is None or decision.cause is None:
            return None
        newest_first = self.feedback[::-1]
        return Lesson(
            **dict(decision.cause),
            id=self.id,
            title=self.title,
            description=self.description,
            service=self.service,
            at=self.at,
            confirmed_by=decision.by,
            reason=next(
                (
                    feedback.reason
                    for feedback in newest_first
                    if feedback.reason and feedback.cause in (None, decision.cause)
                ),
                None,
            ),
            fixes=self.fixes,
            minutes_to_resolve=next(
                (minutes for feedback in newest_first if (minutes := feedback.minutes_to_resolve) is not None), None
            ),
            signature=self.signature,
            suspected=self.suspected,
        )

    @property
    def false_alarm(self) -> FalseAlarm | None:
        decision = self.decision
        is_false_alarm = decision is not None and decision.judgement is Judgement.FALSE_ALARM
        return FalseAlarm(service=self.service, at=self.at) if is_false_alarm else None

    def _normalize_component_name(self, name: str) -> str:
        """Return the one known component that equals `name` ignoring case, else `name`."""
        matches = [component for component in self.components if component.casefold() == name.casefold()]
        return matches[0] if len(matches) == 1 else name


def matches_claim(claim: Claim, component: str | None, mechanism: MechanismId | None) -> bool:
    """Return whether `claim` names `component` and `mechanism`. A missing mechanism on either side matches any."""
    return claim.component == component and (not claim.mechanism or mechanism in (None, claim.mechanism))


def normalize_text(text: str) -> str:
    """Return `text` with case, whitespace and final punctuation normalized, for use as a comparison key."""
    return " ".join(text.casefold().split()).rstrip(".!")
