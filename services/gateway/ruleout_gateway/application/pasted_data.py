"""Parse pasted text as a file, so that the same analyzers and checks apply to it."""

from dataclasses import replace
from io import BytesIO

import polars as pl

from ruleout.config.gateway import MIB
from ruleout.errors import InputError
from ruleout.model.incident import DataKind, Incident
from ruleout_gateway.application.uploads import UploadedFile, read_upload
from ruleout_gateway.formats.file_io import decode_text
from ruleout_gateway.formats.incident_data import IncidentData, InputProblem

MAX_PASTE_BYTES = 4 * MIB
MAX_EXCERPT_LENGTH = 4000
"""Characters of pasted log lines to store in the event log. The tables are stored in full."""

_PASTE_FILE_NAME = "pasted text"


def parse_pasted_text(text: str, component: str | None, incident: Incident, author: str) -> IncidentData:
    """Parse `text` into tables. Log lines without a component are attributed to `component`."""
    content = text.encode(errors="replace")
    check_paste_size(len(content))
    _, incident_data = read_upload(
        [UploadedFile(_PASTE_FILE_NAME, BytesIO(content))], incident.started_at or incident.captured_at
    )
    tables, source = dict(incident_data.tables), f"pasted by {author}"
    if DataKind.METRICS not in tables:
        tables.pop(DataKind.IDENTITIES, None)  # They would describe the temporary file.
    if (logs := tables.get(DataKind.LOGS)) is not None and _PASTE_FILE_NAME in logs["component"]:
        if component is None:
            raise InputError("these read as log lines; name the component that wrote them")
        tables[DataKind.LOGS] = logs.with_columns(pl.col("component").replace(_PASTE_FILE_NAME, component))
    problems = tuple(
        InputProblem(problem.kind, problem.text.replace(_PASTE_FILE_NAME, f"The text {source}", 1))
        for problem in incident_data.problems
    )
    return replace(incident_data, tables=tables, origins=dict.fromkeys(tables, source), problems=problems)


def decode_pasted_text(content: bytes) -> str:
    """Decode `content` from a file or a pipe. Raise InputError if it is too large or blank."""
    check_paste_size(len(content))
    if not (text := decode_text(content)).strip():
        raise InputError("there is nothing to supply: the text is empty")
    return text


def check_paste_size(byte_count: int) -> None:
    if byte_count > MAX_PASTE_BYTES:
        raise InputError(f"the text is over the limit of {MAX_PASTE_BYTES // MIB} MiB; upload it as an incident")


def build_excerpt(incident_data: IncidentData) -> str:
    """Return the first log lines, or the row counts if there are no logs.

    The excerpt comes from the parsed tables, because only the parsers redact every secret in a Kubernetes object.
    """
    logs = incident_data.tables.get(DataKind.LOGS)
    lines = (
        ""
        if logs is None
        else "\n".join(logs["message"].head(MAX_EXCERPT_LENGTH).drop_nulls().str.slice(0, MAX_EXCERPT_LENGTH))
    )
    counts = ", ".join(f"{table.height} rows of {kind}" for kind, table in incident_data.tables.items())
    return lines[:MAX_EXCERPT_LENGTH] or counts or "nothing"
