"""Write the catalog from which the other services and the classifiers read mechanisms and signals."""

import json
import re
import sys
from collections.abc import Iterable, Mapping, Sequence
from typing import TypeVar

import polars as pl

from ruleout.catalog.mechanisms import (
    CATALOG_PATH,
    LogRule,
    MechanismCatalog,
    MechanismEntry,
    MetricRule,
    SignalEntry,
    load_mechanism_catalog,
)
from ruleout_agents.mechanisms import signals as shared_signals
from ruleout_agents.mechanisms.discovery import DefinitionError, discover_mechanisms
from ruleout_agents.model.mechanism import Mechanism
from ruleout_agents.model.signal_definition import SignalDefinition

_Entry = TypeVar("_Entry")
_Rule = TypeVar("_Rule", MetricRule, LogRule)
_ID_PATTERN = re.compile(r"[a-z][a-z0-9_]*")


def build_catalog(mechanisms: Sequence[Mechanism], published: MechanismCatalog) -> MechanismCatalog:
    """Return the catalog of `mechanisms` and of all signals, with ids in the order of `published` and new ids last.

    Raise `DefinitionError` if a definition is invalid or an id of `published` has no definition.
    """
    for mechanism in mechanisms:
        _validate_mechanism(mechanism)
    signals = _collect_signals(mechanisms)
    mechanism_entries = {
        mechanism.id: MechanismEntry(category=mechanism.category.value, runbook_keywords=[*mechanism.runbook_keywords])
        for mechanism in mechanisms
    }
    if len(mechanism_entries) < len(mechanisms):
        ids = [mechanism.id for mechanism in mechanisms]
        raise DefinitionError(f"mechanism {max(ids, key=ids.count)} is defined in several categories")
    signal_entries = {
        signal.id: SignalEntry(domain=signal.domain.value, label=signal.display_label) for signal in signals
    }
    return MechanismCatalog(
        mechanisms=_order_as_published("mechanism", mechanism_entries, published["mechanisms"]),
        signals=_order_as_published("signal", signal_entries, published["signals"]),
        metric_rules=_sort_rules(rule for signal in signals for rule in _build_metric_rules(signal)),
        log_rules=_sort_rules(rule for signal in signals for rule in _build_log_rules(signal)),
    )


def render_catalog() -> str:
    """Return the expected content of `mechanisms.json`."""
    return json.dumps(build_catalog(discover_mechanisms(), load_mechanism_catalog()), indent=1) + "\n"


def _validate_mechanism(mechanism: Mechanism) -> None:
    if not mechanism.triggers:
        raise DefinitionError(f"mechanism {mechanism.id} has no trigger")
    for trigger in mechanism.triggers:
        if not trigger.signals or not any(prediction.is_decisive for prediction in trigger.predictions):
            raise DefinitionError(f"each trigger of mechanism {mechanism.id} needs a signal and a decisive prediction")


def _collect_signals(mechanisms: Sequence[Mechanism]) -> list[SignalDefinition]:
    """Return the shared signals and the trigger signals of `mechanisms`, each once."""
    definitions = [value for value in vars(shared_signals).values() if isinstance(value, SignalDefinition)]
    definitions += [signal for mechanism in mechanisms for trigger in mechanism.triggers for signal in trigger.signals]
    definitions_by_id: dict[str, SignalDefinition] = {}
    for definition in definitions:
        if definitions_by_id.setdefault(definition.id, definition) != definition:
            raise DefinitionError(f"signal {definition.id} has two different definitions")
        if definition.domain.is_context_analyst:
            raise DefinitionError(f"the domain of signal {definition.id} is {definition.domain}, not a domain analyst")
    return list(definitions_by_id.values())


def _order_as_published(kind: str, entries: dict[str, _Entry], published: Mapping[str, object]) -> dict[str, _Entry]:
    if missing_ids := [entry_id for entry_id in published if entry_id not in entries]:
        raise DefinitionError(
            f"{kind} {', '.join(missing_ids)} has no definition, but stored data may contain it; "
            f"if it was never released, delete its entry from {CATALOG_PATH.name}"
        )
    new_ids = sorted(entries.keys() - published.keys())
    if invalid_ids := [entry_id for entry_id in new_ids if not _ID_PATTERN.fullmatch(entry_id)]:
        raise DefinitionError(f"{kind} id {invalid_ids[0]!r} must match {_ID_PATTERN.pattern}")
    return {entry_id: entries[entry_id] for entry_id in (*published, *new_ids)}


def _build_metric_rules(signal: SignalDefinition) -> Iterable[MetricRule]:
    for pattern in signal.metric_patterns:
        regexes = [regex for regex in (pattern.context_regex, pattern.regex) if regex is not None]
        for regex in regexes:
            try:
                re.compile(regex)
            except re.error as error:
                raise DefinitionError(f"a metric pattern of signal {signal.id} is invalid: {error}") from error
        yield MetricRule(signal=signal.id, priority=pattern.priority, regexes=regexes)


def _build_log_rules(signal: SignalDefinition) -> Iterable[LogRule]:
    for pattern in signal.log_patterns:
        try:
            pl.Series([""]).str.contains(pattern.regex)
        except pl.exceptions.ComputeError as error:
            raise DefinitionError(f"a log pattern of signal {signal.id} is invalid: {error}") from error
        yield LogRule(
            signal=signal.id, priority=pattern.priority, regex=pattern.regex, is_lifecycle=pattern.is_lifecycle
        )


def _sort_rules(rules: Iterable[_Rule]) -> list[_Rule]:
    return sorted(rules, key=lambda rule: (-rule["priority"], rule["signal"]))


if __name__ == "__main__":
    try:
        CATALOG_PATH.write_text(render_catalog(), encoding="utf-8")
    except DefinitionError as definition_error:
        sys.exit(str(definition_error))
