"""Discover the scrape targets of a PromQL source, with the series that tell what each one is and calls."""

import math
from collections.abc import Callable, Coroutine, Iterable, Sequence
from contextlib import suppress
from datetime import datetime
from functools import cache, lru_cache
from typing import Any

from ruleout.catalog.products import load_products
from ruleout.tables import build_identities_table
from ruleout_gateway.formats.metrics import label_conventions, target_facts, targets
from ruleout_gateway.formats.metrics.targets import TargetIndex
from ruleout_gateway.formats.quoting import CLUSTER_LABELS, build_alternation, quote_string
from ruleout_gateway.sources.base.cached_value import CachedValue
from ruleout_gateway.sources.base.errors import SourceError
from ruleout_gateway.sources.base.promql import Samples
from ruleout_gateway.sources.base.query_context import QueryContext
from ruleout_gateway.sources.base.query_session import gather_or_cancel

MAX_DISCOVERY_SERIES_COUNT = 5000
"""The limit per query. The series of further targets are named by their own labels."""
EXPORTER_LOOKBACK_SECONDS = 3600
"""An exporter that has stopped is recognized by the metrics that it served this long before the window."""
CLUSTER_CACHE_SIZE = 64

SampleQuery = Callable[[QueryContext, str, datetime], Coroutine[Any, Any, Samples]]


class TargetDiscovery:
    def __init__(self, query_samples: SampleQuery) -> None:
        self._query_samples = query_samples
        self._get_cached_index = lru_cache(CLUSTER_CACHE_SIZE)(lambda cluster: CachedValue(self._load_index))

    async def get_index(self, context: QueryContext) -> TargetIndex:
        """Return the targets in the incident's cluster. A failure is recorded in `context`, and gives no targets."""
        with context.capture_failure("the list of targets"):
            return await self._get_cached_index(context.incident.cluster).get(context)
        return TargetIndex(())

    async def fetch_identities(self, context: QueryContext) -> None:
        with suppress(SourceError):  # The query for metrics reports the same failure.
            index = await self._get_cached_index(context.incident.cluster).get(context)
            context.tables.append(build_identities_table(target_facts.list_target_facts(index)))

    async def _load_index(self, context: QueryContext) -> TargetIndex:
        queries = build_discovery_queries(context.window.duration_seconds, context.incident.cluster)
        results = await gather_or_cancel(
            *(self._query_samples(context, query, context.window.end) for query in queries)
        )
        series = (labels for samples in results for labels, _ in samples)
        return TargetIndex(sorted(series, key=lambda labels: sorted(labels.items())))


def build_discovery_queries(window_seconds: float, cluster: str | None) -> tuple[str, str, str]:
    """Return the PromQL for the targets, for the series that identify their products, and for their traffic."""
    cluster_pattern = quote_string(build_alternation([cluster]) + "|") if cluster else None
    matchers = "".join(f",{label}=~{cluster_pattern}" for label in CLUSTER_LABELS) if cluster else ""
    seconds = math.ceil(window_seconds) or 1

    def select_series(metric_patterns: Iterable[str], range_seconds: int = seconds) -> str:
        return f"last_over_time({{__name__=~{quote_string('|'.join(metric_patterns))}{matchers}}}[{range_seconds}s])"

    def limit_groups(series: str, labels: Sequence[str] = ()) -> str:
        groups = f"group by ({', '.join(dict.fromkeys(labels))}) ({series})" if labels else series
        return f"topk({MAX_DISCOVERY_SERIES_COUNT}, {groups})"

    signature_metrics, signature_labels = _list_signatures()
    client_metrics = (metric for product in load_products() for metric in product.identity.client_metrics)
    traffic_metrics = (target_facts.CLIENT_METRIC_PATTERN, target_facts.SERVER_METRIC_PATTERN, *client_metrics)
    target_labels = (
        *("__name__", "job", "exported_job", "instance"),
        *label_conventions.WORKLOAD_LABELS,
        *label_conventions.SERVICE_LABELS,
        *label_conventions.POD_LABELS,
    )
    traffic_labels = (
        *target_facts.PEER_LABELS,
        *target_facts.PORT_LABELS,
        *target_facts.DATABASE_LABELS,
        *target_facts.ROUTE_LABELS,
    )
    signatures = (
        f"{select_series(signature_metrics, seconds + EXPORTER_LOOKBACK_SECONDS)}"
        f" and on (job, instance) {select_series(['up', *signature_metrics])}"
    )
    return (
        limit_groups(select_series(["up"])),
        limit_groups(signatures, (*target_labels, *signature_labels)),
        limit_groups(select_series(traffic_metrics), (*target_labels, *traffic_labels)),
    )


@cache
def _list_signatures() -> tuple[list[str], list[str]]:
    """Return the metrics that identify a target, and the labels that are read from them."""
    metrics = [targets.EXPORTER_METRIC_PATTERN, targets.PROBE_METRIC, *targets.HOST_METRICS]
    metrics += [target_facts.CERTIFICATE_METRIC, target_facts.CONTAINER_METRIC, *target_facts.UNIT_METRICS]
    metrics += sorted(targets.get_exporter_metrics())
    labels = ["nodename", "name", "target", target_facts.CERTIFICATE_LABEL]
    for identity in (product.identity for product in load_products()):
        metrics += [*identity.metrics, *identity.address_labels, *identity.callee_labels, *identity.caller_labels]
        labels += [*identity.address_labels.values(), *identity.caller_labels.values()]
        labels += [label for callee_labels in identity.callee_labels.values() for label in callee_labels]
    return list(dict.fromkeys(metrics)), labels
