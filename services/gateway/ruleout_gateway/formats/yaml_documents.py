"""Load YAML into the values that the equivalent JSON would have.

Documents are built from parser events because PyYAML's loader cannot bound nesting or aliases, uses many times the
file's size in memory, and converts timestamps to objects.
"""

import re
from dataclasses import dataclass
from typing import Any

import yaml

from ruleout_gateway.formats import limits
from ruleout_gateway.formats.input_file import FileError

_KEYWORD_VALUES: dict[str, bool | None] = {"true": True, "false": False, "null": None, "~": None, "": None}
_NUMBER_PATTERN = re.compile(
    r"[-+]?(?:(0[0-7]{1,20})|(0|[1-9][0-9]{0,18})|[0-9]{1,20}\.[0-9]{1,20}(?:[eE][-+]?[0-9]{1,2})?)"
)
_NODE_BYTES = 8


@dataclass
class _OpenCollection:
    """A mapping or sequence whose end event has not been read yet."""

    items: list[Any]
    anchor: str | None
    start_size: int


def load_documents(text: str) -> list[Any]:
    try:
        return _build_documents(text)
    except yaml.YAMLError as error:
        # The exception's message quotes the file, which may contain secrets.
        mark = getattr(error, "problem_mark", None)
        cause = getattr(error, "problem", None) or getattr(error, "reason", "")
        raise FileError(f"is not valid YAML{f' at line {mark.line + 1}' if mark else ''}: {cause}") from None


def _build_documents(text: str) -> list[Any]:
    stack = [_OpenCollection([], None, 0)]
    anchors: dict[str | None, tuple[Any, int]] = {}
    size = alias_bytes = 0
    for event in yaml.parse(text, yaml.CSafeLoader):
        if isinstance(event, yaml.ScalarEvent):
            value = _parse_scalar(event.value) if event.implicit[0] else event.value
            anchor = event.anchor
            start_size = size
            size += len(event.value) + _NODE_BYTES
        elif isinstance(event, yaml.CollectionStartEvent):
            limits.check_count(len(stack), limits.MAX_NESTING_DEPTH, "levels of nesting")
            stack.append(_OpenCollection([], event.anchor, size))
            size += _NODE_BYTES
            continue
        elif isinstance(event, yaml.CollectionEndEvent):
            collection = stack.pop()
            value = _build_mapping(collection.items) if isinstance(event, yaml.MappingEndEvent) else collection.items
            anchor, start_size = collection.anchor, collection.start_size
        elif isinstance(event, yaml.AliasEvent):
            if event.anchor not in anchors:
                raise FileError("is not valid YAML: an alias comes before the end of what it stands for")
            (value, anchor_size), anchor = anchors[event.anchor], None
            size, alias_bytes = size + anchor_size, alias_bytes + anchor_size
            limits.check_count(alias_bytes, limits.MAX_YAML_ALIAS_BYTES, "bytes repeated through aliases")
        else:
            continue
        if anchor:
            anchors[anchor] = value, size - start_size
        stack[-1].items.append(value)
    return stack[0].items


def _parse_scalar(text: str) -> Any:
    if len(text) <= len("false") and text.lower() in _KEYWORD_VALUES:
        return _KEYWORD_VALUES[text.lower()]
    if match := _NUMBER_PATTERN.fullmatch(text):
        return int(text, 8) if match[1] else int(text) if match[2] else float(text)
    return text


def _build_mapping(items: list[Any]) -> dict[str, Any]:
    if not all(isinstance(key, str | int | float | None) for key in items[::2]):
        raise FileError("is not YAML of Kubernetes objects: a key is itself a mapping or a list")
    mapping = dict(zip(map(str, items[::2]), items[1::2], strict=True))
    merge_sources = mapping.pop("<<", [])
    for base in merge_sources if isinstance(merge_sources, list) else [merge_sources]:
        if isinstance(base, dict):
            mapping = base | mapping
    return mapping
