"""Block Kit builders that respect Slack's limits. Text goes only into elements that Slack does not parse as markup."""

import json
from collections.abc import Iterable, Sequence
from html import escape
from typing import Any

from ruleout.model.base import FrozenModel
from ruleout_gateway.reports.message_text import sanitize_text

Block = dict[str, Any]

MAX_BLOCK_COUNT = 50
MAX_BLOCKS_LENGTH = 11_000
"""Length of all blocks as JSON. Slack documents no such limit, but is reported to reject about 13,000."""
MAX_HEADER_LENGTH = 150
MAX_BUTTON_LABEL_LENGTH = 75
MAX_VALUE_LENGTH = 2000
MAX_LINE_LENGTH = 400
MAX_COMMAND_LENGTH = 1000


class SlackMessage(FrozenModel):
    text: str
    """For notifications and screen readers."""
    blocks: tuple[Block, ...]


def build_message(summary: str, blocks: Iterable[Block], footer: Sequence[Block] = ()) -> SlackMessage:
    """Build a message that always includes `footer`. Trailing `blocks` that exceed the limits are dropped."""
    included_blocks: list[Block] = []
    remaining_length = MAX_BLOCKS_LENGTH - _measure_json_length(footer)
    for block in blocks:
        remaining_length -= _measure_json_length(block) + 2
        if remaining_length < 0 or len(included_blocks) + len(footer) == MAX_BLOCK_COUNT:
            break
        included_blocks.append(block)
    return SlackMessage(
        text=escape(truncate_text(summary, MAX_LINE_LENGTH), quote=False), blocks=(*included_blocks, *footer)
    )


def build_note(text: str) -> SlackMessage:
    return build_message(text, [build_rich_text(build_line(text, max_length=MAX_VALUE_LENGTH))])


def truncate_text(text: str, max_length: int) -> str:
    """Truncate `text` to `max_length` UTF-16 code units, a measure that is never less than Slack's count."""
    utf16_bytes = sanitize_text(text).strip().encode("utf-16-le", errors="replace")
    if len(utf16_bytes) > 2 * max_length:
        return utf16_bytes[: 2 * max_length - 2].decode("utf-16-le", errors="ignore") + "…"
    return utf16_bytes.decode("utf-16-le") or " "


def build_header(text: str) -> Block:
    return {"type": "header", "text": _build_plain_text(text, MAX_HEADER_LENGTH)}


def build_rich_text(*parts: Block) -> Block:
    return {"type": "rich_text", "elements": list(parts)}


def build_line(text: str, *extra_elements: Block, bold: bool = False, max_length: int = MAX_LINE_LENGTH) -> Block:
    text_element: Block = {"type": "text", "text": truncate_text(text, max_length) + " " * bool(extra_elements)}
    return {
        "type": "rich_text_section",
        "elements": [text_element | ({"style": {"bold": True}} if bold else {}), *extra_elements],
    }


def build_bullets(texts: Sequence[str], max_count: int) -> list[Block]:
    visible_texts = [*texts[:max_count], *([f"and {len(texts) - max_count} more"] if texts[max_count:] else [])]
    return (
        [{"type": "rich_text_list", "style": "bullet", "elements": [build_line(text) for text in visible_texts]}]
        if visible_texts
        else []
    )


def build_code_block(command: str) -> Block:
    """Build a code block for `command`. A long command is omitted, because a truncated one could be harmful."""
    if len(command) > MAX_COMMAND_LENGTH:
        return build_line("The command is too long to show here.")
    return {"type": "rich_text_preformatted", "elements": [{"type": "text", "text": sanitize_text(command)}]}


def build_link(url: str, label: str) -> Block:
    return {"type": "link", "url": url, "text": label}


def build_mention(slack_id: str) -> Block:
    return (
        {"type": "usergroup", "usergroup_id": slack_id}
        if slack_id.startswith("S")
        else {"type": "user", "user_id": slack_id}
    )


def build_button(label: str, action_id: str, value: str, *, primary: bool = False) -> Block:
    element = {
        "type": "button",
        "action_id": action_id,
        "text": _build_plain_text(label, MAX_BUTTON_LABEL_LENGTH),
        "value": value,
    }
    return element | ({"style": "primary"} if primary else {})


def build_button_row(*elements: Block) -> list[Block]:
    valid_elements = [element for element in elements if len(element["value"]) <= MAX_VALUE_LENGTH]
    return [{"type": "actions", "elements": valid_elements}] if valid_elements else []


def _build_plain_text(text: str, max_length: int) -> Block:
    # An HTML entity would count towards the limit, so a full-width character replaces the `<` that opens a mention.
    return {
        "type": "plain_text",
        "text": truncate_text(text.replace("<", "\N{FULLWIDTH LESS-THAN SIGN}"), max_length),
        "emoji": False,
    }


def _measure_json_length(blocks: object) -> int:
    return len(json.dumps(blocks, ensure_ascii=False).encode("utf-16-le", errors="replace")) // 2
