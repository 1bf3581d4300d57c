"""Dispatch a file to the parser for its format.

The parsers that need msgspec or PyYAML are imported on first use, which shortens the start-up for other formats.
"""

import polars as pl

from ruleout.model.incident import DataKind
from ruleout_gateway.formats import limits
from ruleout_gateway.formats.file_io import iter_text_blocks, read_utf8
from ruleout_gateway.formats.format_detection import FileFormat
from ruleout_gateway.formats.input_file import InputFile
from ruleout_gateway.formats.kubernetes.redaction import ObjectRedactor
from ruleout_gateway.formats.logs.log_files import DUMP_MARKER, read_log, split_cluster_dump
from ruleout_gateway.formats.logs.parser import normalize_logs
from ruleout_gateway.formats.metrics.tables import build_metrics_table
from ruleout_gateway.formats.normalization import cast_to_schema
from ruleout_gateway.formats.tabular.columns import find_columns
from ruleout_gateway.formats.tabular.delimited import read_delimited
from ruleout_gateway.formats.tabular.parquet import read_parquet
from ruleout_gateway.formats.tabular.raw_table import RawTable
from ruleout_gateway.formats.tabular.record_tables import build_records_table
from ruleout_gateway.formats.truncation import truncate_long_lines

TablesByKind = dict[DataKind, pl.DataFrame]


def read_file(file: InputFile, file_format: FileFormat, redactor: ObjectRedactor) -> TablesByKind:
    """Parse `file` into tables in the schemas of `ruleout.tables`.

    Only Kubernetes objects are redacted at this stage.
    """
    match file_format:
        case FileFormat.PARQUET:
            return _convert_raw_table(read_parquet(file))
        case FileFormat.DELIMITED:
            return _convert_raw_table(read_delimited(file))
        case FileFormat.RECORDS:
            from ruleout_gateway.formats.tabular.json_records import read_json_records  # noqa: PLC0415

            return _convert_raw_table(read_json_records(file))
        case FileFormat.LOG:
            file.kind = DataKind.LOGS
            return {file.kind: read_log("".join(truncate_long_lines(iter_text_blocks(file.path), file)), file)}
        case FileFormat.PROMETHEUS:
            from ruleout_gateway.formats.metrics.prometheus import read_prometheus_file  # noqa: PLC0415

            file.kind = DataKind.METRICS
            return {file.kind: cast_to_schema(read_prometheus_file(read_utf8(file.path), file), file.kind)}
        case FileFormat.TRACES:
            from ruleout_gateway.formats.traces.json_exports import read_traces  # noqa: PLC0415

            file.kind = DataKind.SPANS
            return {file.kind: cast_to_schema(read_traces(read_utf8(file.path), file), file.kind)}
        case FileFormat.KUBERNETES_JSON | FileFormat.KUBERNETES_YAML:
            file.kind = DataKind.KUBERNETES
            return _read_kubectl_output(file, file_format, redactor)


def _convert_raw_table(raw_table: RawTable) -> TablesByKind:
    kind, column_indexes = find_columns(raw_table.headers, raw_table.file)
    limits.check_row_count(raw_table.height, kind)
    table = (
        build_metrics_table(raw_table, column_indexes)
        if kind is DataKind.METRICS
        else build_records_table(raw_table, kind, column_indexes)
    )
    table = cast_to_schema(table, kind)
    return {kind: normalize_logs(table) if kind is DataKind.LOGS else table}


def _read_kubectl_output(file: InputFile, file_format: FileFormat, redactor: ObjectRedactor) -> TablesByKind:
    from ruleout_gateway.formats.json_documents import decode_documents  # noqa: PLC0415
    from ruleout_gateway.formats.kubernetes.objects import build_objects_table  # noqa: PLC0415

    is_json = file_format is FileFormat.KUBERNETES_JSON
    text = "".join(iter_text_blocks(file.path, limits.MAX_JSON_OBJECTS_BYTES if is_json else limits.MAX_YAML_BYTES))
    tables = {}
    if f"\n{DUMP_MARKER}" in text:
        text, tables[DataKind.LOGS] = split_cluster_dump(text, file)
    if is_json:
        documents = decode_documents(text.encode(), dict)
    else:
        from ruleout_gateway.formats.yaml_documents import load_documents  # noqa: PLC0415

        documents = load_documents(text)
    return tables | {DataKind.KUBERNETES: build_objects_table(documents, file, redactor)}
