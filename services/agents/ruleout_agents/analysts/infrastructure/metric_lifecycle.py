"""Detect restarts from counter resets and start times, and outages from series that end or scrapes that fail."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from ruleout.model.analyst import Analyst
from ruleout.model.signals import Signal
from ruleout_agents.analysts.base.metric_events import build_event_measurement
from ruleout_agents.features.metrics.extraction import SeriesLifetimes
from ruleout_agents.features.metrics.metadata import START_ROLES, ProcessMetadata
from ruleout_agents.features.metrics.series import SeriesKey
from ruleout_agents.model.analyzer import define_analyzer
from ruleout_agents.model.fault import format_count
from ruleout_agents.model.measurement import Measurement, format_time

MIN_MISSING_BUCKETS = 3
STOPPED_METRICS_SCORE = 0.7
MAX_START_TIME_DRIFT_SECONDS = 3
"""An exporter that derives the start time from the uptime reports it with this much jitter."""


@define_analyzer(SeriesLifetimes, Analyst.INFRASTRUCTURE)
def detect_counter_resets(lifetimes: SeriesLifetimes) -> Iterator[Measurement]:
    """Yield, for each component, a measurement of the counter with the most resets during the incident."""
    bucket_times = lifetimes.buckets.times
    start_time = bucket_times[min(lifetimes.period.event_start, len(bucket_times) - 1)]
    resets_by_component: dict[str, tuple[SeriesKey, list[float]]] = {}
    for key in sorted(lifetimes.resets, key=SeriesKey.format_query):
        times = [time for time in lifetimes.resets[key] if time >= start_time]
        _, best_times = resets_by_component.get(key.component, (key, []))
        if len(times) > max(len(lifetimes.resets[key]) / 2, len(best_times)):
            resets_by_component[key.component] = key, times
    for key, times in resets_by_component.values():
        summary = f"its counters began again from zero at {', '.join(map(format_time, times[:3]))}"
        bucket_index = max(0, int(np.searchsorted(bucket_times, times[0], "right")) - 1)
        score = 1 - 0.6 ** len(times)
        restarts = build_event_measurement(lifetimes, key, Signal.RESTARTS, score, bucket_index, summary)
        yield replace(restarts, after=len(times))


@define_analyzer(ProcessMetadata, Analyst.INFRASTRUCTURE)
def detect_new_start_times(metadata: ProcessMetadata) -> Iterator[Measurement]:
    for series in metadata.series:
        if series.role not in START_ROLES:
            continue
        increases = np.diff(series.values)
        is_restart = (-increases if series.role == "uptime" else increases) > MAX_START_TIME_DRIFT_SECONDS
        times = series.times[1:][is_restart & (series.times[1:] >= metadata.event_start_time)].tolist()
        if len(times) > is_restart.sum() / 2:
            summary = f"it restarted at {', '.join(map(format_time, times[:3]))}"
            yield _build_metadata_event(metadata, series.key, Signal.RESTARTS, times, summary)


@define_analyzer(ProcessMetadata, Analyst.INFRASTRUCTURE)
def detect_failed_exporter_scrapes(metadata: ProcessMetadata) -> Iterator[Measurement]:
    for series in metadata.series:
        if series.role != "exporter_up":
            continue
        times = series.times[(series.values == 0) & (series.times >= metadata.event_start_time)].tolist()
        if times:
            summary = f"the exporter failed {format_count(len(times), 'scrape')} from {format_time(times[0])}"
            yield _build_metadata_event(metadata, series.key, Signal.SCRAPE_FAILURE, times, summary)


def _build_metadata_event(
    metadata: ProcessMetadata, key: SeriesKey, signal: Signal, times: list[float], summary: str
) -> Measurement:
    score = 1 - 0.6 ** len(times)
    return Measurement(
        key.component,
        signal,
        score,
        metadata.origin.source,
        key.format_query(),
        after=len(times),
        magnitude=score,
        onset=times[0],
        resolution=metadata.resolution,
        custom_summary=f"{key.format_label()}: {summary}",
        instance=key.instance,
    )


@define_analyzer(SeriesLifetimes, Analyst.INFRASTRUCTURE)
def detect_stopped_metrics(lifetimes: SeriesLifetimes) -> Iterator[Measurement]:
    bucket_times = lifetimes.buckets.times
    for key, end in lifetimes.end_indexes.items():
        if lifetimes.period.event_start <= end <= len(bucket_times) - MIN_MISSING_BUCKETS:
            summary = f"all its metrics stop at {format_time(bucket_times[end - 1])}, while others go on"
            key = key._replace(instance=None)
            outage = build_event_measurement(lifetimes, key, Signal.AVAILABILITY, STOPPED_METRICS_SCORE, end, summary)
            yield replace(outage, is_missing_data=True)
