"""Compare the agents' CPU time with a process per pool against that of one agents process.

    python -m benchmarks.pools [DIRECTORY...]

Investigations run concurrently, as in `sizing`. The time includes what the processes spend while idle.
"""

import sys
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.sizing import CONCURRENCY, ROLES_PER_POOL, sum_by_role
from lab.deployment import ROLES, Process, create_api_client, run_deployment, upload_incident
from ruleout_cli.commands.investigate import DEMO_DIRECTORY

WARM_UP_COUNT, BATCH_COUNT, BATCH_SIZE = 6, 2, 12


def measure_agent_seconds(processes: Mapping[str, Process], directory: Path, investigation_count: int) -> float:
    """Return the CPU seconds that the agents spend on `investigation_count` uploads of `directory`."""

    def get_cpu_seconds() -> float:
        return sum_by_role(processes, lambda process: sum(process.cpu_times()[:2]))["agents"]

    initial_seconds = get_cpu_seconds()
    with create_api_client(processes["api"]) as api, ThreadPoolExecutor(CONCURRENCY) as executor:

        def run_investigation(_: int) -> None:
            api.get(f"/v1/investigations/{upload_incident(api, directory)}/events").raise_for_status()

        list(executor.map(run_investigation, range(investigation_count)))
    return get_cpu_seconds() - initial_seconds


def main(directories: list[Path]) -> None:
    with (
        TemporaryDirectory() as role_directory,
        TemporaryDirectory() as pool_directory,
        run_deployment(Path(role_directory), ROLES) as per_role,
        run_deployment(Path(pool_directory), ROLES_PER_POOL) as per_pool,
    ):
        layouts = (per_role, per_pool)
        for directory in directories:
            for processes in layouts:
                measure_agent_seconds(processes, directory, WARM_UP_COUNT)
            # Batches alternate, so that a change in the machine's load affects both layouts.
            batches = [
                [measure_agent_seconds(processes, directory, BATCH_SIZE) for processes in layouts]
                for _ in range(BATCH_COUNT)
            ]
            role_ms, pool_ms = (
                1000 * sum(seconds) / BATCH_COUNT / BATCH_SIZE for seconds in zip(*batches, strict=True)
            )
            print(
                f"{directory}: one agents process {role_ms:.0f} ms, "
                f"a process per pool {pool_ms:.0f} ms, {pool_ms / role_ms:.2f}x",
                flush=True,
            )


if __name__ == "__main__":
    main([Path(argument) for argument in sys.argv[1:]] or [DEMO_DIRECTORY])
