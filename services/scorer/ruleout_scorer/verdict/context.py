"""Apply the reports of the SRE and architect analysts to the shortlist and the verdict."""

from collections.abc import Collection, Sequence

from ruleout.messages import Conclude, collect_precedents
from ruleout.model.context import SimilarIncident
from ruleout.model.hypothesis import LEARNED_TERMS, Candidate, Cause, ScoreTerm
from ruleout.model.verdict import Suspect, Verdict
from ruleout_scorer.ranking.model import get_component_probabilities, rank_without_lessons
from ruleout_scorer.ranking.shortlist import MAX_HYPOTHESIS_COUNT
from ruleout_scorer.ranking.weights import Weights
from ruleout_scorer.verdict.builder import MAX_SUSPECT_COUNT

MAX_SIMILAR_INCIDENT_COUNT = 5
MAX_PASSAGE_COUNT = 8
SAME_CAUSE_BONUS = 0.5
"""Added to a past incident's similarity for ordering, scaled by the probability that its cause has recurred."""


def add_previous_cause(
    shortlist: list[Cause],
    previous_cause: Cause | None,
    candidates: Sequence[Candidate],
    tested_causes: Collection[Cause],
) -> list[Cause]:
    """Return `shortlist` with `previous_cause` included, even if unlikely, since readers will ask about it first."""
    if (
        tested_causes
        or previous_cause is None
        or previous_cause in shortlist
        or all(candidate.key != previous_cause.key for candidate in candidates)
    ):
        return shortlist
    retained_causes = shortlist[: MAX_HYPOTHESIS_COUNT - 1]
    if len({cause.mechanism.category for cause in (*retained_causes, previous_cause)}) == 1:
        retained_causes = (
            [*retained_causes[: MAX_HYPOTHESIS_COUNT - 2], *shortlist[MAX_HYPOTHESIS_COUNT - 1 :]]
            if len(shortlist) == MAX_HYPOTHESIS_COUNT
            else retained_causes
        )
    return [*retained_causes, previous_cause]


def apply_priors(task: Conclude, weights: Weights) -> Conclude:
    """Return `task` with the terms from lessons added to its candidates and hypotheses.

    Checks recompute a hypothesis's terms, without those that lessons gave the candidate. A past false negative gains in
    proportion to the current probability of the components that were suspected instead of it.
    """
    precedents = collect_precedents(task.reports)
    if not precedents:
        return task
    evidence_probabilities = get_component_probabilities(rank_without_lessons(task.all_candidates, weights))
    false_negative_scores = {
        precedent.component: round(
            min(
                1,
                sum(
                    fraction * evidence_probabilities.get(component, 0)
                    for component, fraction in precedent.instead_of.items()
                ),
            ),
            4,
        )
        for precedent in precedents
    }
    priors = {
        candidate.key: {term: candidate.terms[term] for term in LEARNED_TERMS if term in candidate.terms}
        for candidate in task.candidates
    }

    def add_prior_terms(candidate: Candidate) -> Candidate:
        terms = priors.get(candidate.key, {}) | {
            ScoreTerm.PAST_FALSE_NEGATIVE: false_negative_scores.get(candidate.component, 0)
        }
        prior_terms = {
            term: value
            for term, value in terms.items()
            if value and (term is ScoreTerm.PAST_FALSE_POSITIVE or not candidate.is_refuted)
        }
        return candidate.model_copy(update={"terms": candidate.terms | prior_terms}) if prior_terms else candidate

    return task.model_copy(
        update={
            "candidates": tuple(map(add_prior_terms, task.candidates)),
            "hypotheses": tuple(map(add_prior_terms, task.hypotheses)),
        }
    )


def attach_context(verdict: Verdict, task: Conclude, weights: Weights) -> Verdict:
    contexts = [report.context for report in task.reports if report.context]
    cause, probabilities = verdict.root_cause, {suspect.component: suspect.probability for suspect in verdict.suspects}

    def compute_relevance(incident: SimilarIncident) -> float:
        return (incident.similarity or 0) + SAME_CAUSE_BONUS * probabilities.get(incident.component or "", 0)

    steps = next((hypothesis.runbook for hypothesis in task.hypotheses if cause and hypothesis.key == cause.key), ())
    sections = {(step.source, step.title, step.link) for step in steps}
    passages = (
        passage
        for context in contexts
        for passage in context.passages
        if (passage.source, passage.title, passage.link) not in sections
    )
    radii = (
        radius
        for context in contexts
        for radius in context.blast_radii
        if cause and radius.component == cause.component
    )
    similar = sorted(
        (incident for context in contexts for incident in context.similar), key=compute_relevance, reverse=True
    )
    return verdict.model_copy(
        update={
            "similar": tuple(similar[:MAX_SIMILAR_INCIDENT_COUNT]),
            "knowledge": (*steps, *passages)[:MAX_PASSAGE_COUNT],
            "blast_radius": next(radii, None),
            "without_lessons": _rank_suspects_without_lessons(task, weights),
        }
    )


def _rank_suspects_without_lessons(task: Conclude, weights: Weights) -> tuple[Suspect, ...]:
    has_no_learned_terms = all(
        LEARNED_TERMS.isdisjoint(candidate.terms) for candidate in (*task.candidates, *task.hypotheses)
    )
    if has_no_learned_terms and not any(precedent.hidden for precedent in collect_precedents(task.reports)):
        return ()
    suspects: dict[str, Suspect] = {}
    for entry in sorted(
        rank_without_lessons(task.all_candidates, weights), key=lambda entry: -entry.component_probability
    ):
        if (component := entry.candidate.component) not in suspects and len(suspects) < MAX_SUSPECT_COUNT:
            probability = round(entry.component_probability, 4)
            suspects[component] = Suspect(
                component=component, mechanism=entry.candidate.mechanism, probability=probability
            )
    return tuple(suspects.values())
