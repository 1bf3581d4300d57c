"""The `docker` source, against a fake of the Engine API on a socket of the test's own."""

import struct
from datetime import timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest
from aiohttp import web

from ruleout.ports.tools import QueryStatus
from ruleout_gateway.sources.base.errors import SourceError
from ruleout_gateway.sources.providers.docker import split_streams
from tests.support.fake_http_server import ALERT_TIME, fetch_data

STDOUT, STDERR = 1, 2
ENTRIES = [
    (-9000, STDOUT, "INFO before the window"),
    (-5, STDERR, "Traceback (most recent call last):"),
    (-5, STDOUT, "INFO request served"),
    (-5, STDERR, '  File "app.py", line 3, in add'),
    (-5, STDERR, "    prices[code]"),
    (-5, STDERR, "KeyError: 'é'"),
]
TRACEBACK = "\n".join(message for _, stream, message in ENTRIES if stream == STDERR)


def build_frame(stream, payload):
    return struct.pack(">BxxxI", stream, len(payload)) + payload


def build_container(name, project=None, service=None):
    labels = {"com.docker.compose.project": project, "com.docker.compose.service": service} if service else {}
    return {"Id": name, "Names": ["/link/alias", f"/{name}"], "Created": 1, "State": "exited", "Labels": labels}


class FakeEngine:
    def __init__(self, socket_path):
        self.socket_path, self.containers, self.requests = socket_path, [], []

    async def handle_request(self, request):
        self.requests.append(request)
        if request.path == "/containers/json":
            return web.json_response(self.containers if request.query["all"] == "true" else [])
        name = request.path.split("/")[2]
        if name == "remote":
            return web.json_response({"message": "configured logging driver does not support reading"}, status=501)
        assert [request.query[key] for key in ("stdout", "stderr", "timestamps")] == ["true"] * 3
        body = b""
        for second, stream, message in ENTRIES:
            time = ALERT_TIME + timedelta(seconds=second)
            if int(request.query["since"]) <= time.timestamp() < int(request.query["until"]):
                line = f"{time:%Y-%m-%dT%H:%M:%S}.000000001Z {message}".encode()
                body += line + b"\r\n" if name == "terminal" else build_frame(stream, line + b"\n")
        return web.Response(body=body)

    def build_sources(self, **settings):
        return {"docker": {"socket": str(self.socket_path), "timeout": 120, **settings}}


@pytest.fixture
async def engine():
    with TemporaryDirectory() as directory:  # A socket's path is limited to about 100 bytes.
        fake_engine = FakeEngine(Path(directory) / "engine.sock")
        runner = web.ServerRunner(web.Server(fake_engine.handle_request))
        await runner.setup()
        await web.UnixSite(runner, fake_engine.socket_path).start()
        yield fake_engine
        await runner.cleanup()


async def test_streams_are_read_for_the_window(engine, data_directory):
    engine.containers = [build_container(f"shop-api-{number}", "shop", "api") for number in (1, 2)]
    result = await fetch_data(data_directory, engine.build_sources(), "logs")
    assert sorted(result.table.select("component", "stream", "message").rows()) == [
        ("api", f"shop-api-{number}", message) for number in (1, 2) for message in ("INFO request served", TRACEBACK)
    ]
    assert {request.method for request in engine.requests} == {"GET"}
    assert result.citations[0].query.startswith("docker logs --timestamps --since ")


async def test_terminal_has_no_frames(engine, data_directory):
    engine.containers = [build_container("terminal")]
    result = await fetch_data(data_directory, engine.build_sources(), "logs")
    assert "KeyError: 'é'" in "\n".join(result.table["message"]).splitlines()


async def test_services_of_two_projects_stay_distinct(engine, data_directory):
    engine.containers = [build_container(f"{project}-db-1", project, "db") for project in ("shop", "blog", "wiki")]
    result = await fetch_data(data_directory, engine.build_sources(containers=["shop-*", "blog-*"]), "identities")
    assert sorted(result.table.select("component", "attribute", "value").rows()) == [
        (f"{project}-db", *fact)
        for project in ("blog", "shop")
        for fact in (("platform", "compose"), ("unit", f"{project}-db-1"))
    ]


async def test_unreadable_container_is_named(engine, data_directory):
    engine.containers = [build_container("remote"), build_container("web")]
    result = await fetch_data(data_directory, engine.build_sources(), "logs")
    assert (result.ending, set(result.table["component"])) == (QueryStatus.PARTIAL, {"web"})
    assert result.problems == (
        "docker: could not read the log of remote: HTTP 501 (configured logging driver does not support reading)",
    )


async def test_missing_socket_is_named(data_directory, tmp_path):
    result = await fetch_data(data_directory, {"docker": {"socket": str(tmp_path / "s"), "retries": 0}}, "logs")
    assert result.problems == (f"docker: could not read logs: no connection to {tmp_path / 's'}",)


def test_frame_may_end_inside_a_character():
    content = "é\n".encode()
    body = build_frame(STDOUT, content[:1]) + build_frame(STDERR, b"x\n") + build_frame(STDOUT, content[1:])
    assert split_streams(body) == {"stdout": content, "stderr": b"x\n"}
    with pytest.raises(SourceError, match="inside a frame"):
        split_streams(body[:-1])
