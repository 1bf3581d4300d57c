"""Build the PromQL that discovers the labels and outstanding series of a live source."""

import math
from collections import defaultdict
from collections.abc import Sequence

from ruleout_gateway.formats.metrics.promql.builder import MAX_SERIES_COUNT, MetricMetadata, PromqlBuilder
from ruleout_gateway.formats.metrics.series_labels import Labels
from ruleout_gateway.formats.quoting import (
    CLUSTER_LABELS,
    NAMESPACE_LABELS,
    build_component_matcher,
    build_scope_matchers,
)
from ruleout_gateway.sources.base.query_context import QueryContext

SUBQUERY_POINT_COUNT = 20
_METADATA_LABEL = "ruleout_fact"
_METRIC_LABEL = "ruleout_metric"

Samples = Sequence[tuple[Labels, float]]


def build_metadata_query(metrics: Sequence[str]) -> str:
    """Return the PromQL that fetches the `MetricMetadata` of each of `metrics`."""
    return " or ".join(_add_label(_build_single_metadata_query(metric), _METRIC_LABEL, metric) for metric in metrics)


def _build_single_metadata_query(metric: str) -> str:
    selector = metric + ('{le="+Inf"}' if metric.endswith("_bucket") else "")

    def build_count(seconds: int, offset: str = "") -> str:
        # Prometheus 2 includes both ends of a range, so a whole number of seconds can hold one more sample.
        return f"count_over_time({selector}[{seconds * 1000 - 1}ms]{offset})"

    counts = build_count(600)
    # A series that starts or ends within a range has too few samples in it, so the least estimate is the best.
    estimates = [
        f"10 / (max({build_count(10)}) > 3)",
        f"60 / (max({build_count(60)}) > 3)",
        f"60 / (max({build_count(60, ' offset 5m')}) > 3)",
        f"600 / max({counts})",
    ]
    intervals = " or ".join(_add_label(estimate, "estimate", str(index)) for index, estimate in enumerate(estimates))
    expressions = {
        "series": f"count({counts})",
        "replicas": f"count(count by (instance, pod) ({counts}))",
        "interval": f"min({intervals})",
    }
    labeled_expressions = (_add_label(expression, _METADATA_LABEL, name) for name, expression in expressions.items())
    return " or ".join([f"topk by (job) (1, {counts})", *labeled_expressions])


def parse_metadata(samples: Samples) -> dict[str, MetricMetadata]:
    """Return the metadata in the result of `build_metadata_query`, for each metric that has series."""
    values: dict[str, dict[str, float]] = defaultdict(dict)
    examples: dict[str, list[Labels]] = defaultdict(list)
    for labels, value in samples:
        metric = labels.get(_METRIC_LABEL, "")
        if _METADATA_LABEL in labels:
            values[metric][labels[_METADATA_LABEL]] = value
        else:
            examples[metric].append(labels)
    return {
        metric: MetricMetadata(examples[metric], int(facts["series"]), int(facts["replicas"]), facts["interval"])
        for metric, facts in values.items()
        if examples[metric] and len(facts) == 3
    }


def build_query_scope(builder: PromqlBuilder, context: QueryContext, components: Sequence[str] = ()) -> list[str]:
    """Return the matchers that restrict the query of `builder` to the incident's scope and to `components`."""
    metadata, identity_label = builder.metadata, builder.identity_labels[0]
    matchers = build_scope_matchers(metadata.labels, CLUSTER_LABELS, context.incident.cluster)
    # A component that a follow-up query names may run in any namespace.
    if not builder.request.pack.shared and (context.metrics or not context.components):
        matchers += build_scope_matchers(metadata.labels, NAMESPACE_LABELS, context.incident.namespace)
    if components and (metadata.is_on_all_series(identity_label) or metadata.series_count > MAX_SERIES_COUNT):
        matchers.append(build_component_matcher(identity_label, components))
    return matchers


def _add_label(expression: str, label: str, value: str) -> str:
    return f'label_replace({expression}, "{label}", "{value}", "", "")'


def build_count_query(expression: str, seconds: float) -> str:
    """Return PromQL that counts the series of `expression` over the last `seconds`, since series can be short-lived."""
    return f"count(last_over_time({_build_subquery(expression, seconds)}))"


def build_ranking_query(expression: str, seconds: float, limit: int) -> str:
    """Return PromQL for up to `limit` series with the most variation or the highest level. Small ones weigh less."""
    subquery = _build_subquery(expression, seconds)
    level = f"abs(avg_over_time({subquery}))"
    scale = f"({level} + scalar(avg({level} >= 0)) / 10)"
    variation = f"stddev_over_time({subquery}) / {scale}"
    # A subquery's last point may be minutes old, and the fault more recent.
    deviation = f"abs(({expression}) - avg_over_time({subquery})) / {scale}"
    rankings = ((limit * 2 // 5, f"{variation} > 0"), (limit * 2 // 5, f"{deviation} > 0"), (limit // 5, level))
    return " or ".join(f"topk({count}, {score})" for count, score in rankings)


def _build_subquery(expression: str, seconds: float) -> str:
    return f"({expression})[{math.ceil(seconds)}s:{max(1, math.ceil(seconds / SUBQUERY_POINT_COUNT))}s]"
