"""Options that several commands share."""

from enum import StrEnum
from typing import Annotated

import typer

DEFAULT_PORT = 8080


class OutputFormat(StrEnum):
    TEXT = "text"
    MARKDOWN = "markdown"
    JSON = "json"
    HTML = "html"


FormatOption = Annotated[OutputFormat, typer.Option("--format", case_sensitive=False, help="How to print the result.")]
JsonOption = Annotated[bool, typer.Option("--json", help="Print JSON, a line for each.")]
InvestigationIdArgument = Annotated[str, typer.Argument(metavar="ID", help="An investigation's id, or its beginning.")]
