"""The client that calls a server's REST API."""

import asyncio
import json
import os
from collections.abc import AsyncIterator, Sequence
from contextlib import ExitStack, asynccontextmanager, suppress
from http import HTTPStatus
from pathlib import Path
from typing import IO, Any
from urllib.parse import quote

import httpx2
from pydantic import HttpUrl, ValidationError

from ruleout.config.settings import Settings
from ruleout.errors import InputError
from ruleout.messages import Scored
from ruleout.model.accuracy import AccuracyReport
from ruleout.model.consultation import QuestionAnswer
from ruleout.model.feedback import Feedback, NewFeedback
from ruleout.model.incident import Incident, Mode
from ruleout.model.incident_alerts import MemberAlertDetails
from ruleout.model.lesson import FeedbackReceipt, IncidentPattern, Lesson
from ruleout.model.user_actions import UserAction
from ruleout.model.verdict import Result
from ruleout_cli.client.protocol import StepCallback, build_failed_result
from ruleout_gateway.application.schemas import Investigation
from ruleout_gateway.auth.audit import AuditEntry
from ruleout_gateway.auth.pagination import MAX_PAGE_SIZE
from ruleout_gateway.auth.tokens import TOKEN_FILE_NAME, IssuedToken, NewToken, Token, read_token_file
from ruleout_gateway.formats.file_discovery import list_input_files

TIMEOUT = httpx2.Timeout(300, connect=10)
MAX_CONNECTION_ATTEMPTS = 30
RECONNECT_DELAY_SECONDS = 1
SMALL_FILE_BYTES = 2**18
"""Files up to this size are read into memory, since an upload may have more files than the open-file limit."""

_LOOPBACK_HOSTS = ("localhost", "127.0.0.1", "[::1]")


class RemoteClient:
    """Implements `RuleoutClient`."""

    def __init__(self, http_client: httpx2.AsyncClient) -> None:
        self._http_client = http_client

    async def investigate_path(
        self, path: Path, overrides: Incident | None = None, mode: Mode = Mode.AUTO, on_step: StepCallback | None = None
    ) -> Result:
        if on_step:
            on_step(f"Sending {path}")
        fields = _serialize_fields(overrides or Incident(), mode)
        try:
            with ExitStack() as exit_stack:
                body = await self._send_request("POST", "/v1/uploads", files=_open_files(path, exit_stack), data=fields)
            return await self._wait_until_idle(Result(**body), on_step)
        except InputError as error:
            return build_failed_result(path, error)

    async def investigate_live(
        self, incident: Incident, mode: Mode = Mode.AUTO, on_step: StepCallback | None = None
    ) -> Result:
        if on_step:
            on_step("Asking the server")
        body = await self._send_request("POST", "/v1/investigations", json=_serialize_fields(incident, mode))
        return await self._wait_until_idle(Result(**body), on_step)

    async def list_results(self, limit: int, prefix: str = "", *, include_details: bool = True) -> Sequence[Result]:
        """Return the matching results. A partial id is searched for in one page of the maximum size."""
        if prefix and (exact_match := await self._get_investigation(prefix)):
            return [exact_match]
        items = await self._list_items("/v1/investigations", MAX_PAGE_SIZE if prefix else limit)
        summaries = [Result(**item) for item in items if item["id"].startswith(prefix)][:limit]
        if not include_details:
            return summaries
        return [await self._get_investigation(summary.id) or summary for summary in summaries]

    async def get_investigation(self, investigation_id: str, revision: int | None = None) -> Result:
        path, parameters = _build_path("investigations", investigation_id), {"revision": revision} if revision else {}
        return Investigation(**await self._send_request("GET", path, params=parameters))

    async def list_alerts(self, investigation_id: str, limit: int) -> Sequence[MemberAlertDetails]:
        path = _build_path("investigations", investigation_id, "alerts")
        return [MemberAlertDetails(**item) for item in await self._list_items(path, limit)]

    async def submit_action(self, investigation_id: str, action: UserAction) -> Result:
        path = _build_path("investigations", investigation_id, "acts")
        result = Investigation(**await self._send_request("POST", path, json=action.model_dump(mode="json")))
        return await self._wait_until_idle(result, None) if result.is_in_progress else result

    async def submit_question(self, investigation_id: str, question: str) -> QuestionAnswer:
        path = _build_path("investigations", investigation_id, "questions")
        return QuestionAnswer(**await self._send_request("POST", path, json={"question": question}))

    async def submit_feedback(self, investigation_id: str, new_feedback: NewFeedback) -> FeedbackReceipt:
        path = _build_path("investigations", investigation_id, "feedback")
        return FeedbackReceipt(**await self._send_request("POST", path, json=new_feedback.model_dump(mode="json")))

    async def list_feedback(self, investigation_id: str) -> Sequence[Feedback]:
        page = await self._send_request("GET", _build_path("investigations", investigation_id, "feedback"))
        return [Feedback(**item) for item in page["items"]]

    async def list_lessons(self, limit: int) -> Sequence[Lesson]:
        return [Lesson(**item) for item in await self._list_items("/v1/lessons", limit)]

    async def correct_lesson(self, lesson_id: str, new_feedback: NewFeedback) -> FeedbackReceipt:
        path = _build_path("lessons", lesson_id)
        return FeedbackReceipt(**await self._send_request("PATCH", path, json=new_feedback.model_dump(mode="json")))

    async def delete_lesson(self, lesson_id: str) -> None:
        await self._send_request("DELETE", _build_path("lessons", lesson_id))

    async def list_patterns(self, limit: int) -> Sequence[IncidentPattern]:
        return [IncidentPattern(**item) for item in await self._list_items("/v1/patterns", limit)]

    async def get_accuracy_report(self) -> AccuracyReport:
        return AccuracyReport(**await self._send_request("GET", "/v1/stats"))

    async def create_token(self, request: NewToken) -> IssuedToken:
        return IssuedToken(**await self._send_request("POST", "/v1/tokens", json=request.model_dump(mode="json")))

    async def list_tokens(self) -> Sequence[Token]:
        return [Token(**item) for item in (await self._send_request("GET", "/v1/tokens"))["items"]]

    async def revoke_token(self, name: str) -> None:
        await self._send_request("DELETE", _build_path("tokens", name))

    async def list_audit_entries(self, limit: int, actor: str | None = None) -> Sequence[AuditEntry]:
        filters = {"actor": actor} if actor else {}
        return [AuditEntry(**item) for item in await self._list_items("/v1/audit", limit, **filters)]

    async def _send_request(self, method: str, path: str, **options: Any) -> Any:
        response = await self._http_client.request(method, path, **options)
        await _raise_for_status(response)
        return response.json() if response.content else None

    async def _list_items(self, path: str, limit: int, **filters: str) -> list[Any]:
        """Return up to `limit` items from `path`, following the pagination cursor."""
        parameters: dict[str, Any] = {"limit": min(limit, MAX_PAGE_SIZE), **filters}
        items: list[Any] = []
        while True:
            page = await self._send_request("GET", path, params=parameters)
            items += page["items"]
            if len(items) >= limit or not page["next"]:
                return items[:limit]
            parameters["cursor"] = page["next"]

    async def _get_investigation(self, investigation_id: str) -> Investigation | None:
        response = await self._http_client.get(_build_path("investigations", investigation_id))
        if response.status_code == HTTPStatus.NOT_FOUND:
            return None
        await _raise_for_status(response)
        return Investigation.model_validate(response.json())

    async def _wait_until_idle(self, initial_result: Result, on_step: StepCallback | None) -> Result:
        """Return the result once it is final or needs user input. Reconnect if the server restarts."""
        path = _build_path("investigations", initial_result.id, "events")
        headers = {"Last-Event-ID": "0"}
        for _ in range(MAX_CONNECTION_ATTEMPTS):
            with suppress(httpx2.TransportError):
                async with self._http_client.sse(path, headers=headers, max_event_size=None) as events:
                    if not _is_retryable(events.response):
                        await _raise_for_status(events.response)
                        async for event in events:
                            if result := await self._handle_event(initial_result, event, on_step):
                                return result
                            headers["Last-Event-ID"] = event.id
            await asyncio.sleep(RECONNECT_DELAY_SECONDS)
        raise InputError(f"the server stopped answering; later, try: ruleout show {initial_result.id}")

    async def _handle_event(
        self, initial_result: Result, event: httpx2.ServerSentEvent, on_step: StepCallback | None
    ) -> Result | None:
        """Report `event` to `on_step`, and return the result if the investigation is idle."""
        if event.event == "result":
            return Investigation.model_validate_json(event.data)
        step = json.loads(event.data)
        if on_step:
            on_step(step["text"])
        # The stream stays open while an investigation waits for user input.
        if initial_result.mode is Mode.GUIDED or step["type"] == Scored.__name__:
            result = await self._get_investigation(initial_result.id)
            if result and not result.is_in_progress:
                return result
        return None


@asynccontextmanager
async def connect_to_server(url: HttpUrl, settings: Settings) -> AsyncIterator[RemoteClient]:
    """Yield a client for `url`. Transport errors and invalid responses in the block raise InputError."""
    server = f"{url.scheme}://{url.host}:{url.port}"
    headers = {b"Authorization": f"Bearer {_get_token(url, settings)}".encode()}
    try:
        async with httpx2.AsyncClient(base_url=str(url), headers=headers, timeout=TIMEOUT) as http_client:
            yield RemoteClient(http_client)
    except httpx2.LocalProtocolError:
        raise InputError("the token contains characters that are invalid in an HTTP header") from None
    except httpx2.HTTPError as error:
        raise InputError(f"cannot reach {server} (RULEOUT_URL): {str(error) or type(error).__name__}") from error
    except (ValidationError, json.JSONDecodeError) as error:
        raise InputError(f"{server} (RULEOUT_URL) returned a response that is not from the Ruleout API") from error


def _get_token(url: HttpUrl, settings: Settings) -> str:
    if settings.api_token:
        return settings.api_token.get_secret_value().strip()
    # The token file belongs to the local server, and is never sent to another host.
    if url.host in _LOOPBACK_HOSTS:
        with suppress(OSError):
            return read_token_file(settings.data / TOKEN_FILE_NAME)
    raise InputError("RULEOUT_URL is set, so RULEOUT_API_TOKEN must hold a token for that server")


def _build_path(*segments: str) -> str:
    return "/v1/" + "/".join(quote(segment, safe="") for segment in segments)


def _serialize_fields(incident: Incident, mode: Mode) -> dict[str, str]:
    return incident.model_dump(mode="json", exclude_none=True) | {"mode": mode.value}


def _open_files(path: Path, exit_stack: ExitStack) -> list[tuple[str, tuple[str, bytes | IO[bytes]]]]:
    """Return the multipart parts for the files at `path`. `exit_stack` closes those that are streamed."""
    root_name = Path(os.path.abspath(path)).name  # noqa: PTH100  (`resolve` would give the name of a link's target)
    files = [input_file.path for input_file in list_input_files(path, [])[0]]
    if not files:
        raise InputError(f"{path}: contains no files")

    def open_content(file: Path) -> bytes | IO[bytes]:
        is_small = file.stat().st_size <= SMALL_FILE_BYTES
        return file.read_bytes() if is_small else exit_stack.enter_context(file.open("rb"))

    try:
        return [("files", (Path(root_name, file.relative_to(path)).as_posix(), open_content(file))) for file in files]
    except OSError as error:
        raise InputError(f"{error.filename}: cannot be read: {error.strerror}") from error


def _is_retryable(response: httpx2.Response) -> bool:
    return response.is_server_error or response.status_code == HTTPStatus.TOO_MANY_REQUESTS


async def _raise_for_status(response: httpx2.Response) -> None:
    if response.is_success:
        return
    await response.aread()
    detail = response.reason_phrase
    with suppress(ValueError, KeyError, TypeError):
        detail = response.json()["detail"]
    if response.status_code == HTTPStatus.BAD_REQUEST:
        raise InputError(detail)
    raise InputError(f"the server returned {response.status_code}: {detail}")
