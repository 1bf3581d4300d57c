"""The table schemas that every data source produces, so that analysts are independent of the source."""

from collections.abc import Iterable
from functools import cache
from io import BytesIO

import polars as pl

from ruleout.model.incident import DataKind
from ruleout.model.system import Fact

MESSAGE_KEYS = ("message", "msg", "Message", "MESSAGE", "@m", "@mt", "textPayload", "body", "event", "log")
"""The keys that can hold a structured log record's message, most likely first."""

TIME_DTYPE = pl.Datetime("us", "UTC")

SCHEMAS: dict[DataKind, pl.Schema] = {
    DataKind.METRICS: pl.Schema(
        {
            "time": TIME_DTYPE,
            "component": pl.Categorical(),
            "metric": pl.Categorical(),
            "value": pl.Float64(),
            "instance": pl.Categorical(),
        }
    ),
    # `time` may be null. `level` is null or one of LOG_LEVELS. A stack trace is one row.
    DataKind.LOGS: pl.Schema(
        {
            "time": TIME_DTYPE,
            "component": pl.String(),
            "message": pl.String(),
            "trace_id": pl.String(),
            "stream": pl.String(),
            "level": pl.String(),
        }
    ),
    # `time` is the start of the span. `parent_id` is null at a root, and `error` where the tracer gave no status.
    DataKind.SPANS: pl.Schema(
        {
            "time": TIME_DTYPE,
            "component": pl.String(),
            "operation": pl.String(),
            "trace_id": pl.String(),
            "span_id": pl.String(),
            "parent_id": pl.String(),
            "duration_ms": pl.Float64(),
            "error": pl.Boolean(),
        }
    ),
    DataKind.TOPOLOGY: pl.Schema({"caller": pl.String(), "callee": pl.String()}),
    DataKind.CHANGES: pl.Schema(
        {"time": TIME_DTYPE, "component": pl.String(), "kind": pl.String(), "summary": pl.String(), "url": pl.String()}
    ),
    # One row per API object, Events included; `object` is its JSON.
    DataKind.KUBERNETES: pl.Schema(
        {"kind": pl.String(), "namespace": pl.String(), "name": pl.String(), "object": pl.String()}
    ),
    # One row per `Fact`.
    DataKind.IDENTITIES: pl.Schema(dict.fromkeys(Fact._fields, pl.String())),
}

LOG_LEVELS = ("debug", "info", "warning", "error", "fatal")


def create_empty_table(kind: DataKind) -> pl.DataFrame:
    """Return a table with the schema of `kind` and no rows."""
    return _get_empty_table(kind).clone()


@cache
def _get_empty_table(kind: DataKind) -> pl.DataFrame:
    return pl.DataFrame(schema=SCHEMAS[kind])


def build_identities_table(facts: Iterable[Fact]) -> pl.DataFrame:
    rows = [tuple(map(str, fact)) for fact in dict.fromkeys(facts)]
    return pl.DataFrame(rows, SCHEMAS[DataKind.IDENTITIES], orient="row")


def serialize_table(table: pl.DataFrame) -> bytes:
    """Return `table` as an Arrow IPC file, for `polars.read_ipc`."""
    buffer = BytesIO()
    # The newer format writes string buffers verbatim, and they still contain the text from before redaction.
    table.write_ipc(buffer, compression="lz4", compat_level=pl.CompatLevel.oldest())
    return buffer.getvalue()
