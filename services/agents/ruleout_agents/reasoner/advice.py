"""Add data requirements, next steps and descriptions to hypotheses, for users who steer an investigation."""

from collections.abc import Iterable

from ruleout.model.hypothesis import Cause, Check, Hypothesis, HypothesisOutcome, Outcome
from ruleout.model.steering import Choice
from ruleout_agents.correlation.analysis import IncidentAnalysis
from ruleout_agents.features.query_client import InvestigationQueryClient
from ruleout_agents.model.findings_index import FindingsIndex
from ruleout_agents.reasoner.commands import CommandTarget
from ruleout_agents.reasoner.data_requirements import list_data_requirements
from ruleout_agents.reasoner.evaluation import evaluate_cause, is_unregistered_cause
from ruleout_agents.reasoner.live_evaluation import evaluate_hypothesis
from ruleout_agents.reasoner.next_steps import build_next_steps


async def evaluate_with_advice(
    analysis: IncidentAnalysis, client: InvestigationQueryClient, cause: Cause
) -> Hypothesis:
    hypothesis = await evaluate_hypothesis(analysis, client, cause)
    if is_unregistered_cause(hypothesis):
        hypothesis = _build_manual_hypothesis(cause)
    profile = analysis.system.get_profile(cause.component)
    target = CommandTarget(cause.component, client.scope, analysis.inventory, profile)
    # Next steps are added even if it is disproved, because a reviewer may override that outcome.
    requirements = (
        ()
        if hypothesis.fate is HypothesisOutcome.DISPROVED
        else list_data_requirements(hypothesis, analysis.findings, target)
    )
    return hypothesis.model_copy(update={"needs": requirements, "next_steps": build_next_steps(hypothesis, target)})


def describe_causes(findings: FindingsIndex, causes: Iterable[Cause]) -> tuple[Choice, ...]:
    return tuple(
        Choice(
            component=hypothesis.component,
            mechanism=hypothesis.mechanism,
            claim=hypothesis.claim,
            detail="A usual suspect: nothing points at it yet"
            if hypothesis.is_default_candidate
            else hypothesis.detail,
        )
        for hypothesis in (evaluate_cause(findings, cause) for cause in causes)
    )


def _build_manual_hypothesis(cause: Cause) -> Hypothesis:
    """Return a hypothesis with one manual check, for a user-suggested `cause` that no mechanism covers."""
    claim = f"{cause.component} has a fault that no check covers"
    finding = "Ruleout has no check for this"
    check = Check(prediction=f"{cause.component} is at fault", outcome=Outcome.UNTESTED, finding=finding, decisive=True)
    return Hypothesis(
        **dict(cause),
        terms={},
        is_default_candidate=True,
        claim=claim,
        detail=finding,
        next_step=f"Read the logs of {cause.component} from just before the onset.",
        checks=(check,),
    )
