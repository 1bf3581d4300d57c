"""Separate the samples of earlier days from the incident's metrics."""

from datetime import datetime, timedelta

import polars as pl

from ruleout.model.incident import Incident
from ruleout.ports.tools import EARLIER_LABEL

LABELS_BY_DAY_OFFSET = {1: "a day", 7: "a week"}
_DAY_OFFSET_PATTERN = rf'[{{,]{EARLIER_LABEL}="(\d+)d"\}}$'


def split_historical_samples(table: pl.DataFrame, incident: Incident) -> tuple[pl.DataFrame, pl.DataFrame | None]:
    """Return the current samples in `table`, and those of earlier days shifted to the incident's day, if any."""
    alert_time = incident.started_at
    earliest_time = table["time"].min()
    if (
        alert_time is None
        or not isinstance(earliest_time, datetime)
        or earliest_time > alert_time - timedelta(hours=12)
    ):
        return table, None
    names = table["metric"].unique().cast(pl.String)
    if (historical_names := names.filter(names.str.contains(_DAY_OFFSET_PATTERN))).is_empty():
        return table, None
    name, is_historical = pl.col("metric").cast(pl.String), pl.col("metric").is_in(historical_names.to_list())
    days = name.str.extract(_DAY_OFFSET_PATTERN).cast(pl.Int64)
    base_name = name.str.replace(_DAY_OFFSET_PATTERN, "")
    historical_samples = table.filter(is_historical).with_columns(
        days=days,
        time=(pl.col("time") + pl.duration(days=days)).dt.epoch("ms") / 1000,
        metric=pl.when(base_name.str.contains("{", literal=True)).then(base_name + "}").otherwise(base_name),
    )
    return table.filter(~is_historical), historical_samples
