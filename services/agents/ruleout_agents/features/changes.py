"""Extract releases, configuration changes and similar events."""

from dataclasses import dataclass

import polars as pl

from ruleout.model.analyst import Analyst
from ruleout.model.incident import Incident
from ruleout_agents.features.table_features import TableFeatures
from ruleout_agents.model.origin import Origin


@dataclass(frozen=True)
class Changes:
    origin: Origin
    table: pl.DataFrame
    alert_time: float
    is_live: bool


def extract_change_features(table: pl.DataFrame, origin: Origin, incident: Incident) -> TableFeatures:
    features = TableFeatures()
    table = table.drop_nulls(["time", "component"])
    if table.height:
        alert_time = (incident.started_at or incident.captured_at or max(table["time"])).timestamp()
        # Several sources list changes, and a row does not identify its source, so no query can be cited.
        features.add(Analyst.APPLICATION, Changes(Origin(origin.source), table, alert_time, bool(origin.citations)))
    return features
