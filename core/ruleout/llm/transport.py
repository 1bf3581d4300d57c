"""One request to an OpenAI-compatible server. Nothing else in Ruleout imports `openai`."""

import asyncio
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from http import HTTPStatus
from importlib import import_module
from typing import TYPE_CHECKING, Any

from pydantic import NonNegativeInt

from ruleout.llm.prompt import sanitize_line
from ruleout.llm.registry import ModelEndpoint
from ruleout.model.base import FrozenModel

if TYPE_CHECKING:
    from openai import AsyncOpenAI

REJECTION_STATUSES = (HTTPStatus.BAD_REQUEST, HTTPStatus.REQUEST_ENTITY_TOO_LARGE, HTTPStatus.UNPROCESSABLE_ENTITY)
RETRYABLE_STATUSES = (HTTPStatus.REQUEST_TIMEOUT, HTTPStatus.CONFLICT, HTTPStatus.TOO_MANY_REQUESTS)
PLACEHOLDER_API_KEY = "none"
"""The `openai` package requires a key, and local servers ignore it."""


@dataclass
class RequestError(Exception):
    reason: str
    is_rejected: bool = False
    """Whether the server rejected the request and may accept it with other parameters."""
    is_retryable: bool = False
    is_billable: bool = False
    """Whether the provider may have processed the request despite the error."""
    retry_after: float | None = None


class _Usage(FrozenModel):
    prompt_tokens: NonNegativeInt
    completion_tokens: NonNegativeInt
    total_tokens: NonNegativeInt = 0


class _Message(FrozenModel):
    content: str | None = None


class _Choice(FrozenModel):
    message: _Message
    finish_reason: str | None = None


class Completion(FrozenModel):
    choices: tuple[_Choice, ...]
    usage: _Usage | None = None

    @property
    def text(self) -> str:
        return "".join(choice.message.content or "" for choice in self.choices[:1])

    @property
    def is_output_exhausted(self) -> bool:
        return not self.text.strip() and any(choice.finish_reason == "length" for choice in self.choices)


class Transport:
    def __init__(self) -> None:
        self._clients: dict[tuple[str, str | None], AsyncOpenAI] = {}

    async def close(self) -> None:
        for client in self._clients.values():
            await client.close()

    async def send(self, endpoint: ModelEndpoint, messages: Sequence[Any], parameters: Mapping[str, Any]) -> Completion:
        if not self._clients:
            # The import takes half a second and would block the event loop while the rule-based verdict is being sent.
            await asyncio.to_thread(import_module, "openai.resources.chat")
        import openai  # noqa: PLC0415

        try:
            async with asyncio.timeout(endpoint.settings.timeout):
                chat = self._get_client(endpoint).chat.completions.with_raw_response
                response = await chat.create(model=endpoint.model, messages=messages, **parameters)
            return Completion.model_validate_json(response.content)
        except openai.APIStatusError as error:
            status, retry_after = error.status_code, error.response.headers.get("retry-after", "")
            response_body = error.response.text
            if endpoint.api_key:
                response_body = response_body.replace(endpoint.api_key, "...")
            is_transient = status in RETRYABLE_STATUSES or status >= 500
            raise RequestError(
                sanitize_line(f"HTTP {status} {response_body}"),
                is_rejected=status in REJECTION_STATUSES,
                is_retryable=is_transient and "insufficient_quota" not in response_body,
                retry_after=float(retry_after) if retry_after.isdecimal() else None,
            ) from None
        except TimeoutError:
            raise RequestError(f"no reply in {endpoint.settings.timeout:g} s", is_billable=True) from None
        except openai.APIConnectionError as error:
            was_connected = not type(error.__cause__).__name__.startswith("Connect")
            raise RequestError("the connection failed", is_retryable=True, is_billable=was_connected) from None
        except ValueError:
            raise RequestError("the reply is no chat completion", is_billable=True) from None

    def _get_client(self, endpoint: ModelEndpoint) -> "AsyncOpenAI":
        import openai  # noqa: PLC0415

        key = endpoint.base_url, endpoint.api_key
        if key not in self._clients:
            headers = {endpoint.key_header: endpoint.api_key} if endpoint.key_header and endpoint.api_key else None
            self._clients[key] = openai.AsyncOpenAI(
                base_url=endpoint.base_url,
                api_key=endpoint.api_key or PLACEHOLDER_API_KEY,
                default_headers=headers,
                timeout=None,
                max_retries=0,  # every attempt must pass the budget and the rate limit
                http_client=openai.DefaultAsyncHttpxClient(follow_redirects=False),
            )
        return self._clients[key]
