from random import Random

import pytest

from ruleout.model.evaluation import CaseResult
from ruleout.model.hypothesis import Candidate, ScoreTerm
from ruleout.model.label import Label
from ruleout.model.verdict import Suspect
from ruleout_scorer.ranking.model import rank_candidates
from ruleout_scorer.ranking.weights import load_weights
from ruleout_scorer.training.fitting import PRIOR_WEIGHTS, TrainingExample, fit_weights
from ruleout_scorer.training.metrics import compute_metrics


def generate_coverage_examples(count, seed):
    rng = Random(seed)
    for number in range(count):
        terms = [
            {ScoreTerm.ANOMALY_SCORE: rng.random(), ScoreTerm.COVERAGE: rng.random(), ScoreTerm.IMPACT: 1}
            for _ in range(4)
        ]
        candidates = [
            Candidate(component=f"c{n}", mechanism="slow_code", terms=values) for n, values in enumerate(terms)
        ]
        true_component = max(candidates, key=lambda candidate: candidate.terms[ScoreTerm.COVERAGE]).component
        yield TrainingExample(
            f"suite{number % 5}", Label(case=str(number), component=true_component, fault="f"), candidates
        )


def test_fit_learns_deciding_term_and_weights_round_trip(tmp_path):
    def count_hits(weights):
        held_out = generate_coverage_examples(100, seed=2)
        return sum(
            rank_candidates(example.candidates, weights)[0].candidate.component == example.label.component
            for example in held_out
        )

    fitted_weights = fit_weights(list(generate_coverage_examples(200, seed=1)))
    (tmp_path / "weights.toml").write_text(fitted_weights.to_toml())

    assert count_hits(fitted_weights) > count_hits(PRIOR_WEIGHTS) + 20
    assert fitted_weights.terms[ScoreTerm.REFUTED] < 0
    assert load_weights(tmp_path / "weights.toml") == fitted_weights


def test_single_example_barely_changes_prior_weights():
    assert fit_weights(list(generate_coverage_examples(1, seed=1))).terms == pytest.approx(PRIOR_WEIGHTS.terms, abs=1)


def build_case_result(probability, true_rank, joint=False, is_faulty=True, has_root_cause=False):
    return CaseResult(
        suite="s",
        label=Label(case="c", component="a" if is_faulty else None, fault="f"),
        first=Suspect(component="x", mechanism="slow_code", probability=probability),
        place=true_rank,
        joint=joint,
        named_a_cause=has_root_cause,
        reason="",
        rebuttal=None,
        seconds=1,
    )


def test_metrics_match_manual_calculation():
    faulty_cases = [
        build_case_result(0.9, 1, joint=True),
        build_case_result(0.9, 3),
        build_case_result(0.5, 1),
        build_case_result(0.1, None),
    ]
    healthy_cases = [
        build_case_result(0.9, None, is_faulty=False, has_root_cause=True),
        build_case_result(0.1, None, is_faulty=False),
    ]

    metrics = compute_metrics(faulty_cases + healthy_cases)

    assert (metrics.top1, metrics.top3, metrics.joint, metrics.sure) == (0.5, 0.75, 0.25, 0.5)
    assert metrics.sure_and_right == pytest.approx(1 / 3, abs=1e-4)
    assert metrics.calibration_error == pytest.approx((3 * (0.9 - 1 / 3) + 0.5 + 2 * 0.1) / 6, abs=1e-3)
    assert (metrics.quiet_sure, metrics.quiet_root_cause) == (0.5, 0.5)
