"""`ruleout patterns`: the recurring templates of a log file's lines."""

import json
import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import polars as pl
import typer

from ruleout.redaction.columns import redact_column
from ruleout_agents.features.logs.patterns import group_lines
from ruleout_gateway.formats.file_io import parse_text_file
from ruleout_gateway.formats.logs.physical_lines import split_physical_lines

# Control characters, and format characters that reorder or hide text.
_UNPRINTABLE_PATTERN = r"[\p{Cc}\p{Cf}\p{Zl}\p{Zp}]"


class PatternFormat(StrEnum):
    TEXT = "text"
    JSON = "json"


def show_log_patterns(
    file: Annotated[Path, typer.Argument(help="A log file of any format, gzipped or not.", show_default=False)],
    output_format: Annotated[
        PatternFormat, typer.Option("--format", help="How to print the patterns.")
    ] = PatternFormat.TEXT,
) -> None:
    """Group the lines of a log file into patterns, the most frequent first."""
    templates, template_ids = group_lines(redact_column(parse_text_file(split_physical_lines, file)))
    patterns = (
        pl.DataFrame({"template": template_ids})
        .with_row_index("line", offset=1)
        .group_by("template", maintain_order=True)
        .agg(count=pl.len(), lines="line")
        .sort("count", descending=True, maintain_order=True)
        .with_columns(template=pl.lit(pl.Series(templates, dtype=pl.String)).gather("template"))
    )
    if output_format is PatternFormat.JSON:
        sys.stdout.write(json.dumps(patterns.to_dicts()) + "\n")
        return
    template = pl.col("template").str.replace_all("\t", " ").str.replace_all(_UNPRINTABLE_PATTERN, "\ufffd")
    rows = patterns.select("count", pl.col("lines").list.first(), template.replace("", "(blank)")).rows()
    table = "".join(
        f"{count:>8}  {first_line:>10}  {text}\n"
        for count, first_line, text in [("count", "first line", "pattern"), *rows]
    )
    sys.stdout.write(table.encode(sys.stdout.encoding, "replace").decode(sys.stdout.encoding))
