"""Map table headers to canonical column names."""

import re
import unicodedata
from collections.abc import Sequence

from ruleout.model.incident import DataKind
from ruleout.model.system import Fact
from ruleout_gateway.formats.input_file import FileError, InputFile, quote_value

_TIME_ALIASES = ("time", "timestamp", "datetime", "ts", "starttime", "eventtime", "epoch", "date")
_COMPONENT_ALIASES = ("component", "service", "servicename", "workload", "application", "app")
_COMPONENT_OR_INSTANCE_ALIASES = (*_COMPONENT_ALIASES, "pod", "podname", "container", "host")
DURATION_UNITS = {"durationms": "ms", "durationus": "us", "durationμs": "us", "durationns": "ns", "durations": "s"}
DURATION_UNITS |= {"durationmillis": "ms", "durationnano": "ns", "durationseconds": "s"}

# The aliases of each column, in order of preference.
_COLUMN_ALIASES: dict[DataKind, dict[str, tuple[str, ...]]] = {
    DataKind.SPANS: {
        "time": (*_TIME_ALIASES, "start"),
        "component": _COMPONENT_OR_INSTANCE_ALIASES,
        "operation": ("operation", "operationname", "spanname", "name"),
        "trace_id": ("traceid",),
        "span_id": ("spanid",),
        "parent_id": ("parentid", "parentspanid", "parent"),
        "duration_ms": (*DURATION_UNITS, "duration"),
        "error": ("error", "iserror", "haserror", "statuscode", "status"),
    },
    DataKind.CHANGES: {
        "time": _TIME_ALIASES,
        "component": _COMPONENT_ALIASES,
        "kind": ("kind", "type"),
        "summary": ("summary", "description"),
        "url": ("url", "link"),
    },
    DataKind.LOGS: {
        "time": _TIME_ALIASES,
        "component": _COMPONENT_OR_INSTANCE_ALIASES,
        "message": ("message", "msg", "line", "log", "body", "content"),
        "trace_id": ("traceid",),
        "stream": ("stream",),
        "level": ("level", "severity", "loglevel", "severitytext"),
    },
    DataKind.TOPOLOGY: {
        "caller": ("caller", "client", "source", "from"),
        "callee": ("callee", "server", "target", "destination", "to"),
    },
    DataKind.IDENTITIES: {column: (column,) for column in Fact._fields},
    DataKind.METRICS: {
        "time": _TIME_ALIASES,
        "component": _COMPONENT_ALIASES,
        "metric": ("metric", "metricname", "series", "name"),
        "value": ("value",),
        "instance": ("instance",),
    },
}
_OPTIONAL_COLUMNS = {
    DataKind.SPANS: {"error"},
    DataKind.CHANGES: {"url"},
    DataKind.LOGS: {"trace_id", "stream", "level"},
    DataKind.TOPOLOGY: set(),
    DataKind.IDENTITIES: set(),
    DataKind.METRICS: {"component", "metric", "value", "instance"},  # The layout decides which are needed.
}
_KIND_BY_DISTINCTIVE_COLUMN = {"span_id": DataKind.SPANS, "summary": DataKind.CHANGES, "message": DataKind.LOGS}
_KIND_BY_DISTINCTIVE_COLUMN |= {"caller": DataKind.TOPOLOGY, "callee": DataKind.TOPOLOGY}
_KNOWN_ALIASES = {alias for columns in _COLUMN_ALIASES.values() for aliases in columns.values() for alias in aliases}


def normalize_header(header: str) -> str:
    """Return `header` in lowercase, without spaces, punctuation or a trailing note in brackets."""
    text = unicodedata.normalize("NFKC", header).lower()
    normalized = re.sub(r"[\W_]", "", text)
    return (
        normalized
        if normalized in _KNOWN_ALIASES
        else re.sub(r"[\W_]", "", re.sub(r"[(\[][^()\[\]]*[)\]]\s*$", "", text))
    )


def count_known_columns(headers: Sequence[str]) -> int:
    return len(_KNOWN_ALIASES.intersection(map(normalize_header, headers)))


def infer_data_kind(headers: Sequence[str]) -> DataKind | None:
    """Return the kind of data in a table with `headers`, or None if they match no kind."""
    keys = [normalize_header(header) for header in headers]
    indexes_by_kind = {kind: _find_column_indexes(keys, kind) for kind in _COLUMN_ALIASES}
    if {"time", "metric", "value"} <= indexes_by_kind[DataKind.METRICS].keys():
        return DataKind.METRICS
    if "time" in indexes_by_kind[DataKind.METRICS] and "caller" not in keys:
        del indexes_by_kind[
            DataKind.TOPOLOGY
        ]  # In a table with a time column, `client` and `server` are series or labels.
    for kind, column_indexes in indexes_by_kind.items():
        if kind is not DataKind.METRICS and not _find_missing_columns(
            column_indexes, kind, optional_names={"component"}
        ):
            return kind
    implied_kinds = (kind for column, kind in _KIND_BY_DISTINCTIVE_COLUMN.items() if normalize_header(column) in keys)
    return next(
        implied_kinds, DataKind.METRICS if {"time", "metric"} & indexes_by_kind[DataKind.METRICS].keys() else None
    )


def find_columns(headers: Sequence[str], file: InputFile) -> tuple[DataKind, dict[str, int]]:
    """Return the table's data kind and the index of each of its columns, and set `file.kind`.

    Raise `FileError` if the kind is unknown, or if a column is missing or duplicated.
    """
    kind = file.kind_from_name if file.kind_from_name in _COLUMN_ALIASES else infer_data_kind(headers)
    if kind is None:
        raise FileError(f"is no table of metrics, logs, spans, topology or changes: {_format_headers(headers)}")
    file.kind = kind
    keys = [normalize_header(header) for header in headers]
    column_indexes = _find_column_indexes(keys, kind)
    # A log file that is not simply called `logs` is named after its component.
    optional_names = {"component"} if kind is DataKind.LOGS and not file.kind_from_name else set()
    if missing_names := _find_missing_columns(column_indexes, kind, optional_names):
        raise build_missing_columns_error(missing_names, headers)
    for column, index in column_indexes.items():
        if headers.count(headers[index]) > 1 and column != "time":
            raise FileError(f"has two columns named {quote_value(headers[index])}; remove one")
    return kind, column_indexes


def build_missing_columns_error(missing_names: Sequence[str], headers: Sequence[str]) -> FileError:
    return FileError(
        f"is missing the column {' and the column '.join(map(repr, missing_names))}; {_format_headers(headers)}"
    )


def _format_headers(headers: Sequence[str], max_count: int = 8) -> str:
    return (
        f"its columns are {', '.join(map(quote_value, headers[:max_count]))}{', …' if len(headers) > max_count else ''}"
    )


def _find_column_indexes(keys: Sequence[str], kind: DataKind) -> dict[str, int]:
    column_indexes = {}
    for column, aliases in _COLUMN_ALIASES[kind].items():
        if alias := next((alias for alias in aliases if alias in keys), None):
            column_indexes[column] = keys.index(alias)
    return column_indexes


def _find_missing_columns(column_indexes: dict[str, int], kind: DataKind, optional_names: set[str]) -> list[str]:
    return [
        column
        for column in _COLUMN_ALIASES[kind]
        if column not in {*column_indexes, *_OPTIONAL_COLUMNS[kind], *optional_names}
    ]
