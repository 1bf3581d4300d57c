"""Parse log files and determine the component that wrote each."""

import re
from pathlib import PurePosixPath

import polars as pl

from ruleout.model.incident import DataKind
from ruleout.model.system import Attribute, Fact
from ruleout.tables import create_empty_table
from ruleout_gateway.formats import limits
from ruleout_gateway.formats.input_file import FileError, InputFile, quote_value, strip_extensions
from ruleout_gateway.formats.logs.parser import parse_log

DUMP_MARKER = "==== START logs for container "
_DUMP_START_PATTERN = re.compile(rf"{DUMP_MARKER}(\S+) of pod [^\s/]+/(\S+) ====\r?\n")
_DUMP_END_PATTERN = re.compile(r"==== END logs for container [^\n]*\n?")
_KUBECTL_ERROR_PATTERN = re.compile(
    r"\s*(?:Request log error|Error from server(?: \(\w+\))?|error: You must be logged in)\W+(.*)\s*"
)
# A container that never started has no log, so these errors are not blind spots.
_NOT_STARTED_PATTERN = re.compile(
    r"waiting to start|rejected our request|previous terminated container|have a host assigned"
)
_GENERIC_NAME_PATTERN = re.compile(
    r"(?i)logs?|stdout|stderr|output|current|previous|\d+|errors?|err|access|slow|out|(?:error|access)_log|var|/"
)
_ROTATION_SUFFIX_PATTERN = re.compile(r"(?:[._-](?:previous|20\d\d-?[01]\d-?[0-3]\d(?:[T_.-][\d.-]+)?))+$")
_STREAM_SUFFIX_PATTERN = re.compile(r"[._-](?:error|err|access|slow|stdout|stderr)$")
# Debian names a database's log after its version and cluster. Only the default cluster is the product's one server.
_DATABASE_CLUSTER_PATTERN = re.compile(r"([a-z]+)-[\d.]+-main")
_NODE_LOG_NAME_PATTERN = re.compile(
    r"[a-z0-9.-]+_([a-z0-9.-]+)_[0-9a-f-]{32,36}|([a-z0-9.-]+)_[a-z0-9-]+_[a-z0-9-]+-[0-9a-f]{64}"
)


def read_log(text: str, file: InputFile) -> pl.DataFrame:
    if "\n" not in text:
        text = text.replace("\r", "\n")
    limits.check_row_count(text.count("\n"), DataKind.LOGS)
    if text.startswith(DUMP_MARKER):
        return split_cluster_dump(text, file)[1]
    if error := _extract_kubectl_error(text):
        raise FileError(f"holds kubectl's error {error}, not a log")
    component = infer_log_component(PurePosixPath(file.name))
    file.facts.append(Fact(component, Attribute.LOG_FILE, file.name, "file name"))
    return parse_log(text, component, reference=file.reference_time)


def split_cluster_dump(text: str, file: InputFile) -> tuple[str, pl.DataFrame]:
    """Split `kubectl cluster-info dump` output into the text outside pod logs and a table of those logs by pod."""
    preamble, *sections = _DUMP_START_PATTERN.split(text)
    non_log_parts, tables = [preamble], [create_empty_table(DataKind.LOGS)]
    for container, pod, section in zip(sections[::3], sections[1::3], sections[2::3], strict=True):
        log, *trailing_parts = _DUMP_END_PATTERN.split(section, maxsplit=1)
        non_log_parts += trailing_parts
        if error := _extract_kubectl_error(log):
            file.add_problem(f"kubectl could not read the log of {container} in {pod}: {error}", DataKind.LOGS)
        elif log.strip() and not _KUBECTL_ERROR_PATTERN.fullmatch(log):
            tables.append(parse_log(log, pod, reference=file.reference_time))
    return "".join(non_log_parts), pl.concat(tables)


def _extract_kubectl_error(text: str) -> str | None:
    match = _KUBECTL_ERROR_PATTERN.fullmatch(text)
    return quote_value(match[1]) if match and not _NOT_STARTED_PATTERN.search(text) else None


def infer_log_component(path: PurePosixPath) -> str:
    """Return the name of the log at `path`, without the suffixes of rotation.

    It is the directory's name if the file has a generic one, such as `0.log` or `nginx/error.log`.
    """
    title = _ROTATION_SUFFIX_PATTERN.sub("", strip_extensions(path.name)) or path.name
    names = [title, *reversed(path.parent.parts)]
    for name in names:
        if match := _NODE_LOG_NAME_PATTERN.fullmatch(name):
            return match[1] or match[2]
    name = next((name for name in names if not _GENERIC_NAME_PATTERN.fullmatch(name)), title)
    if match := _DATABASE_CLUSTER_PATTERN.fullmatch(name):
        return match[1]
    return _STREAM_SUFFIX_PATTERN.sub("", name) or name
