"""The parameters and limits that a model accepts, adapted from its error responses."""

import re
from typing import Any, Literal, Self

from ruleout.model.base import FrozenModel

OPTIONAL_PARAMETERS = ("temperature", "seed", "reasoning_effort")
MIN_CONTEXT_TOKENS = 1024
MAX_OUTPUT_TOKENS = 16_000

_CONTEXT_OVERFLOW_PATTERN = re.compile(r"context.(length|size|window)|too long|too many tokens|maximum.{0,20}tokens")
_CONTEXT_SIZE_PATTERN = re.compile(r"(?:context.(?:length|size|window)\D{0,16}|n_ctx\W+|tokens > )(\d{3,8})")
_FALLBACK_FORMATS = {"json_schema": "json_object", "json_object": "text"}
_ALTERNATE_LIMIT_PARAMETERS = {"max_tokens": "max_completion_tokens", "max_completion_tokens": "max_tokens"}


class ModelCapabilities(FrozenModel):
    context: int
    output: int
    omit: tuple[str, ...]
    limit: Literal["max_tokens", "max_completion_tokens"]
    form: Literal["json_schema", "json_object", "text"]

    @property
    def max_response_tokens(self) -> int:
        return min(self.output, self.context // 4)

    def build_parameters(self, name: str, schema: dict[str, Any], seed: int, effort: str | None) -> dict[str, Any]:
        optional_parameters = dict(zip(OPTIONAL_PARAMETERS, (0, seed, effort), strict=True))
        response_formats = {
            "json_schema": {"type": "json_schema", "json_schema": {"name": name, "schema": schema, "strict": True}},
            "json_object": {"type": "json_object"},
        }
        parameters = optional_parameters | {
            self.limit: self.max_response_tokens,
            "response_format": response_formats.get(self.form),
        }
        return {key: value for key, value in parameters.items() if value is not None and key not in self.omit}

    def adapt_to_rejection(self, error_message: str, prompt_tokens: int) -> Self:
        """Return capabilities adjusted for `error_message`, or equal ones if it names nothing that can be adjusted."""
        error_message = error_message.lower()
        updates: dict[str, object] = {}
        if _CONTEXT_OVERFLOW_PATTERN.search(error_message):
            size_match = _CONTEXT_SIZE_PATTERN.search(error_message)
            requested_tokens = prompt_tokens + self.max_response_tokens
            context_tokens = (
                int(size_match[1])
                if size_match and int(size_match[1]) < requested_tokens
                else requested_tokens * 3 // 4
            )
            updates = {"context": min(self.context, max(MIN_CONTEXT_TOKENS, context_tokens))}
        elif rejected_parameters := [
            parameter for parameter in OPTIONAL_PARAMETERS if parameter in error_message and parameter not in self.omit
        ]:
            updates = {"omit": (*self.omit, *rejected_parameters)}
        elif self.limit in error_message:
            updates = {"limit": _ALTERNATE_LIMIT_PARAMETERS[self.limit]}
        elif re.search("response.format|json.schema|json.object", error_message) and self.form in _FALLBACK_FORMATS:
            updates = {"form": _FALLBACK_FORMATS[self.form]}
        return self.model_copy(update=updates)

    def expand_output_limit(self) -> Self:
        """Return capabilities with a larger output limit, for a model that spent its whole output on reasoning."""
        enlarged_capabilities = self.model_copy(update={"output": min(4 * self.output, MAX_OUTPUT_TOKENS)})
        return enlarged_capabilities if enlarged_capabilities.max_response_tokens > self.max_response_tokens else self
