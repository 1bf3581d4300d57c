"""The logs of containers, through the Docker Engine API."""

import asyncio
import struct
from collections import defaultdict
from fnmatch import fnmatchcase
from functools import partial
from io import BytesIO
from pathlib import Path

import httpx2
import msgspec
import polars as pl

from ruleout.model.system import Attribute, Fact, Platform
from ruleout_gateway.formats.logs.parser import parse_log
from ruleout_gateway.sources.base.errors import SourceError
from ruleout_gateway.sources.base.host_logs import HostLog, HostLogSource, LogContent, LogListing
from ruleout_gateway.sources.base.http_client import SourceHttpClient, encode_path_segment
from ruleout_gateway.sources.base.log_sampler import read_log_range
from ruleout_gateway.sources.base.query_context import QueryContext, TimeWindow
from ruleout_gateway.sources.base.settings import SourceSettings
from ruleout_gateway.sources.base.source import SourceDefinition

PROJECT_LABEL, SERVICE_LABEL = "com.docker.compose.project", "com.docker.compose.service"
_FRAME_HEADER = struct.Struct(">BxxxI")
_STREAMS_BY_TYPE = {0: "stdout", 1: "stdout", 2: "stderr"}


class DockerSettings(SourceSettings):
    socket: Path = Path("/var/run/docker.sock")
    containers: tuple[str, ...] = ("*",)
    """Glob patterns for the names of the containers to read."""


class _Container(msgspec.Struct, rename="pascal"):
    id: str
    names: list[str]
    created: int
    labels: dict[str, str] | None = None

    @property
    def name(self) -> str:
        """The container's own name. A legacy link adds names such as `/web/db`."""
        return min(self.names, key=lambda name: name.count("/"), default=self.id[:12]).removeprefix("/")

    def get_label(self, name: str) -> str | None:
        return (self.labels or {}).get(name)


class DockerSource(HostLogSource[DockerSettings]):
    def __init__(self, name: str, settings: DockerSettings) -> None:
        super().__init__(name, settings)
        transport = httpx2.AsyncHTTPTransport(uds=str(settings.socket))
        client = httpx2.AsyncClient(base_url="http://docker", transport=transport, timeout=None, trust_env=False)
        self._http = SourceHttpClient(client, self.policy, settings, address=str(settings.socket))

    async def list_logs(self, context: QueryContext) -> LogListing:
        response = await self._http.get(context, "/containers/json", {"all": "true"})
        containers = [
            container
            for container in response.decode_json(list[_Container])
            if any(fnmatchcase(container.name, pattern) for pattern in self.settings.containers)
        ]
        start, end = context.window.to_iso()
        components = _derive_component_names(containers)
        logs = [
            HostLog(
                components[container.id],
                f"the log of {container.name}",
                f"docker logs --timestamps --since {start} --until {end} {container.name}",
                partial(self._read, container, components[container.id]),
                self._describe_container(container, components[container.id]),
            )
            for container in containers
            if container.created <= context.window.end.timestamp()
        ]
        warnings = [
            f"{container.name} was created after the window, so the log of any container that it replaced is lost"
            for container in containers
            if container.created > context.window.end.timestamp()
        ]
        return LogListing(logs, warnings if containers else ["has no container that matches the setting containers"])

    async def close(self) -> None:
        await self._http.close()

    def _describe_container(self, container: _Container, component: str) -> list[Fact]:
        values = {Attribute.PLATFORM: Platform.COMPOSE.value, Attribute.UNIT: container.name}
        return [Fact(component, attribute, value, self.name) for attribute, value in values.items()]

    async def _read(self, container: _Container, component: str, context: QueryContext) -> LogContent:
        since, until = context.window.to_epoch()
        parameters: dict[str, str | int] = {
            "stdout": "true",
            "stderr": "true",
            "timestamps": "true",
            "since": since,
            "until": until + 1,
        }
        response = await self._http.get(context, f"/containers/{encode_path_segment(container.id)}/logs", parameters)
        return await asyncio.to_thread(
            _parse_container_log, response.content, component, container.name, context.window
        )


def _derive_component_names(containers: list[_Container]) -> dict[str, str]:
    """Return the component by container id: its Compose service, qualified if two projects have one of that name."""
    projects_by_service = defaultdict(set)
    for container in containers:
        projects_by_service[container.get_label(SERVICE_LABEL)].add(container.get_label(PROJECT_LABEL))
    components = {}
    for container in containers:
        service = container.get_label(SERVICE_LABEL)
        if service and len(projects_by_service[service]) > 1:
            service = f"{container.get_label(PROJECT_LABEL)}-{service}"
        components[container.id] = service or container.name
    return components


def _parse_container_log(body: bytes, component: str, name: str, window: TimeWindow) -> LogContent:
    content = LogContent()
    for data in split_streams(body).values():
        log_text = read_log_range(BytesIO(data), 0, len(data))
        content.report_sampling(log_text, name)
        table = parse_log(log_text.text, component, reference=window.end)
        content.tables.append(table.filter(pl.col("time").is_between(*window)).with_columns(stream=pl.lit(name)))
    return content


def split_streams(body: bytes) -> dict[str, bytes]:
    """Return the content of each stream in `body`, which has a header per frame unless the container has a TTY."""
    if body[1:4] != bytes(3):
        return {"stdout": body}
    payloads: dict[str, list[bytes]] = {}
    offset = 0
    while offset + _FRAME_HEADER.size <= len(body):
        stream_type, size = _FRAME_HEADER.unpack_from(body, offset)
        offset += _FRAME_HEADER.size + size
        if stream_type not in _STREAMS_BY_TYPE:
            raise SourceError("the daemon reported an error in the middle of the log")
        payloads.setdefault(_STREAMS_BY_TYPE[stream_type], []).append(body[offset - size : offset])
    if offset != len(body):
        raise SourceError("the answer ends inside a frame")
    return {stream: b"".join(parts) for stream, parts in payloads.items()}


SOURCE = SourceDefinition(DockerSource, DockerSettings)
