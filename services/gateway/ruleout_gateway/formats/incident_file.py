"""Parse `incident.json`."""

import json
from collections.abc import Iterator
from itertools import islice
from typing import Any

from pydantic import ValidationError

from ruleout.config.unknown_keys import find_nearest_key
from ruleout.errors import InputError
from ruleout.model.alert_rule import AlertRule
from ruleout.model.incident import DataKind, Incident
from ruleout.redaction.truncation import redact_prefix
from ruleout_gateway.formats import limits
from ruleout_gateway.formats.file_io import iter_text_blocks
from ruleout_gateway.formats.incident_data import InputProblem
from ruleout_gateway.formats.input_file import FileError, InputFile, quote_value
from ruleout_gateway.formats.message_text import sanitize_line
from ruleout_gateway.formats.tabular.columns import normalize_header
from ruleout_gateway.formats.timestamps import parse_time

_FIELD_BY_NORMALIZED_NAME = {normalize_header(field): field for field in Incident.model_fields}
_BLIND_SPOTS_KEY = "blind_spots"
_MAX_WARNING_COUNT = 10
_MAX_COMPARED_KEY_LENGTH = 100


def read_incident_file(file: InputFile, warnings: list[InputProblem]) -> Incident:
    """Parse `file` into an `Incident`, and append its unknown and repeated keys to `warnings`.

    An invalid field is recorded as a problem of `file` and left as None.
    """
    key_lists: list[list[str]] = []

    def build_object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        key_lists.append([key for key, _ in pairs])
        return dict(pairs)

    content = "".join(iter_text_blocks(file.path, limits.MAX_INCIDENT_JSON_BYTES))
    try:
        document = json.loads(content, object_pairs_hook=build_object)
    except ValueError as error:
        raise FileError(f"is not valid JSON: {error}") from None
    if not isinstance(document, dict):
        raise FileError('is not a JSON object such as {"title": "…", "service": "…"}')
    key_warnings = islice(_iter_key_warnings(key_lists[-1]), _MAX_WARNING_COUNT)  # The outermost object ends last.
    warnings += [InputProblem.create_warning(sanitize_line(f"{file.name}: {text}")) for text in key_warnings]
    fields: dict[str, Any] = {}
    _record_blind_spots(document.get(_BLIND_SPOTS_KEY), file)
    for name, value in document.items():
        if (
            (field := _FIELD_BY_NORMALIZED_NAME.get(normalize_header(name))) is None
            or value is None
            or not str(value).strip()
        ):
            continue
        text = str(value).strip().encode(errors="replace").decode()
        if field == "alert":
            try:
                fields[field] = AlertRule.model_validate({"name": value} if isinstance(value, str) else value)
            except ValidationError:
                file.add_problem('alert is not an object such as {"name": "…", "expression": "…", "labels": {}}')
        elif isinstance(value, dict | list | bool):
            file.add_problem(f"{field} is not text")
        elif field.endswith("_at"):
            try:
                fields[field] = parse_time(text)
            except InputError as error:
                file.add_problem(f"{field}: {error}")
        else:
            fields[field] = redact_prefix(text, limits.MAX_MESSAGE_LENGTH)
    return Incident(**fields)


def _iter_key_warnings(keys: list[str]) -> Iterator[str]:
    seen_fields = set()
    for key in keys:
        field = _FIELD_BY_NORMALIZED_NAME.get(normalize_header(key))
        if field in seen_fields:
            yield f"the key {field} is repeated, and only its last value is used"
        elif field:
            seen_fields.add(field)
        elif key != _BLIND_SPOTS_KEY:
            [nearest_key] = find_nearest_key(Incident, (key[:_MAX_COMPARED_KEY_LENGTH],))
            yield f"the key {quote_value(key)} is not used; the nearest valid one is {nearest_key}"


def _record_blind_spots(blind_spots_by_kind: object, file: InputFile) -> None:
    """Record the blind spots of an exported investigation as problems of `file`."""
    for kind in DataKind:
        texts = blind_spots_by_kind.get(kind) if isinstance(blind_spots_by_kind, dict) else None
        for text in texts if isinstance(texts, list) else ():
            file.add_problem(str(text).encode(errors="replace").decode(), kind)
