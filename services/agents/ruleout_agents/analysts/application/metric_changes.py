"""Detect releases and reloads in metrics."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from ruleout.model.analyst import Analyst
from ruleout.model.signals import Signal
from ruleout_agents.features.metrics.classification import parse_metric_name
from ruleout_agents.features.metrics.metadata import MetadataSeries, ProcessMetadata, find_version
from ruleout_agents.model.analyzer import define_analyzer
from ruleout_agents.model.changes import RELEASE_KIND, RELOAD_KIND, ROLLOUT_SECONDS, compute_change_score
from ruleout_agents.model.measurement import Measurement, format_time

MAX_RELOAD_COUNT = 3
"""A process that reloads more often, such as an ingress controller, does so routinely."""
MIN_RELEASE_DELAY_BUCKETS = 2
"""A version that appears sooner after the first one was running when the data began."""


@define_analyzer(ProcessMetadata, Analyst.APPLICATION)
def detect_releases(metadata: ProcessMetadata) -> Iterator[Measurement]:
    """Yield a change for each version that appears after another one in the same metric."""
    families: dict[tuple[str, str], list[MetadataSeries]] = defaultdict(list)
    for series in metadata.series:
        if series.role == "version" and find_version(series.key.metric):
            families[series.key.component, parse_metric_name(series.key.metric)[0]].append(series)
    for family in families.values():
        first_series: dict[str | None, MetadataSeries] = {}
        for series in sorted(family, key=lambda series: series.times[0]):
            first_series.setdefault(find_version(series.key.metric), series)
        versions = list(first_series)
        min_time = first_series[versions[0]].times[0] + MIN_RELEASE_DELAY_BUCKETS * metadata.resolution
        for previous_version, version in pairwise(versions):
            if (time := float(first_series[version].times[0])) > min_time:
                description = f"version {previous_version} → {version}"
                yield _build_change(metadata, first_series[version], RELEASE_KIND, time, description)


@define_analyzer(ProcessMetadata, Analyst.APPLICATION)
def detect_reloads(metadata: ProcessMetadata) -> Iterator[Measurement]:
    for series in metadata.series:
        if series.role == "reload_time":
            indexes, description = np.flatnonzero(np.diff(series.values) > 0) + 1, "its configuration was reloaded"
        elif series.role == "reload_success":
            indexes, description = np.flatnonzero(np.diff(series.values) < 0) + 1, "its new configuration was rejected"
        else:
            continue
        if len(indexes) <= MAX_RELOAD_COUNT:
            for time in series.times[indexes].tolist():
                yield _build_change(metadata, series, RELOAD_KIND, time, description)


def _build_change(
    metadata: ProcessMetadata, series: MetadataSeries, kind: str, time: float, description: str
) -> Measurement:
    score = compute_change_score(metadata.alert_time - time)
    return Measurement(
        series.key.component,
        Signal.CHANGE,
        score,
        metadata.origin.source,
        series.key.format_query(),
        subject=kind,
        magnitude=score,
        onset=time,
        resolution=max(ROLLOUT_SECONDS, metadata.resolution),
        custom_summary=f"{series.key.component}: {kind} at {format_time(time)} ({description})",
    )
