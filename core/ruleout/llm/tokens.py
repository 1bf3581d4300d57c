"""Estimates token counts without a tokenizer, since every provider has its own. It errs toward overestimates."""

import re
from collections.abc import Iterable

# A short word is one token. Many tokenizers use one token per digit and punctuation mark.
_TOKEN_PATTERN = re.compile(r"[A-Za-z][a-z]{0,4}|[^ ]")


def estimate_tokens(text: str) -> int:
    return _TOKEN_PATTERN.subn("", text)[1] + (len(text.encode(errors="replace")) - len(text)) // 2


def select_lines_within_budget(lines: Iterable[str], max_tokens: int) -> list[str]:
    """Return the `lines` that fit in `max_tokens`, in order. A line that does not fit is skipped for shorter ones."""
    selected_lines = []
    for line in lines:
        if (token_count := estimate_tokens(line) + 1) <= max_tokens:
            selected_lines.append(line)
            max_tokens -= token_count
    return selected_lines
