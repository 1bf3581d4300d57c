"""Have a model explain the root cause, and verify the explanation against the evidence."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

from ruleout.config.llm import LlmTask
from ruleout.llm import grounding
from ruleout.llm.client import LlmClient, NoResponseError
from ruleout.llm.digest import build_digest, format_evidence, list_conclusions
from ruleout.llm.prompt import Prompt, sanitize_line
from ruleout.llm.responses import InvalidResponseError, ResponseSchema
from ruleout.messages import Vote
from ruleout.model.consultation import ExpertAnswer, Fix
from ruleout.model.hypothesis import Statement
from ruleout.model.verdict import Verdict

MAX_ITEM_COUNT = 3
MAX_DIGEST_TOKENS = 1200


class Synthesis(ResponseSchema):
    explanation: str
    evidence: tuple[str, ...] = ()
    actions: tuple[Fix, ...] = ()
    open_questions: tuple[str, ...] = ()


@dataclass(frozen=True)
class VerifiedSynthesis:
    explanation: Statement | None = None
    fixes: Sequence[Fix] = ()
    open_questions: tuple[str, ...] = ()


async def synthesize_explanation(
    task: Vote, verdict: Verdict, answers: Sequence[ExpertAnswer], llm_client: LlmClient
) -> VerifiedSynthesis:
    """Return the model's explanation, fixes and open questions, or an empty result if they cannot be verified."""
    assert verdict.root_cause
    evidence_by_id, incident = {evidence.id: evidence for evidence in verdict.evidence}, task.scope.incident
    explanations = [(answer.cause, answer.explanation) for answer in answers if answer.cause and answer.explanation]
    extra_lines = [
        sanitize_line(f"An expert blames {cause.component} {cause.mechanism}: {statement.text}")
        for cause, statement in explanations
    ]
    extra_lines += [
        format_evidence(evidence_by_id[evidence_id])
        for _, statement in explanations
        for evidence_id in statement.evidence
    ]
    prompt = Prompt(
        "synthesis", build_digest(incident, verdict, extra_lines, MAX_DIGEST_TOKENS), {"max_item_count": MAX_ITEM_COUNT}
    )
    with suppress(NoResponseError, InvalidResponseError):
        reply, _ = await llm_client.request_response(
            task.investigation, llm_client.registry.select_cheapest_agent(LlmTask.SYNTHESIS), prompt, Synthesis
        )
        ids, background = (
            grounding.collect_cited_ids(reply.explanation, reply.evidence),
            list_conclusions(incident, verdict),
        )
        mentions_cause = ids and grounding.contains_name(reply.explanation, verdict.root_cause.component)
        if mentions_cause and not grounding.find_grounding_errors(reply.explanation, ids, evidence_by_id, background):
            grounded_questions = (
                question
                for question in reply.open_questions
                if not grounding.find_grounding_errors(
                    question, grounding.collect_cited_ids(question, ids), evidence_by_id, background
                )
            )
            explanation = Statement(text=reply.explanation, evidence=ids)
            return VerifiedSynthesis(
                explanation, reply.actions[:MAX_ITEM_COUNT], tuple(filter(None, grounded_questions))[:MAX_ITEM_COUNT]
            )
    return VerifiedSynthesis()
