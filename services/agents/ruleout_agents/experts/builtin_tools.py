"""Tools that are available to every expert and query the incident's own data."""

import polars as pl

from ruleout.model.evidence import Evidence
from ruleout.model.signals import Signal
from ruleout.ports.tools import QueryResult, Tool
from ruleout_agents.model.findings_index import FindingsIndex, get_anomaly_sort_key
from ruleout_agents.model.measurement import MAX_QUOTE_LENGTH, Measurement

MAX_MEASUREMENT_COUNT = 5
MAX_LINE_COUNT = 3


def _define_tool(name: str, description: str) -> Tool:
    return Tool(name=name, description=description, parameters={"properties": {"component": {}, "contains": {}}})


SIGNALS_TOOL = _define_tool("signals", "a component's measures against their baseline, the most unusual first")
LOGS_TOOL = _define_tool("logs", "a component's log lines")


def search_measurements(findings: FindingsIndex, component: str, contains: str = "") -> list[Measurement]:
    """Return the measurements of `component` that match `contains`, strongest first; one per signal if it is empty."""
    measurements_by_signal: list[tuple[Signal, list[Measurement]]] = [
        (signal, findings.get_measurements(component, signal)) for signal in findings.get_signals(component)
    ]
    matches = (
        measurement
        for signal, measurements in measurements_by_signal
        for measurement in (measurements if contains else measurements[:1])
        if contains.lower() in f"{signal.label} {measurement.subject} {measurement.custom_summary or ''}".lower()
    )
    return sorted(matches, key=get_anomaly_sort_key)[:MAX_MEASUREMENT_COUNT]


def search_logs(logs: QueryResult, component: str, contains: str) -> list[Evidence]:
    """Return evidence of the lines that match `contains`, even if none does; [] if `component` has no logs."""
    component_logs = logs.table.filter(pl.col("component") == component)
    if component_logs.is_empty():
        return []
    matches = (
        component_logs.filter(pl.col("message").str.contains_any([contains], ascii_case_insensitive=True))
        if contains
        else component_logs
    )
    query = f"log lines of {component} containing {contains!r}"
    summary = f"{component}: {matches.height} of {component_logs.height} log lines match"
    distinct_lines = matches.filter(pl.col("message").str.replace_all(r"[0-9]+", "").is_last_distinct()).tail(
        MAX_LINE_COUNT
    )
    return [
        Evidence(
            id="",
            summary=summary,
            source=logs.source,
            query=query,
            start=row["time"],
            end=row["time"],
            quote=extract_excerpt(row["message"], contains, MAX_QUOTE_LENGTH),
        )
        for row in distinct_lines.iter_rows(named=True)
    ] or [Evidence(id="", summary=summary, source=logs.source, query=query)]


def extract_excerpt(text: str, search_text: str, max_length: int) -> str:
    """Return `max_length` characters of `text`: its start, or the part around `search_text` if that is later."""
    index = text.lower().find(search_text.lower())
    start = 0 if index + len(search_text) <= max_length else max(0, index - max_length // 4)
    return text[start : start + max_length]
