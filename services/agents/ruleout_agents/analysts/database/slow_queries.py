"""Compare each slow-query log with its own baseline, since a healthy database logs slow statements too."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from ruleout.model.analyst import Analyst
from ruleout.model.signals import Signal
from ruleout_agents.detection.rates import find_rate_increases
from ruleout_agents.features.logs.slow_queries import SlowQueries
from ruleout_agents.features.logs.summaries import MAX_SUMMARY_LENGTH, truncate_summary
from ruleout_agents.model.analyzer import define_analyzer
from ruleout_agents.model.arrays import BoolArray
from ruleout_agents.model.charting import SeriesReference
from ruleout_agents.model.measurement import NOISE_THRESHOLD, Measurement, format_number

MAX_FINGERPRINT_COUNT = 50
SLOWDOWN_FACTOR = 3.0
"""A statement that is always logged counts again if it takes this multiple of its earliest executions' median."""
EARLIEST_FRACTION = 0.25
MIN_ACTIVE_FACTOR = 1.5
"""A bucket is active if its count exceeds the baseline's by this factor."""
MIN_ACTIVE_BUCKET_COUNT = 3
"""One stall, such as a checkpoint, delays all concurrent statements. Fewer buckets reduce the score in proportion."""


@define_analyzer(SlowQueries, Analyst.DATABASE)
def measure_slow_queries(queries: SlowQueries) -> Iterator[Measurement]:
    """Yield one measurement per database whose slow statements became more frequent or slower."""
    for (component,), executions in queries.executions.group_by("component", maintain_order=True):
        if measurement := _measure_database(queries, str(component), executions):
            yield measurement


def _measure_database(queries: SlowQueries, component: str, executions: pl.DataFrame) -> Measurement | None:
    buckets, bucket_indexes = queries.buckets, executions["bucket"].to_numpy()
    masks = list(_select_subsets(executions))
    counts = np.array([np.bincount(bucket_indexes[mask], minlength=len(buckets.times)) for mask in masks], float)
    increases = find_rate_increases(counts, np.ones_like(counts), buckets.alert_index, bounded=False)
    is_after_onset = np.arange(len(buckets.times)) >= increases.onset[:, None]
    baseline_counts = increases.events_before / np.maximum(increases.trials_before, 1)
    is_active = is_after_onset & (counts > MIN_ACTIVE_FACTOR * baseline_counts[:, None])
    active_bucket_counts = np.count_nonzero(is_active, axis=1)
    scores = increases.anomaly_score * np.minimum(1, (active_bucket_counts - 1) / MIN_ACTIVE_BUCKET_COUNT)
    row = int(scores.argmax())
    if scores[row] < NOISE_THRESHOLD:
        # The log omits statements below its threshold, so it cannot show that they are as fast as before.
        return None
    onset = int(increases.onset[row])
    recent_executions = executions.filter(masks[row] & (bucket_indexes >= onset))
    fingerprint = _rank_fingerprints(recent_executions)[0]
    slowest_executions = recent_executions.filter(fingerprint=fingerprint).sort("duration", descending=True)
    median_duration = format_number(float(np.median(slowest_executions["duration"].to_numpy())), " ms")
    rate_before, rate_after = (60 * float(part.mean()) / buckets.width for part in np.split(counts[row], [onset]))
    summary = (
        f"{component} logs {format_number(rate_after)} slow queries a minute, against {format_number(rate_before)} "
        f"before: “{truncate_summary(fingerprint, MAX_SUMMARY_LENGTH)}” takes {median_duration}"
    )
    return Measurement(
        component,
        Signal.QUERY_LATENCY,
        float(scores[row]),
        queries.origin.source,
        f"component={component!r} slow-query log: {fingerprint}",
        before=rate_before,
        after=rate_after,
        unit="/min",
        magnitude=float(increases.magnitude[row]),
        onset=float(buckets.times[onset]),
        resolution=buckets.width,
        window=buckets.window,
        custom_summary=summary,
        quote=slowest_executions["statement"][0],
        series_reference=SeriesReference(buckets, counts[row][None], 0, scale=60 / buckets.width),
    )


def _select_subsets(executions: pl.DataFrame) -> Iterator[BoolArray]:
    """Yield masks of `executions`: each statement, then all of them, and for each only the unusually slow ones."""
    durations = executions["duration"].to_numpy()
    fingerprints = _rank_fingerprints(executions)[:MAX_FINGERPRINT_COUNT]
    masks = [(executions["fingerprint"] == fingerprint).to_numpy() for fingerprint in fingerprints]
    for mask in (*masks, np.ones(len(executions), bool)):
        earliest_durations = durations[mask][: max(1, int(EARLIEST_FRACTION * mask.sum()))]
        yield mask
        yield mask & (durations >= SLOWDOWN_FACTOR * np.median(earliest_durations))


def _rank_fingerprints(executions: pl.DataFrame) -> list[str]:
    """Return the fingerprints in `executions` by descending total duration."""
    totals = executions.group_by("fingerprint").agg(pl.col("duration").sum())
    return totals.sort("duration", "fingerprint", descending=True)["fingerprint"].to_list()
