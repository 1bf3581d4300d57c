"""Runs Ruleout, NATS and MongoDB as loopback processes that can be killed and restarted."""

import os
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import httpx2

from lab.containers import Container, is_docker_available
from lab.programs import HOST, fetch_conda_packages, fetch_debian_package, find_free_ports

START_TIMEOUT_SECONDS = 180
TOKEN = "a-token-for-loopback-only-0123456789"
ROLES = ("api", "orchestrator", "agents", "scorer", "tools", "learning")
NATS_CLUSTER_NODES = ("nats-1", "nats-2", "nats-3")
_PARENT_DEATH_PREFIX = ("setpriv", "--pdeathsig", "KILL")
"""Kills the child when its parent exits, even on SIGKILL. To the kernel, the parent is the thread that started it."""


@dataclass
class Process:
    command: Sequence[object]
    port: int
    log: Path
    environment: Mapping[str, str] = field(default_factory=dict)
    child: subprocess.Popen[bytes] | None = None

    def build_environment(self) -> dict[str, str]:
        inherited = {name: value for name, value in os.environ.items() if not name.startswith("RULEOUT_")}
        return inherited | dict(self.environment)

    def start(self) -> None:
        with self.log.open("a") as output:
            self.child = subprocess.Popen(
                [*_PARENT_DEATH_PREFIX, *map(str, self.command)],
                stdout=output,
                stderr=output,
                cwd=self.log.parent,
                env=self.build_environment(),
            )

    def wait_until_ready(self) -> None:
        """Block until the process listens on `port`. Raise RuntimeError if it exits or times out first."""
        deadline = time.monotonic() + START_TIMEOUT_SECONDS
        while self.child and self.child.poll() is None and time.monotonic() < deadline:
            with suppress(OSError), socket.create_connection((HOST, self.port), 1):
                return
            time.sleep(0.05)
        raise RuntimeError(f"{self.log.stem} did not start:\n{self.log.read_text()[-3000:]}")

    def kill(self) -> None:
        if self.child:
            self.child.kill()
            self.child.wait()

    close = kill

    def pause(self) -> None:
        """Suspend the process. Its connections stay open, as with a hung host."""
        assert self.child
        self.child.send_signal(signal.SIGSTOP)

    def resume(self) -> None:
        assert self.child
        self.child.send_signal(signal.SIGCONT)


@contextmanager
def run_processes(*processes: Process | Container) -> Iterator[None]:
    with ExitStack() as stack:
        for process in processes:
            stack.callback(process.close)
            process.start()
        for process in processes:
            process.wait_until_ready()
        yield


def create_nats_server(directory: Path, *options: object) -> Process | Container:
    (port,) = find_free_ports(1)
    if is_docker_available():
        return Container("nats:2.11", ["-p", port, "-js", "-sd", "/data", *options], port, "Server is ready", directory)
    program = fetch_debian_package("nats-server") / "sbin/nats-server"
    return Process(
        [program, "-a", HOST, "-p", port, "-js", "-sd", directory / "nats", *options], port, directory / "nats.log"
    )


def create_nats_cluster(directory: Path, *options: object) -> dict[str, Process]:
    """Return the nodes by name. They never run in containers, which could not reach each other on loopback."""
    program = fetch_debian_package("nats-server") / "sbin/nats-server"
    ports = find_free_ports(2 * len(NATS_CLUSTER_NODES))
    routes = [f"nats://{HOST}:{port}" for port in ports[1::2]]
    nodes = {}
    for name, port, route in zip(NATS_CLUSTER_NODES, ports[::2], routes, strict=True):
        server_options = ["-a", HOST, "-p", port, "-n", name, "-js", "-sd", directory / name, *options]
        cluster_options = ["--cluster_name", "lab", "--cluster", route, "--routes", ",".join(routes)]
        nodes[name] = Process([program, *server_options, *cluster_options], port, directory / f"{name}.log")
    return nodes


def wait_for_nats_leader(directory: Path) -> None:
    """Block until every node of the new cluster in `directory` has logged the election of a leader."""
    deadline = time.monotonic() + START_TIMEOUT_SECONDS
    while not all("metadata leader" in (directory / f"{name}.log").read_text() for name in NATS_CLUSTER_NODES):
        if time.monotonic() > deadline:
            raise RuntimeError(f"the NATS cluster elected no leader within {START_TIMEOUT_SECONDS} s")
        time.sleep(0.1)


def create_mongo_server(directory: Path) -> Process | Container:
    (port,) = find_free_ports(1)
    options = "--nounixsocket --wiredTigerCacheSizeGB 0.25 --setParameter diagnosticDataCollectionEnabled=false"
    if is_docker_available():
        return Container("mongo:8.0", ["--port", port, *options.split()], port, "Waiting for connections", directory)
    program = fetch_conda_packages("mongodb=8.0") / "bin/mongod"
    (directory / "mongo").mkdir()
    command = [program, "--bind_ip", HOST, "--port", port, "--dbpath", directory / "mongo", *options.split()]
    return Process(command, port, directory / "mongo.log")


def create_ruleout_server(directory: Path, arguments: str, environment: Mapping[str, str]) -> Process:
    (port,) = find_free_ports(1)
    defaults = {"RULEOUT_DATA": str(directory / "data"), "RULEOUT_API_TOKEN": TOKEN, "RULEOUT_API__GRPC_PORT": "0"}
    command = [Path(sys.executable).with_name("ruleout"), "serve", *arguments.split(), "--port", port]
    return Process(command, port, directory / f"{port}.log", defaults | dict(environment))


def create_api_client(api: Process) -> httpx2.Client:
    headers = {"Authorization": f"Bearer {TOKEN}"}
    return httpx2.Client(base_url=f"http://{HOST}:{api.port}", headers=headers, timeout=120, trust_env=False)


def upload_incident(api: httpx2.Client, directory: Path) -> str:
    """Upload the files in `directory` and return the investigation id."""
    response = api.post(
        "/v1/uploads", files=[("files", (path.name, path.read_bytes())) for path in directory.iterdir()]
    )
    return str(response.raise_for_status().json()["id"])


def build_alertmanager_payload(*services: str) -> dict[str, Any]:
    """Build a webhook payload with one new alert for each of `services`. No shared label groups the alerts."""
    now = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())
    labels = (
        {"alertname": f"Slow-{service}", "service": service, "namespace": f"space-{service}"} for service in services
    )
    alerts = [
        {"status": "firing", "labels": label_set, "fingerprint": label_set["service"], "startsAt": now}
        for label_set in labels
    ]
    return {"version": "4", "status": "firing", "groupKey": services[0], "alerts": alerts}


@contextmanager
def run_deployment(
    directory: Path,
    roles: Sequence[str] = ROLES,
    settings: Callable[[str], Mapping[str, str]] = lambda role: {},
    *,
    use_nats_cluster: bool = False,
) -> Iterator[dict[str, Any]]:
    """Start NATS, MongoDB and a `ruleout serve` process for each argument string in `roles`.

    Yield the processes, keyed by `nats` or NATS_CLUSTER_NODES, `mongo` and the argument string. `settings` returns
    extra environment variables for a role.
    """
    nats_nodes: Mapping[str, Process | Container] = (
        create_nats_cluster(directory) if use_nats_cluster else {"nats": create_nats_server(directory)}
    )
    servers = {**nats_nodes, "mongo": create_mongo_server(directory)}
    tools_address, learning_address = (f"{HOST}:{port}" for port in find_free_ports(2))
    environment = {
        "RULEOUT_NATS_URL": ",".join(f"nats://{HOST}:{node.port}" for node in nats_nodes.values()),
        "RULEOUT_MONGO_URL": f"mongodb://{HOST}:{servers['mongo'].port}",
        "RULEOUT_TOOLS__ADDRESS": tools_address,
        "RULEOUT_TOOLS__LISTEN": tools_address,
        "RULEOUT_LEARNING__ADDRESS": learning_address,
        "RULEOUT_LEARNING__LISTEN": learning_address,
    }
    with run_processes(*servers.values()):
        if use_nats_cluster:
            wait_for_nats_leader(directory)
        workers = {role: create_ruleout_server(directory, role, environment | dict(settings(role))) for role in roles}
        with run_processes(*workers.values()):
            yield servers | workers
