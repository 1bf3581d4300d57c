"""Read an incident from a directory or a single file."""

import math
import os
from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path

import polars as pl

from ruleout.errors import InputError
from ruleout.model.incident import DataKind, Incident
from ruleout.tables import build_identities_table
from ruleout_gateway.formats import limits
from ruleout_gateway.formats.alerts.saved_webhook import read_saved_webhook
from ruleout_gateway.formats.component_names import normalize_component_names
from ruleout_gateway.formats.file_discovery import collect_problems, is_incident_file, list_input_files
from ruleout_gateway.formats.file_readers import read_file
from ruleout_gateway.formats.format_detection import detect_format, is_webhook_file
from ruleout_gateway.formats.incident_data import IncidentData, InputProblem
from ruleout_gateway.formats.incident_file import read_incident_file
from ruleout_gateway.formats.input_file import InputFile
from ruleout_gateway.formats.kubernetes.redaction import ObjectRedactor
from ruleout_gateway.formats.message_text import format_list, sanitize_line
from ruleout_gateway.formats.normalization import merge_tables, redact_table

_MAX_CITED_FILES = 3
_MAX_PROBLEMS_PER_KIND = 10
_PARSER_EXCEPTIONS = (Exception, pl.exceptions.PanicException)


def read_incident(path: Path, reference_time: datetime | None = None) -> IncidentData:
    """Return the redacted data at `path`. Raise `InputError`, and no other exception, if none of it is usable.

    `reference_time` resolves incomplete dates. It defaults to the time in `incident.json`.
    """
    problems: list[InputProblem] = []
    input_files, is_single_file = list_input_files(path, problems)
    incident, incident_file_problems = None, list[InputProblem]()
    warnings: list[InputProblem] = []
    webhook_files = list(filter(is_webhook_file, input_files))
    input_files = [file for file in input_files if file not in webhook_files]
    for file in filter(is_incident_file, input_files):
        with collect_problems(file, incident_file_problems, _PARSER_EXCEPTIONS):
            incident = read_incident_file(file, warnings)
    incident = _merge_saved_webhooks(incident, webhook_files, incident_file_problems)
    reference = (reference_time or incident.started_at or incident.captured_at) if incident else reference_time
    file_tables = _read_files(
        [file for file in input_files if not is_incident_file(file)], reference, problems, is_single_file
    )
    if not file_tables and (problems or incident is None):
        raise _build_no_data_error(path, problems + incident_file_problems, is_single_file)
    origins = {
        kind: sanitize_line(format_list(list(tables_by_file), _MAX_CITED_FILES))
        for kind, tables_by_file in file_tables.items()
    }
    tables = {kind: merge_tables(list(file_tables.pop(kind).values()), kind) for kind in origins}
    incident, tables = normalize_component_names(incident or Incident(), tables)
    all_problems = (*warnings, *_limit_problems(incident_file_problems + problems))
    ignored_metrics = tuple(sorted({name for file in input_files for name in file.ignored_metrics}))
    return IncidentData(incident, tables, origins, all_problems, ignored_metrics)


def _merge_saved_webhooks(
    incident: Incident | None, webhook_files: list[InputFile], problems: list[InputProblem]
) -> Incident | None:
    """Return `incident` with its missing fields taken from the earliest alert in `webhook_files`."""
    alert_incidents = []
    for file in webhook_files:
        with collect_problems(file, problems, _PARSER_EXCEPTIONS):
            alert_incidents.append(read_saved_webhook(file))
    # The expression of another service's alert would be attributed to the service in `incident.json`.
    if incident and incident.service:
        alert_incidents = [item for item in alert_incidents if item.service in (None, incident.service)]
    if not alert_incidents:
        return incident
    earliest_incident = min(alert_incidents, key=lambda item: item.alert_time or math.inf)
    return earliest_incident.model_copy(update={name: value for name, value in incident or () if value is not None})


def _read_files(
    input_files: list[InputFile], reference: datetime | None, problems: list[InputProblem], is_single_file: bool
) -> dict[DataKind, dict[str, pl.DataFrame]]:
    """Return redacted tables by data kind and file name, and append errors to `problems`."""
    file_tables: dict[DataKind, dict[str, pl.DataFrame]] = defaultdict(dict)
    row_counts = dict.fromkeys(DataKind, 0)
    redactor = ObjectRedactor()
    for file in input_files:
        file.reference_time = reference
        with collect_problems(file, problems, _PARSER_EXCEPTIONS):
            file_format = detect_format(file, is_single_file=is_single_file)
            tables = read_file(file, file_format, redactor) if file_format else {}
            if file.facts:
                tables[DataKind.IDENTITIES] = build_identities_table(file.facts)
            for kind, table in tables.items():
                limits.check_row_count(row_counts[kind] + table.height, kind)
                file_tables[kind][file.name] = redact_table(table, kind, redactor.masks)
                row_counts[kind] += table.height
    return file_tables


def _build_no_data_error(path: Path, problems: list[InputProblem], is_single_file: bool) -> InputError:
    if not problems:
        return InputError(sanitize_line(f"{path}: holds no metrics, logs, spans or Kubernetes objects"))
    directory_prefix = f"{path.parent if is_single_file else path}{os.sep}".removeprefix(f".{os.sep}")
    return InputError(sanitize_line(directory_prefix + _summarize_problems(problems)))


def _limit_problems(problems: list[InputProblem]) -> Iterator[InputProblem]:
    """Yield up to `_MAX_PROBLEMS_PER_KIND` distinct problems of each kind, and one summary of the remainder."""
    for kind in dict.fromkeys(problem.kind for problem in problems):
        kind_problems = list(dict.fromkeys(problem for problem in problems if problem.kind is kind))
        yield from kind_problems[:_MAX_PROBLEMS_PER_KIND]
        if overflow := kind_problems[_MAX_PROBLEMS_PER_KIND:]:
            yield InputProblem(kind, _summarize_problems(overflow))


def _summarize_problems(problems: list[InputProblem]) -> str:
    return problems[0].text + (f" (and {len(problems) - 1} more)" if problems[1:] else "")
