"""Select the few distinct hypotheses to test and report."""

from collections.abc import Collection, Sequence

from ruleout.model.hypothesis import Candidate, Cause
from ruleout.model.mechanisms import MechanismId
from ruleout_scorer.ranking.model import compute_salience, rank_candidates
from ruleout_scorer.ranking.weights import Weights

MIN_HYPOTHESIS_COUNT, MAX_HYPOTHESIS_COUNT = 3, 5
TOP_CANDIDATE_COUNT = 3
MIN_RELATIVE_PROBABILITY = 0.03
"""Minimum probability of a top candidate, as a fraction of the highest probability."""
DEFAULT_MECHANISMS = (MechanismId.BAD_RELEASE, MechanismId.TRAFFIC_SURGE, MechanismId.DEPENDENCY_DOWN)


def select_shortlist(
    candidates: Sequence[Candidate], tested_causes: Collection[Cause], weights: Weights
) -> list[Cause]:
    """Return the causes to test: the top candidates, then plausible alternatives that a reader would ask about."""
    tested_keys = {cause.key for cause in tested_causes}
    ranking = [entry for entry in rank_candidates(candidates, weights) if entry.candidate.key not in tested_keys]
    top_candidates = [
        entry.candidate for entry in ranking if entry.probability >= MIN_RELATIVE_PROBABILITY * ranking[0].probability
    ]
    if any(candidate.log_odds is not None for candidate in candidates):
        selected = [
            candidate for candidate in candidates if candidate.key not in tested_keys
        ]  # test all candidates of a playbook
    elif tested_keys:
        selected = [
            candidate for candidate in top_candidates if not candidate.is_refuted and not candidate.is_default_candidate
        ][:TOP_CANDIDATE_COUNT]
    else:
        selected = _add_competing_candidates(
            top_candidates[:TOP_CANDIDATE_COUNT], [entry.candidate for entry in ranking]
        )
    return [Cause(component=candidate.component, mechanism=candidate.mechanism) for candidate in selected]


def _add_competing_candidates(selected: list[Candidate], ranked_candidates: list[Candidate]) -> list[Candidate]:
    by_salience = sorted(ranked_candidates, key=lambda candidate: -compute_salience(candidate))
    selected_components = {candidate.component for candidate in selected}
    downstream_candidates = [
        candidate
        for candidate in by_salience
        if candidate.is_refuted
        and not candidate.is_default_candidate
        and candidate.component not in selected_components
    ][:1]
    default_matches = [
        next((candidate for candidate in by_salience if candidate.mechanism is mechanism), None)
        for mechanism in DEFAULT_MECHANISMS
    ]
    # Prefer a default candidate that has data to one that could not be checked.
    default_candidates = sorted(
        filter(None, default_matches), key=lambda candidate: (candidate.is_default_candidate, not candidate.is_refuted)
    )
    informative_candidates = [
        candidate
        for candidate in (*default_candidates, *by_salience)
        if candidate.is_refuted or not candidate.is_default_candidate
    ]
    selected_by_key = {
        candidate.key: candidate
        for candidate in (*selected, *downstream_candidates, *informative_candidates[: len(default_candidates)])
    }
    for candidate in ranked_candidates:
        if len(selected_by_key) < MIN_HYPOTHESIS_COUNT:
            selected_by_key[candidate.key] = candidate
    selected = list(selected_by_key.values())[:MAX_HYPOTHESIS_COUNT]
    if len({candidate.mechanism.category for candidate in selected}) == 1:
        other_category = [
            candidate
            for candidate in ranked_candidates
            if candidate.mechanism.category is not selected[0].mechanism.category
        ][:1]
        selected = selected[: MAX_HYPOTHESIS_COUNT - len(other_category)] + other_category
    return selected
