"""Detect a file's format from its first lines, and from its name if those are ambiguous."""

import re
from collections.abc import Iterator
from enum import Enum, auto
from pathlib import PurePosixPath

from ruleout.model.incident import DataKind
from ruleout_gateway.formats.file_io import decode_text, read_head
from ruleout_gateway.formats.input_file import FileError, InputFile
from ruleout_gateway.formats.logs.log_files import DUMP_MARKER
from ruleout_gateway.formats.tabular.columns import infer_data_kind
from ruleout_gateway.formats.tabular.delimited import find_header
from ruleout_gateway.formats.tabular.parquet import PARQUET_MAGIC


class FileFormat(Enum):
    PARQUET = auto()
    DELIMITED = auto()
    RECORDS = auto()
    PROMETHEUS = auto()
    TRACES = auto()
    KUBERNETES_JSON = auto()
    KUBERNETES_YAML = auto()
    LOG = auto()


_FORMAT_BY_JSON_KEY = (
    dict.fromkeys(
        ("data.resultType", "data.result", "resultType", "errorType", "metric.__name__"), FileFormat.PROMETHEUS
    )
    | dict.fromkeys(("resourceSpans", "batches", "trace.resourceSpans", "result.resourceSpans"), FileFormat.TRACES)
    | dict.fromkeys(("data.spans", "data.traceID", "spans.spanID", "processes.p1"), FileFormat.TRACES)
    | dict.fromkeys(("apiVersion", "items.apiVersion", "items.metadata"), FileFormat.KUBERNETES_JSON)
)
_DELIMITED_EXTENSIONS = {".csv", ".tsv", ".tab"}
_JSON_LINES_EXTENSIONS = {".jsonl", ".ndjson"}
_ARCHIVE_MESSAGE = "is an archive; unpack it and give the folder"
_ERROR_BY_EXTENSION = dict.fromkeys((".zip", ".tar", ".tgz", ".zst", ".xz", ".bz2", ".7z"), _ARCHIVE_MESSAGE)
_ERROR_BY_EXTENSION |= dict.fromkeys((".xlsx", ".xls", ".ods"), "is a workbook; save the sheet as CSV")
_NON_DATA_EXTENSIONS = {".md", ".rst", ".html", ".pdf", ".png", ".jpg", ".jpeg", ".gif", ".svg", ".sh", ".py"}

_JSON_START_PATTERN = re.compile(r'\s*(?:\[\s*)?\{\s*["}]|\s*\[\s*\]\s*$')
_JSON_TOKEN_PATTERN = re.compile(r'"((?:[^"\\\n]|\\.)*+)"?(\s*:)?|[{}]')
_EMPTY_TRACES_PATTERN = re.compile(r'\s*\{\s*"data":\s*(?:null|\[\s*\]),\s*"total":')
_YAML_OBJECT_PATTERN = re.compile(r"""(?:^|[\r\n])(?:- )?["']?apiVersion["']? ?: """)
_DUMP_START_PATTERN = re.compile(r'\{\s+"kind": "NodeList"|apiVersion: v1\s+items:')
_LOG_FILE_NAME_PATTERN = re.compile(r"(?i)\.log(?:[.-][\d-]+)?(?:\.gz)?$")
_LOG_LINE_PATTERN = re.compile(r"\d\d:\d\d:\d\d|\b1\d{9}|\b(?:DEBUG|INFO|WARN|WARNING|ERROR|FATAL)\b|\blevel\W")
_MIN_LOG_LINE_RATIO = 0.2
_CONTROL_CHARACTER_PATTERN = re.compile("[\x01-\x06\x0e-\x1a]")
_MAX_CONTROL_CHARACTER_RATIO = 0.02


def detect_format(file: InputFile, *, is_single_file: bool) -> FileFormat | None:
    """Return the format of `file`, or None if it is not data, such as a note or an image.

    If `is_single_file` is true, the file is assumed to be data. Raise `FileError` if it is unsupported.
    """
    extension = file.extension
    if extension in _ERROR_BY_EXTENSION:
        raise FileError(_ERROR_BY_EXTENSION[extension])
    if extension in _NON_DATA_EXTENSIONS and not is_single_file:
        return None
    directories = PurePosixPath(file.name.lower()).parent.parts
    is_data = extension in {*_DELIMITED_EXTENSIONS, ".parquet", ".json", ".yaml", ".yml"}
    has_log_name = bool(_LOG_FILE_NAME_PATTERN.search(file.name)) or ("logs" in directories and not is_data)
    file.kind = DataKind.LOGS if has_log_name else None
    data = read_head(file.path)
    if data.startswith(PARQUET_MAGIC):
        return FileFormat.PARQUET
    head = decode_text(data)
    if not head.strip():
        if is_data or is_single_file:
            raise FileError("is empty")
        return FileFormat.LOG if has_log_name else None
    if extension == ".parquet":
        raise FileError("is not a parquet file")
    if head.startswith(DUMP_MARKER):
        return FileFormat.LOG
    if len(_CONTROL_CHARACTER_PATTERN.findall(head)) > _MAX_CONTROL_CHARACTER_RATIO * len(head) + 1 or (
        is_data and "\0\0\0" in head[:64]
    ):
        if is_data or is_single_file or has_log_name:
            raise FileError("is not text")
        return None
    if has_log_name and not _DUMP_START_PATTERN.match(head):
        return FileFormat.LOG
    if file_format := _detect_from_content(head, file):
        return file_format
    if extension == ".json":
        raise FileError("is not JSON from Prometheus, OpenTelemetry, Jaeger or Kubernetes")
    if is_data:
        raise FileError("is not YAML of Kubernetes objects: none has an apiVersion")
    return FileFormat.LOG if is_single_file or file.kind_from_name is DataKind.LOGS or _is_log_like(head) else None


def is_webhook_file(file: InputFile) -> bool:
    """Return whether `file` is a saved webhook body of Alertmanager or Grafana."""
    if file.extension != ".json":
        return False
    try:
        head = decode_text(read_head(file.path))
    except FileError:
        return False  # Reading the file as data reports it.
    return '"alerts"' in head and "alerts.labels" in _iter_key_paths(head)


def _detect_from_content(head: str, file: InputFile) -> FileFormat | None:
    if _JSON_START_PATTERN.match(head):
        return _detect_json_format(head, file)
    if file.extension in _DELIMITED_EXTENSIONS:
        return FileFormat.DELIMITED
    if _YAML_OBJECT_PATTERN.search(head) and not _LOG_LINE_PATTERN.search(head.partition("\n")[0].partition("#")[0]):
        return FileFormat.KUBERNETES_YAML
    if file.kind_from_name is DataKind.KUBERNETES:
        return FileFormat.KUBERNETES_JSON if file.extension == ".json" else FileFormat.KUBERNETES_YAML
    header = find_header(head)
    is_table = header and infer_data_kind(header.names) and not re.search(r"\d\d:\d\d:\d\d", head[: header.end_offset])
    return FileFormat.DELIMITED if is_table else None


def _detect_json_format(head: str, file: InputFile) -> FileFormat | None:
    keys = []
    for path in _iter_key_paths(head):
        if path in _FORMAT_BY_JSON_KEY and '"audit.k8s.io/' not in head[:200]:
            return _FORMAT_BY_JSON_KEY[path]
        keys.append(path)
    if _EMPTY_TRACES_PATTERN.match(head):
        return FileFormat.TRACES
    if file.kind_from_name is DataKind.KUBERNETES:
        return FileFormat.KUBERNETES_JSON
    first_line = head.lstrip().partition("\n")[0].rstrip()
    is_json_lines = first_line.startswith("{") and (
        first_line.endswith("}") or file.extension in _JSON_LINES_EXTENSIONS  # A long line continues past `head`.
    )
    if file.kind_from_name not in (None, DataKind.LOGS) or (
        file.kind_from_name and {"component", "message"} <= {*keys}
    ):
        return FileFormat.RECORDS if keys else None
    if is_json_lines:
        return FileFormat.LOG if file.extension != ".json" or _is_log_like(head) else None
    return FileFormat.RECORDS if head.lstrip().startswith("[") and infer_data_kind(keys) else None


def _iter_key_paths(head: str) -> Iterator[str]:
    """Yield the keys of the first JSON object in `head`, and its second-level keys as `outer.inner`."""
    depth, outer_key = 0, ""
    for token in _JSON_TOKEN_PATTERN.finditer(head):
        if token[2] and depth == 1:
            outer_key = token[1]
            yield outer_key
        elif token[2] and depth == 2:
            yield f"{outer_key}.{token[1]}"
        elif token[0] in "{}":
            depth += 1 if token[0] == "{" else -1
            if depth == 0:
                return


def _is_log_like(head: str) -> bool:
    lines = head.splitlines()[:100]
    return sum(bool(_LOG_LINE_PATTERN.search(line)) for line in lines) >= _MIN_LOG_LINE_RATIO * len(lines)
