"""Run one playbook on one ticket: enrich its identifiers and run the checks of a hypothesis."""

import asyncio
import re
from contextlib import suppress

from pydantic import JsonValue

from ruleout.model.evidence import BlindSpot, BlindSpotKind, Evidence, compute_evidence_id
from ruleout.model.hypothesis import Cause, Check, Hypothesis, Outcome, ScoreTerm
from ruleout.model.playbook import PLACEHOLDER_PATTERN, PlannedCheck, PlaybookAssignment, ToolUse
from ruleout.ports.tools import Tool, ToolCall, ToolResult, Tools
from ruleout_agents.features.query_client import COMPLETED_STATUSES
from ruleout_agents.model.measurement import MAX_QUOTE_LENGTH
from ruleout_agents.playbooks.expectations import evaluate_expectation, extract_field, format_value

CONFIRMED_LOG_ODDS, PARTIAL_LOG_ODDS, OPEN_LOG_ODDS, REFUTED_LOG_ODDS, FAILED_CHECK_LOG_ODDS = (
    4.0,
    0.0,
    -1.5,
    -8.0,
    -1.5,
)
"""Log-odds against "none of these". They were chosen, not fitted."""


class _CallFailedError(Exception):
    pass


class PlaybookRun:
    def __init__(
        self, assignment: PlaybookAssignment, investigation: str, tools: Tools, allowed_tools: tuple[Tool, ...]
    ) -> None:
        self._playbook, self._investigation, self._tools = assignment.playbook, investigation, tools
        self._allowed_tools = {tool.name: tool for tool in allowed_tools}
        self._identifiers: dict[str, str] = dict(assignment.identifiers)

    def render_template(self, text: str) -> str:
        return re.sub(PLACEHOLDER_PATTERN, lambda match: self._identifiers.get(match[1], f"(unknown {match[1]})"), text)

    async def enrich_identifiers(self) -> tuple[list[Evidence], list[BlindSpot]]:
        """Run the enrichment steps and return their evidence and blind spots.

        Every task repeats this; the gateway caches each call per investigation.
        """
        evidence, blind_spots = [], []
        for step in self._playbook.enrich:
            try:
                result = await self._call_tool(step)
            except _CallFailedError as error:
                blind_spots.append(BlindSpot(gap=BlindSpotKind.UNREADABLE, text=str(error)))
                continue
            extracted_values = {
                name: format_value(value)
                for name, path in step.take.items()
                if (value := extract_field(result, path)) not in (None, "")
            }
            self._identifiers |= extracted_values
            summary = (
                ", ".join(f"{name} is {value}" for name, value in extracted_values.items())
                or f"no {' or '.join(step.take)}"
            )
            evidence.append(_build_evidence(result, f"{step.tool}: {summary[:MAX_QUOTE_LENGTH]}"))
        return evidence, blind_spots

    async def evaluate_cause(self, cause: Cause) -> Hypothesis:
        planned_hypothesis = next(
            (
                candidate
                for candidate in self._playbook.hypotheses
                if (candidate.component, candidate.mechanism) == cause.key
            ),
            None,
        )
        if planned_hypothesis is None:
            return _build_manual_hypothesis(cause)
        results = await asyncio.gather(*map(self._run_check, planned_hypothesis.checks))
        checks = tuple(check for check, _ in results)
        held_checks = [check for check in checks if check.outcome is Outcome.HELD]
        log_odds = _compute_log_odds(checks)
        return Hypothesis(
            **dict(cause),
            terms={
                ScoreTerm.CORROBORATED: len(held_checks) / len(checks),
                ScoreTerm.ANOMALY_SCORE: log_odds > OPEN_LOG_ODDS,
                ScoreTerm.REFUTED: log_odds == REFUTED_LOG_ODDS,
            },
            log_odds=log_odds,
            is_default_candidate=not any(check.decisive for check in held_checks),
            claim=self.render_template(planned_hypothesis.claim),
            detail="; ".join(f"{check.prediction}: {check.finding}" for check in held_checks or checks[:1]),
            next_step=self.render_template(planned_hypothesis.action),
            checks=checks,
            blind_spots=_build_blind_spots(checks) if log_odds > REFUTED_LOG_ODDS else (),
            evidence=tuple(evidence for _, evidence in results if evidence),
        )

    async def _run_check(self, planned_check: PlannedCheck) -> tuple[Check, Evidence | None]:
        evidence = None
        try:
            self._require_identifiers(planned_check.expect.model_dump(exclude={"field"}))
            result = await self._call_tool(planned_check)
            outcome, finding = evaluate_expectation(result, planned_check.expect, self.render_template)
            evidence = _build_evidence(result, f"{planned_check.tool}: {finding}")
        except _CallFailedError as error:
            outcome, finding = Outcome.UNTESTED, str(error)
        check = Check(
            prediction=self.render_template(planned_check.prediction),
            outcome=outcome,
            finding=finding,
            decisive=planned_check.decisive,
            evidence=(evidence.id,) if evidence else (),
        )
        return check, evidence

    def _require_identifiers(self, fields: object) -> None:
        if missing_names := [
            name for name in re.findall(PLACEHOLDER_PATTERN, str(fields)) if name not in self._identifiers
        ]:
            raise _CallFailedError(f"the {missing_names[0]} is not known")

    async def _call_tool(self, tool_use: ToolUse) -> ToolResult:
        self._require_identifiers(tool_use.arguments)
        arguments = {
            name: self._render_argument(tool_use.tool, name, value) for name, value in tool_use.arguments.items()
        }
        result = await self._tools.call(
            ToolCall(tool=tool_use.tool, arguments=arguments, investigation=self._investigation)
        )
        if result.ending not in COMPLETED_STATUSES:
            raise _CallFailedError("; ".join(result.problems) or f"{tool_use.tool} ended as {result.ending}")
        return result

    def _render_argument(self, tool: str, name: str, value: JsonValue) -> JsonValue:
        """Render `value`, and convert it to a number if the schema of `tool` requires one for `name`."""
        if not isinstance(value, str):
            return value
        schema: object = self._allowed_tools[tool].parameters if tool in self._allowed_tools else None
        for key in ("properties", name, "type"):
            schema = schema.get(key) if isinstance(schema, dict) else None
        with suppress(ValueError):
            if schema in ("integer", "number"):
                return int(self.render_template(value)) if schema == "integer" else float(self.render_template(value))
        return self.render_template(value)


def _compute_log_odds(checks: tuple[Check, ...]) -> float:
    decisive_outcomes = {check.outcome for check in checks if check.decisive}
    if Outcome.REFUTED in decisive_outcomes:
        return REFUTED_LOG_ODDS
    log_odds = (
        CONFIRMED_LOG_ODDS
        if decisive_outcomes == {Outcome.HELD}
        else PARTIAL_LOG_ODDS
        if Outcome.HELD in decisive_outcomes
        else OPEN_LOG_ODDS
    )
    return max(
        REFUTED_LOG_ODDS + 1,
        log_odds + FAILED_CHECK_LOG_ODDS * sum(check.outcome is Outcome.REFUTED for check in checks),
    )


def _build_blind_spots(checks: tuple[Check, ...]) -> tuple[BlindSpot, ...]:
    """Return a blind spot per open check. They carry no penalty: the open hypothesis retains its probability."""
    texts = (f"Could not check “{check.prediction}”: {check.finding}" for check in checks if check.is_unresolved)
    return tuple(BlindSpot(gap=BlindSpotKind.NOT_SUPPLIED, text=text) for text in texts)


def _build_evidence(result: ToolResult, summary: str) -> Evidence:
    identifier = compute_evidence_id(result.citation.source, result.citation.query, summary)
    return Evidence(
        id=identifier, summary=summary, quote=result.text[:MAX_QUOTE_LENGTH] or None, **dict(result.citation)
    )


def _build_manual_hypothesis(cause: Cause) -> Hypothesis:
    """Return a hypothesis with one manual check, for a user-suggested `cause` that the playbook lacks."""
    claim, finding = f"{cause.component} is at fault", "the playbook has no check for this"
    check = Check(prediction=claim, outcome=Outcome.UNTESTED, finding=finding, decisive=True)
    text_fields = {"claim": claim, "detail": finding, "next_step": f"Look into {cause.component}."}
    return Hypothesis(
        **dict(cause), **text_fields, terms={}, log_odds=OPEN_LOG_ODDS, is_default_candidate=True, checks=(check,)
    )
