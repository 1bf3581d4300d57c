"""User-defined tools that send GET requests to one fixed host."""

import re
from typing import Annotated, Any, Literal

from pydantic import Field, model_validator

from ruleout.ports.tools import Tool
from ruleout_gateway.sources.base.errors import SourceError
from ruleout_gateway.sources.base.http_client import encode_path_segment
from ruleout_gateway.sources.base.links import build_url
from ruleout_gateway.sources.base.query_context import QueryContext
from ruleout_gateway.sources.base.settings import HttpSettings, StrictSettings
from ruleout_gateway.sources.base.source import HttpSource, SourceDefinition
from ruleout_gateway.sources.base.tool_calls import build_parameters_schema

MAX_ARGUMENT_LENGTH = 1000
_PLACEHOLDER_PATTERN = re.compile(r"\{([^{}]*)\}")


class HttpToolParameter(StrictSettings):
    type: Literal["string", "integer", "number", "boolean"] = "string"
    description: str | None = None
    required: bool = True
    pattern: re.Pattern[str] | None = None
    """Must match the whole value."""
    enum: tuple[str | int, ...] | None = None

    def to_json_schema(self) -> dict[str, Any]:
        schema = self.model_dump(mode="json", exclude={"required", "pattern"}, exclude_none=True)
        pattern_schema = {"pattern": f"^(?:{self.pattern.pattern})$"} if self.pattern else {}
        return schema | ({"maxLength": MAX_ARGUMENT_LENGTH, **pattern_schema} if self.type == "string" else {})


class HttpTool(StrictSettings):
    description: str
    path: str = Field(pattern=r"^/([^/?#\s][^?#\s]*)?$")
    """`{name}` is a placeholder for a parameter. The other parameters go in the query string."""
    parameters: dict[str, HttpToolParameter] = Field(default_factory=dict)
    query: dict[str, str] = Field(default_factory=dict)
    """Sent with every call."""
    empty_on: tuple[int, ...] = ()
    """HTTP statuses that mean an empty result, such as 404."""

    @model_validator(mode="after")
    def _validate_placeholders(self) -> "HttpTool":
        for name in _PLACEHOLDER_PATTERN.findall(self.path):
            if name not in self.parameters or not self.parameters[name].required:
                raise ValueError(f"the path needs a required parameter named {name!r}")
        return self


class HttpToolsSettings(HttpSettings):
    tools: dict[Annotated[str, Field(pattern=r"^[\w-]+$")], HttpTool] = Field(min_length=1)


class HttpToolsSource(HttpSource[HttpToolsSettings]):
    async def list_tools(self, context: QueryContext) -> list[Tool]:
        tools = []
        for name, tool in self.settings.tools.items():
            required = {
                key: parameter.to_json_schema() for key, parameter in tool.parameters.items() if parameter.required
            }
            optional = {
                key: parameter.to_json_schema() for key, parameter in tool.parameters.items() if not parameter.required
            }
            tools.append(
                Tool(name=name, description=tool.description, parameters=build_parameters_schema(required, optional))
            )
        return tools

    async def call_tool(self, context: QueryContext, tool: str, arguments: dict[str, Any]) -> str:
        tool_settings = self.settings.tools[tool]
        values = {
            key: str(value).lower() if isinstance(value, bool) else str(value) for key, value in arguments.items()
        }
        path = _PLACEHOLDER_PATTERN.sub(lambda match: _encode_path_parameter(values[match[1]]), tool_settings.path)
        query_parameters = {
            key: value for key, value in values.items() if key not in _PLACEHOLDER_PATTERN.findall(tool_settings.path)
        }
        context.add_citation(f"GET {build_url(path, query_parameters).removesuffix('?')}", None)
        try:
            return (await self.http.get(context, path, query_parameters | tool_settings.query)).content.decode(
                errors="replace"
            )
        except SourceError as error:
            if error.status not in tool_settings.empty_on:
                raise
            return ""


def _encode_path_parameter(value: str) -> str:
    """Encode `value` as a path segment. Reject slashes, which some servers and proxies decode before routing."""
    if "/" in value or "\\" in value:
        raise SourceError("a path parameter must not contain a slash or a backslash")
    return encode_path_segment(value)


SOURCE = SourceDefinition(HttpToolsSource, HttpToolsSettings)
