"""Unify component names that differ between files only in case or separators."""

import re
import unicodedata
from collections import defaultdict

import polars as pl

from ruleout.model.incident import DataKind, Incident
from ruleout_gateway.formats.distinct import get_distinct_values, map_distinct

_COMPONENT_COLUMNS = dict.fromkeys(
    (DataKind.METRICS, DataKind.SPANS, DataKind.LOGS, DataKind.CHANGES), ("component",)
) | {DataKind.TOPOLOGY: ("caller", "callee")}
_TELEMETRY_KINDS = {DataKind.METRICS, DataKind.SPANS, DataKind.LOGS}


def normalize_component_names(
    incident: Incident, tables: dict[DataKind, pl.DataFrame]
) -> tuple[Incident, dict[DataKind, pl.DataFrame]]:
    kinds_by_name: dict[str, set[DataKind | None]] = defaultdict(set)
    for kind, columns in _COMPONENT_COLUMNS.items():
        for column in columns if kind in tables else ():
            for name in get_distinct_values(tables[kind][column]).to_list():
                kinds_by_name[name].add(kind)
    if incident.service:
        kinds_by_name[incident.service].add(None)
    replacements = _build_replacements(kinds_by_name)
    if not replacements:
        return incident, tables
    tables = {
        kind: table.with_columns(
            map_distinct(table[column], lambda names: names.replace(replacements))
            for column in _COMPONENT_COLUMNS.get(kind, ("component",) if kind is DataKind.IDENTITIES else ())
        )
        for kind, table in tables.items()
    }
    return incident.model_copy(update={"service": replacements.get(incident.service or "", incident.service)}), tables


def _build_replacements(kinds_by_name: dict[str, set[DataKind | None]]) -> dict[str, str]:
    variants_by_key: dict[str, list[str]] = defaultdict(list)
    for name in kinds_by_name:
        variants_by_key[re.sub(r"[\s_-]+", "-", unicodedata.normalize("NFKC", name).casefold())].append(name)
    replacements: dict[str, str] = {}
    for names in variants_by_key.values():
        # Telemetry is machine-written, so two variants within one kind are different components.
        if len(names) > 1 and all(sum(kind in kinds_by_name[name] for name in names) < 2 for kind in _TELEMETRY_KINDS):
            canonical_name = max(
                names,
                key=lambda name: (
                    len(kinds_by_name[name]),
                    name.islower(),
                    bool(kinds_by_name[name] & _TELEMETRY_KINDS),
                    name,
                ),
            )
            replacements |= {name: canonical_name for name in names if name != canonical_name}
    return replacements
