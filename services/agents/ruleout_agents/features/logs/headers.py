"""Detect the header that a logging library puts before each message, from the field type at each position.

A host, thread or program name varies independently of the message, so it must not split a pattern. Such a name has no
fixed syntax, but it precedes an anchor field that has one: a level, a bracket, a tag's colon or a separator.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from ruleout_agents.features.logs.failure_codes import FAILURE_PLACEHOLDERS
from ruleout_agents.features.logs.masking import VARIABLE_MASK

LEVEL_NAMES_PATTERN = (
    "TRACE|DEBUG|FINE|FINER|FINEST|VERBOSE|INFO|NOTICE|NOTE|LOG|WARN|WARNING|ERR|ERROR|SEVERE|FAILURE|CRIT|CRITICAL"
    "|ALERT|EMERG|FATAL|PANIC"
)
_SAMPLE_LINE_COUNT = 32
_MAX_FIELD_COUNT, _MAX_HEADER_LENGTH = 14, 240
# Minimum fraction of lines that must have an anchor at the same position.
_MIN_ANCHOR_FRACTION = 0.8
# With fewer distinct lines, the words before a common anchor may be part of the message.
_MIN_LINES_FOR_NAMES = 6

_BRACKET_PATTERN = r"\[(?:[^\[\]\r]++|\[[^\[\]\r]*+\])*+\]"
_SEPARATOR_PATTERN = r"[ \t|]++"
_LEVEL_PATTERN = f"{LEVEL_NAMES_PATTERN}|{LEVEL_NAMES_PATTERN.title()}|{LEVEL_NAMES_PATTERN.lower()}|V|D|I|W|E|F"
# Header words that indicate severity or outcome. Lines that differ in them get separate patterns.
_UPPERCASE_LEVELS, _LEVELS = (
    {*words.split("|"), "failed", *FAILURE_PLACEHOLDERS.values()} for words in (LEVEL_NAMES_PATTERN, _LEVEL_PATTERN)
)
_find_words = re.compile(rf"[\w{''.join(FAILURE_PLACEHOLDERS.values())}]+", re.ASCII).findall
# A header contains neither JSON nor a quoted string, so the second alternative ends the search.
_find_fields = re.compile(rf'((?!["{{])(?:[^ \t\r|\[]++|{_BRACKET_PATTERN})++{_SEPARATOR_PATTERN})|.+').findall


@dataclass(frozen=True, eq=False)
class _Anchor:
    pattern: str
    max_name_count: int  # free-form fields that may precede the anchor
    max_offset: int = 0  # extra fields allowed in one line, as a name may contain spaces


_LEVEL_FIELD = _Anchor(rf"[\[<]?(?:{_LEVEL_PATTERN}) *[\]>]?:?{_SEPARATOR_PATTERN}", max_name_count=3, max_offset=2)
_TAG_FIELD = _Anchor(rf".*:{_SEPARATOR_PATTERN}", max_name_count=2, max_offset=2)
_DOTTED_FIELD = _Anchor(rf"[A-Za-z_]++(?:\.[A-Za-z_$]+)+{_SEPARATOR_PATTERN}", max_name_count=0)
_NUMBER_FIELD = _Anchor(rf"[^A-Za-z \t\r|]+{_SEPARATOR_PATTERN}", max_name_count=3)
# A field is classified as the first anchor that it matches.
_ANCHORS = (
    _LEVEL_FIELD,
    _TAG_FIELD,
    _Anchor(r".*\|[ \t]*", max_name_count=1),
    _Anchor(rf"(?:{_BRACKET_PATTERN})+{_SEPARATOR_PATTERN}", max_name_count=1),
    _Anchor(rf"-+{_SEPARATOR_PATTERN}", max_name_count=1, max_offset=2),
    _DOTTED_FIELD,
    _NUMBER_FIELD,
)
_ANCHOR_PATTERN = re.compile("|".join(f"({kind.pattern})" for kind in _ANCHORS))

FieldList = list[str]


@dataclass(eq=False, slots=True)
class Header:
    text: str
    fields: FieldList
    level: str


class _AnchorCache(dict[str, _Anchor | None]):
    """The anchor type of each field, computed on first lookup."""

    def __missing__(self, field: str) -> _Anchor | None:
        match = _ANCHOR_PATTERN.fullmatch(field)
        self[field] = kind = _ANCHORS[match.lastindex - 1] if match and match.lastindex else None
        return kind

    def find_anchor_end(self, anchor: _Anchor, row: FieldList, position: int) -> int:
        """Return the index after `anchor` in `row`, or 0 if it is not within `max_offset` fields of `position`."""
        for field in row[position : position + anchor.max_offset + 1]:
            position += 1
            if self[field] is anchor:
                return position
        return 0


def detect_headers(lines: list[str]) -> Iterator[Header]:
    """Yield the header of each of the sorted, distinct, masked `lines`.

    A nonconforming line gets a short or empty one.
    """
    anchor_cache = _AnchorCache()
    sample_size = min(len(lines), _SAMPLE_LINE_COUNT)
    sample = {
        line: _split_fields(line) for line in (lines[index * len(lines) // sample_size] for index in range(sample_size))
    }
    # A header has a timestamp near its start.
    anchors = _infer_anchors(
        [row[:_MAX_FIELD_COUNT] for row in sample.values() if VARIABLE_MASK in "".join(row[:3])], anchor_cache
    )
    levels = _LEVELS if any(anchor is _LEVEL_FIELD for _, anchor in anchors) else _UPPERCASE_LEVELS
    header, is_complete = Header("", [], ""), not anchors
    for line in lines:
        # The lines are sorted, so most have the same header as the previous one.
        if not (is_complete and line.startswith(header.text)):
            row, end, is_complete = sample.get(line) or _split_fields(line), 0, True
            for skip_count, anchor in anchors:
                if not (anchor_end := anchor_cache.find_anchor_end(anchor, row, end + skip_count)):
                    is_complete = False
                    break
                end = anchor_end
            text = "".join(row[:end])
            header = Header(text, row[:end], " ".join(filter(levels.__contains__, _find_words(text))))
        yield header


def _split_fields(line: str) -> FieldList:
    return _find_fields(line, 0, _MAX_HEADER_LENGTH)


def _infer_anchors(rows: list[FieldList], anchor_cache: _AnchorCache) -> list[tuple[int, _Anchor]]:
    """Return (number of fields since the previous anchor, anchor) for each anchor in the header of `rows`."""
    anchors: list[tuple[int, _Anchor]] = []
    max_name_count = _LEVEL_FIELD.max_name_count if len(rows) >= _MIN_LINES_FOR_NAMES else 0
    skip_count = name_count = 0
    number_after_names = False
    while rows and name_count <= max_name_count:
        kind = _find_majority_anchor(rows, skip_count, anchor_cache)
        if kind is None or name_count > kind.max_name_count:
            skip_count, name_count, number_after_names = skip_count + 1, name_count + 1, False
        elif kind is _NUMBER_FIELD and not number_after_names:
            # One number may belong to the message; two consecutive ones before any level belong to the header.
            number_after_names = name_count > 0 and all(anchor is not _LEVEL_FIELD for _, anchor in anchors)
            skip_count += 1
        else:
            # A dotted name before another anchor is a free-form name, which may have no dot in some lines.
            preceding_count = anchors.pop()[0] + 1 if anchors and anchors[-1][1] is _DOTTED_FIELD else 0
            anchors.append((preceding_count + skip_count, kind))
            if kind is _TAG_FIELD:
                break
            rows = [row[end:] for row in rows if (end := anchor_cache.find_anchor_end(kind, row, skip_count))]
            skip_count, name_count, number_after_names = 0, 0, False
    return anchors


def _find_majority_anchor(rows: list[FieldList], position: int, anchor_cache: _AnchorCache) -> _Anchor | None:
    """Return the most common anchor at `position` if nearly all `rows` have it there, else None."""
    votes = [anchor_cache[row[position]] for row in rows if len(row) > position]
    min_count = _MIN_ANCHOR_FRACTION * len(rows)
    for kind in sorted(dict.fromkeys(filter(None, votes)), key=votes.count, reverse=True):
        if 2 * (count := votes.count(kind)) < min_count:
            break
        present_count = (
            count if count >= min_count else sum(anchor_cache.find_anchor_end(kind, row, position) > 0 for row in rows)
        )
        if min_count <= present_count <= 2 * count:
            return kind
    return None


def merge_headers(headers: list[Header]) -> str:
    """Return one header text for all `headers`, with the fields in which they differ masked."""
    if len(headers) == 1:
        return headers[0].text
    rows = [header.fields for header in set(headers)]
    width = min(map(len, rows))
    columns = (set(column) for column in zip(*rows, strict=False))
    fields = [min(column) if len(column) == 1 else VARIABLE_MASK + " " for column in columns]
    return "".join(fields) + (VARIABLE_MASK + " " if any(len(row) > width for row in rows) else "")
