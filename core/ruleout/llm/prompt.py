"""Renders prompts from the templates in `prompts/`. Instructions and data are sent in separate messages."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cache
from textwrap import shorten

from jinja2 import Environment, PackageLoader, StrictUndefined

from ruleout.llm.tokens import estimate_tokens, select_lines_within_budget
from ruleout.redaction import redact
from ruleout.redaction.truncation import redact_prefix

MAX_LINE_LENGTH = 420
FRAMING_TOKENS = 40
"""The token overhead of a chat template and the data tags."""

_TAG_PATTERN = re.compile(r"<(?=\s*/?\s*data\b|\|)", re.IGNORECASE)


def sanitize_line(text: str, max_length: int = MAX_LINE_LENGTH) -> str:
    """Return untrusted `text` as one redacted line that can neither close the data tag nor start a chat turn."""
    single_line = (
        _TAG_PATTERN.sub("(", " ".join(redact_prefix(text, 20 * max_length).split())).encode(errors="replace").decode()
    )
    if len(single_line) <= max_length:
        return single_line
    # Truncating at a space keeps numbers and names intact.
    truncated_line = shorten(single_line, max_length, placeholder=" ...")
    return truncated_line if len(truncated_line) > max_length // 2 else single_line[:max_length] + "..."


@dataclass(frozen=True)
class Prompt:
    template: str
    data: Sequence[str]
    """Output of `sanitize_line`, in priority order. Lines that exceed the context window are dropped."""
    values: dict[str, object] = field(default_factory=dict)
    """Template variables. They must never contain untrusted text."""

    def render_messages(self, max_tokens: int) -> tuple[dict[str, str], ...]:
        instructions = redact(_get_template_environment().get_template(f"{self.template}.jinja").render(self.values))
        data = select_lines_within_budget(self.data, max_tokens - estimate_tokens(instructions) - FRAMING_TOKENS)
        return (
            {"role": "system", "content": instructions},
            {"role": "user", "content": "\n".join(("<data>", *data, "</data>"))},
        )


@cache
def _get_template_environment() -> Environment:
    return Environment(loader=PackageLoader("ruleout.llm", "prompts"), undefined=StrictUndefined, trim_blocks=True)
