"""Runs the highest-weighted follow-up requests of analysts before any hypothesis is proposed."""

from dataclasses import replace

from ruleout_orchestrator.workflow import stages
from ruleout_orchestrator.workflow.stages import Transition
from ruleout_orchestrator.workflow.state import InvestigationState

MAX_FOLLOW_UP_ROUNDS = 2
MAX_COMPONENTS_PER_ROUND = 8


def start_follow_up(state: InvestigationState) -> Transition | None:
    """Observe again with the components that the reports request. Return None if there is nothing to add."""
    batches = state.scope.follow_ups
    requests = sorted(
        (request for report in state.reports for request in report.follow_ups), key=lambda request: -request.weight
    )
    new_components = [
        request.component for request in requests if not any(request.component in batch for batch in batches)
    ]
    batch = tuple(sorted(list(dict.fromkeys(new_components))[:MAX_COMPONENTS_PER_ROUND]))
    # Each attempt in which every hypothesis is disproved allows one more round.
    if not batch or len(batches) >= MAX_FOLLOW_UP_ROUNDS + state.attempt - 1:
        return None
    state = replace(state, scope=state.scope.model_copy(update={"follow_ups": (*batches, batch)}))
    return stages.repeat_analysis(state)
