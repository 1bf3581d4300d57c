"""Structured-output schemas, and parsing of model responses."""

import json
import re
from functools import cache
from itertools import islice
from typing import Any, TypeVar

from pydantic import ValidationError

from ruleout.llm.prompt import sanitize_line
from ruleout.model.base import FrozenModel

MAX_RESPONSE_LENGTH = 100_000
MAX_TEXT_LENGTH = 1200
MAX_ITEM_COUNT = 12
MAX_PARSE_ATTEMPTS = 20

_SCHEMA_KEYWORDS = ("type", "enum", "items", "anyOf", "properties")
_THINKING_PATTERN = re.compile(r"\A.*</think>", re.DOTALL)


class ResponseSchema(FrozenModel, allow_inf_nan=False):
    """The base of structured-output schemas. A model may omit a field that has a default."""


class CitedAnswer(ResponseSchema):
    answer: str
    evidence: tuple[str, ...] = ()


ResponseT = TypeVar("ResponseT", bound=ResponseSchema)


class InvalidResponseError(Exception):
    """The response does not match the schema. The message is suitable for sending back to the model."""


@cache
def build_strict_schema(response_type: type[ResponseSchema]) -> dict[str, Any]:
    """Return a JSON Schema that all providers accept as strict: no references or defaults, all fields required."""
    schema = response_type.model_json_schema()

    def convert_node(node: dict[str, Any]) -> dict[str, Any]:
        node = schema["$defs"][node["$ref"].rpartition("/")[2]] if "$ref" in node else node
        node = {key: node[key] for key in _SCHEMA_KEYWORDS if key in node}
        if "items" in node:
            node["items"] = convert_node(node["items"])
        if "anyOf" in node:
            node["anyOf"] = [convert_node(child) for child in node["anyOf"]]
        if "properties" in node:
            fields = {name: convert_node(child) for name, child in node["properties"].items()}
            node |= {"properties": fields, "required": list(fields), "additionalProperties": False}
        return node

    return convert_node(schema)


def parse_response(text: str, response_type: type[ResponseT]) -> ResponseT:
    """Return the first JSON object in `text` that validates as `response_type`, or raise InvalidResponseError.

    Surrounding prose and code fences are ignored. Strings are redacted and truncated.
    """
    text, error_message = _THINKING_PATTERN.sub("", text[:MAX_RESPONSE_LENGTH]), None
    for object_start in islice(re.finditer(r'\{\s*"', text), MAX_PARSE_ATTEMPTS):
        try:
            return response_type.model_validate(
                _sanitize_json(json.JSONDecoder(strict=False).raw_decode(text, object_start.start())[0])
            )
        except ValidationError as error:
            first_error = error.errors()[0]
            error_message = error_message or sanitize_line(
                f"{'.'.join(map(str, first_error['loc']))}: {first_error['msg']}", 160
            )
        except (ValueError, RecursionError):
            error_message = error_message or "the JSON is broken or cut short"
    raise InvalidResponseError(error_message or "the reply holds no JSON object")


def _sanitize_json(node: object) -> object:
    match node:
        case dict():
            return {sanitize_line(key): _sanitize_json(value) for key, value in node.items()}
        case list():
            return [_sanitize_json(item) for item in node[:MAX_ITEM_COUNT]]
        case str():
            # Line breaks are preserved, because they separate statements in a command.
            return "\n".join(sanitize_line(line, MAX_TEXT_LENGTH) for line in node.split("\n"))[
                :MAX_TEXT_LENGTH
            ].strip()
    return node
