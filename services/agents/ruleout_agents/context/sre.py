"""The SRE analyst: searches for similar past incidents, runbooks and other team documents."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Sequence
from dataclasses import dataclass
from typing import TypeVar

from pydantic import TypeAdapter

from ruleout.errors import UnavailableError
from ruleout.messages import Observe, Observed
from ruleout.model.context import IncidentContext
from ruleout.model.evidence import BlindSpot, BlindSpotKind
from ruleout.model.hypothesis import Hypothesis, HypothesisOutcome
from ruleout.model.passage import SEARCH_TOOL, Passage
from ruleout.ports.learning import KnowledgeSearch
from ruleout.ports.tools import ToolCall, Tools
from ruleout_agents.context.signature import compute_signature
from ruleout_agents.correlation.analysis import IncidentAnalysis
from ruleout_agents.model.findings_index import FindingsIndex

MAX_QUERY_LENGTH = 300
DISCOVERY_TTL_SECONDS = 300

T = TypeVar("T")

log = logging.getLogger(__name__)


@dataclass
class SreAnalyst:
    """Context is optional: a failed search is noted in the verdict and does not reduce confidence."""

    knowledge_search: KnowledgeSearch
    tools: Tools
    source_names: Sequence[str] | None
    """The names of the searchable knowledge sources, or None to discover them from the tools role."""
    timeout_seconds: float
    _cached_sources: tuple[float, Sequence[str]] | None = None

    async def observe_context(self, task: Observe, pending_analysis: Awaitable[IncidentAnalysis]) -> Observed:
        """Return the incident's context. Source searches need only the alert, so they overlap `pending_analysis`."""
        problems: list[str] = []
        search_task = asyncio.create_task(self._search_all_sources(task, problems))
        try:
            findings = (await pending_analysis).findings
            signature = compute_signature(findings)
            similarity_search = self.knowledge_search.find_similar_incidents(task.investigation, task.scope, signature)
            history = await self._run_search("Past incidents", similarity_search, problems) or IncidentContext()
            runbooks = await self._run_search(
                "Runbooks",
                self.knowledge_search.search_runbooks(findings.incident, None, findings.components),
                problems,
            )
            passages = tuple(passage for results in (runbooks, *await search_task) for passage in results or ())
        finally:
            search_task.cancel()
        return Observed(
            investigation=task.investigation,
            round=task.round,
            analyst=task.analyst,
            context=history.model_copy(update={"signature": signature, "passages": passages, "problems": ()}),
            blind_spots=tuple(
                BlindSpot(gap=BlindSpotKind.NO_CONTEXT, text=problem)
                for problem in sorted({*problems, *history.problems})
            ),
        )

    async def add_runbook_steps(self, hypothesis: Hypothesis, findings: FindingsIndex) -> Hypothesis:
        """Return `hypothesis` with its runbook steps, unless it is disproved or a default candidate."""
        if hypothesis.is_default_candidate or hypothesis.fate is HypothesisOutcome.DISPROVED:
            return hypothesis
        steps = await self._run_search(
            "Runbooks", self.knowledge_search.search_runbooks(findings.incident, hypothesis, findings.components), []
        )
        return hypothesis.model_copy(update={"runbook": steps}) if steps else hypothesis

    async def _search_all_sources(self, task: Observe, problems: list[str]) -> list[tuple[Passage, ...] | None]:
        names = await self._run_search("The team's other tools", self._get_source_names(), problems) or ()
        return await asyncio.gather(
            *(
                self._run_search(f"The source {name}", self._search_source(name, task, problems), problems)
                for name in names
            )
        )

    async def _get_source_names(self) -> Sequence[str]:
        if self.source_names is not None:
            return self.source_names
        if self._cached_sources is None or time.monotonic() > self._cached_sources[0]:
            names = (tool.name.partition(".") for tool in await self.tools.list_tools())
            self._cached_sources = (
                time.monotonic() + DISCOVERY_TTL_SECONDS,
                [name for name, _, tool_name in names if tool_name == SEARCH_TOOL],
            )
        return self._cached_sources[1]

    async def _search_source(self, source: str, task: Observe, problems: list[str]) -> tuple[Passage, ...]:
        incident = task.scope.incident
        search_fields = {"service": incident.service, "text": incident.title or incident.description}
        if not (arguments := {name: value[:MAX_QUERY_LENGTH] for name, value in search_fields.items() if value}):
            return ()
        call = ToolCall(
            tool=f"{source}.{SEARCH_TOOL}",
            arguments={**arguments},
            investigation=task.investigation,
            reanalysis=task.scope.reanalysis,
        )
        result = await self.tools.call(call)
        problems += result.problems
        return TypeAdapter(tuple[Passage, ...]).validate_json(result.text) if result.text else ()

    async def _run_search(self, subject: str, search: Awaitable[T], problems: list[str]) -> T | None:
        try:
            async with asyncio.timeout(self.timeout_seconds):
                return await search
        except TimeoutError:
            problems.append(f"{subject} could not be searched within {self.timeout_seconds:g} s (learning.patience)")
        except UnavailableError as unavailable_error:
            problems.append(f"{subject} could not be searched: {unavailable_error}")
        except Exception as error:
            log.exception("%s could not be searched", subject)
            problems.append(f"{subject} could not be searched ({type(error).__name__})")
        return None
