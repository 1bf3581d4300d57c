"""Converts between pydantic models and protobuf messages, whose fields match the model's JSON by name."""

import json
from typing import Any, TypeVar

from google.protobuf.json_format import MessageToDict, ParseDict
from google.protobuf.message import Message
from pydantic import BaseModel

PROTO_PACKAGE = "ruleout.v1"
JSON_FIELD_SUFFIX = "_json"
"""The name suffix of a field that holds its value as JSON text."""
EXTRA_FIELD = "more"
"""The field that collects the values that a message does not declare."""

ModelT = TypeVar("ModelT", bound=BaseModel)
MessageT = TypeVar("MessageT", bound=Message)


def to_message(value: BaseModel, message: MessageT) -> MessageT:
    return ParseDict(
        _to_proto_fields(value.model_dump(mode="json"), message.DESCRIPTOR), message, ignore_unknown_fields=True
    )


def to_model(message: Message, model_type: type[ModelT], *, include_defaults: bool = True) -> ModelT:
    """Return `message` as a `model_type`.

    Without `include_defaults`, zero and empty fields get the model's defaults.
    """
    fields = MessageToDict(
        message, preserving_proto_field_name=True, always_print_fields_with_no_presence=include_defaults
    )
    return model_type.model_validate(_from_proto_fields(fields, message.DESCRIPTOR))


def _has_fields(value: Any, descriptor: Any) -> bool:
    return bool(
        isinstance(value, dict)
        and descriptor
        and descriptor.file.package == PROTO_PACKAGE
        and not descriptor.GetOptions().map_entry
    )


def _to_proto_fields(value: Any, descriptor: Any) -> Any:
    if isinstance(value, list):
        return [_to_proto_fields(item, descriptor) for item in value]
    if not _has_fields(value, descriptor):
        return value
    declared_fields, fields = descriptor.fields_by_name, dict[str, Any]()
    for name, field_value in value.items():
        if name in declared_fields:
            fields[name] = _to_proto_fields(field_value, declared_fields[name].message_type)
        elif name + JSON_FIELD_SUFFIX in declared_fields:
            fields[name + JSON_FIELD_SUFFIX] = json.dumps(field_value)
        else:
            fields.setdefault(EXTRA_FIELD, {})[name] = field_value
    return fields


def _from_proto_fields(value: Any, descriptor: Any) -> Any:
    if isinstance(value, list):
        return [_from_proto_fields(item, descriptor) for item in value]
    if not _has_fields(value, descriptor):
        return value
    fields = {}
    for name, field_value in value.items():
        if not name.endswith(JSON_FIELD_SUFFIX):
            fields[name] = _from_proto_fields(field_value, descriptor.fields_by_name[name].message_type)
        elif field_value:
            fields[name.removesuffix(JSON_FIELD_SUFFIX)] = json.loads(field_value)
    return fields
