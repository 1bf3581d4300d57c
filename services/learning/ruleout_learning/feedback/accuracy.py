"""Compute the accuracy of verdicts, analysts, experts and checks against confirmed feedback."""

from collections.abc import Iterable, Sequence
from statistics import fmean
from typing import NamedTuple

from ruleout.model.accuracy import AccuracyReport, AccuracyStats, CheckStats, MissedClue
from ruleout.model.evaluation import compute_reliability_bins
from ruleout.model.feedback import Feedback, Judgement
from ruleout_learning.feedback.patterns import group_by
from ruleout_learning.feedback.record import Claim, FeedbackRecord, matches_claim, normalize_text

MIN_ACCURACY = 0.6
MIN_MECHANISM_CASE_COUNT = 3
MAX_CLUE_COUNT = 20


class GradedClaim(NamedTuple):
    name: str
    confidence: float | None
    """None if the claim stated no confidence."""
    is_correct: bool


def compute_accuracy_statistics(records: Sequence[FeedbackRecord]) -> AccuracyReport:
    judged_records = [(record, decision) for record in records if (decision := record.decision)]
    confirmed_records = [
        (record, decision) for record, decision in judged_records if decision.judgement is not Judgement.WRONG
    ]
    mechanism_tallies = _build_tallies(
        _evaluate_verdict(decision.cause.mechanism, record, decision)
        for record, decision in confirmed_records
        if decision.cause
    )
    ratings = {
        (record.id, feedback.by, aspect): rating
        for record in records
        for feedback in record.feedback
        for aspect, rating in feedback.ratings.items()
    }
    return AccuracyReport(
        reviewed=len(records),
        overall=compute_overall_accuracy(records),
        mechanisms=_build_tallies(
            _evaluate_verdict(str(record.verdict.mechanism), record, decision)
            for record, decision in judged_records
            if record.verdict
        ),
        analysts=_build_tallies(
            _evaluate_claim(claim, decision) for record, decision in confirmed_records for claim in record.analysts
        ),
        experts=_build_tallies(
            _evaluate_claim(claim, decision) for record, decision in confirmed_records for claim in record.experts
        ),
        checks=_summarize_checks(confirmed_records),
        weak_kinds=tuple(
            tally
            for tally in mechanism_tallies
            if tally.cases >= MIN_MECHANISM_CASE_COUNT and tally.right < MIN_ACCURACY * tally.cases
        ),
        missed_clues=_count_missed_clues(records),
        ratings={
            aspect: round(fmean(ratings[key] for key in keys), 2)
            for aspect, keys in group_by(ratings, lambda key: key[2]).items()
        },
    )


def compute_overall_accuracy(records: Iterable[FeedbackRecord]) -> AccuracyStats:
    return _build_tally(
        "all", [_evaluate_verdict("all", record, decision) for record in records if (decision := record.decision)]
    )


def _evaluate_verdict(name: str, record: FeedbackRecord, decision: Feedback) -> GradedClaim:
    if record.verdict is None:
        return GradedClaim(name, None, decision.judgement is Judgement.FALSE_ALARM)
    return GradedClaim(name, record.verdict.confidence, decision.judgement is Judgement.RIGHT)


def _evaluate_claim(claim: Claim, decision: Feedback) -> GradedClaim:
    return GradedClaim(claim.by, claim.confidence, matches_claim(claim, decision.component, decision.mechanism))


def _build_tallies(grades: Iterable[GradedClaim]) -> tuple[AccuracyStats, ...]:
    tallies = (_build_tally(name, group) for name, group in group_by(grades, lambda grade: grade.name).items())
    return tuple(sorted(tallies, key=lambda tally: (-tally.cases, tally.name)))


def _build_tally(name: str, grades: Sequence[GradedClaim]) -> AccuracyStats:
    correct_count = sum(grade.is_correct for grade in grades)
    return AccuracyStats(
        name=name,
        cases=len(grades),
        right=correct_count,
        accuracy=round(correct_count / len(grades), 4) if grades else None,
        reliability=compute_reliability_bins(
            (grade.confidence, grade.is_correct) for grade in grades if grade.confidence is not None
        ),
    )


def _summarize_checks(confirmed_records: Sequence[tuple[FeedbackRecord, Feedback]]) -> tuple[CheckStats, ...]:
    outcomes = ((outcome, decision) for record, decision in confirmed_records for outcome in record.trials)
    check_records = (
        CheckStats(
            prediction=prediction,
            ran=len(group),
            settled=sum(outcome.refuted and outcome.component != decision.component for outcome, decision in group),
            misled=sum(
                outcome.refuted and outcome.key == (decision.component, decision.mechanism)
                for outcome, decision in group
            ),
        )
        for prediction, group in group_by(outcomes, lambda pair: pair[0].prediction).items()
    )
    return tuple(sorted(check_records, key=lambda record: (-record.settled, -record.ran, record.prediction)))


def _count_missed_clues(records: Sequence[FeedbackRecord]) -> tuple[MissedClue, ...]:
    """Return the most frequently missed clues. A clue counts once per incident, however many users reported it."""
    unique_clues = {
        (record.id, normalize_text(clue)): clue
        for record in records
        for feedback in record.feedback
        for clue in feedback.missed_clues
        if clue
    }
    clues = (
        MissedClue(text=group[0], count=len(group))
        for group in group_by(unique_clues.values(), normalize_text).values()
    )
    return tuple(sorted(clues, key=lambda clue: (-clue.count, clue.text))[:MAX_CLUE_COUNT])
