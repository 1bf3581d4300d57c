"""Load `mechanisms.json`, which `make generate` writes from the definitions in `ruleout_agents.mechanisms`."""

import json
from functools import cache
from pathlib import Path
from typing import TypedDict

CATALOG_PATH = Path(__file__).with_suffix(".json")


class MechanismEntry(TypedDict):
    category: str
    runbook_keywords: list[str]


class SignalEntry(TypedDict):
    domain: str
    label: str


class MetricRule(TypedDict):
    signal: str
    priority: int
    regexes: list[str]
    """All of them must match."""


class LogRule(TypedDict):
    signal: str
    priority: int
    regex: str
    is_lifecycle: bool


class MechanismCatalog(TypedDict):
    """Mechanisms and signals by id in order of publication, and classification rules in descending priority."""

    mechanisms: dict[str, MechanismEntry]
    signals: dict[str, SignalEntry]
    metric_rules: list[MetricRule]
    log_rules: list[LogRule]


@cache
def load_mechanism_catalog() -> MechanismCatalog:
    """Return the parsed catalog. Callers share it and must not modify it."""
    catalog: MechanismCatalog = json.loads(CATALOG_PATH.read_bytes())
    return catalog
