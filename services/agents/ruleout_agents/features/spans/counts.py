"""Count each component's requests and failures per time bucket."""

from dataclasses import dataclass

import numpy as np

from ruleout_agents.features.spans.span_table import SpanTable
from ruleout_agents.model.arrays import FloatArray
from ruleout_agents.model.origin import Origin
from ruleout_agents.model.time_buckets import TimeBuckets


@dataclass(frozen=True)
class RequestCounts:
    """Matrices have one row per component."""

    origin: Origin
    buckets: TimeBuckets
    components: list[str]
    requests: FloatArray


@dataclass(frozen=True)
class FailureCounts(RequestCounts):
    failures: FloatArray
    """Requests with a failed span."""
    own_failures: FloatArray
    """Requests that failed although their calls succeeded."""


def count_requests(span_table: SpanTable, buckets: TimeBuckets, origin: Origin) -> RequestCounts:
    requests = buckets.sum_by_row(span_table.component, len(span_table.components), mask=span_table.is_entry)
    return RequestCounts(origin, buckets.drop_samples(), span_table.components, requests)


def count_failures(span_table: SpanTable, buckets: TimeBuckets, requests: RequestCounts) -> FailureCounts:
    span_count, parent, entry_span = len(span_table.step), span_table.parent, span_table.entry_span
    is_entry = span_table.is_entry
    is_failed = np.bincount(entry_span[span_table.failed], minlength=span_count) > 0
    is_propagated = np.bincount(entry_span[parent[is_failed & (parent >= 0)]], minlength=span_count) > 0
    # A call that failed without a server-side failure timed out or never arrived, so the caller did not cause it.
    has_remote_child = np.bincount(parent[is_entry & (parent >= 0)], minlength=span_count) > 0
    is_client_step = np.bincount(span_table.step[has_remote_child & ~is_entry], minlength=len(span_table.steps)) > 0
    is_failed_call = span_table.failed & is_client_step[span_table.step] & ~is_entry
    has_failed_call = np.bincount(entry_span[is_failed_call], minlength=span_count) > 0
    failures, own_failures = (
        buckets.sum_by_row(span_table.component, len(span_table.components), mask=mask & is_entry)
        for mask in (is_failed, is_failed & ~is_propagated & ~has_failed_call)
    )
    return FailureCounts(**vars(requests), failures=failures, own_failures=own_failures)
