"""Execute an expert's tool calls and store their results as evidence."""

import asyncio
import json
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from ruleout.llm.digest import format_evidence, map_evidence_components
from ruleout.llm.grounding import contains_name
from ruleout.llm.prompt import sanitize_line
from ruleout.messages import Consult
from ruleout.model.evidence import Evidence
from ruleout.model.hypothesis import Check, Outcome
from ruleout.model.incident import DataKind, Scope
from ruleout.ports.tools import Query, QueryStatus, Tool, ToolCall, Tools
from ruleout.resilience.single_flight import SingleFlight
from ruleout_agents.experts.builtin_tools import (
    LOGS_TOOL,
    SIGNALS_TOOL,
    extract_excerpt,
    search_logs,
    search_measurements,
)
from ruleout_agents.experts.schemas import ToolTest
from ruleout_agents.features.query_client import COMPLETED_STATUSES
from ruleout_agents.model.findings_index import FindingsIndex

MAX_RESULT_LENGTH = 800
MAX_EXPECTATION_LENGTH = 120
MAX_PASTED_LINE_COUNT = 12


class InvalidToolCallError(Exception):
    """The call was rejected before execution. The message is returned to the model, like a `grounding` error."""


@dataclass(frozen=True)
class ExternalText:
    """Text that the rule-based verdict did not analyze."""

    text: str
    arguments: dict[str, Any]


@dataclass(frozen=True)
class _CallOutput:
    evidence_ids: tuple[str, ...]
    text: str
    """The text that is searched for the expected value. It excludes anything that only echoes the call."""
    is_complete: bool = True
    problem: str | None = None


class ToolExecutor:
    def __init__(self, task: Consult, findings: FindingsIndex, tools: Tools, allowed_tools: Sequence[Tool]) -> None:
        self.task, self.findings, self._tools = task, findings, tools
        self.allowed_tools = {
            tool.name: tool for tool in (*((SIGNALS_TOOL, LOGS_TOOL) if findings.components else ()), *allowed_tools)
        }
        self.components = {
            *findings.components,
            *findings.graph.components,
            *findings.hosts,
            *findings.mentioned_components,
        }
        self.components.update(hypothesis.component for hypothesis in task.verdict.hypotheses)
        self.evidence = {evidence.id: evidence for evidence in task.verdict.evidence}
        self.external_texts: dict[str, ExternalText] = {}
        self._ids_by_fact = {evidence.content_key: evidence.id for evidence in task.verdict.evidence}
        self._components_by_id = map_evidence_components(task.verdict)
        self._calls = SingleFlight[_CallOutput](result_ttl_seconds=math.inf)

    def store_evidence(self, evidence: Evidence, component: str | None = None) -> str:
        """Store `evidence` and return its id: the verdict's id if it has one, otherwise X1, X2, ..."""
        evidence_id = self._ids_by_fact.setdefault(
            evidence.content_key, f"X{len(self.evidence) - len(self.task.verdict.evidence) + 1}"
        )
        self.evidence.setdefault(evidence_id, evidence.model_copy(update={"id": evidence_id}))
        if component:
            self._components_by_id[evidence_id] = component
        return evidence_id

    def is_about_component(self, evidence_id: str, component: str) -> bool:
        evidence = self.evidence[evidence_id]
        return self._components_by_id.get(evidence_id) == component or contains_name(
            f"{evidence.summary} {evidence.quote} {evidence.query}", component
        )

    def format_evidence_lines(self, evidence_ids: Sequence[str]) -> list[str]:
        return [format_evidence(self.evidence[evidence_id], MAX_RESULT_LENGTH) for evidence_id in evidence_ids]

    def format_tool_lines(self) -> list[str]:
        return [
            sanitize_line(f"Tool {tool.name}({_format_parameters(tool)}): {tool.description}", 300)
            for tool in self.allowed_tools.values()
        ]

    async def load_pasted_lines(self) -> list[str]:
        """Store the last pasted log lines, whose free text the rules cannot interpret, and return their ids."""
        evidence_ids = []
        for snapshot in reversed(self.task.scope.supplied):
            scope = Scope(incident=self.task.scope.incident, snapshot=snapshot)
            pasted_logs = await self._tools.fetch(Query(scope=scope, kind=DataKind.LOGS))
            for text in pasted_logs.table["message"].tail(MAX_PASTED_LINE_COUNT):
                quote = text[:MAX_RESULT_LENGTH]
                evidence_ids.append(
                    self.store_evidence(
                        Evidence(id="", summary="Pasted", source=pasted_logs.source, query="", quote=quote)
                    )
                )
                self.external_texts[evidence_ids[-1]] = ExternalText(quote, {})
        return evidence_ids[:MAX_PASTED_LINE_COUNT]

    async def run_test(self, test: ToolTest) -> Check:
        """Run `test` and return its check. Identical calls execute once, whatever their caller or expectation."""
        arguments, expected_text = self._validate_arguments(test), test.expect[:MAX_EXPECTATION_LENGTH]
        call = f"{test.tool} {json.dumps(arguments, sort_keys=True, ensure_ascii=False)}"
        output = await self._calls.run(call, lambda: self._execute_call(test.tool, arguments, expected_text))
        if output.problem:
            outcome, finding = Outcome.UNTESTED, output.problem
        elif expected_text.lower() in output.text.lower():
            outcome, finding = Outcome.HELD, "it does"
        elif output.is_complete:
            outcome, finding = Outcome.REFUTED, "it does not"
        else:
            outcome, finding = Outcome.INCONCLUSIVE, "not in the part that was read"
        prediction = sanitize_line(f"{self.task.expert} expects {call} to show “{expected_text}”")
        return Check(
            prediction=prediction, outcome=outcome, finding=finding, decisive=False, evidence=output.evidence_ids
        )

    async def cancel_calls(self) -> None:
        """Cancel the calls that are still running."""
        await self._calls.cancel_all()

    def _validate_arguments(self, test: ToolTest) -> dict[str, Any]:
        if test.tool not in self.allowed_tools:
            raise InvalidToolCallError(f"no such tool is allowed: {sanitize_line(test.tool, 60)}")
        try:
            arguments = json.loads(test.arguments or "{}")
        except (ValueError, RecursionError):
            arguments = None
        if not isinstance(arguments, dict) or not test.expect:
            raise InvalidToolCallError("a test needs a JSON object of arguments and a text to expect")
        if test.tool in (SIGNALS_TOOL.name, LOGS_TOOL.name):
            arguments = {key: str(arguments.get(key) or "") for key in ("component", "contains")}
            if arguments["component"] not in self.components:
                raise InvalidToolCallError(f"no such component: {sanitize_line(arguments['component'], 60)}")
        return arguments

    async def _execute_call(self, tool: str, arguments: dict[str, Any], expected_text: str) -> _CallOutput:
        if tool == SIGNALS_TOOL.name:
            evidence_items = [
                measurement.to_evidence() for measurement in search_measurements(self.findings, **arguments)
            ]
            text = "\n".join(f"{evidence.summary} {evidence.quote or ''}" for evidence in evidence_items)
            return self._store_output(evidence_items, arguments["component"], text, is_complete=False)
        if tool == LOGS_TOOL.name:
            query = Query(scope=self.task.scope, kind=DataKind.LOGS, investigation=self.task.investigation)
            logs = await self._tools.fetch(query)
            evidence_items = await asyncio.to_thread(search_logs, logs, **arguments)
            text = "\n".join(evidence.quote or "" for evidence in evidence_items)
            return self._store_output(
                evidence_items, arguments["component"], text, is_complete=not text and logs.ending is QueryStatus.FOUND
            )
        call = ToolCall(
            tool=tool, arguments=arguments, investigation=self.task.investigation, reanalysis=self.task.scope.reanalysis
        )
        result = await self._tools.call(call)
        if result.ending not in COMPLETED_STATUSES:
            return _CallOutput(
                (), "", problem=sanitize_line("; ".join(result.problems) or f"the call ended as {result.ending}")
            )
        source, quote = result.citation, extract_excerpt(result.text, expected_text, MAX_RESULT_LENGTH)
        summary = f"{tool} answered" if result.text else f"{tool} found nothing"
        evidence_id = self.store_evidence(Evidence(id="", summary=summary, quote=quote or None, **dict(source)))
        self.external_texts[evidence_id] = ExternalText(quote, arguments)
        return _CallOutput((evidence_id,), result.text, is_complete=result.ending is not QueryStatus.PARTIAL)

    def _store_output(
        self, evidence_items: Sequence[Evidence], component: str, text: str, is_complete: bool
    ) -> _CallOutput:
        evidence_ids = tuple(self.store_evidence(evidence, component) for evidence in evidence_items)
        return _CallOutput(evidence_ids, text, is_complete, None if evidence_items else f"no such data on {component}")


def _format_parameters(tool: Tool) -> str:
    properties = tool.parameters.get("properties")
    parameters = properties.items() if isinstance(properties, dict) else ()
    return ", ".join(
        f"{name}: {schema['type']}" if isinstance(schema, dict) and "type" in schema else name
        for name, schema in parameters
    )
