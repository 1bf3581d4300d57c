"""Run one expert on one investigation: probe the open hypotheses, then propose, validate and refine a cause."""

import asyncio
from contextlib import suppress

from ruleout.llm.client import LlmClient, NoResponseError
from ruleout.llm.grounding import extract_error_kinds
from ruleout.llm.prompt import Prompt, sanitize_line
from ruleout.llm.responses import InvalidResponseError
from ruleout.model.consultation import ExpertAnswer, ExpertResult, Fix, ProbeResult, RemediationType
from ruleout.model.hypothesis import Cause, Check, Outcome
from ruleout.model.mechanisms import MechanismId
from ruleout.model.verdict import HypothesisStatus, ScoredHypothesis
from ruleout_agents.experts.probing import build_untested_check, format_result_line, probe_hypothesis
from ruleout_agents.experts.prompt_context import build_prompt_context
from ruleout_agents.experts.schemas import MAX_TEST_COUNT, Probe, Proposal
from ruleout_agents.experts.tool_executor import ToolExecutor
from ruleout_agents.experts.validation import ProposalValidation, validate_proposal

MAX_ROUND_COUNT = 5
PROBE_TIME_FRACTION = 0.5
"""The fraction of the expert's timeout that probes may use, which leaves time for the proposal."""
TIMEOUT_MESSAGE = "it ran out of time"


class Expert:
    def __init__(self, executor: ToolExecutor, llm_client: LlmClient) -> None:
        self._executor, self._task, self._llm_client = executor, executor.task, llm_client
        self._agent = llm_client.registry.experts[executor.task.expert]
        self._open_hypotheses = [
            hypothesis
            for hypothesis in executor.task.verdict.hypotheses
            if hypothesis.status is HypothesisStatus.POSSIBLE
        ]
        self._checks: dict[str, list[Check]] = {hypothesis.id: [] for hypothesis in self._open_hypotheses}
        self._result = ExpertResult(answer=ExpertAnswer(expert=self._agent.name, model=self._agent.endpoints[0].model))

    async def run_expert(self, timeout_seconds: float) -> ExpertResult:
        """Return the expert's result within `timeout_seconds`. On a timeout or model failure it is partial."""
        try:
            async with asyncio.timeout(timeout_seconds):
                pasted_ids = await self._executor.load_pasted_lines()
                if not (self._executor.evidence or self._executor.allowed_tools):
                    return self._update_answer(problems=("there was nothing to read and no tool to call",))
                await asyncio.gather(
                    *(
                        self._run_probe(hypothesis, timeout_seconds * PROBE_TIME_FRACTION)
                        for hypothesis in self._open_hypotheses
                    )
                )
                await self._run_proposal_rounds(pasted_ids)
        except TimeoutError:
            self._update_answer(problems=(TIMEOUT_MESSAGE,))
        except NoResponseError as error:
            self._update_answer(problems=(str(error),))
        finally:
            await self._executor.cancel_calls()
        return self._build_result()

    async def _run_probe(self, hypothesis: ScoredHypothesis, timeout_seconds: float) -> None:
        async def request_probe(prompt: Prompt) -> Probe:
            return (await self._llm_client.request_response(self._task.investigation, self._agent, prompt, Probe))[0]

        with suppress(TimeoutError):
            async with asyncio.timeout(timeout_seconds):
                await probe_hypothesis(hypothesis, self._executor, request_probe, self._checks[hypothesis.id])
                return
        self._checks[hypothesis.id].append(build_untested_check(self._executor, TIMEOUT_MESSAGE))

    async def _run_proposal_rounds(self, pasted_ids: list[str]) -> None:
        checks = [check for hypothesis_checks in self._checks.values() for check in hypothesis_checks]
        checks.sort(key=lambda check: check.outcome is not Outcome.HELD)
        evidence_ids = dict.fromkeys(
            (*pasted_ids, *(evidence_id for check in checks for evidence_id in check.evidence))
        )
        context_lines = build_prompt_context(
            self._executor,
            sorted(evidence_ids, key=lambda evidence_id: evidence_id not in self._executor.external_texts),
        )
        feedback: list[str] = []
        previous_validations: list[ProposalValidation] = []
        for round_number in range(1, MAX_ROUND_COUNT + 1):
            self._update_answer(rounds=round_number)
            validation, answer_lines = await self._request_proposal([*feedback, *context_lines])
            self._update_answer(passed=not validation.errors, problems=extract_error_kinds(validation.errors))
            # A repeated validation result means that another round would make no progress.
            if not validation.errors or validation in previous_validations:
                return
            previous_validations.append(validation)
            feedback = [*answer_lines, *(sanitize_line(f"Rejected: {error}") for error in validation.errors)]
            feedback += [
                text
                for check in validation.tests
                for text in (format_result_line(check), *self._executor.format_evidence_lines(check.evidence))
            ]

    async def _request_proposal(self, prompt_lines: list[str]) -> tuple[ProposalValidation, list[str]]:
        values = {
            "focus": self._agent.settings.focus,
            "mechanisms": MechanismId,
            "moves": RemediationType,
            "max_test_count": MAX_TEST_COUNT,
        }
        try:
            proposal, model = await self._llm_client.request_response(
                self._task.investigation, self._agent, Prompt("proposal", prompt_lines, values), Proposal
            )
        except InvalidResponseError as error:
            return ProposalValidation([f"the reply is not in the form asked for: {error}"]), []
        self._update_answer(model=model)
        if not proposal.component:
            return ProposalValidation(()), []
        validation = await validate_proposal(
            self._executor, proposal, self._executor.findings.resolve_alias(proposal.component)
        )
        if validation.hypothesis:
            fix = Fix(text=proposal.fix, command=proposal.command) if proposal.fix else None
            self._result = self._result.model_copy(update={"hypothesis": validation.hypothesis, "fix": fix})
            self._update_answer(
                cause=Cause(**dict(validation.hypothesis)),
                move=proposal.move,
                explanation=validation.explanation,
                proof=validation.proof,
                stated_confidence=proposal.confidence,
            )
        return validation, [
            sanitize_line(f"Your last answer: {proposal.component} {proposal.mechanism}. {proposal.explanation}")
        ]

    def _update_answer(self, **fields: object) -> ExpertResult:
        answer = self._result.answer.model_copy(update=fields)
        self._result = self._result.model_copy(update={"answer": answer})
        return self._result

    def _build_result(self) -> ExpertResult:
        probe_results = tuple(
            ProbeResult(
                component=hypothesis.component,
                mechanism=hypothesis.mechanism,
                checks=tuple(self._checks[hypothesis.id]),
            )
            for hypothesis in self._open_hypotheses
            if self._checks[hypothesis.id]
        )
        proposed_hypothesis = self._result.hypothesis
        checks = (
            *(check for probe_result in probe_results for check in probe_result.checks),
            *(proposed_hypothesis.checks if proposed_hypothesis else ()),
        )
        cited_ids = {
            *(evidence_id for check in checks for evidence_id in check.evidence),
            *(proposed_hypothesis.trigger_evidence if proposed_hypothesis else ()),
        }
        cited_ids -= {item.id for item in self._task.verdict.evidence}
        evidence = tuple(item for item in self._executor.evidence.values() if item.id in cited_ids)
        return self._result.model_copy(update={"probed": probe_results, "evidence": evidence})
