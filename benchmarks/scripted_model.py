"""An OpenAI-compatible server on loopback whose replies come from a function, for benchmarks and tests."""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread
from typing import Any

_TASKS_BY_PROMPT_PREFIX = {
    "You try to disprove": "probe",
    "You are an on-call expert": "proposal",
    "You write the closing note": "synthesis",
    "You judge": "judge",
    "You answer": "question",
}


@dataclass(frozen=True)
class ModelRequest:
    body: dict[str, Any]
    headers: dict[str, str]

    @property
    def task(self) -> str:
        return next(
            task
            for prefix, task in _TASKS_BY_PROMPT_PREFIX.items()
            if self.body["messages"][0]["content"].startswith(prefix)
        )

    @property
    def data(self) -> str:
        return str(self.body["messages"][1]["content"])

    @property
    def text(self) -> str:
        return "\n".join(message["content"] for message in self.body["messages"])


@dataclass(frozen=True)
class RawResponse:
    """A complete HTTP response, for replies that are not a normal completion."""

    status: int
    body: object = ""
    headers: dict[str, str] = field(default_factory=dict)


Script = Callable[[ModelRequest], RawResponse | str | dict[str, Any]]


@dataclass
class ScriptedModel:
    url: str
    requests: list[ModelRequest]


class _Server(ThreadingHTTPServer):
    request_queue_size = 128


@contextmanager
def serve_scripted_model(
    script: Script, count_tokens: Callable[[str], int] = lambda text: len(text) // 4
) -> Iterator[ScriptedModel]:
    requests: list[ModelRequest] = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            request = ModelRequest(body, {name.lower(): value for name, value in self.headers.items()})
            requests.append(request)
            reply = script(request)
            if not isinstance(reply, RawResponse):
                text = reply if isinstance(reply, str) else json.dumps(reply)
                response_format = json.dumps(body.get("response_format", ""))
                usage = {
                    "prompt_tokens": count_tokens(request.text + response_format),
                    "completion_tokens": count_tokens(text),
                }
                choice = {"message": {"role": "assistant", "content": text}, "finish_reason": "stop"}
                reply = RawResponse(200, {"choices": [choice], "usage": usage})
            content = json.dumps(reply.body).encode()
            with suppress(ConnectionError):
                self.send_response(reply.status)
                for name, value in {"Content-Type": "application/json", **reply.headers}.items():
                    self.send_header(name, value)
                self.send_header("Content-Length", str(len(content)))
                self.end_headers()
                self.wfile.write(content)

        def log_message(self, format: str, *args: object) -> None:
            pass

    with _Server(("127.0.0.1", 0), Handler) as server:
        Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield ScriptedModel(f"http://127.0.0.1:{server.server_port}/v1", requests)
        finally:
            server.shutdown()
