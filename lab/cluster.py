"""The running shop: its processes, network and load generator, and the operations that change it."""

import random
import socket
import time
from collections.abc import AsyncIterator, Iterator, Mapping
from contextlib import AsyncExitStack, ExitStack, asynccontextmanager, contextmanager
from dataclasses import dataclass, field

import aiohttp

from lab.load import LoadGenerator
from lab.network import Network
from lab.shop.defects import Defect
from lab.shop.server import LaunchConfig
from lab.shop.topology import EDGES, FIRST_VERSION, HOST, NEXT_VERSION, SERVICES, STORE_CLIENT
from lab.supervisor import Supervisor


@dataclass(frozen=True)
class Change:
    time: float
    component: str
    kind: str
    summary: str


@dataclass
class Cluster:
    services: dict[str, Supervisor]
    network: Network
    load: LoadGenerator
    session: aiohttp.ClientSession
    changes: list[Change] = field(default_factory=list)

    async def inject_defect(self, service: str, defect: Defect) -> None:
        """Enable `defect` in the running process of `service` and in every process that replaces it."""
        self.services[service].config["defect"] = defect
        await self._put_json(service, "/admin/defect", defect)

    def trigger_release(self, service: str, defect: Defect | None = None) -> None:
        """Restart `service` with its next version. The change log entry does not reveal whether it has a `defect`."""
        self.changes.append(Change(time.time(), service, "release", f"Release {service} {NEXT_VERSION}"))
        self.services[service].config.update({"version": NEXT_VERSION, "defect": defect})
        self.services[service].replace_process()

    async def update_config(self, service: str, slow_request_ms: int) -> None:
        self.changes.append(Change(time.time(), service, "config", f"Set slow_request_ms to {slow_request_ms}"))
        await self._put_json(service, "/admin/config", {"slow_request_ms": slow_request_ms})

    async def _put_json(self, service: str, path: str, body: object) -> None:
        async with self.session.put(self.services[service].url + path, json=body) as response:
            response.raise_for_status()


@asynccontextmanager
async def run_cluster(
    seed: int, ports: Mapping[str, int] | None = None, store_port: int | None = None
) -> AsyncIterator[Cluster]:
    """Start every service and wait until all listen. On exit, stop them and wait until they have terminated."""
    async with AsyncExitStack() as stack:
        ports = ports or stack.enter_context(reserve_ports())
        network = Network(random.Random(f"{seed} network"))
        peers: dict[str, dict[str, str]] = {name: {} for name in SERVICES}
        for caller, callee in EDGES:
            peers[caller][callee] = await stack.enter_async_context(network.open_link(caller, callee, ports[callee]))
        services = {
            name: Supervisor(
                LaunchConfig(
                    name=name,
                    version=FIRST_VERSION,
                    port=ports[name],
                    peers=peers[name],
                    seed=seed,
                    defect=None,
                    store=store_port if name == STORE_CLIENT else None,
                )
            )
            for name in SERVICES
        }
        for service in services.values():
            await stack.enter_async_context(service.run())
        for service in services.values():
            await service.wait_until_ready()
        session = await stack.enter_async_context(aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0)))
        urls = {name: service.url for name, service in services.items()}
        yield Cluster(services, network, LoadGenerator(session, urls, random.Random(f"{seed} load")), session)


@contextmanager
def reserve_ports() -> Iterator[dict[str, int]]:
    with ExitStack() as stack:
        yield {name: _reserve_port(stack.enter_context(socket.socket())) for name in SERVICES}


def _reserve_port(reserving_socket: socket.socket) -> int:
    """Bind `reserving_socket` without listening, and return its port.

    While the service is down, the port refuses connections and no other process can take it.
    """
    reserving_socket.bind((HOST, 0))
    reserving_socket.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    reserving_socket.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEPORT, 1)
    return int(reserving_socket.getsockname()[1])
