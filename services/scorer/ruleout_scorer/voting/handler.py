"""Bus handler for the expert vote."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress

from ruleout.llm.client import LlmClient
from ruleout.messages import Message, Stage, TaskFailed, Vote, Voted
from ruleout.model.accuracy import AccuracyReport
from ruleout.model.consultation import Consultation, ExpertAnswer, ExpertResult
from ruleout.model.verdict import Verdict
from ruleout.ports.bus import Subscription
from ruleout_scorer.ranking.weights import Weights
from ruleout_scorer.remediation.audit import audit_fix
from ruleout_scorer.verdict.validation import find_protocol_violations
from ruleout_scorer.voting.aggregation import assign_vote_weights, find_alternatives, select_revisions
from ruleout_scorer.voting.evidence_merge import merge_evidence
from ruleout_scorer.voting.revision import add_expert_checks, revise_verdict
from ruleout_scorer.voting.synthesis import VerifiedSynthesis, synthesize_explanation

CALL_TIMEOUT_FRACTION = 0.4
"""Fraction of the deadline for the synthesis call, and again for the judge calls."""


async def _handle_exhausted_retries(task: Message) -> list[Message]:
    if not isinstance(task, Vote):
        return []
    return [TaskFailed(investigation=task.investigation, round=task.round, stage=Stage.VOTE)]


class ExpertVoteHandler:
    def __init__(
        self,
        llm_client: LlmClient,
        get_weights: Callable[[], Awaitable[Weights]],
        get_statistics: Callable[[], Awaitable[AccuracyReport]],
        deadline_seconds: float,
    ) -> None:
        self._llm_client, self._get_weights, self._get_statistics = llm_client, get_weights, get_statistics
        self._call_timeout_seconds = deadline_seconds * CALL_TIMEOUT_FRACTION

    def get_subscriptions(self) -> list[Subscription]:
        return [Subscription("panel", "votes", self.handle, fallback=_handle_exhausted_retries)]

    async def handle(self, task: Message) -> list[Message]:
        if not isinstance(task, Vote):
            return []
        accuracy_by_expert = {tally.name: tally for tally in (await self._get_statistics()).experts}
        evidence, expert_results = merge_evidence(task.verdict.evidence, task.expert_results)
        expert_results = assign_vote_weights(expert_results, accuracy_by_expert)
        revisions = select_revisions(task.verdict, expert_results, accuracy_by_expert)
        verdict = add_expert_checks(task.verdict.model_copy(update={"evidence": evidence}), expert_results)
        verdict = revise_verdict(verdict, revisions, await self._get_weights())
        if violations := find_protocol_violations(verdict):
            verdict = task.verdict
            consultation = Consultation(
                note=f"This verdict is from code; the experts' broke the protocol: {violations[0]}."
            )
        else:
            consultation = await self._build_consultation(task, verdict, expert_results, is_revised=bool(revisions))
        cost = await self._llm_client.budget_tracker.get_cost(task.investigation)
        verdict = verdict.model_copy(update={"consultation": consultation, "cost": cost})
        return [Voted(investigation=task.investigation, round=task.round, verdict=verdict)]

    async def _build_consultation(
        self, task: Vote, verdict: Verdict, expert_results: Sequence[ExpertResult], is_revised: bool
    ) -> Consultation:
        answers, cause = tuple(result.answer for result in expert_results), verdict.root_cause
        alternatives = find_alternatives(answers, cause)
        outvoted_experts = {name for alternative in alternatives for name in alternative.experts}
        winning_results = [
            result for result in expert_results if result.answer.cause and result.answer.expert not in outvoted_experts
        ]
        synthesis = VerifiedSynthesis()
        if winning_results:
            with suppress(TimeoutError):
                async with asyncio.timeout(self._call_timeout_seconds):
                    synthesis = await synthesize_explanation(task, verdict, answers, self._llm_client)
        fixes = dict.fromkeys((*(result.fix for result in winning_results[:1] if result.fix), *synthesis.fixes))
        audited_fixes = await asyncio.gather(
            *(
                audit_fix(fix, task.investigation, verdict, self._llm_client, self._call_timeout_seconds)
                for fix in fixes
            )
        )
        return Consultation(
            note=_summarize_vote(answers, is_revised, has_agreement=bool(winning_results)),
            answers=answers,
            alternatives=alternatives,
            explanation=synthesis.explanation or next((result.answer.explanation for result in winning_results), None),
            actions=tuple(fix for fix in audited_fixes if not fix.faults),
            rejected_actions=tuple(fix for fix in audited_fixes if fix.faults),
            open_questions=synthesis.open_questions,
        )


def _summarize_vote(answers: Sequence[ExpertAnswer], is_revised: bool, has_agreement: bool) -> str:
    if is_revised:
        return "The experts revised the verdict from code."
    if has_agreement:
        return "This verdict is from code; an expert agrees with it."
    if any(answer.cause for answer in answers):
        return "This verdict is from code; the experts differ, without proof enough to change it."
    if any(answer.passed for answer in answers):
        return "This verdict is from code; the experts named no cause."
    return "This verdict is from code; no expert gave an answer that could be verified."
