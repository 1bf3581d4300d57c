"""The tables and problems that result from parsing one incident's files."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from ruleout.model.evidence import INPUT_WARNING_PREFIX
from ruleout.model.incident import DataKind, Incident

if TYPE_CHECKING:
    import polars as pl


@dataclass(frozen=True)
class InputProblem:
    """An unreadable file, or rows that were dropped or truncated."""

    kind: DataKind | None
    """The kind of data that is missing as a result, if known."""
    text: str
    """One line that names the file and the cause."""

    @classmethod
    def create_warning(cls, text: str) -> "InputProblem":
        """Return a problem that is shown with the verdict but lowers no confidence, because no data is missing."""
        return cls(None, INPUT_WARNING_PREFIX + text)


@dataclass(frozen=True)
class IncidentData:
    incident: Incident
    tables: "dict[DataKind, pl.DataFrame]"
    """Redacted tables in the schemas of `ruleout.tables`, for the supplied kinds only."""
    origins: dict[DataKind, str]
    """The files that each table was read from, relative to the incident directory."""
    problems: tuple[InputProblem, ...] = ()
    ignored_metrics: tuple[str, ...] = ()
    """The metric families that no query pack reads."""
