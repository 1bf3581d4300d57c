"""Measure the CLI's run time in a new process with an empty data directory.

python -m benchmarks.startup
"""

import os
import subprocess
import sys
import time
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

REPEAT_COUNT = 7


def measure_seconds(*arguments: str) -> float:
    with TemporaryDirectory() as data_directory:
        command = [str(Path(sys.executable).with_name("ruleout")), *arguments]
        environment = os.environ | {"RULEOUT_DATA": data_directory}
        start_time = time.perf_counter()
        subprocess.run(command, env=environment, check=True, stdout=subprocess.DEVNULL)
        return time.perf_counter() - start_time


if __name__ == "__main__":
    for argument in ("--help", "list", "demo"):
        print(f"ruleout {argument:8}{median(measure_seconds(argument) for _ in range(REPEAT_COUNT)):.2f} s")
