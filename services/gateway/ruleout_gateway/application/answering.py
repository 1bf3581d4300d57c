"""Answer a question about a verdict with a model if its reply can be verified, otherwise by keyword lookup."""

import asyncio
import re
from collections.abc import Awaitable, Callable, Iterable

from ruleout.errors import InputError
from ruleout.model.consultation import QuestionAnswer
from ruleout.model.evidence import Evidence
from ruleout.model.hypothesis import Statement
from ruleout.model.verdict import HypothesisStatus, Result, ScoredHypothesis
from ruleout.redaction import redact
from ruleout_gateway.reports.message_text import format_headline, format_percent, get_refuting_check, sanitize_text

MAX_QUESTION_LENGTH = 1000
MODEL_TIMEOUT_SECONDS = 60
MAX_STATEMENT_COUNT = 3

ModelAnswerer = Callable[[Result, QuestionAnswer], Awaitable[QuestionAnswer]]
"""Takes a result and the keyword answer to a question, and returns a model's answer or else the keyword answer."""

_TOKEN_PATTERN = re.compile(r"[^\W_]{2,}")
_STOP_WORDS = frozenset(
    _TOKEN_PATTERN.findall(
        "the and why what when how did does was were is are it its of to in on for not no with that this you we "
        "do be any there out rule ruled about cause from"
    )
)


async def generate_answer(result: Result, question: str, model_answerer: ModelAnswerer | None) -> QuestionAnswer:
    if not 0 < len(question.strip()) <= MAX_QUESTION_LENGTH:
        raise InputError(f"a question has from 1 to {MAX_QUESTION_LENGTH} characters")
    question = sanitize_text(redact(question.strip()))
    fallback_answer = _build_keyword_answer(result, question)
    if model_answerer is None or not result.evidence:
        return fallback_answer
    try:
        async with asyncio.timeout(MODEL_TIMEOUT_SECONDS):
            return await model_answerer(result, fallback_answer)
    except TimeoutError:
        return fallback_answer.model_copy(update={"note": "The model did not answer in time"})


def _build_keyword_answer(result: Result, question: str) -> QuestionAnswer:
    """Answer from the hypotheses that best match `question`, else from matching evidence, else from the verdict."""
    question_tokens = _tokenize_text(question)
    matches = [
        (
            len(question_tokens & _tokenize_text(f"{hypothesis.id} {hypothesis.mechanism} {hypothesis.claim}")),
            hypothesis,
        )
        for hypothesis in result.hypotheses
    ]
    related_evidence = find_related_evidence(question, result.evidence)[:MAX_STATEMENT_COUNT]
    max_overlap = max((overlap for overlap, _ in matches), default=0)
    if max_overlap and max_overlap >= max(
        (_count_shared_tokens(question_tokens, evidence) for evidence in related_evidence), default=0
    ):
        statements = [_describe_hypothesis(hypothesis) for overlap, hypothesis in matches if overlap == max_overlap][
            :MAX_STATEMENT_COUNT
        ]
    elif related_evidence:
        statements = [Statement(text=f"{evidence.summary}.", evidence=(evidence.id,)) for evidence in related_evidence]
    else:
        statements = [
            _describe_hypothesis(result.top_hypothesis)
            if result.top_hypothesis
            else Statement(text=f"{format_headline(result)}.")
        ]
    evidence_ids = {evidence_id for statement in statements for evidence_id in statement.evidence}
    return QuestionAnswer(
        question=question,
        answer=" ".join(statement.text for statement in statements),
        evidence=tuple(evidence for evidence in result.evidence if evidence.id in evidence_ids),
    )


def _describe_hypothesis(hypothesis: ScoredHypothesis) -> Statement:
    if hypothesis.status is HypothesisStatus.RULED_OUT:
        check = get_refuting_check(hypothesis)
        return Statement(text=f"“{hypothesis.claim}” was ruled out: {check.finding}.", evidence=check.evidence)
    text = (
        f"“{hypothesis.claim}” is {hypothesis.status} at {format_percent(hypothesis.confidence)}: "
        f"{hypothesis.detail}. Next step: {hypothesis.next_step}"
    )
    return Statement(text=text, evidence=hypothesis.evidence_for[:MAX_STATEMENT_COUNT])


def find_related_evidence(question: str, evidence: Iterable[Evidence]) -> list[Evidence]:
    question_tokens = _tokenize_text(question)
    return sorted(
        (item for item in evidence if _count_shared_tokens(question_tokens, item)),
        key=lambda item: -_count_shared_tokens(question_tokens, item),
    )


def _count_shared_tokens(question_tokens: set[str], evidence: Evidence) -> int:
    return len(question_tokens & _tokenize_text(f"{evidence.id} {evidence.summary} {evidence.quote or ''}"))


def _tokenize_text(text: str) -> set[str]:
    return set(_TOKEN_PATTERN.findall(text.lower())) - _STOP_WORDS
