"""Print results to standard output, and errors to standard error."""

import sys

from ruleout.model.verdict import Result
from ruleout_cli.commands.options import OutputFormat
from ruleout_gateway.reports import markdown
from ruleout_gateway.reports.message_text import sanitize_text


def print_result(result: Result, output_format: OutputFormat, *, include_evidence: bool = False) -> None:
    if output_format is OutputFormat.JSON:
        print(result.model_dump_json(ensure_ascii=True), flush=True)
    elif output_format is OutputFormat.MARKDOWN:
        print(markdown.render_markdown_report(result), flush=True)
    elif output_format is OutputFormat.HTML:
        from ruleout_gateway.reports.html import standalone  # noqa: PLC0415  (imports Jinja2)

        print(standalone.render_html_report(result), flush=True)
    else:
        from rich.console import Console  # noqa: PLC0415

        from ruleout_gateway.reports import terminal  # noqa: PLC0415  (imports Rich)

        Console().print(terminal.render_terminal_report(result, evidence=include_evidence), "", crop=False)


def print_error(message: str) -> None:
    print(f"ruleout: {sanitize_text(message)}", file=sys.stderr)
