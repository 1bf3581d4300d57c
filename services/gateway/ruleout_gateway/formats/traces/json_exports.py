"""Parse traces in OTLP JSON, including Tempo and Jaeger v3 responses, and in the JSON of the Jaeger UI."""

from collections.abc import Iterator
from itertools import islice
from typing import Any

import msgspec
import polars as pl

from ruleout.model.incident import DataKind
from ruleout_gateway.formats import limits
from ruleout_gateway.formats.input_file import FileError, InputFile, quote_value
from ruleout_gateway.formats.json_documents import decode_documents
from ruleout_gateway.formats.message_text import format_count
from ruleout_gateway.formats.timestamps import parse_time_column

_BATCH_ROW_COUNT = 50_000
_UNKNOWN_SERVICE = "unknown_service"
_SCHEMA = pl.Schema(
    {"time": pl.Int64(), "duration_ms": pl.Float64(), "error": pl.Boolean()}
    | dict.fromkeys(("component", "operation", "trace_id", "span_id", "parent_id"), pl.String())
)
_Row = tuple[int | None, float | None, bool | None, str, str, str | None, str | None, str | None]
_IS_ERROR_BY_OTLP_STATUS = {1: False, 2: True, "STATUS_CODE_OK": False, "STATUS_CODE_ERROR": True}


class _CamelCaseStruct(msgspec.Struct, rename="camel", gc=False):
    pass


class _Tag(_CamelCaseStruct):
    key: str = ""
    value: Any = None


class _Status(_CamelCaseStruct):
    code: int | str | None = None


class _OtlpSpan(_CamelCaseStruct):
    trace_id: str | None = None
    span_id: str | None = None
    parent_span_id: str | None = None
    name: str | None = None
    start_time_unix_nano: int | None = None
    end_time_unix_nano: int | None = None
    status: _Status | None = None


class _Scope(_CamelCaseStruct):
    spans: list[msgspec.Raw] | None = None
    """Decoded one at a time, since a million spans as Python objects would exhaust memory."""


class _Resource(_CamelCaseStruct):
    attributes: list[_Tag] = []


class _ResourceSpans(_CamelCaseStruct):
    resource: _Resource | None = None
    scope_spans: list[_Scope] = []
    instrumentation_library_spans: list[_Scope] = []


class _Process(_CamelCaseStruct):
    service_name: str | None = None


class _Reference(_CamelCaseStruct, rename={"ref_type": "refType", "trace_id": "traceID", "span_id": "spanID"}):
    ref_type: str | None = None
    trace_id: str | None = None
    span_id: str | None = None


class _JaegerSpan(_CamelCaseStruct):
    trace_id: str | None = msgspec.field(name="traceID", default=None)
    span_id: str | None = msgspec.field(name="spanID", default=None)
    parent_id: str | None = msgspec.field(name="parentSpanID", default=None)
    process_id: str | None = msgspec.field(name="processID", default=None)
    process: _Process | None = None
    operation_name: str | None = None
    references: list[_Reference] | None = None
    start_time: int | None = None
    duration: float | None = None
    tags: list[_Tag] | None = None


class _Export(_CamelCaseStruct):
    """The union of the envelopes in which tracing tools export spans."""

    resource_spans: list[_ResourceSpans] = []
    batches: list[_ResourceSpans] = []
    trace: "_Export | None" = None
    result: "_Export | None" = None
    data: "list[_Export] | None" = None
    spans: list[msgspec.Raw] | None = None
    processes: dict[str, _Process] = {}
    errors: list[dict[str, Any]] | None = None
    status: str | None = None


def read_traces(content: bytes | bytearray, file: InputFile) -> pl.DataFrame:
    exports = decode_documents(content, _Export)
    rows = (row for export in exports for row in _iter_rows(export))
    batches = [pl.DataFrame(schema=_SCHEMA)]
    while batch := _read_batch(rows):
        batches.append(pl.DataFrame(dict(zip(_SCHEMA, zip(*batch, strict=True), strict=True)), _SCHEMA, strict=False))
        limits.check_row_count(sum(map(len, batches)), DataKind.SPANS)
    table = pl.concat(batches)
    errors = [f"holds the error {quote_value(error.get('msg'))}" for export in exports for error in export.errors or []]
    if errors and table.is_empty():
        raise FileError(errors[0])
    if errors:
        file.add_problem(errors[0])
    if any(export.status == "PARTIAL" for export in exports):
        file.add_problem("Tempo marked the trace as partial")
    # Tracers set a status only on failure, so where any span has one, the others succeeded.
    error = pl.col("error").fill_null(False) if table["error"].null_count() < table.height else pl.col("error")
    ids = [_normalize_hex_id("trace_id", 32), _normalize_hex_id("span_id", 16), _normalize_hex_id("parent_id", 16)]
    table = table.with_columns(error, *ids, time=parse_time_column(table["time"]))
    valid_spans = table.filter(pl.col("duration_ms") >= 0).drop_nulls(["time", "trace_id", "span_id"])
    if valid_spans.height < table.height:
        if valid_spans.is_empty():
            raise FileError("has no span with an id, a start and an end")
        file.add_problem(
            f"{format_count(table.height - valid_spans.height, 'span')} left out for having no id, start or end"
        )
    return valid_spans


def _read_batch(rows: Iterator[_Row]) -> list[_Row]:
    try:
        return list(islice(rows, _BATCH_ROW_COUNT))
    except msgspec.ValidationError as error:
        raise FileError(f"has a span of an unexpected shape: {error}") from None


def _iter_rows(export: _Export) -> Iterator[_Row]:
    for nested_export in (export.trace, export.result, *(export.data or ())):
        if nested_export:
            yield from _iter_rows(nested_export)
    for resource in (*export.resource_spans, *export.batches):
        yield from _iter_otlp_rows(resource)
    yield from _iter_jaeger_rows(export)


_decode_otlp = msgspec.json.Decoder(_OtlpSpan, strict=False).decode
_decode_jaeger = msgspec.json.Decoder(_JaegerSpan, strict=False).decode


def _iter_otlp_rows(resource: _ResourceSpans) -> Iterator[_Row]:
    tags = resource.resource.attributes if resource.resource else []
    attribute_values = {tag.key: tag.value.get("stringValue") for tag in tags if isinstance(tag.value, dict)}
    component = str(
        attribute_values.get("service.name") or attribute_values.get("k8s.deployment.name") or _UNKNOWN_SERVICE
    )
    for scope in (*resource.scope_spans, *resource.instrumentation_library_spans):
        for span in map(_decode_otlp, scope.spans or ()):
            start, end = span.start_time_unix_nano or None, span.end_time_unix_nano
            duration = (end - start) / 1e6 if start and end else None
            is_error = _IS_ERROR_BY_OTLP_STATUS.get(span.status.code) if span.status else None
            yield (
                start,
                duration,
                is_error,
                component,
                span.name or "",
                span.trace_id,
                span.span_id,
                span.parent_span_id,
            )


def _iter_jaeger_rows(trace: _Export) -> Iterator[_Row]:
    for span in map(_decode_jaeger, trace.spans or ()):
        process = span.process or trace.processes.get(span.process_id or "")
        component = (process and process.service_name) or _UNKNOWN_SERVICE
        links = [link for link in span.references or () if link.trace_id in (None, span.trace_id)]
        parent = min(links, key=lambda link: link.ref_type != "CHILD_OF").span_id if links else span.parent_id
        states = [str(tag.value).lower() for tag in span.tags or () if tag.key in ("error", "otel.status_code")]
        is_error = ("true" in states or "error" in states) if states else None
        duration = None if span.duration is None else span.duration / 1000
        name = span.operation_name or ""
        yield span.start_time or None, duration, is_error, component, name, span.trace_id, span.span_id, parent


def _normalize_hex_id(column: str, digit_count: int) -> pl.Expr:
    """Normalize the ids in `column` to zero-padded hexadecimal, and an all-zero id to null.

    Tempo writes ids in base64, and Jaeger drops leading zeros.
    """
    text = pl.col(column)
    from_base64 = pl.when(text.str.ends_with("=")).then(text).str.decode("base64", strict=False).bin.encode("hex")
    hex_id = pl.coalesce(from_base64, text.str.to_lowercase()).str.pad_start(digit_count, "0")
    return pl.when(hex_id != "0" * digit_count).then(hex_id).alias(column)
