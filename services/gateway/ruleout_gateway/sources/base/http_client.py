"""An HTTP client for one fixed base URL. It follows no redirects, so credentials reach no other host."""

import re
import textwrap
import time
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, TypeVar
from urllib.parse import quote

import httpx2
import msgspec

from ruleout.redaction.truncation import redact_prefix
from ruleout_gateway.formats.limits import MIB
from ruleout_gateway.sources.base.credentials import CredentialMasker
from ruleout_gateway.sources.base.errors import OutageError, SourceError, TransientError
from ruleout_gateway.sources.base.query_context import QueryContext
from ruleout_gateway.sources.base.request_policy import RequestPolicy
from ruleout_gateway.sources.base.settings import SourceSettings

MAX_ERROR_LENGTH = 200
MAX_ERROR_BODY_BYTES = 8192
MAX_URL_LENGTH = 6000
_TRANSIENT_STATUSES = (429, 500, 502, 503, 504)
_ERROR_MESSAGE_PATTERN = re.compile(r'"(?:error|errors|message|msg|reason)" ?: ?\[?"((?:[^"\\]|\\.)+)"')

ResponseT = TypeVar("ResponseT")
QueryParameters = Mapping[str, str | int | float | list[str] | None]


@dataclass(frozen=True)
class HttpResponse:
    content: bytes
    headers: Mapping[str, str]

    def decode_json(self, response_type: type[ResponseT]) -> ResponseT:
        return decode_response(self.content, response_type)


def decode_response(content: bytes | str, response_type: type[ResponseT]) -> ResponseT:
    try:
        return msgspec.json.decode(content, type=response_type, strict=False)
    except msgspec.ValidationError as error:
        raise SourceError(f"the answer has an unexpected shape: {error}") from None
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError):
        raise SourceError("the answer is not JSON; check the url and its path") from None


def encode_path_segment(value: str) -> str:
    """Percent-encode `value` as one path segment. Raise `SourceError` if it is empty or consists only of dots."""
    if not value.strip("."):
        raise SourceError(f"{value!r} cannot be part of a path")
    return quote(value, safe="")


class SourceHttpClient:
    def __init__(
        self, client: httpx2.AsyncClient, policy: RequestPolicy, settings: SourceSettings, address: str | None = None
    ) -> None:
        """Send requests with `client`. Errors name `address`, by default the host of the client's base URL."""
        self._address = address or client.base_url.netloc.decode()
        self._client, self._policy, self._max_response_bytes = client, policy, settings.response_bytes

    async def get(
        self,
        context: QueryContext,
        path: str,
        parameters: QueryParameters | None = None,
        headers: Mapping[str, str] | None = None,
    ) -> HttpResponse:
        query_parameters = {key: value for key, value in (parameters or {}).items() if value is not None}
        return await self._policy.execute(
            context.budget, lambda: self._send_request("GET", path, params=query_parameters, headers=headers)
        )

    async def post_query(
        self, context: QueryContext, path: str, body: Mapping[str, Any], *, as_form: bool = False
    ) -> HttpResponse:
        """Send a read-only query by POST. `path` must be defined by Ruleout, never by external input."""
        body_options = {"data" if as_form else "json": body}
        return await self._policy.execute(context.budget, lambda: self._send_request("POST", path, **body_options))

    async def close(self) -> None:
        await self._client.aclose()

    async def _send_request(self, method: str, path: str, **options: Any) -> HttpResponse:
        content = bytearray()
        try:
            async with self._client.stream(method, path, **options) as response:
                async for chunk in response.aiter_bytes():
                    content += chunk
                    if len(content) > self._max_response_bytes:
                        raise SourceError(f"the answer is over {self._max_response_bytes / MIB:g} MiB (response_bytes)")
        except httpx2.ConnectError as error:
            if "CERTIFICATE_VERIFY_FAILED" in str(error):
                raise OutageError("its certificate is not trusted; name its authority in tls.ca") from None
            raise TransientError(f"no connection to {self._address}") from None
        except httpx2.HTTPError as error:
            raise TransientError(f"the connection failed ({type(error).__name__})") from None
        if not response.is_success:
            raise _build_status_error(response, content)
        return HttpResponse(bytes(content), response.headers)


def _build_status_error(response: httpx2.Response, content: bytearray) -> SourceError:
    status = response.status_code
    if httpx2.codes.is_redirect(status):
        return SourceError(f"HTTP {status}, a redirect, which is not followed; check the url", status)
    # A token from a file or a kubeconfig is not in the settings, so take it from the request.
    masker = CredentialMasker(response.request.headers.get_list("authorization"))
    body = masker.mask_text(content[:MAX_ERROR_BODY_BYTES].decode(errors="replace")).strip()
    match = _ERROR_MESSAGE_PATTERN.search(body)
    server_message = match[1].replace('\\"', '"') if match else "" if body.startswith(("<", "{")) else body
    cause = f"HTTP {status}" + (f" ({shorten_error(server_message)})" if server_message else "")
    retry_after_seconds = _parse_retry_after(response.headers)
    # GitHub reports rate limiting with status 403.
    if status in _TRANSIENT_STATUSES or (status == 403 and retry_after_seconds is not None):
        return TransientError(cause, retry_after_seconds)
    return SourceError(cause, status)


def shorten_error(text: str) -> str:
    """Redact `text` and truncate it at a word boundary, since a partial credential can no longer be masked."""
    return textwrap.shorten(
        redact_prefix(text, MAX_ERROR_BODY_BYTES), MAX_ERROR_LENGTH, placeholder="…", break_on_hyphens=False
    )


def _parse_retry_after(headers: Mapping[str, str]) -> float | None:
    if headers.get("retry-after", "").isdecimal():
        return float(headers["retry-after"])
    if headers.get("x-ratelimit-remaining") == "0" and headers.get("x-ratelimit-reset", "").isdecimal():
        # GitHub sends an epoch time, and Datadog a number of seconds.
        reset = float(headers["x-ratelimit-reset"])
        return max(0.0, reset - time.time()) if reset > 1e9 else reset
    return None
