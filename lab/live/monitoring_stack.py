"""The servers that stay up during a live run: monitoring, and Ruleout on NATS and MongoDB."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from lab import deployment
from lab.cluster import reserve_ports
from lab.deployment import Process, run_processes
from lab.live import servers
from lab.programs import HOST, find_free_ports
from lab.shop.topology import STORE


@dataclass(frozen=True)
class MonitoringStack:
    directory: Path
    ports: dict[str, int]
    """The ports at which Prometheus scrapes the shop's services."""
    store: Process
    """The Redis process, not started: each case starts its own."""
    prometheus_url: str
    zipkin_url: str
    ruleout_url: str
    ingest_token: str


@contextmanager
def run_monitoring_stack(directory: Path) -> Iterator[MonitoringStack]:
    with ExitStack() as stack:
        ports = stack.enter_context(reserve_ports())
        jaeger, zipkin_url = servers.create_jaeger_server(directory)
        stack.enter_context(run_processes(jaeger))
        metrics_port, alerts_port, store_port, exporter_port = find_free_ports(4)
        store = servers.create_redis_server(directory, store_port)
        prometheus = servers.create_prometheus_server(
            directory, metrics_port, ports | {STORE: exporter_port}, alerts_port
        )
        stack.enter_context(run_processes(prometheus, servers.create_redis_exporter(directory, exporter_port, store)))

        servers.render_config_file(
            "ruleout.yaml", directory, prometheus=_format_url(prometheus), jaeger=_format_url(jaeger)
        )
        api = stack.enter_context(deployment.run_deployment(directory))["api"]
        with deployment.create_api_client(api) as admin:
            response = admin.post("/v1/tokens", json={"name": "lab", "role": "ingest"})
        token = response.raise_for_status().json()["token"]
        webhook = f"{_format_url(api)}/v1/webhooks/alertmanager"
        stack.enter_context(run_processes(servers.create_alertmanager_server(directory, alerts_port, webhook, token)))
        yield MonitoringStack(directory, ports, store, _format_url(prometheus), zipkin_url, _format_url(api), token)


def _format_url(process: Process) -> str:
    return f"http://{HOST}:{process.port}"
