"""Score a fix: syntax and safety by static analysis, relevance by the cheapest model."""

import asyncio
from contextlib import suppress

from pydantic import Field

from ruleout.config.llm import LlmTask
from ruleout.llm.client import LlmClient, NoResponseError
from ruleout.llm.grounding import contains_name
from ruleout.llm.prompt import Prompt, sanitize_line
from ruleout.llm.responses import InvalidResponseError, ResponseSchema
from ruleout.model.consultation import AuditedFix, Fix
from ruleout.model.verdict import Verdict
from ruleout_scorer.remediation.safety import REVERSIBLE_CHANGE_SAFETY, analyze_fix

SYNTAX_WEIGHT, SAFETY_WEIGHT, RELEVANCE_WEIGHT = 0.2, 0.3, 0.5
MIN_PASSING_SCORE = 0.75
"""A valid read-only command with a relevance of 0.5 reaches exactly this score."""


class Judgement(ResponseSchema):
    relevance: float = Field(ge=0, le=1)


async def audit_fix(
    fix: Fix, investigation: str, verdict: Verdict, llm_client: LlmClient, timeout_seconds: float
) -> AuditedFix:
    inspection, top_hypothesis = analyze_fix(fix), verdict.top_hypothesis
    assert top_hypothesis
    problems, relevance = list(inspection.problems), None
    # The judge may be the model that wrote the fix, so the target component is also checked here.
    fix_text = f"{fix.text} {fix.command or ''}"
    components = {
        *verdict.where.affected,
        *verdict.where.unaffected,
        *(suspect.component for suspect in verdict.suspects),
    }
    targets_other_component = not contains_name(fix_text, top_hypothesis.component) and any(
        contains_name(fix_text, component) for component in components
    )
    if targets_other_component or (
        fix.command
        and inspection.safety == REVERSIBLE_CHANGE_SAFETY
        and not contains_name(fix.command, top_hypothesis.component)
    ):
        problems.append(f"it is aimed at another component than {top_hypothesis.component}")
    if not problems:
        prompt_lines = [
            sanitize_line(f"Cause: {top_hypothesis.claim}. {top_hypothesis.detail}"),
            sanitize_line(f"Fix: {fix_text}", 2400),
        ]
        with suppress(NoResponseError, InvalidResponseError, TimeoutError):
            async with asyncio.timeout(timeout_seconds):
                judge_model = llm_client.registry.select_cheapest_agent(LlmTask.JUDGE)
                relevance = (
                    await llm_client.request_response(
                        investigation, judge_model, Prompt("judge", prompt_lines), Judgement
                    )
                )[0].relevance
        if relevance is None:
            problems.append("the judge gave no answer")
    score = round(
        SYNTAX_WEIGHT * inspection.syntax + SAFETY_WEIGHT * inspection.safety + RELEVANCE_WEIGHT * (relevance or 0), 4
    )
    if not problems and score < MIN_PASSING_SCORE:
        problems.append(f"it scores under {MIN_PASSING_SCORE}")
    return AuditedFix(
        **dict(fix),
        syntax=inspection.syntax,
        safety=inspection.safety,
        relevance=relevance,
        score=score,
        faults=tuple(problems),
    )
