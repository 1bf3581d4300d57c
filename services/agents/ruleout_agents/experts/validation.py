"""Validate an expert's proposal. Validation errors are returned to the expert."""

from collections.abc import Sequence
from dataclasses import dataclass

from ruleout.llm import grounding
from ruleout.llm.digest import list_conclusions
from ruleout.llm.prompt import sanitize_line
from ruleout.model.hypothesis import Cause, Check, Hypothesis, HypothesisOutcome, Outcome, Statement
from ruleout.model.signals import Signal
from ruleout.model.verdict import HypothesisStatus
from ruleout_agents.checks.causality import expect_path_to_alerting_service
from ruleout_agents.experts.proof import select_proof_ids
from ruleout_agents.experts.schemas import MAX_TEST_COUNT, Proposal
from ruleout_agents.experts.tool_executor import InvalidToolCallError, ToolExecutor
from ruleout_agents.model.measurement import Measurement
from ruleout_agents.model.mechanism import CheckContext
from ruleout_agents.reasoner.evaluation import evaluate_cause, is_unregistered_cause

MAX_CLAIM_LENGTH = 160


@dataclass(frozen=True)
class ProposalValidation:
    errors: Sequence[str]
    tests: Sequence[Check] = ()
    hypothesis: Hypothesis | None = None
    explanation: Statement | None = None
    proof: tuple[str, ...] = ()


async def validate_proposal(executor: ToolExecutor, proposal: Proposal, component: str) -> ProposalValidation:
    task, cause = executor.task, Cause(component=component, mechanism=proposal.mechanism)
    cited_ids = grounding.collect_cited_ids(proposal.explanation, proposal.evidence)
    errors = [] if component in executor.components else [f"no such component: {sanitize_line(component, 60)}"]
    # Ids are validated before the tests run, so that a model cannot cite results that it has not read.
    errors += grounding.validate_evidence_ids(cited_ids, executor.evidence)
    if errors:
        return ProposalValidation(errors)
    tests = []
    for test in proposal.tests[:MAX_TEST_COUNT]:
        try:
            tests.append(await executor.run_test(test))
        except InvalidToolCallError as error:
            errors.append(str(error))
    errors += [f"its test failed: {check.prediction}" for check in tests if check.outcome is Outcome.REFUTED]
    ids = tuple(
        dict.fromkeys(
            (
                *cited_ids,
                *(evidence_id for test in tests if test.outcome is Outcome.HELD for evidence_id in test.evidence),
            )
        )
    )
    background = (component, *list_conclusions(task.scope.incident, task.verdict))
    errors += grounding.find_grounding_errors(proposal.explanation, ids, executor.evidence, background)
    if not proposal.explanation or not any(executor.is_about_component(evidence_id, component) for evidence_id in ids):
        errors.append(f"it gives no explanation with evidence about the component: {component}")
    explanation = Statement(text=" ".join(proposal.explanation.split()), evidence=ids)
    hypothesis = _build_hypothesis(executor, cause, explanation, tests)
    is_ruled_out = any(
        candidate.key == cause.key and candidate.status is HypothesisStatus.RULED_OUT
        for candidate in task.verdict.hypotheses
    )
    if is_ruled_out or hypothesis.fate is HypothesisOutcome.DISPROVED:
        reasons = (check.finding for check in hypothesis.checks if check.outcome is Outcome.REFUTED)
        errors.append(sanitize_line(f"code ruled the cause out: {'; '.join(reasons)}"))
    if errors:
        return ProposalValidation(errors, tests)
    return ProposalValidation((), tests, hypothesis, explanation, select_proof_ids(executor, cause, ids))


def _build_hypothesis(
    executor: ToolExecutor, cause: Cause, explanation: Statement, tests: Sequence[Check]
) -> Hypothesis:
    """Build the hypothesis for `cause`, with a path check and, for a registered mechanism, its own checks."""
    findings, component = executor.findings, cause.component
    path_prediction = expect_path_to_alerting_service()
    path_result = path_prediction.check(
        CheckContext(findings, component, Measurement(component, Signal.OTHER, 0, "", ""))
    )
    assert path_result
    checks = [
        Check(
            prediction=path_prediction.text.format(component=component),
            outcome=path_result.outcome,
            finding=path_result.text,
            decisive=True,
        )
    ]
    claim = sanitize_line(f"{component}: {explanation.text.partition('. ')[0].rstrip('.')}", MAX_CLAIM_LENGTH)
    next_step = f"Read the cited evidence, and ask the owner of {component} to confirm it."
    terms = {}
    if not is_unregistered_cause(evaluated_hypothesis := evaluate_cause(findings, cause)):
        ids = {evidence.id: executor.store_evidence(evidence) for evidence in evaluated_hypothesis.evidence}
        mechanism_checks = (
            check.model_copy(update={"evidence": tuple(ids[name] for name in check.evidence)})
            for check in evaluated_hypothesis.checks
        )
        checks = list({check.prediction: check for check in (*checks, *mechanism_checks)}.values())
        claim, next_step, terms = evaluated_hypothesis.claim, evaluated_hypothesis.next_step, evaluated_hypothesis.terms
    return Hypothesis(
        **dict(cause),
        terms=terms,
        claim=claim,
        detail=explanation.text,
        next_step=next_step,
        trigger_evidence=explanation.evidence,
        checks=(*checks, *tests),
        chain=findings.graph.find_path(component, findings.alerting_service) if findings.alerting_service else (),
    )
