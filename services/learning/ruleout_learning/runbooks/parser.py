"""Split a Markdown document into sections at its headings, and each section into citable steps."""

import re

from markdown_it import MarkdownIt

from ruleout_learning.runbooks.documents import RunbookStep, Section

MAX_STEP_LENGTH = 600
MAX_HEADING_LENGTH = 200

_FRONT_MATTER_PATTERN = re.compile(r"\A---[ \t]*\n.*?\n(?:---|\.\.\.)[ \t]*(?:\n|\Z)", re.DOTALL)
_OWNER_PATTERN = re.compile(
    r"^[-* ]*(?:owners?|authors?|(?:re)?solved by)\**:\** *(\S.*)$", re.IGNORECASE | re.MULTILINE
)
_BULLET_PATTERN = re.compile(r"^(?:[-*+]|\d+[.)])\s+(?:\[[ x]\]\s+)?")
_INNER_FENCE_PATTERN = re.compile(r" ?```\w*+ ?(.*?) ?```")
_STEP_TOKENS = {
    ("paragraph_open", 0),
    ("blockquote_open", 0),
    ("fence", 0),
    ("code_block", 0),
    ("list_item_open", 1),
    ("tr_open", 2),
}
_PARSER = MarkdownIt().enable("table").disable(["inline", "text_join"])


def extract_owner(text: str) -> str | None:
    match = _OWNER_PATTERN.search(text)
    return match[1].strip("\"'[] ")[:MAX_HEADING_LENGTH] if match else None


def parse_sections(text: str, default_title: str) -> list[Section]:
    """Return the sections of `text`. `default_title` is the top-level heading until the document has one."""
    text = _FRONT_MATTER_PATTERN.sub(lambda match: "\n" * match[0].count("\n"), text)
    lines, tokens = text.split("\n"), _PARSER.parse(text)
    headings = {1: default_title}
    steps: list[RunbookStep] = []
    sections = []

    def flush_section() -> None:
        if steps:
            sections.append(Section(headings=tuple(headings.values()), steps=tuple(steps)))
            steps.clear()

    follows_paragraph = False
    for index, token in enumerate(tokens):
        if token.type == "heading_open" and token.level == 0:
            flush_section()
            level = int(token.tag[1])
            headings = {depth: heading for depth, heading in headings.items() if depth < level}
            headings[level] = tokens[index + 1].content[:MAX_HEADING_LENGTH]
        elif token.map and (token.type, token.level) in _STEP_TOKENS:
            start_line, end_line = token.map
            is_fenced = token.type == "fence"
            body = (
                f"`{token.content.strip()}`"
                if is_fenced
                else _BULLET_PATTERN.sub("", "\n".join(lines[start_line:end_line]).strip())
            )
            body = _INNER_FENCE_PATTERN.sub(r" `\1`", " ".join(body[: 4 * MAX_STEP_LENGTH].split())).strip()
            if is_fenced and steps and follows_paragraph:
                # Attach a code block to the paragraph that introduces it.
                steps[-1] = steps[-1].model_copy(update={"text": f"{steps[-1].text} {body}"[:MAX_STEP_LENGTH]})
            elif body:
                steps.append(
                    RunbookStep(text=body[:MAX_STEP_LENGTH], line=start_line + 1, listed=token.type == "list_item_open")
                )
            follows_paragraph = token.type == "paragraph_open"
    flush_section()
    return sections
