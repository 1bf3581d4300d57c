"""Select log records by their pattern, and convert the fields that a catalog format captures."""

from collections.abc import Collection

import numpy as np
import polars as pl

from ruleout_agents.features.logs.records import LogRecords
from ruleout_agents.model.arrays import IntArray
from ruleout_agents.model.time_buckets import TimeBuckets

MILLISECONDS_BY_FIELD = {"duration_s": 1e3, "duration_ms": 1.0, "duration_us": 1e-3, "duration_ns": 1e-6}


def find_bucketed_rows(records: LogRecords, buckets: TimeBuckets, pattern_ids: Collection[int]) -> IntArray:
    """Return the indexes of the records that have one of `pattern_ids` and fall into one of `buckets`."""
    is_selected = np.zeros(len(records.patterns), bool)
    is_selected[list(pattern_ids)] = True
    return np.flatnonzero(is_selected[records.pattern_ids[: len(records.times)]] & (buckets.bucket_indexes >= 0))


def convert_duration(columns: Collection[str]) -> pl.Expr:
    """Return an expression for the first valid duration among the text `columns`, in milliseconds."""
    durations = [
        pl.col(name).cast(pl.Float64, strict=False) * milliseconds
        for name, milliseconds in MILLISECONDS_BY_FIELD.items()
        if name in columns
    ]
    duration = pl.coalesce(*durations, pl.lit(None, pl.Float64))
    return pl.when(duration.is_finite() & (duration >= 0)).then(duration)
