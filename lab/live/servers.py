"""Prometheus, Alertmanager, Jaeger and Redis, as processes on loopback."""

import os
from collections.abc import Mapping
from pathlib import Path
from string import Template

import yaml

from lab.deployment import Process
from lab.programs import HOST, fetch_conda_packages, fetch_debian_package, find_free_ports

LATENCY_THRESHOLD_SECONDS = 0.4
"""The threshold of the latency alert rule. The healthy shop's 95th percentile is about half of it."""

_JAEGER_LISTENERS = (
    *("query.http-server.", "collector.zipkin.", "collector.grpc-server.", "admin.http.", "collector.http-server."),
    *("http-server.", "query.grpc-server.", "processor.jaeger-binary.server-", "processor.jaeger-compact.server-"),
    "processor.zipkin-compact.server-",
)


def render_config_file(name: str, directory: Path, **values: object) -> None:
    """Copy this package's file `name` to `directory`, substituting `values`."""
    (directory / name).write_text(Template(Path(__file__).with_name(name).read_text()).safe_substitute(values))


def write_rules(directory: Path, threshold_seconds: float = LATENCY_THRESHOLD_SECONDS) -> None:
    render_config_file("alerts.yml", directory, slow_seconds=threshold_seconds)


def create_prometheus_server(directory: Path, port: int, targets: Mapping[str, int], alertmanager_port: int) -> Process:
    static_configs = [
        {"targets": [f"{HOST}:{target_port}"], "labels": {"service": name}} for name, target_port in targets.items()
    ]
    settings = {
        "global": {"scrape_interval": "1s", "evaluation_interval": "1s"},
        "rule_files": ["alerts.yml"],
        "alerting": {"alertmanagers": [{"static_configs": [{"targets": [f"{HOST}:{alertmanager_port}"]}]}]},
        "scrape_configs": [{"job_name": "shop", "static_configs": static_configs}],
    }
    (directory / "prometheus.yml").write_text(yaml.safe_dump(settings))
    write_rules(directory)
    flags = ["--config.file=prometheus.yml", "--storage.tsdb.path=tsdb", "--web.enable-lifecycle"]
    # Prometheus drops notifications for some seconds after a reload, and by default resends them a minute later.
    flags.append("--rules.alert.resend-delay=2s")
    command = [fetch_debian_package("prometheus") / "bin/prometheus", *flags, f"--web.listen-address={HOST}:{port}"]
    return Process(command, port, directory / "prometheus.log")


def create_alertmanager_server(directory: Path, port: int, webhook: str, token: str) -> Process:
    route = {"receiver": "ruleout", "group_by": ["alertname", "service"], "group_wait": "0s", "group_interval": "1s"}
    receiver = {"url": webhook, "http_config": {"authorization": {"credentials": token}}}
    settings = {"route": route, "receivers": [{"name": "ruleout", "webhook_configs": [receiver]}]}
    (directory / "alertmanager.yml").write_text(yaml.safe_dump(settings))
    flags = ["--config.file=alertmanager.yml", "--storage.path=alertmanager", "--cluster.listen-address="]
    # The template path is compiled in, so the unpacked package is mounted on /usr/share in a private namespace.
    script = 'mount --bind "$0/share" /usr/share && exec "$0/bin/prometheus-alertmanager" "$@"'
    unshare_command = [
        "unshare",
        "-rm" if os.geteuid() else "-m",
        "sh",
        "-c",
        script,
        fetch_debian_package("prometheus-alertmanager"),
    ]
    return Process(
        [*unshare_command, *flags, f"--web.listen-address={HOST}:{port}"], port, directory / "alertmanager.log"
    )


def create_jaeger_server(directory: Path) -> tuple[Process, str]:
    """Return the Jaeger process and the URL that accepts Zipkin spans."""
    query_port, zipkin_port, collector_port, *_ = ports = find_free_ports(len(_JAEGER_LISTENERS))
    flags = [f"--{name}host-port={HOST}:{port}" for name, port in zip(_JAEGER_LISTENERS, ports, strict=True)]
    flags += [f"--reporter.grpc.host-port={HOST}:{collector_port}", "--collector.queue-size=100000"]
    command = [fetch_conda_packages("jaeger=1.31") / "bin/jaeger-all-in-one", *flags]
    # Otherwise Jaeger sends its own traces to the default port, which another process may own.
    process = Process(command, query_port, directory / "jaeger.log", {"JAEGER_DISABLED": "true"})
    return process, f"http://{HOST}:{zipkin_port}/api/v2/spans"


def create_redis_server(directory: Path, port: int) -> Process:
    command = [
        fetch_conda_packages("redis-server=7.2") / "bin/redis-server",
        "--bind",
        HOST,
        "--port",
        port,
        "--save",
        "",
    ]
    return Process(command, port, directory / "redis.log")


def create_redis_exporter(directory: Path, port: int, store: Process) -> Process:
    flags = [f"-redis.addr={HOST}:{store.port}", f"-web.listen-address={HOST}:{port}", "-redis-only-metrics"]
    program = fetch_debian_package("prometheus-redis-exporter") / "bin/prometheus-redis-exporter"
    return Process([program, *flags], port, directory / "redis-exporter.log")
