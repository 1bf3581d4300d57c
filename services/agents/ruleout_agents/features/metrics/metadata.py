"""Extract the series that describe a process instead of measuring it: versions, start times, reloads and expiries."""

import re
from dataclasses import dataclass
from functools import lru_cache

import polars as pl

from ruleout.catalog.product_schema import SeriesRole
from ruleout_agents.features.metrics.classification import classify_metric, parse_metric_name
from ruleout_agents.features.metrics.series import SeriesKey
from ruleout_agents.model.arrays import FloatArray
from ruleout_agents.model.origin import Origin

SCRAPE_METRIC = "up"
START_ROLES = ("start_time", "uptime")
VERSION_LABELS = ("version", "app_version", "service_version", "revision", "git_commit", "git_sha", "commit")
"""The labels that hold a release, in order of preference."""

_ROLE_PATTERNS: dict[SeriesRole, re.Pattern[str]] = {
    "start_time": re.compile(r"(?:start|boot)_time(?:_seconds)?$"),
    "uptime": re.compile(r"uptime(?:_seconds)?$"),
    "reload_time": re.compile(r"reload.*timestamp"),
    "certificate_expiry": re.compile(r"(?:cert|ssl|tls).*(?:expir|not_after)"),
}
_METADATA_ROLES = frozenset({*_ROLE_PATTERNS, "version", "reload_success", "exporter_up"})
PRODUCT_UP_PATTERN = re.compile(r"[a-z]+_up")
_FOREIGN_VERSION_PATTERN = re.compile(r"exporter|^probe_|tls|ssl|^kube_")
"""Matches the metrics whose version label is that of a protocol or of another program."""


@dataclass(frozen=True)
class MetadataSeries:
    key: SeriesKey
    role: SeriesRole
    times: FloatArray
    values: FloatArray


@dataclass(frozen=True)
class ProcessMetadata:
    origin: Origin
    alert_time: float
    event_start_time: float
    """Restarts before this time belong to the baseline."""
    resolution: float
    series: list[MetadataSeries]


def extract_metadata_series(table: pl.DataFrame) -> list[MetadataSeries]:
    """Return the samples of each metadata series in `table`, in time order."""
    metrics = table["metric"].unique().drop_nulls().cast(pl.String).to_list()
    roles = {metric: role for metric in metrics if (role := _identify_role(metric))}
    is_metadata = pl.col("metric").is_in(list(roles))
    if SCRAPE_METRIC in metrics:
        # An exporter reports the availability of its product in `<product>_up`, so `up` is that of the exporter.
        product_metrics = [metric for metric in metrics if PRODUCT_UP_PATTERN.fullmatch(metric)]
        exported_components = table.filter(pl.col("metric").is_in(product_metrics))["component"].unique().to_list()
        is_metadata |= (pl.col("metric") == SCRAPE_METRIC) & pl.col("component").is_in(exported_components)
        roles[SCRAPE_METRIC] = "exporter_up"
    if not roles:
        return []
    samples = table.filter(is_metadata, pl.col("value").is_finite())
    samples = samples.drop_nulls(["time", "component"]).sort("time", "value")
    series = []
    for labels, group in samples.group_by("component", "metric", "instance"):
        key = SeriesKey(*labels)
        times = group["time"].to_physical().to_numpy() / 1e6
        series.append(MetadataSeries(key, roles[key.metric], times, group["value"].to_numpy()))
    return sorted(series, key=lambda item: item.key.format_query())


def find_version(metric: str) -> str | None:
    """Return the release that the labels of `metric` state, or None."""
    labels, definition = parse_metric_name(metric)[1], classify_metric(metric).definition
    names = (definition.version_label, *VERSION_LABELS) if definition else VERSION_LABELS
    return next((labels[name] for name in names if labels.get(name)), None)


@lru_cache(maxsize=4096)
def _identify_role(metric: str) -> SeriesRole | None:
    definition, name = classify_metric(metric).definition, parse_metric_name(metric)[0]
    if definition:
        return definition.role if definition.role in _METADATA_ROLES else None
    if find_version(metric) and not _FOREIGN_VERSION_PATTERN.search(name):
        return "version"
    return next((role for role, pattern in _ROLE_PATTERNS.items() if pattern.search(name)), None)
