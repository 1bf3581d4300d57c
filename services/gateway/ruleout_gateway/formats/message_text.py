"""Format counts, lists and errors for one-line messages."""

from collections.abc import Sequence

from ruleout.redaction import redact


def format_count(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def format_list(names: Sequence[str], max_count: int = 4) -> str:
    return ", ".join(names[:max_count]) + (f" and {len(names) - max_count} more" if len(names) > max_count else "")


def sanitize_line(text: str) -> str:
    """Redact `text` and replace its non-printable characters, including line breaks, with spaces."""
    return "".join(character if character.isprintable() else " " for character in redact(text))
