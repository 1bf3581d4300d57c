"""Assign probability to causes that the evidence missed in similar incidents.

It is taken only from the probability of "none of these". No hypothesis's confidence changes, and such a suspect never
becomes the root cause.
"""

import math
from collections.abc import Sequence

from ruleout.model.lesson import Precedent
from ruleout.model.mechanisms import MechanismId
from ruleout.model.verdict import Suspect
from ruleout_scorer.ranking.model import RankedCandidate, get_component_probabilities

HistoryPriors = dict[str, tuple[MechanismId, float]]
"""By component: the mechanism that was missed most often, and the added probability."""


def compute_history_priors(precedents: Sequence[Precedent], ranking: Sequence[RankedCandidate]) -> HistoryPriors:
    probabilities = get_component_probabilities(ranking)
    unassigned_probability = max(0, 1 - math.fsum(probabilities.values()))
    return {
        precedent.component: (
            max(precedent.hidden, key=precedent.hidden.__getitem__),
            unassigned_probability * math.fsum(precedent.hidden.values()),
        )
        for precedent in precedents
        if precedent.hidden and precedent.component in probabilities
    }


def build_history_warnings(
    suspects: Sequence[Suspect], history_priors: HistoryPriors, ranking: Sequence[RankedCandidate]
) -> list[str]:
    """Return a warning if the top suspect's rank, or most of its probability, comes from `history_priors`."""
    probabilities = get_component_probabilities(ranking)
    return [
        f"{suspect.component} is the first suspect mainly because it caused similar incidents, unseen by the evidence"
        for suspect in suspects[:1]
        if suspect.component in history_priors
        and probabilities[suspect.component] < max(history_priors[suspect.component][1], *probabilities.values())
    ]
