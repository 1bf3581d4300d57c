"""Pair each usage series with the series of its limit."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ruleout.catalog.product_schema import Resource
from ruleout.catalog.series import find_limit_name, find_series
from ruleout.model.signals import Signal
from ruleout_agents.detection.onset import IncidentPeriod
from ruleout_agents.features.metrics.classification import classify_metric, parse_metric_name
from ruleout_agents.features.metrics.series import SeriesKey, SeriesMatrix
from ruleout_agents.model.arrays import FloatArray
from ruleout_agents.model.origin import Origin
from ruleout_agents.model.time_buckets import TimeBuckets

SIGNALS_BY_RESOURCE: dict[Resource, Signal] = {
    "connections": Signal.CONNECTION_SATURATION,
    "pool": Signal.CONNECTION_SATURATION,
    "descriptors": Signal.CONNECTION_SATURATION,
    "threads": Signal.CONNECTION_SATURATION,
    "memory": Signal.MEMORY_SATURATION,
    "disk": Signal.DISK_SATURATION,
    "inodes": Signal.DISK_SATURATION,
    "queue": Signal.QUEUE_SATURATION,
}
DESCRIPTOR_PATTERN = re.compile(r"(?i)fds|file.?descriptor|open.files|emfile")
_RESOURCES_BY_SIGNAL: dict[Signal, Resource] = {
    Signal.CONNECTIONS: "connections",
    Signal.MEMORY: "memory",
    Signal.DISK: "disk",
    Signal.QUEUE: "queue",
}


@dataclass(frozen=True)
class LimitedUsage:
    key: SeriesKey
    resource: Resource
    limit_name: str
    """The product's setting, or else the name of the limit's series."""
    values: FloatArray
    limits: FloatArray
    """NaN where the limit is unknown or there is none."""
    breakdown: dict[str, FloatArray]
    """The series named `<usage>_by_*`, by their labels."""


@dataclass(frozen=True)
class LimitedUsages:
    origin: Origin
    buckets: TimeBuckets
    period: IncidentPeriod
    usages: list[LimitedUsage]


def find_limited_usages(series: SeriesMatrix) -> Iterator[LimitedUsage]:
    """Yield each gauge in `series` that has a limit with the same component, instance and labels."""
    names_by_metric = {metric: parse_metric_name(metric)[0] for metric in {key.metric for key in series.keys}}
    limit_names = {name: find_limit_name(name) for name in set(names_by_metric.values())}
    rows = {key: row for row, key in enumerate(series.keys)}
    breakdown_rows = {key: row for key, row in rows.items() if "_by_" in key.metric}
    for key, row in rows.items():
        name = names_by_metric[key.metric]
        for limit_name in limit_names[name]:
            limit_row = rows.get(key._replace(metric=key.metric.replace(name, limit_name, 1)))
            if limit_row is None or series.counters[row] or (resource := _identify_resource(key.metric)) is None:
                continue
            limits = np.where(series.values[limit_row] > 0, series.values[limit_row], np.nan)
            # A `_size` or `_capacity` that grows with the usage is an allocation, not a limit.
            if find_series(name) or not (np.diff(limits) > 0).any():
                definition = find_series(limit_name)
                setting = (definition and definition.setting) or limit_name
                breakdown = _find_breakdown(series, breakdown_rows, key)
                yield LimitedUsage(key, resource, setting, series.values[row].copy(), limits, breakdown)
                break


def _find_breakdown(series: SeriesMatrix, rows: dict[SeriesKey, int], key: SeriesKey) -> dict[str, FloatArray]:
    prefix = f"{key.metric}_by_"
    return {
        other.metric.partition("{")[2].removesuffix("}"): series.values[row].copy()
        for other, row in rows.items()
        if other.metric.startswith(prefix) and (other.component, other.instance) == (key.component, key.instance)
    }


def _identify_resource(metric: str) -> Resource | None:
    classification = classify_metric(metric)
    if classification.definition:
        return classification.definition.resource
    return "descriptors" if DESCRIPTOR_PATTERN.search(metric) else _RESOURCES_BY_SIGNAL.get(classification.signal)
