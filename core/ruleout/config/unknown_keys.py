"""Suggest the nearest valid key for a key that a settings model does not define."""

import math
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from typing import Any, get_args, get_origin

from pydantic import BaseModel, ValidationError

KeyPath = tuple[str, ...]

ANY_KEY = "<name>"
"""Stands for a user-defined key or a list index in a key path."""
_SAME_SECTION_BONUS = 0.2


def compute_similarity(first: str, second: str) -> float:
    """Return a case-insensitive similarity between 0 and 1."""
    return SequenceMatcher(None, first.lower(), second.lower()).ratio()


def format_validation_error(error: ValidationError, model: type[BaseModel], section: KeyPath = ()) -> str:
    """Return one line about the first problem in `error`. `section` is the path at which `model` is configured.

    An unknown key takes precedence, because a misspelled key also causes a missing one.
    """
    details = min(error.errors(), key=lambda details: details["type"] != "extra_forbidden")
    path = tuple(map(str, details["loc"]))
    cause = details["msg"].removeprefix("Value error, ")
    if details["type"] == "extra_forbidden":
        cause = f"unknown key; the nearest valid one is {'.'.join((*section, *find_nearest_key(model, path)))}"
    return f"setting {'.'.join((*section, *path))}: {cause}"


def find_nearest_key(model: type[BaseModel], path: KeyPath) -> KeyPath:
    """Return the key path of `model` that is most similar to `path`. It may be in another section."""

    def compute_score(key: tuple[KeyPath, str]) -> float:
        valid_path, field_name = key
        if "_".join(valid_path) == "_".join(path):
            return math.inf
        similarity = max(
            compute_similarity(path[-1], name) for name in (valid_path[-1], field_name, "_".join(valid_path))
        )
        return similarity + (_SAME_SECTION_BONUS if valid_path[:-1] == path[:-1] else 0)

    return max((key for key in iter_keys(model, path) if key[0] != path[: len(key[0])]), key=compute_score)[0]


def iter_keys(annotation: Any, user_path: Sequence[str], parent: KeyPath = ()) -> Iterator[tuple[KeyPath, str]]:
    """Yield the path and Python field name of each key under `annotation`, with the names that `user_path` defines."""
    if get_origin(annotation) in (dict, tuple, list):
        is_on_path = tuple(user_path[: len(parent)]) == parent and len(user_path) > len(parent)
        parent = (*parent, user_path[len(parent)] if is_on_path else ANY_KEY)
        if is_on_path:
            yield parent, parent[-1]
    if arguments := get_args(annotation):
        for argument in arguments:
            yield from iter_keys(argument, user_path, parent)
    elif isinstance(annotation, type) and issubclass(annotation, BaseModel):
        for name, field in annotation.model_fields.items():
            path = (*parent, field.alias or name)
            yield path, name
            yield from iter_keys(field.annotation, user_path, path)
