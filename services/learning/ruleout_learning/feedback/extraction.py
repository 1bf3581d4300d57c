"""Extract the data of a FeedbackRecord from an investigation's result and event log."""

import re
from collections.abc import Sequence

from ruleout.messages import HypothesesProposed, Message, Observed, collect_latest_reports
from ruleout.model.hypothesis import Candidate, Outcome
from ruleout.model.verdict import Result
from ruleout_learning.feedback.record import CheckOutcome, Claim, FeedbackRecord


def build_feedback_record(result: Result, events: Sequence[Message]) -> FeedbackRecord:
    reports = collect_latest_reports(events)
    components = {
        observation.component for report in reports for observation in report.observations if observation.component
    }
    components |= {
        *result.where.affected,
        *result.where.unaffected,
        *(candidate.component for candidate in get_latest_candidates(events)),
    }
    cause = result.root_cause
    return FeedbackRecord(
        id=result.id,
        title=result.title,
        description=result.incident.description,
        service=result.incident.service,
        at=result.created_at,
        signature=next(
            (report.context.signature for report in reports if report.context and report.context.signature), {}
        ),
        suspected={suspect.component: suspect.probability for suspect in result.without_lessons or result.suspects},
        components=tuple(sorted(components)),
        verdict=cause
        and Claim(by="verdict", component=cause.component, mechanism=cause.mechanism, confidence=cause.confidence),
        analysts=tuple(filter(None, map(_build_analyst_claim, reports))),
        experts=tuple(
            Claim(
                by=answer.expert,
                **dict(answer.cause),
                confidence=answer.stated_confidence and min(1, max(0, answer.stated_confidence)),
            )
            for answer in (result.consultation.answers if result.consultation else ())
            if answer.cause
        ),
        trials=tuple(
            CheckOutcome(
                component=hypothesis.component,
                mechanism=hypothesis.mechanism,
                prediction=_normalize_prediction(check.prediction, hypothesis.component),
                refuted=check.outcome is Outcome.REFUTED,
            )
            for hypothesis in result.hypotheses
            for check in hypothesis.checks
            if check.outcome is not Outcome.UNTESTED
        ),
    )


def get_latest_candidates(events: Sequence[Message]) -> tuple[Candidate, ...]:
    return next((event.candidates for event in reversed(events) if isinstance(event, HypothesesProposed)), ())


def _build_analyst_claim(report: Observed) -> Claim | None:
    strongest_observation = max(
        (observation for observation in report.observations if observation.component),
        key=lambda observation: observation.strength,
        default=None,
    )
    if strongest_observation is None or strongest_observation.component is None:
        return None
    return Claim(
        by=report.analyst, component=strongest_observation.component, confidence=strongest_observation.strength
    )


def _normalize_prediction(prediction: str, component: str) -> str:
    """Replace `component` in `prediction` with a placeholder, so that one check has the same text on all components."""
    text = re.sub(rf"(?<![\w-]){re.escape(component)}(?![\w-])", "the component", prediction)
    return text[:1].upper() + text[1:]
