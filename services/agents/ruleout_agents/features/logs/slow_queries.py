"""Parse slow-query logs into statements with their durations."""

from dataclasses import dataclass

import polars as pl

from ruleout.catalog.product_schema import SlowQueryLogFormat
from ruleout.catalog.products import load_products
from ruleout_agents.features.logs.captured_fields import convert_duration, find_bucketed_rows
from ruleout_agents.features.logs.records import LogRecords
from ruleout_agents.model.measurement import MAX_QUOTE_LENGTH
from ruleout_agents.model.origin import Origin
from ruleout_agents.model.time_buckets import TimeBuckets

MIN_SLOW_MILLISECONDS = 50.0
"""A server may log every statement. The count of faster ones only follows the traffic."""

_SQL_LITERAL_PATTERN = r"'(?:[^']|'')*'?|\$[0-9]+|(?-u:\b)[0-9][0-9.]*"
_JSON_VALUE_PATTERN = r'(: ?)(?:"(?:[^"\\]|\\.)*"|-?[0-9][0-9.]*)'
_JSON_HEAD_PATTERN = r'^\{ ?"[^"]*": ?"[^"]*"'


@dataclass(frozen=True)
class SlowQueries:
    origin: Origin
    buckets: TimeBuckets
    executions: pl.DataFrame
    """`component`, `bucket`, `duration` in milliseconds, `statement` and `fingerprint`, in time order."""


def extract_slow_queries(records: LogRecords, buckets: TimeBuckets, origin: Origin) -> SlowQueries | None:
    """Return the slow statements in `records`, or None if there is none."""
    tables = []
    for log_format in filter(None, (product.slow_query_log for product in load_products())):
        pattern_ids = [
            pattern_id for pattern_id, pattern in enumerate(records.patterns) if log_format.hint in pattern.examples[0]
        ]
        if pattern_ids and len(rows := find_bucketed_rows(records, buckets, pattern_ids)):
            executions = parse_slow_query_lines(records.table["message"].gather(rows), log_format).with_columns(
                component=records.table["component"].gather(rows).cast(pl.String), bucket=buckets.bucket_indexes[rows]
            )
            tables.append(executions.filter(pl.col("duration") >= MIN_SLOW_MILLISECONDS))
    if not any(map(len, tables)):
        return None
    return SlowQueries(origin, buckets.drop_samples(), pl.concat(tables))


def parse_slow_query_lines(lines: pl.Series, log_format: SlowQueryLogFormat) -> pl.DataFrame:
    """Return the `duration`, `statement` and `fingerprint` of each of `lines`; nulls if it is not in `log_format`."""
    fields = lines.str.extract_groups(log_format.pattern).struct.unnest()
    statement = pl.col("statement").str.replace_all(r"[ \t\r\n]+", " ").str.strip_chars(" ;").str.head(MAX_QUOTE_LENGTH)
    executions = fields.select(statement, duration=convert_duration(fields.columns))
    return executions.with_columns(fingerprint=_mask_literals(pl.col("statement")))


def _mask_literals(statement: pl.Expr) -> pl.Expr:
    """Return `statement` with `?` for each literal. The first value of a JSON command names its collection."""
    command_tail = statement.str.replace(_JSON_HEAD_PATTERN, "").str.replace_all(_JSON_VALUE_PATTERN, "${1}?")
    command = statement.str.extract(_JSON_HEAD_PATTERN, 0) + command_tail
    masked_statement = pl.coalesce(command, statement.str.replace_all(_SQL_LITERAL_PATTERN, "?"))
    return masked_statement.str.replace_all(r"\?(?:, ?\?)+", "?")
