"""Serialize features and findings as MessagePack, for the agents in other processes.

Arrays, tables and pydantic models are stored once in a side table, because thousands of measurements can refer to one.
Decoding constructs only the declared types, so a blob cannot run code.
"""

from io import BytesIO
from typing import Any, TypeVar

import msgspec
import numpy as np
import polars as pl
from pydantic import BaseModel

from ruleout.tables import serialize_table
from ruleout_agents.features.incident_features import FeatureSets
from ruleout_agents.workers.analyzers import discover_analyzers

T = TypeVar("T")


def serialize_artifact(artifact: object) -> bytes:
    entries: list[bytes] = []
    indexes: dict[int, int] = {}

    def encode_value(value: object) -> object:
        if isinstance(value, str):
            return str.__str__(value)
        if id(value) not in indexes:
            entry = msgspec.msgpack.encode(_convert_to_builtins(value), enc_hook=encode_value)
            indexes[id(value)] = len(entries)
            entries.append(entry)
        return indexes[id(value)]

    body = msgspec.msgpack.encode(artifact, enc_hook=encode_value)
    return msgspec.msgpack.encode((body, entries))


def deserialize_artifact(content: bytes, artifact_type: type[T]) -> T:
    """Return the artifact in `content`. Raise `msgspec.DecodeError` unless it is an `artifact_type`."""
    body, entries = msgspec.msgpack.decode(content, type=tuple[memoryview, list[memoryview]])
    values: dict[int, object] = {}

    def decode(data: memoryview | msgspec.Raw, value_type: Any) -> Any:
        return msgspec.msgpack.decode(data, type=value_type, dec_hook=decode_value)

    def decode_value(value_type: Any, reference: Any) -> object:
        if isinstance(reference, str):
            return value_type(reference)
        if reference not in values:
            values[reference] = decode_entry(value_type, entries[reference])
        return values[reference]

    def decode_entry(value_type: Any, entry: memoryview) -> object:
        if value_type is FeatureSets:
            types = {analyzer.input_type.__name__: analyzer.input_type for analyzer in discover_analyzers()}
            items = decode(entry, list[tuple[str, msgspec.Raw]])
            return FeatureSets([decode(item, types[name]) for name, item in items if name in types])
        if value_type is pl.DataFrame:
            return pl.read_ipc(BytesIO(decode(entry, bytes)))
        if hasattr(value_type, "model_validate_json"):
            return value_type.model_validate_json(decode(entry, str))
        dtype, shape, data = decode(entry, tuple[str, list[int], bytearray])
        return np.frombuffer(data, dtype).reshape(shape)

    artifact: T = decode(body, artifact_type)
    return artifact


def _convert_to_builtins(value: object) -> object:
    match value:
        case FeatureSets():
            return [(type(item).__name__, item) for item in value.items]
        case pl.DataFrame():
            return serialize_table(value)
        case BaseModel():
            return value.model_dump_json()
        case np.ndarray():
            return value.dtype.str, value.shape, value.tobytes()
    raise TypeError(f"cannot serialize a value of type {type(value).__name__}")
