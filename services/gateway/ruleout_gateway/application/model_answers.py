"""Answer a question about a verdict with a language model."""

from dataclasses import replace

from ruleout.config.llm import LlmTask
from ruleout.llm import grounding
from ruleout.llm.client import LlmClient, NoResponseError
from ruleout.llm.digest import build_digest, format_evidence, list_conclusions
from ruleout.llm.prompt import Prompt, sanitize_line
from ruleout.llm.responses import CitedAnswer, InvalidResponseError
from ruleout.model.consultation import QuestionAnswer
from ruleout.model.verdict import Result
from ruleout_gateway.application.answering import MAX_QUESTION_LENGTH, find_related_evidence

MAX_MODEL_ATTEMPTS = 2
MAX_RELATED_EVIDENCE_COUNT = 8


async def generate_model_answer(
    llm_client: LlmClient, result: Result, fallback_answer: QuestionAnswer
) -> QuestionAnswer:
    """Return a verified answer from a model, or else `fallback_answer` with a note that gives the reason."""
    evidence_by_id = {evidence.id: evidence for evidence in result.evidence}
    related_evidence = find_related_evidence(fallback_answer.question, result.evidence)[:MAX_RELATED_EVIDENCE_COUNT]
    question_line = sanitize_line(f"Question: {fallback_answer.question}", MAX_QUESTION_LENGTH + 20)
    prompt = Prompt(
        "question", [question_line, *build_digest(result.incident, result, map(format_evidence, related_evidence))]
    )
    violations: list[str] = []
    for _ in range(MAX_MODEL_ATTEMPTS):
        attempt_prompt = replace(
            prompt, data=[*(sanitize_line(f"Rejected: {violation}") for violation in violations), *prompt.data]
        )
        try:
            reply, model = await llm_client.request_response(
                result.id, llm_client.registry.select_cheapest_agent(LlmTask.QUESTION), attempt_prompt, CitedAnswer
            )
        except NoResponseError as error:
            return fallback_answer.model_copy(update={"note": f"No model answered: {error}"})
        except InvalidResponseError as error:
            violations = [str(error)]
            continue
        evidence_ids = grounding.collect_cited_ids(reply.answer, reply.evidence)
        violations = grounding.find_grounding_errors(
            reply.answer, evidence_ids, evidence_by_id, list_conclusions(result.incident, result)
        )
        if not evidence_ids:
            return fallback_answer.model_copy(update={"note": "The model found nothing in the evidence to answer with"})
        if not violations:
            cited_evidence = tuple(evidence_by_id[evidence_id] for evidence_id in evidence_ids)
            return QuestionAnswer(
                question=fallback_answer.question, answer=reply.answer, evidence=cited_evidence, model=model
            )
    return fallback_answer.model_copy(
        update={"note": f"The model's answer was rejected: {'; '.join(grounding.extract_error_kinds(violations))}"}
    )
