"""Time each user action until the investigation is idle again: `python -m benchmarks.steering [DIRECTORY]`."""

import argparse
import asyncio
from collections import defaultdict
from collections.abc import Awaitable
from datetime import datetime, timedelta
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from time import perf_counter, process_time

from ruleout.config.settings import Settings
from ruleout.model.incident import Mode
from ruleout.model.role import Role
from ruleout.model.user_actions import ConfirmAspect, Resume, SupplyData, UserAction, VerdictAspect
from ruleout.model.verdict import Result
from ruleout_cli.bootstrap.lifecycle import run_in_process
from ruleout_cli.client.local import LocalClient
from ruleout_cli.commands.investigate import DEMO_DIRECTORY
from ruleout_gateway.auth.principals import Principal

RUN_COUNT = 9
PASTED_LINE_COUNTS = (200, 40_000)
PRINCIPAL = Principal("benchmark", Role.RESPONDER)


def generate_log_lines(count: int, end_time: datetime) -> str:
    times = (end_time - timedelta(seconds=600 * index / count) for index in range(count, 0, -1))
    return "".join(
        f"{time:%Y-%m-%dT%H:%M:%S.%fZ} INFO handled request {index} in {index % 9} ms\n"
        for index, time in enumerate(times)
    )


async def measure_actions(directory: Path, settings: Settings) -> dict[str, list[tuple[float, float]]]:
    timings: dict[str, list[tuple[float, float]]] = defaultdict(list)

    async def record_timing(name: str, operation: Awaitable[Result]) -> Result:
        wall, cpu = perf_counter(), process_time()
        result = await operation
        timings[name].append((perf_counter() - wall, process_time() - cpu))
        return result

    async with run_in_process(settings) as ruleout:
        steering = ruleout.application.steering

        async def apply_action(result: Result, action: UserAction) -> Result:
            await steering.submit_action(PRINCIPAL, result.id, action)
            return await steering.wait_until_idle(PRINCIPAL, result.id)

        for _ in range(RUN_COUNT):
            await record_timing("auto, to the verdict", LocalClient(ruleout).investigate_path(directory))
            result = await record_timing(
                "guided, to the choice", LocalClient(ruleout).investigate_path(directory, mode=Mode.GUIDED)
            )
            await record_timing("proceed", apply_action(result, Resume()))
            await record_timing("confirm", apply_action(result, ConfirmAspect(aspect=VerdictAspect.WHAT)))
            for count in PASTED_LINE_COUNTS:
                text = generate_log_lines(count, result.incident.started_at or result.created_at)
                await record_timing(
                    f"supply {count:,} log lines", apply_action(result, SupplyData(text=text, component="pasted"))
                )
    return timings


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path, nargs="?", default=DEMO_DIRECTORY)
    with TemporaryDirectory() as data_directory:
        timings = asyncio.run(measure_actions(parser.parse_args().directory, Settings(data=Path(data_directory))))
    for name, runs in timings.items():
        wall, cpu = (median(samples) * 1000 for samples in zip(*runs, strict=True))
        print(f"{name:28} {wall:7.0f} ms {cpu:7.0f} ms of CPU")


if __name__ == "__main__":
    main()
