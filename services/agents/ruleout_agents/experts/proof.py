"""Select the evidence that proves an expert's answer.

Valid evidence can be cited for the wrong component, so a citation is insufficient. Proof is text that the rule-based
verdict did not analyze, and that the log rules classify as a fault of that component and mechanism.
"""

import json
import re
from collections.abc import Iterable

import polars as pl

from ruleout.llm.grounding import contains_name
from ruleout.model.hypothesis import Cause
from ruleout.model.mechanisms import MechanismId
from ruleout.model.signals import SYMPTOM_SIGNALS, Signal
from ruleout_agents.experts.tool_executor import ExternalText, ToolExecutor
from ruleout_agents.features.logs.classification import LIFECYCLE_SIGNALS, classify_messages
from ruleout_agents.features.logs.signal_patterns import FALSE_POSITIVE_PATTERN
from ruleout_agents.mechanisms.registry import MECHANISMS_BY_SIGNAL

NON_CAUSAL_SIGNALS = SYMPTOM_SIGNALS - {Signal.PROCESS_CRASH} | {Signal.RETRIES} | LIFECYCLE_SIGNALS
"""Signals that a merely affected component also logs."""

_FAULT_PATTERN = re.compile(
    r"\b(expired|lapsed|revoked|suspended|corrupt(ed)?|exhausted|misconfigured|outage|out of sync)\b"
)
"""Matches faults that have no signal."""
_NEGATION_PATTERN = re.compile(r"\b(no|not|never|none|nothing|if|whether|maybe|resolved|fixed)\b|n't\b|\?")
_PASSAGE_PATTERN = re.compile(r"[^\n{}]+")
"""A line of text, or the fields of one JSON object."""


def select_proof_ids(executor: ToolExecutor, cause: Cause, evidence_ids: Iterable[str]) -> tuple[str, ...]:
    root_cause = executor.task.verdict.root_cause
    if (
        root_cause
        and cause.component != root_cause.component
        and cause.component in executor.findings.graph.get_upstream(root_cause.component)
    ):
        return ()
    return tuple(
        evidence_id
        for evidence_id in evidence_ids
        if evidence_id in executor.external_texts and _is_proof(executor, cause, executor.external_texts[evidence_id])
    )


def _is_proof(executor: ToolExecutor, cause: Cause, external_text: ExternalText) -> bool:
    # The tool output may only echo the arguments that the model sent.
    if _detect_fault_signals([json.dumps(external_text.arguments, ensure_ascii=False)], include_negated=True):
        return False
    is_queried_component = cause.component in external_text.arguments.values()
    other_components = executor.components - {cause.component}
    passages = [
        passage
        for passage in _PASSAGE_PATTERN.findall(external_text.text)
        if (is_queried_component or contains_name(passage, cause.component))
        and not any(contains_name(passage, component) for component in other_components)
    ]
    return any(_matches_cause(executor, cause, signal) for signal in _detect_fault_signals(passages))


def _detect_fault_signals(passages: list[str], include_negated: bool = False) -> set[Signal]:
    texts = pl.Series(
        [passage for passage in passages if include_negated or not _NEGATION_PATTERN.search(passage.lower())],
        dtype=pl.String,
    )
    text_signals = classify_messages(texts)
    normalized_texts = texts.str.to_lowercase().str.replace_all(FALSE_POSITIVE_PATTERN, " ")
    signals = {
        Signal(signal) if signal else Signal.OTHER
        for signal, text in zip(text_signals, normalized_texts, strict=True)
        if signal or _FAULT_PATTERN.search(text)
    }
    return signals - NON_CAUSAL_SIGNALS


def _matches_cause(executor: ToolExecutor, cause: Cause, signal: Signal) -> bool:
    if signal is Signal.OTHER:
        return cause.mechanism is MechanismId.OTHER
    measurement = executor.findings.get_strongest(cause.component, (signal,))
    mechanism_ids = {mechanism.id for mechanism in MECHANISMS_BY_SIGNAL[signal]} or {MechanismId.OTHER}
    return cause.mechanism in mechanism_ids and not (measurement and measurement.is_anomalous)
