"""The AsyncAPI document of the bus. Write it with `python -m ruleout.messages.asyncapi > docs/asyncapi.json`."""

import json
from typing import Any

from pydantic.json_schema import models_json_schema

from ruleout.messages import MESSAGE_TYPES


def build_asyncapi_document() -> dict[str, Any]:
    message_types = {
        name: message_type
        for name, message_type in sorted(MESSAGE_TYPES.items())
        if message_type.__module__.startswith("ruleout.messages.")
    }
    references, definitions = models_json_schema(
        [(message_type, "validation") for message_type in message_types.values()],
        ref_template="#/components/schemas/{model}",
    )
    channels: dict[str, Any] = {}
    for name, model in message_types.items():
        channel = {"address": f"ruleout.{model.topic}.{{key}}", "parameters": {"key": {}}, "messages": {}}
        type_schema = {"type": "object", "properties": {"type": {"const": name}}, "required": ["type"]}
        payload = {"allOf": [type_schema, references[model, "validation"]]}
        channels.setdefault(model.topic, channel)["messages"][name] = {"payload": payload}
    return {
        "asyncapi": "3.0.0",
        "info": {"title": "The Ruleout blackboard", "version": "1"},
        "defaultContentType": "application/json",
        "channels": channels,
        "components": {"schemas": definitions["$defs"]},
    }


if __name__ == "__main__":
    print(json.dumps(build_asyncapi_document(), indent=1))
