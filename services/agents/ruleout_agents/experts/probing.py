"""The sub-agent for one open hypothesis: it selects a tool call, reads the result and updates its belief."""

from collections.abc import Awaitable, Callable

from ruleout.llm.client import NoResponseError
from ruleout.llm.digest import format_evidence, format_hypothesis
from ruleout.llm.prompt import Prompt, sanitize_line
from ruleout.llm.responses import InvalidResponseError
from ruleout.llm.tokens import select_lines_within_budget
from ruleout.model.hypothesis import Check, Outcome
from ruleout.model.verdict import ScoredHypothesis
from ruleout_agents.experts.prompt_context import MAX_TOOL_TOKENS
from ruleout_agents.experts.schemas import Probe
from ruleout_agents.experts.tool_executor import InvalidToolCallError, ToolExecutor

MAX_ROUND_COUNT = 5
ACCEPT_THRESHOLD, REJECT_THRESHOLD = 0.9, 0.1
"""The model's belief only terminates the loop. It does not affect the verdict."""
MAX_SUPPORTING_EVIDENCE_COUNT = 2


async def probe_hypothesis(
    hypothesis: ScoredHypothesis,
    executor: ToolExecutor,
    request_probe: Callable[[Prompt], Awaitable[Probe]],
    checks: list[Check],
) -> None:
    """Test `hypothesis` with tool calls. Results are appended to `checks`, so that they survive a timeout."""
    supporting_ids = hypothesis.evidence_for[:MAX_SUPPORTING_EVIDENCE_COUNT]
    context_lines = [
        f"Hypothesis {format_hypothesis(hypothesis)}",
        *select_lines_within_budget(executor.format_tool_lines(), MAX_TOOL_TOKENS),
        *(format_evidence(executor.evidence[evidence_id]) for evidence_id in supporting_ids),
    ]
    if callees := executor.findings.graph.get_callees(hypothesis.component):
        context_lines.append(sanitize_line(f"{hypothesis.component} calls {', '.join(callees)}", 240))
    seen_ids, result_lines = set(supporting_ids), list[str]()
    for _ in range(MAX_ROUND_COUNT):
        try:
            step = await request_probe(Prompt("probe", [*context_lines, *result_lines]))
        except NoResponseError as error:
            checks.append(build_untested_check(executor, str(error)))
            return
        except InvalidResponseError:
            return
        if step.test is None or (result_lines and not REJECT_THRESHOLD < step.belief < ACCEPT_THRESHOLD):
            return
        try:
            check = await executor.run_test(step.test)
        except InvalidToolCallError as error:
            if result_lines:
                return
            result_lines.append(f"Rejected: {error}")
            continue
        if check not in checks:
            checks.append(check)
        new_ids = [evidence_id for evidence_id in check.evidence if evidence_id not in seen_ids]
        if not new_ids:
            return
        seen_ids.update(new_ids)
        result_lines += [format_result_line(check), *executor.format_evidence_lines(new_ids)]


def format_result_line(check: Check) -> str:
    return sanitize_line(f"Result: {check.prediction}: {check.finding} {' '.join(check.evidence)}", 600)


def build_untested_check(executor: ToolExecutor, reason: str) -> Check:
    prediction = f"It stands up to the further checks of {executor.task.expert}"
    return Check(prediction=prediction, outcome=Outcome.UNTESTED, finding=reason, decisive=False)
