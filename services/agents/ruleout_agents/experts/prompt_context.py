"""Build an expert's prompt context: the verdict and the other anomalies of each component."""

from collections.abc import Iterator, Sequence
from itertools import chain, zip_longest

from ruleout.llm.digest import build_digest, format_evidence
from ruleout.llm.prompt import sanitize_line
from ruleout.llm.tokens import select_lines_within_budget
from ruleout_agents.experts.builtin_tools import search_measurements
from ruleout_agents.experts.tool_executor import ToolExecutor
from ruleout_agents.model.findings_index import get_anomaly_sort_key
from ruleout_agents.model.measurement import NOISE_THRESHOLD

MAX_COMPONENT_COUNT = 24
MAX_MEASUREMENTS_PER_COMPONENT = 2
MAX_GRAPH_TOKENS = 260
MAX_TOOL_TOKENS = 600
MAX_EVIDENCE_TOKENS = 700


def build_prompt_context(executor: ToolExecutor, evidence_ids: Sequence[str] = ()) -> list[str]:
    """Return the context lines. `evidence_ids` identifies pasted lines and tool results to include."""
    task, findings = executor.task, executor.findings
    anomalies = {
        name: [
            measurement
            for measurement in search_measurements(findings, name)
            if measurement.anomaly_score >= NOISE_THRESHOLD
        ]
        for name in findings.components
    }
    ranked_components = sorted(
        (name for name, measurements in anomalies.items() if measurements),
        key=lambda name: get_anomaly_sort_key(anomalies[name][0]),
    )
    components = list(dict.fromkeys((*(suspect.component for suspect in task.verdict.suspects), *ranked_components)))[
        :MAX_COMPONENT_COUNT
    ]
    # Each component's top measurement precedes any second one, because the cause often has a lower score.
    primary_lines, *secondary_lines = [
        [
            format_evidence(executor.evidence[executor.store_evidence(measurement.to_evidence(), name)])
            for name, measurement in zip(components, row, strict=True)
            if measurement
        ]
        for row in zip_longest(*(anomalies.get(name, [])[:MAX_MEASUREMENTS_PER_COMPONENT] for name in components))
    ] or [[]]
    extra_lines = chain(
        select_lines_within_budget(executor.format_tool_lines(), MAX_TOOL_TOKENS),
        select_lines_within_budget(executor.format_evidence_lines(evidence_ids), MAX_EVIDENCE_TOKENS),
        select_lines_within_budget(_format_call_lines(executor, components), MAX_GRAPH_TOKENS),
        primary_lines,
        *secondary_lines,
    )
    return build_digest(task.scope.incident, task.verdict, extra_lines)


def _format_call_lines(executor: ToolExecutor, components: Sequence[str]) -> Iterator[str]:
    graph = executor.findings.graph
    for caller in dict.fromkeys((executor.findings.alerting_service or "", *components)):
        if callees := graph.get_callees(caller):
            yield sanitize_line(
                f"{caller} calls {', '.join(sorted(callees, key=lambda callee: callee not in components))}", 240
            )
