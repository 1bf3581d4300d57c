"""Evaluate a hypothesis with additional queries to live sources."""

import asyncio

from ruleout.model.hypothesis import Cause, Hypothesis, HypothesisOutcome, Outcome
from ruleout_agents.correlation.analysis import IncidentAnalysis
from ruleout_agents.features.query_client import InvestigationQueryClient
from ruleout_agents.reasoner.developer import check_change_diff
from ruleout_agents.reasoner.evaluation import evaluate_cause
from ruleout_agents.reasoner.recheck import recheck_series
from ruleout_agents.reasoner.score_terms import add_failed_checks


async def evaluate_hypothesis(analysis: IncidentAnalysis, client: InvestigationQueryClient, cause: Cause) -> Hypothesis:
    """Evaluate `cause`. If it survives and the sources are live, recheck it with further queries through `client`."""
    hypothesis = evaluate_cause(analysis.findings, cause)
    if analysis.live is None or hypothesis.fate is HypothesisOutcome.DISPROVED or hypothesis.is_default_candidate:
        return hypothesis
    outcomes = await asyncio.gather(
        recheck_series(client, analysis.findings, hypothesis), check_change_diff(client, analysis.live, hypothesis)
    )
    results = [result for result in outcomes if result]
    return hypothesis.model_copy(
        update={
            "terms": add_failed_checks(hypothesis.terms, sum(check.outcome is Outcome.REFUTED for check, _ in results)),
            "checks": (*hypothesis.checks, *(check for check, _ in results)),
            "evidence": (*hypothesis.evidence, *(item for _, evidence in results for item in evidence)),
        }
    )
