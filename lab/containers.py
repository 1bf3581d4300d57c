"""Runs NATS and MongoDB through testcontainers when a Docker engine is available."""

import os
import time
from collections.abc import Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from lab.programs import HOST, START_TIMEOUT_SECONDS


@cache
def is_docker_available() -> bool:
    """Return whether a local Docker engine responds. The servers must listen on this machine's loopback interface."""
    address = os.environ.get("DOCKER_HOST", "unix:///var/run/docker.sock")
    if os.environ.get("LAB_CONTAINERS") == "no" or not Path(address.removeprefix("unix://")).is_socket():
        return False
    import docker  # type: ignore[import-untyped]  # noqa: PLC0415

    with suppress(docker.errors.DockerException, OSError), closing(docker.DockerClient(address, timeout=10)) as client:
        return bool(client.ping())
    return False


@dataclass
class Container:
    """A server in a container that keeps its port and data across a kill and restart."""

    image: str
    arguments: Sequence[object]
    port: int
    """The port, both in the container and on the host."""
    ready_message: str
    """The message that the server logs once it listens. Docker accepts connections earlier."""
    directory: Path
    """Mounted read-only at the same path in the container, for certificates."""
    _container: Any = None
    _previous_start_count: int = 0

    def start(self) -> None:
        if self._container is None:
            from testcontainers.core.container import DockerContainer  # noqa: PLC0415

            self._container = DockerContainer(self.image, volumes=[(str(self.directory), str(self.directory), "ro")])
            self._container.with_command([str(argument) for argument in self.arguments])
            # `with_bind_ports` would publish it on every interface.
            self._container.ports[f"{self.port}/tcp"] = (HOST, self.port)
            self._container.start()
        else:
            self._previous_start_count = self._read_log().count(self.ready_message)
            self._container.get_wrapped_container().start()

    def wait_until_ready(self) -> None:
        deadline = time.monotonic() + START_TIMEOUT_SECONDS
        while self._read_log().count(self.ready_message) <= self._previous_start_count:
            if not self._is_running() or time.monotonic() > deadline:
                raise RuntimeError(f"{self.image} did not start:\n{self._read_log()[-3000:]}")
            time.sleep(0.1)

    def kill(self) -> None:
        if self._is_running():
            self._container.get_wrapped_container().kill()
            self._container.get_wrapped_container().wait()

    def close(self) -> None:
        if self._container:
            self._container.stop()

    def _is_running(self) -> bool:
        container = self._container.get_wrapped_container()
        container.reload()
        return bool(container.status == "running")

    def _read_log(self) -> str:
        return str(self._container.get_wrapped_container().logs().decode(errors="replace"))
