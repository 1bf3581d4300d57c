"""Select the subgraph of the call graph that is relevant to a verdict."""

from collections.abc import Iterable, Sequence
from itertools import pairwise

from ruleout.model.verdict import ScoredHypothesis

MAX_COMPONENT_COUNT = 14
"""Keeps the diagram readable. The causal chain is never truncated, even if it is longer."""
PADDED_COMPONENT_COUNT = 10
"""Components that are neither suspected nor affected are added only up to this total."""

CallEdge = tuple[str, str]


def select_relevant_calls(
    calls: Iterable[CallEdge], hypotheses: Sequence[ScoredHypothesis], affected_components: Sequence[str | None]
) -> tuple[CallEdge, ...]:
    """Return the calls between the most relevant components.

    The chains of `hypotheses` have priority, in order, then `affected_components`, then their neighbours.
    """
    edges = {*calls, *((caller, callee) for hypothesis in hypotheses for callee, caller in pairwise(hypothesis.chain))}
    graph_components = {name for call in edges for name in call}
    suspected_components = (
        name for hypothesis in hypotheses for name in (*reversed(hypothesis.chain), hypothesis.component)
    )
    names = [name for name in dict.fromkeys((*suspected_components, *affected_components)) if name in graph_components]
    rank_by_name = {name: rank for rank, name in enumerate(names)}
    sorted_edges = sorted(
        edges, key=lambda call: (min(rank_by_name.get(name, len(rank_by_name)) for name in call), call)
    )
    component_limit = max(
        min(len(names), MAX_COMPONENT_COUNT), PADDED_COMPONENT_COUNT, len(hypotheses[0].chain) if hypotheses else 0
    )
    selected_components = set(
        list(dict.fromkeys((*names, *(name for call in sorted_edges for name in call))))[:component_limit]
    )
    return tuple(sorted(call for call in edges if selected_components.issuperset(call)))
