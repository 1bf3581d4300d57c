"""Describe the system that a set of query results shows, without investigating."""

from collections.abc import Mapping

from ruleout.model.evidence import BlindSpotKind
from ruleout.model.incident import DataKind, Incident
from ruleout.model.system import SystemSummary
from ruleout.ports.tools import QueryResult
from ruleout_agents.features.extractor import extract_features
from ruleout_agents.system.summary import summarize_system


def describe_system(incident: Incident, results: Mapping[DataKind, QueryResult]) -> tuple[SystemSummary, list[str]]:
    """Return the whole model that an investigation would build from `results`, and its unresolved identities."""
    shared = extract_features(incident, results, {}).shared
    blind_spots = shared.coverage.table_blind_spots
    unresolved = [blind_spot.text for blind_spot in blind_spots if blind_spot.gap is BlindSpotKind.UNRESOLVED_IDENTITY]
    return summarize_system(shared.system), unresolved
