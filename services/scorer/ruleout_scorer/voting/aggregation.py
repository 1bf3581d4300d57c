"""Aggregate expert answers: first by component and mechanism, then by remediation type."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from ruleout.model.accuracy import AccuracyStats
from ruleout.model.consultation import Alternative, ExpertAnswer, ExpertResult
from ruleout.model.hypothesis import Cause, Hypothesis
from ruleout.model.verdict import Verdict
from ruleout_scorer.training.metrics import HIGH_CONFIDENCE_THRESHOLD

CITATION_WEIGHT, MAX_CITATION_COUNT = 0.25, 4
PROOF_WEIGHT = 5.0
Z_SCORE = 1.96
"""An expert's accuracy is taken as the lower bound of its 95% confidence interval."""
MIN_EXPERT_ACCURACY = 0.5

AccuracyByExpert = Mapping[str, AccuracyStats]


@dataclass(frozen=True)
class ProposedRevision:
    """A cause that may revise the verdict."""

    hypothesis: Hypothesis
    vote_fraction: float


def assign_vote_weights(
    expert_results: Sequence[ExpertResult], accuracy_by_expert: AccuracyByExpert
) -> list[ExpertResult]:
    """Return `expert_results` with normalized vote weights: valid answers first, by descending weight."""
    weights = [
        _compute_vote_weight(result.answer, accuracy_by_expert.get(result.answer.expert)) for result in expert_results
    ]
    total = math.fsum(weights) or 1
    weighted_results = (
        result.model_copy(update={"answer": result.answer.model_copy(update={"weight": round(weight / total, 4)})})
        for result, weight in zip(expert_results, weights, strict=True)
    )
    return sorted(
        weighted_results, key=lambda result: (not result.answer.passed, -result.answer.weight, result.answer.expert)
    )


def select_revisions(
    verdict: Verdict, expert_results: Sequence[ExpertResult], accuracy_by_expert: AccuracyByExpert
) -> list[ProposedRevision]:
    """Return the causes that are allowed to revise `verdict`.

    Agreement between experts is not sufficient, since models read the same digest and make correlated errors.
    """
    accepted_hypotheses: dict[object, Hypothesis] = {}
    for result in expert_results:
        if result.hypothesis and _can_revise_verdict(
            result.answer, result.hypothesis, verdict, accuracy_by_expert.get(result.answer.expert)
        ):
            accepted_hypotheses.setdefault(result.hypothesis.key, result.hypothesis)
    return [
        ProposedRevision(
            hypothesis,
            math.fsum(
                result.answer.weight for result in expert_results if result.hypothesis and result.hypothesis.key == key
            ),
        )
        for key, hypothesis in accepted_hypotheses.items()
    ]


def find_alternatives(answers: Sequence[ExpertAnswer], cause: Cause | None) -> tuple[Alternative, ...]:
    """Return each group of `answers` except the winner, which is the highest-weighted remediation type for `cause`."""
    answer_groups = defaultdict(list)
    for answer in answers:
        if answer.cause:
            answer_groups[answer.cause, answer.move].append(answer)
    alternatives = [
        Alternative(
            **dict(group_cause),
            move=remediation_type,
            experts=tuple(answer.expert for answer in group),
            weight=round(math.fsum(answer.weight for answer in group), 4),
        )
        for (group_cause, remediation_type), group in answer_groups.items()
    ]
    alternatives.sort(key=lambda alternative: -alternative.weight)
    winner = next((alternative for alternative in alternatives if cause and alternative.key == cause.key), None)
    return tuple(alternative for alternative in alternatives if alternative is not winner)


def _compute_vote_weight(answer: ExpertAnswer, accuracy: AccuracyStats | None) -> float:
    if not (answer.cause and answer.explanation):
        return 0.0
    citation_count = min(len(answer.explanation.evidence), MAX_CITATION_COUNT)
    correct_count, case_count = (accuracy.right, accuracy.cases) if accuracy else (0, 0)
    return (
        (1 + CITATION_WEIGHT * citation_count + PROOF_WEIGHT * bool(answer.proof))
        * (correct_count + 1)
        / (case_count + 2)
    )


def _can_revise_verdict(answer: ExpertAnswer, cause: Cause, verdict: Verdict, accuracy: AccuracyStats | None) -> bool:
    top_suspect = verdict.suspects[0] if verdict.suspects else None
    if top_suspect and top_suspect.probability >= HIGH_CONFIDENCE_THRESHOLD and cause.key != top_suspect.key:
        return False
    if answer.proof:
        return True
    # The expert was shown the verdict, so its agreement is not independent evidence.
    disagrees = not verdict.root_cause or cause.key != verdict.root_cause.key
    return disagrees and _compute_accuracy_lower_bound(accuracy) > max(
        MIN_EXPERT_ACCURACY, top_suspect.probability if top_suspect else 0
    )


def _compute_accuracy_lower_bound(accuracy: AccuracyStats | None) -> float:
    """Return the lower bound of the Wilson score interval for `accuracy`."""
    if accuracy is None or not accuracy.cases:
        return 0.0
    correct_count, case_count = accuracy.right, accuracy.cases
    return (
        correct_count
        + Z_SCORE**2 / 2
        - Z_SCORE * math.sqrt(correct_count * (case_count - correct_count) / case_count + Z_SCORE**2 / 4)
    ) / (case_count + Z_SCORE**2)
