"""Shorten a log record to the part that describes the event."""

import re

from ruleout.tables import MESSAGE_KEYS
from ruleout_agents.features.logs.masking import OUTCOME_KEYS

MAX_SUMMARY_LENGTH = 100

_KEY_PATTERN = r"[\w.@-]++"
_HEADER_PATTERN = re.compile(
    rf'(?:[^ "]+ ){{0,8}}(?![^ ]*"|{_KEY_PATTERN}=\S* {_KEY_PATTERN}=)'
    r"(?:\S*(?:\d\d:\d\d:\d\d|[0-9a-f]{16}|TRACE|DEBUG|INFO|WARN|ERROR|FATAL)(?:\S*[|:](?=[A-Za-z]+ )|\S* )"
    r"|\S*I[Dd][:=] ?<\*> )(?=.{12})"
)
"""Matches up to the last time, level or long id in the first few words, unless quoted or among `key=value` fields."""
_MAX_HEADER_LENGTH = 400
# .NET logs the logger and its scopes on lines above the message; java.util.logging, the class and method.
_match_header_lines = re.compile(r".*(?:[a-z]{4}: \S+\[[0-9]+\](?:\n *=> .*)*\n|\n(?=(?:SEVERE|WARNING|INFO): ))").match
_search_exception = re.compile(r"^[ \t]*+((?:\w++(?:\.\w++)++|[A-Z]\w++): .*|[A-Z]\w++)$", re.MULTILINE).search
_STRING_PATTERN = r'"(?:[^"\\]|\\.)*+"'
# Fields are parsed by regular expression, since neither a template nor a truncated line is valid JSON.
_find_json_fields = re.compile(rf'"({_KEY_PATTERN})": ?({_STRING_PATTERN}|[^ ,"{{}}\[\]]++)').findall
_split_on_fields = re.compile(rf"(?<![^ ])({_KEY_PATTERN})=({_STRING_PATTERN}(?![^ ])|[^ ]*+)").split
_search_prose = re.compile(r"[a-z]:? [A-Za-z]{2}").search
_LEVEL_KEYS = ("level", "lvl", "severity")
_PEER_KEYS = ("host", "addr", "address", "peer", "target", "upstream", "service")
_MAX_FIELD_COUNT = 100


def truncate_summary(text: str, max_length: int) -> str:
    """Truncate `text` to `max_length`, keeping both ends: a stack trace has its cause at either one."""
    return text if len(text) <= max_length else f"{text[: max_length * 3 // 5]} … {text[-(max_length * 2 // 5 - 3) :]}"


def summarize_record(message: str) -> str:
    """Return the most informative line of `message` without its header.

    A long line loses uninformative fields first.
    """
    line = " ".join(_select_summary_line(message).split())
    if line.startswith(('{"', '{ "')):
        line = _format_json_record(line)
    elif header := _HEADER_PATTERN.match(line, 0, _MAX_HEADER_LENGTH):
        line = line[header.end() :]
    return truncate_summary(_drop_uninformative_fields(line), MAX_SUMMARY_LENGTH)


def _select_summary_line(record: str) -> str:
    """Return the last exception if `record` is a traceback, else its first message line."""
    if "Traceback (most" in record and (exception_match := _search_exception(record.rpartition('File "')[2])):
        return exception_match[1]
    header = _match_header_lines(record)
    return record[header.end() if header else 0 :].partition("\n")[0]


def _format_json_record(line: str) -> str:
    """Return the message of the JSON `line`, followed by its other fields as `key=value`."""
    fields = dict(_find_json_fields(line))
    messages = [fields.pop(key)[1:-1] for key in MESSAGE_KEYS if fields.get(key, "").startswith('"')]
    return " ".join([*messages, *map("=".join, fields.items())]).strip() or line


def _drop_uninformative_fields(line: str) -> str:
    """Drop fields without prose, outcome or peer until `line` fits. The longest, usually ids and times, go first."""
    if len(line) <= MAX_SUMMARY_LENGTH:
        return line
    parts = _split_on_fields(line, _MAX_FIELD_COUNT)
    separators, keys, values = parts[::3], parts[1::3], parts[2::3]
    fields = [f"{key}={value}" for key, value in zip(keys, values, strict=True)]
    droppable_indexes = [
        index for index, key in enumerate(keys) if _is_uninformative(key, values[index], separators[index + 1])
    ]
    excess_length = len(line) + len(" …") - MAX_SUMMARY_LENGTH
    for index in sorted(droppable_indexes, key=lambda index: len(values[index]), reverse=True):
        if excess_length > 0:
            excess_length -= len(fields[index]) + 1
            fields[index] = ""
    shortened_line = " ".join(
        "".join(text + field for text, field in zip(separators, [*fields, ""], strict=True)).split()
    )
    return f"{shortened_line} …" if shortened_line and excess_length <= 0 else shortened_line or line


def _is_uninformative(key: str, value: str, following_text: str) -> bool:
    name = key.lower()
    is_informative = key in MESSAGE_KEYS or (
        name.endswith(OUTCOME_KEYS + _PEER_KEYS) and not name.endswith(_LEVEL_KEYS)
    )
    is_in_sentence = following_text.strip() or value.endswith((",", ")", "]", "}"))
    return not (is_informative or is_in_sentence or _search_prose(value))
