"""Measure the latency of every feature through every interface, in one process and in a cluster.

    python -m benchmarks.interfaces [DIRECTORY...]

The defaults are the demo incident and a synthetic one of 300 components. Live investigations read the directory's
metrics from a real Prometheus.
"""

import statistics
import sys
import time
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

import grpc

from benchmarks.clients import FILES, STEER, Clients
from benchmarks.live_incident import LiveIncident, start_live_incident
from benchmarks.scale import write_incident
from lab.deployment import Process, create_api_client, create_ruleout_server, run_deployment, run_processes
from lab.programs import HOST, find_free_ports
from ruleout_cli.commands.investigate import DEMO_DIRECTORY

ROUND_COUNT = 3
LARGE_COMPONENT_COUNT = 300


def measure_median_ms(call: Callable[[str], object], get_investigation: Callable[[], str]) -> float:
    """Return the median duration of `call` in milliseconds, excluding one warm-up call."""
    durations = []
    for _ in range(ROUND_COUNT + 1):
        investigation = get_investigation()
        start_time = time.perf_counter()
        call(investigation)
        durations.append(1000 * (time.perf_counter() - start_time))
    return statistics.median(durations[1:])


def measure_interfaces(title: str, server: Process, incident: LiveIncident) -> None:
    address = f"{HOST}:{server.environment['RULEOUT_API__GRPC_PORT']}"
    with create_api_client(server) as api, grpc.insecure_channel(address, [("grpc.enable_http_proxy", 0)]) as channel:
        clients = Clients(api, channel, incident)
        columns = {
            "command": clients.build_cli_features(server.environment),
            "as client": clients.build_cli_features({**server.environment, "RULEOUT_URL": str(api.base_url)}),
            "REST": clients.build_rest_features(),
            "gRPC": clients.build_grpc_client_features(),
            "MCP": clients.build_mcp_features(),
            "page": clients.build_web_features(),
        }

        def create_investigation() -> str:
            return str(columns["REST"][FILES](""))

        shared_investigation = create_investigation()
        print(f"\n{title + ', ms':44}" + "".join(f"{name:>11}" for name in columns))
        for feature in columns["command"]:
            get_investigation = create_investigation if feature == STEER else lambda: shared_investigation
            cells = (
                f"{measure_median_ms(features[feature], get_investigation):11.0f}" if feature in features else " " * 11
                for features in columns.values()
            )
            print(f"{feature:44}" + "".join(cells), flush=True)


def measure_both_deployments(directory: Path) -> None:
    with start_live_incident(directory) as incident:
        variables = incident.variables | {"RULEOUT_API__GRPC_PORT": str(find_free_ports(1)[0])}
        with (
            TemporaryDirectory() as work_directory,
            run_processes(server := create_ruleout_server(Path(work_directory), "", variables)),
        ):
            measure_interfaces(f"{directory.name}, one process", server, incident)
        with (
            TemporaryDirectory() as work_directory,
            run_deployment(Path(work_directory), settings=lambda role: variables) as processes,
        ):
            measure_interfaces(f"{directory.name}, cluster", processes["api"], incident)


def main(directories: list[Path]) -> None:
    with TemporaryDirectory() as temp_directory:
        if not directories:
            directories = [DEMO_DIRECTORY, Path(temp_directory, f"{LARGE_COMPONENT_COUNT}-components")]
            directories[1].mkdir()
            write_incident(directories[1], LARGE_COMPONENT_COUNT)
        for directory in directories:
            measure_both_deployments(directory)


if __name__ == "__main__":
    main([Path(argument).resolve() for argument in sys.argv[1:]])
