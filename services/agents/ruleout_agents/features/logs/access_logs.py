"""Count the requests, failures and durations in HTTP access logs, per upstream and replica."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl

from ruleout.catalog.product_schema import AccessLogFormat
from ruleout.catalog.products import load_products
from ruleout.model.signals import Signal
from ruleout_agents.features.logs.captured_fields import convert_duration, find_bucketed_rows
from ruleout_agents.features.logs.records import LogRecords
from ruleout_agents.model.arrays import FloatArray
from ruleout_agents.model.origin import Origin
from ruleout_agents.model.time_buckets import TimeBuckets

REQUEST_SIGNALS = (Signal.TRAFFIC, Signal.ERRORS, Signal.UPSTREAM_ERROR, Signal.LATENCY, Signal.CLIENT_LATENCY)
REQUEST_DOMAINS = tuple(dict.fromkeys(signal.domain for signal in REQUEST_SIGNALS))
MIN_REQUEST_COUNT = 20
MAX_PARSED_LINE_COUNT = 100_000
"""Per format. More lines are sampled uniformly."""
MAX_KEY_COUNT = 500

_METHOD_PATTERN = "GET|POST|PUT|PATCH|DELETE|HEAD|OPTIONS"
_REPLICA_COUNT = pl.col("replica").drop_nulls().n_unique()
_ABSENT_NAME_PATTERN = r"^(?:-?|<.*>|null)$"


class RequestKey(NamedTuple):
    component: str
    upstream: str | None
    """None for all requests that `component` served."""
    replica: str | None


@dataclass(frozen=True)
class LoggedRequests:
    """Matrices with one row per key and one column per bucket."""

    origin: Origin
    buckets: TimeBuckets
    keys: list[RequestKey]
    request_counts: FloatArray
    """The number of parsed lines."""
    failure_counts: FloatArray
    request_rates: FloatArray
    """Per second. NaN in the buckets that the component's access log does not fully cover."""
    mean_durations: FloatArray
    """In milliseconds. NaN where no line has a duration."""


def extract_logged_requests(records: LogRecords, buckets: TimeBuckets, origin: Origin) -> LoggedRequests | None:
    """Return the requests in `records`, or None if there is no access log."""
    tables = list(_parse_requests(records, buckets))
    if not tables:
        return None
    cells = _aggregate_requests(pl.concat(tables))
    key_columns = list(RequestKey._fields)
    key_table = (
        cells.group_by(key_columns)
        .agg(pl.col("request_count").sum())
        .filter(pl.col("request_count") >= MIN_REQUEST_COUNT)
        .sort("request_count", *key_columns, descending=True)
        .head(MAX_KEY_COUNT)
        .select(key_columns)
    )
    if key_table.is_empty():
        return None
    cells = cells.join(key_table.with_row_index("row"), key_columns, nulls_equal=True)
    keys = list(map(RequestKey._make, key_table.rows()))

    def build_matrix(column: str, default: float) -> FloatArray:
        matrix = np.full((len(keys), len(buckets.times)), default)
        matrix[cells["row"].to_numpy(), cells["bucket"].to_numpy()] = cells[column].to_numpy()
        return matrix

    request_rates = build_matrix("weight", 0.0) / buckets.width
    _mask_uncovered_buckets(request_rates, keys)
    return LoggedRequests(
        origin,
        buckets.drop_samples(),
        keys,
        build_matrix("request_count", 0.0),
        build_matrix("failure_count", 0.0),
        request_rates,
        build_matrix("duration", np.nan),
    )


def list_upstreams(lines: pl.Series) -> dict[str, list[str]]:
    """Return the replicas of each upstream that the access log `lines` of one proxy name."""
    tables = [parse_access_lines(lines.gather(indexes), log_format) for log_format, indexes in _match_formats(lines)]
    if not tables:
        return {}
    requests = pl.concat(tables).drop_nulls("status").with_columns(component=pl.lit(""))
    upstreams = _select_proxied(requests).group_by("upstream").agg(pl.col("replica").drop_nulls().unique().sort())
    return dict(upstreams.sort("upstream").head(MAX_KEY_COUNT).rows())


def parse_access_lines(lines: pl.Series, log_format: AccessLogFormat) -> pl.DataFrame:
    """Return the `status`, `duration` in milliseconds, `upstream`, `replica` and `is_outbound` of each of `lines`.

    `status` is null for a line that is not in `log_format`.
    """
    if log_format.pattern:
        fields = lines.str.extract_groups(log_format.pattern).struct.unnest()
    else:
        fields = lines.to_frame("line").select(
            pl.col("line").str.extract(_build_field_pattern(keys)).alias(name)
            for name, keys in log_format.fields.items()
        )
        fields = fields.with_columns(status=pl.when(pl.col("method").str.contains(_METHOD_PATTERN)).then("status"))

    def select_name(column: str) -> pl.Expr:
        if column not in fields.columns:
            return pl.lit(None, pl.String)
        name = pl.col(column).str.replace(r"^[a-z0-9]+://", "").str.strip_chars_end("/")
        return pl.when(~name.str.contains(_ABSENT_NAME_PATTERN)).then(name)

    return fields.select(
        status=pl.col("status").cast(pl.Int32, strict=False),
        duration=convert_duration(fields.columns),
        upstream=select_name("upstream"),
        replica=select_name("replica"),
        is_outbound=select_name("outbound").is_not_null(),
    )


def _build_field_pattern(keys: tuple[str, ...]) -> str:
    """Return a pattern that captures the first word of the value of one of `keys`, in JSON or `key=value` syntax."""
    names = "|".join(key.replace(".", r"\.") for key in keys)
    return rf'(?:[{{,] ?"(?:{names})": ?|(?:^| )(?:{names})=)"?([^ ",{{}}]+)'


def _match_formats(lines: pl.Series) -> Iterator[tuple[AccessLogFormat, list[int]]]:
    """Yield each format that is the first match of some of `lines`, with their indexes."""
    candidates = lines.to_frame("line").with_row_index().filter(pl.col("line").str.contains(_METHOD_PATTERN))
    for log_format in (log_format for product in load_products() for log_format in product.access_logs):
        if candidates.is_empty():
            return
        is_match = candidates["line"].str.contains(
            log_format.pattern or _build_field_pattern(log_format.fields["status"])
        )
        if is_match.any():
            yield log_format, candidates["index"].filter(is_match).to_list()
            candidates = candidates.filter(~is_match)


def _parse_requests(records: LogRecords, buckets: TimeBuckets) -> Iterator[pl.DataFrame]:
    """Yield a table of requests per format. One line of each pattern determines the format of all its lines."""
    for log_format, pattern_ids in _match_formats(pl.Series([pattern.examples[0] for pattern in records.patterns])):
        rows = find_bucketed_rows(records, buckets, pattern_ids)
        if not len(rows):
            continue
        weight = max(1.0, len(rows) / MAX_PARSED_LINE_COUNT)
        if weight > 1:
            # A fixed stride would alias with round-robin balancing.
            rows = np.random.default_rng(0).choice(rows, MAX_PARSED_LINE_COUNT, replace=False)
        requests = parse_access_lines(records.table["message"].gather(rows), log_format).with_columns(
            component=records.table["component"].gather(rows).cast(pl.String),
            bucket=buckets.bucket_indexes[rows],
            weight=weight,
        )
        yield requests.drop_nulls("status")


def _select_proxied(requests: pl.DataFrame) -> pl.DataFrame:
    """Return the `requests` that have an upstream. One that has only an address is its own upstream."""
    # A proxy that answers by itself, as with a statistics page, logs a backend that never has a server.
    is_proxied = (_REPLICA_COUNT.over("component", "upstream") > 0) | (_REPLICA_COUNT.over("component") == 0)
    return requests.with_columns(upstream=pl.coalesce("upstream", "replica")).drop_nulls("upstream").filter(is_proxied)


def _aggregate_requests(requests: pl.DataFrame) -> pl.DataFrame:
    """Return one row per `RequestKey` and bucket: for each component, its upstreams, and replicas that have peers."""
    no_name = pl.lit(None, pl.String)
    proxied_requests = _select_proxied(requests)
    levels = [
        requests.filter(~pl.col("is_outbound")).with_columns(upstream=no_name, replica=no_name),
        proxied_requests.with_columns(replica=no_name),
        proxied_requests.drop_nulls("replica").filter(_REPLICA_COUNT.over("component", "upstream") > 1),
    ]
    return (
        pl.concat(levels)
        .group_by(*RequestKey._fields, "bucket")
        .agg(
            pl.col("weight").sum(),
            pl.col("duration").mean(),
            request_count=pl.len(),
            failure_count=pl.col("status").is_between(500, 599).sum(),
        )
    )


def _mask_uncovered_buckets(request_rates: FloatArray, keys: list[RequestKey]) -> None:
    """Set `request_rates` to NaN up to each log's first bucket and from its last, since a log may be cut off there."""
    components = np.array([key.component for key in keys])
    for component in set(components):
        rows = components == component
        columns = np.flatnonzero(request_rates[rows].sum(0))
        request_rates[rows, : columns[0] + 1] = request_rates[rows, columns[-1] :] = np.nan
