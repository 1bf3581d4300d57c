"""The state of one input file while it is parsed."""

import re
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path

from ruleout.model.incident import DataKind
from ruleout.model.system import Fact
from ruleout.redaction.truncation import redact_prefix
from ruleout_gateway.formats.incident_data import InputProblem

_MAX_QUOTE_LENGTH = 60
_EXTENSIONS_PATTERN = re.compile(
    r"(?i)(?:\.(?:gz|csv|tsv|tab|parquet|json|jsonl|ndjson|ya?ml|txt|out)|\.log(?:[.-][\d-]+)?)+$"
)
_GRAFANA_SUFFIX_PATTERN = re.compile(r"-data-(?:as-\w+-)?\d.*$")


class FileError(Exception):
    """A file is unusable. The message is worded to follow the file's name."""


@dataclass
class InputFile:
    path: Path
    name: str
    """The path relative to the incident directory."""
    reference_time: datetime | None = None
    """A time close to the incident, which resolves a missing year or the order of day and month."""
    kind: DataKind | None = None
    """The kind of data in the file, once it is detected."""
    problems: list[InputProblem] = field(default_factory=list)
    facts: list[Fact] = field(default_factory=list)
    """What the file's name and labels state about components."""
    ignored_metrics: list[str] = field(default_factory=list)
    """The metric families that no query pack reads."""

    def add_problem(self, text: str, kind: DataKind | None = None) -> None:
        """Record data that was skipped in an otherwise usable file."""
        self.problems.append(InputProblem(kind, text))

    @property
    def title(self) -> str:
        """The file's name without its extensions, or the panel's title in a Grafana download."""
        return _GRAFANA_SUFFIX_PATTERN.sub("", strip_extensions(self.path.name)) or self.path.name

    @property
    def extension(self) -> str:
        return Path(self.path.name.lower().removesuffix(".gz")).suffix

    @property
    def kind_from_name(self) -> DataKind | None:
        """The kind of data that the file name indicates, as in `metrics.csv`."""
        title = self.title.lower()
        return next((kind for kind in DataKind if kind == title), None)


def strip_extensions(file_name: str) -> str:
    return _EXTENSIONS_PATTERN.sub("", file_name)


def quote_value(value: object) -> str:
    """Quote `value` for a message. It is redacted and truncated."""
    text = redact_prefix(str(value), _MAX_QUOTE_LENGTH + 1)
    return repr(text if len(text) <= _MAX_QUOTE_LENGTH else text[:_MAX_QUOTE_LENGTH] + "…")
