"""Compare verdicts with and without lessons."""

from collections.abc import Sequence

from ruleout.model.evaluation import ErrorCounts, LearningCaseResult, LearningEvaluation, LearningGains
from ruleout_scorer.training.metrics import compute_metrics


def evaluate_learning(cases: Sequence[LearningCaseResult]) -> LearningEvaluation:
    suite_names = sorted({case.without.suite for case in cases})
    return LearningEvaluation(
        overall=_compute_gains(cases),
        suites={name: _compute_gains([case for case in cases if case.without.suite == name]) for name in suite_names},
    )


def _compute_gains(cases: Sequence[LearningCaseResult]) -> LearningGains:
    faulty_cases = [case for case in cases if case.without.label.component]
    return LearningGains(
        all=_count_errors(faulty_cases),
        second_half=_count_errors([case for case in faulty_cases if case.late]),
        new_faults=_count_errors([case for case in faulty_cases if not case.seen_before]),
        repeats=sum(case.seen_before for case in faulty_cases),
        recalled=sum(case.recalled for case in faulty_cases),
        without=compute_metrics([case.without for case in cases]),
        with_lessons=compute_metrics([case.with_lessons for case in cases]),
    )


def _count_errors(cases: Sequence[LearningCaseResult]) -> ErrorCounts:
    return ErrorCounts(
        cases=len(cases),
        without=sum(case.without.place != 1 for case in cases),
        with_lessons=sum(case.with_lessons.place != 1 for case in cases),
    )
