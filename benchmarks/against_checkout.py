"""Compare the time of `ruleout investigate`, in one process, with that of another checkout such as a release.

    python -m benchmarks.against_checkout CHECKOUT [SUITE...]

The demo incident measures a cold start. Each suite runs as one command, on a sample of its cases.
"""

import os
import subprocess
import sys
import time
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from ruleout_cli.commands.investigate import DEMO_DIRECTORY

RUN_COUNT, MAX_CASE_COUNT = 5, 25


def measure_command_seconds(checkout: Path, cases: Sequence[Path]) -> float:
    """Return the seconds that the code in `checkout` takes to investigate `cases` with an empty store."""
    source_directories = [checkout / "cli", checkout / "core", *(checkout / "services").iterdir()]
    script = "from ruleout_cli.entry import run; run()"
    command = [sys.executable, "-c", script, "investigate", "--format", "json", *map(str, cases)]
    with TemporaryDirectory() as data_directory:
        variables = {"PYTHONPATH": os.pathsep.join(map(str, source_directories)), "RULEOUT_DATA": data_directory}
        start_time = time.perf_counter()
        subprocess.run(command, env=os.environ | variables, stdout=subprocess.DEVNULL, check=True)
        return time.perf_counter() - start_time


def main(other_checkout: Path, suites: Sequence[Path]) -> None:
    cases_by_name = {"demo": [DEMO_DIRECTORY]}
    cases_by_name |= {suite.name: sorted((suite / "cases").iterdir())[:MAX_CASE_COUNT] for suite in suites}
    checkouts = (other_checkout, Path(__file__).parents[1])
    for name, cases in cases_by_name.items():
        runs = [[measure_command_seconds(checkout, cases) for checkout in checkouts] for _ in range(RUN_COUNT)]
        other_seconds, own_seconds = map(min, zip(*runs, strict=True))
        print(
            f"{name}: {other_seconds:.2f} s there, {own_seconds:.2f} s here, {own_seconds / other_seconds:.2f}x",
            flush=True,
        )


if __name__ == "__main__":
    paths = [Path(argument).resolve() for argument in sys.argv[1:] or sys.exit(__doc__)]
    main(paths[0], paths[1:])
