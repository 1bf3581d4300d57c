"""Order the series requests by how much they tell, and keep those that the request budget allows."""

from collections.abc import Sequence

from ruleout.catalog.series import find_series
from ruleout_gateway.formats.message_text import format_list
from ruleout_gateway.formats.metrics.query_packs import Aggregation, SeriesRequest
from ruleout_gateway.sources.base.query_context import QueryContext

RANGE_QUERY_BUDGET_FRACTION = 0.6
"""The fraction of the remaining requests for range queries. Discovery and follow-up queries need the rest."""
_PRIORITY_TIERS = (
    {"up", "exporter_up", "peer_up", "errors", "upstream_error", Aggregation.FAILURES},
    {"latency", "traffic", "restarts", "allocation_failure", "connection_limit", "limit", Aggregation.P95},
    {"version", "start_time", "uptime", "certificate_expiry", "cpu", "memory", "locks", "query_latency", "queue"},
)
"""Roles, signals and aggregations: first what fails, then symptoms and limits, then changes and resources."""
_SUPPLEMENTARY_KINDS = {"detail", "identity", "other", "network_traffic", Aggregation.P50}


def select_affordable_requests(requests: Sequence[SeriesRequest], context: QueryContext) -> list[SeriesRequest]:
    """Return `requests` by priority, without those beyond the budget of `context`, which get a warning."""
    ranked_requests = sorted(requests, key=_compute_rank)
    max_count = max(1, int(RANGE_QUERY_BUDGET_FRACTION * (context.budget.max_count - context.budget.used_count)))
    if skipped_names := sorted({request.name for request in ranked_requests[max_count:]}):
        context.warnings.append(f"did not read {format_list(skipped_names)}; raise looking.budget to include them")
    return ranked_requests[:max_count]


def _compute_rank(request: SeriesRequest) -> int:
    kinds: set[str | None] = {request.aggregation}
    if definition := find_series(request.name):
        # A usage series shares the rank of its limit, since either is of little use alone.
        kinds |= {definition.role, "limit" if definition.limit else definition.signal}
    if kinds & _SUPPLEMENTARY_KINDS:
        return len(_PRIORITY_TIERS) + 1
    default_rank = len(_PRIORITY_TIERS) if definition else len(_PRIORITY_TIERS) - 1
    return next((rank for rank, tier in enumerate(_PRIORITY_TIERS) if kinds & tier), default_rank)
