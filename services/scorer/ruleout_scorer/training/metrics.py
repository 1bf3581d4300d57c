"""Evaluate verdicts against labels."""

from collections.abc import Callable, Iterable, Sequence
from itertools import groupby
from statistics import fmean, median

from ruleout.model.evaluation import CaseResult, Evaluation, EvaluationMetrics, ReliabilityBin, compute_reliability_bins
from ruleout.model.hypothesis import Outcome
from ruleout.model.label import Label
from ruleout.model.mechanisms import MechanismId
from ruleout.model.verdict import Result

HIGH_CONFIDENCE_THRESHOLD = 0.8


def evaluate_case(suite: str, label: Label, result: Result, seconds: float) -> CaseResult:
    top_suspect = next(iter(result.suspects), None)
    rank = next(
        (rank for rank, suspect in enumerate(result.suspects, 1) if label.matches_component(suspect.component)), None
    )
    top_hypothesis = next(
        (
            hypothesis
            for hypothesis in result.hypotheses
            if top_suspect and hypothesis.component == top_suspect.component
        ),
        None,
    )
    correct_hypotheses = [
        hypothesis
        for hypothesis in result.hypotheses
        if label.matches_component(hypothesis.component) and label.matches_mechanism(hypothesis.mechanism)
    ]
    cause = result.root_cause
    mechanisms = [top_suspect.mechanism] if top_suspect else []
    if cause and cause.trigger:
        mechanisms.append(MechanismId.BAD_RELEASE)
    return CaseResult(
        suite=suite,
        label=label,
        first=top_suspect,
        place=rank,
        joint=rank == 1 and any(map(label.matches_mechanism, mechanisms)),
        named_a_cause=cause is not None and cause.mechanism is not MechanismId.MONITORING_FAILURE,
        reason=top_hypothesis.detail if top_hypothesis else result.error or "nothing was suspected",
        rebuttal=next(
            (
                check.finding
                for hypothesis in correct_hypotheses
                for check in hypothesis.checks
                if check.outcome is Outcome.REFUTED
            ),
            None,
        ),
        seconds=round(seconds, 4),
    )


def evaluate_cases(cases: Sequence[CaseResult]) -> Evaluation:
    def compute_metrics_by(key: Callable[[CaseResult], str]) -> dict[str, EvaluationMetrics]:
        return {name: compute_metrics(list(group)) for name, group in groupby(sorted(cases, key=key), key)}

    return Evaluation(
        overall=compute_metrics(cases),
        suites=compute_metrics_by(lambda case: case.suite),
        faults=compute_metrics_by(lambda case: case.label.fault),
        reliability=_compute_reliability_bins(cases),
        misses=tuple(case for case in cases if (not case.joint if case.label.component else case.named_a_cause)),
    )


def compute_metrics(cases: Sequence[CaseResult]) -> EvaluationMetrics:
    """Return accuracy over the `cases` with a fault, and calibration over all of them.

    The top suspect of a false alarm counts as a miss.
    """
    faulty_cases = [case for case in cases if case.label.component]
    healthy_cases = [case for case in cases if not case.label.component]
    bins = _compute_reliability_bins(cases)
    return EvaluationMetrics(
        cases=len(cases),
        faulty=len(faulty_cases),
        top1=_compute_true_fraction(case.place == 1 for case in faulty_cases),
        top3=_compute_true_fraction(case.place is not None and case.place <= 3 for case in faulty_cases),
        joint=_compute_true_fraction(case.joint for case in faulty_cases),
        sure=_compute_true_fraction(_get_top_probability(case) >= HIGH_CONFIDENCE_THRESHOLD for case in faulty_cases),
        sure_and_right=_compute_true_fraction(
            case.place == 1 for case in cases if _get_top_probability(case) >= HIGH_CONFIDENCE_THRESHOLD
        ),
        calibration_error=round(
            sum(item.cases * abs(item.probability - item.hit_rate) for item in bins) / len(cases), 4
        ),
        quiet_sure=_compute_true_fraction(
            _get_top_probability(case) >= HIGH_CONFIDENCE_THRESHOLD for case in healthy_cases
        ),
        quiet_root_cause=_compute_true_fraction(case.named_a_cause for case in healthy_cases),
        median_seconds=round(median(case.seconds for case in cases), 4),
    )


def _compute_reliability_bins(cases: Sequence[CaseResult]) -> tuple[ReliabilityBin, ...]:
    return compute_reliability_bins((_get_top_probability(case), case.place == 1) for case in cases)


def _get_top_probability(case: CaseResult) -> float:
    return case.first.probability if case.first else 0.0


def _compute_true_fraction(outcomes: Iterable[bool]) -> float | None:
    values = list(outcomes)
    return round(fmean(values), 4) if values else None
