"""Apply the query packs to raw series from a file, so that they yield the same table as a live source."""

import math
import statistics
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache

import numpy as np

from ruleout_gateway.formats.metrics.exporter_targets import (
    ExporterTargets,
    group_exporter_targets,
)
from ruleout_gateway.formats.metrics.promql.builder import MetricMetadata, PromqlBuilder
from ruleout_gateway.formats.metrics.promql.evaluator import PromqlEvaluator, RawSeries
from ruleout_gateway.formats.metrics.promql.functions import FloatArray
from ruleout_gateway.formats.metrics.query_packs import (
    Aggregation,
    SeriesRequest,
    build_series_requests,
    list_claimed_metrics,
    list_ignored_metrics,
    load_packs,
)
from ruleout_gateway.formats.metrics.series_labels import Labels, SeriesName
from ruleout_gateway.formats.metrics.targets import TargetIndex
from ruleout_gateway.formats.quoting import CLUSTER_LABELS, NAMESPACE_LABELS

MIN_DUMP_UNREAD_METRIC_COUNT = 10
"""A file is a dump, not a user's selection, if it has this many metrics of known exporters that no rule reads."""
MAX_POINTS_PER_SAMPLE = 4
"""Bounds the evaluation grid by the longest series, since one stray timestamp can stretch the time range."""
_SCRAPE_METRIC = "scrape_samples_scraped"


@dataclass
class PackResult:
    names: list[SeriesName] = field(default_factory=list)
    samples: list[FloatArray] = field(default_factory=list)
    """For each of `names`, one row of (time, value) per sample."""
    replaced_metrics: set[str] = field(default_factory=set)
    """The metrics whose raw series must not enter the table."""
    ignored_metrics: list[str] = field(default_factory=list)


def apply_packs(
    labels_by_metric: Mapping[str, Sequence[Labels]],
    load_series: Callable[[str], Sequence[RawSeries]],
    targets: TargetIndex,
) -> PackResult:
    """Return the series that the built-in packs compute from the metrics in `labels_by_metric`.

    A dump is reduced to these series. In a user's selection, a metric from which no rule computes any is kept.
    """
    load_series = cache(load_series)
    packs = load_packs("promql", ())
    requests, fallback_requests = build_series_requests(packs, labels_by_metric)
    unread_metrics = list_ignored_metrics(list_claimed_metrics(packs, labels_by_metric), requests)
    is_dump = len(unread_metrics) >= MIN_DUMP_UNREAD_METRIC_COUNT or _SCRAPE_METRIC in labels_by_metric
    result = PackResult()
    if is_dump:
        requests += fallback_requests
        result.replaced_metrics.update(labels_by_metric)
        result.ignored_metrics = list_ignored_metrics(labels_by_metric, requests)
    builders = _create_builders(requests, load_series, group_exporter_targets(targets), targets)
    result.replaced_metrics -= {builder.request.metric for builder in builders if not builder.identity_labels}
    if not (builders := [builder for builder in builders if builder.is_buildable]):
        return result

    interval_seconds = statistics.median(builder.metadata.interval_seconds for builder in builders)
    all_series = [series for builder in builders for series in load_series(builder.request.metric)]
    grid, step_seconds = _build_grid(all_series, interval_seconds)
    evaluator = PromqlEvaluator(load_series, grid)
    for builder in builders:
        vector = evaluator.evaluate_query(builder.build_expression(step_seconds))
        for name, values in zip(builder.derive_names(list(map(dict, vector))), vector.values(), strict=True):
            if is_dump and name.component is None:
                continue
            samples = np.column_stack([grid, values])[np.isfinite(values)]
            if builder.request.aggregation is Aggregation.CHANGES:
                samples[:, 1] = np.cumsum(np.diff(samples[:, 1], prepend=samples[0, 1]) != 0)
            result.names.append(name)
            result.samples.append(samples)
            result.replaced_metrics.add(builder.request.metric)
    return result


def _create_builders(
    requests: Sequence[SeriesRequest],
    load_series: Callable[[str], Sequence[RawSeries]],
    exporters: ExporterTargets,
    targets: TargetIndex,
) -> list[PromqlBuilder]:
    builders = []
    for request in requests:
        if all_series := load_series(request.metric):
            # A file has no scope filter, so the same name in two namespaces or clusters must stay two series.
            scope_labels = _find_ambiguous_scope_labels(all_series) if not request.pack.shared else ()
            builders.append(
                PromqlBuilder(
                    request, _compute_metadata(all_series), exporters, targets, extra_kept_labels=scope_labels
                )
            )
    return builders


def _find_ambiguous_scope_labels(all_series: Sequence[RawSeries]) -> tuple[str, ...]:
    return tuple(
        label
        for label in (*CLUSTER_LABELS, *NAMESPACE_LABELS)
        if len({series.labels.get(label) for series in all_series} - {None}) > 1
    )


def _compute_metadata(all_series: Sequence[RawSeries]) -> MetricMetadata:
    series_by_job: dict[str | None, list[RawSeries]] = defaultdict(list)
    for series in all_series:
        series_by_job[series.labels.get("job")].append(series)
    examples = [max(group, key=lambda series: len(series.times)) for group in series_by_job.values()]
    intervals = [float(np.median(np.diff(series.times))) for series in examples if len(series.times) > 1]
    replicas = {(series.labels.get("instance"), series.labels.get("pod")) for series in all_series}
    return MetricMetadata(
        [series.labels for series in examples], len(all_series), len(replicas), min(intervals, default=1.0)
    )


def _build_grid(all_series: Sequence[RawSeries], interval_seconds: float) -> tuple[FloatArray, int]:
    """Return evaluation times that end at the last sample of `all_series`, and their step in seconds."""
    end = max(series.times[-1] for series in all_series)
    duration_seconds = end - min(series.times[0] for series in all_series)
    max_point_count = MAX_POINTS_PER_SAMPLE * max(len(series.times) for series in all_series)
    step_seconds = max(1, round(interval_seconds), math.ceil(duration_seconds / max_point_count))
    return end - step_seconds * np.arange(duration_seconds // step_seconds, -1, -1, dtype=np.float64), step_seconds
