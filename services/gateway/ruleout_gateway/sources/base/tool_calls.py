"""Validate a tool call against the allowed tools and the tool's argument schema."""

from typing import Any

from ruleout_gateway.sources.base.errors import SourceError
from ruleout_gateway.sources.base.http_client import shorten_error
from ruleout_gateway.sources.base.query_context import QueryContext
from ruleout_gateway.sources.base.source import LiveSource


async def validate_and_call_tool(
    context: QueryContext, source: LiveSource[Any] | None, name: str, arguments: dict[str, Any]
) -> str:
    import jsonschema  # noqa: PLC0415
    import referencing  # noqa: PLC0415

    tools = await source.list_tools(context) if source else []
    tool = next((candidate for candidate in tools if candidate.name == name), None)
    context.warnings.clear()  # They concern the other tools.
    if source is None or tool is None:
        raise SourceError("the settings allow no such tool", 403)
    try:
        # With an empty registry, a `$ref` in a server's schema is never fetched.
        jsonschema.validate(arguments, tool.parameters, registry=referencing.Registry())
    except jsonschema.ValidationError as error:
        argument_path = ".".join(map(str, error.absolute_path)) or "arguments"
        raise SourceError(f"{argument_path}: {shorten_error(error.message)}") from None
    return await source.call_tool(context, name, arguments)


def build_parameters_schema(required: dict[str, Any], optional: dict[str, Any] | None = None) -> dict[str, Any]:
    """Return the JSON Schema of a tool with the `required` and `optional` properties."""
    return {
        "type": "object",
        "properties": required | (optional or {}),
        "required": list(required),
        "additionalProperties": False,
    }
