"""Compare a full investigation with BARO's ranking step, case by case in one process.

python -m benchmarks.against_baro SUITE...

Ruleout is timed from the input path to the stored verdict. BARO receives a prepared table and only ranks it.
"""

import asyncio
import sys
import time
import warnings
from collections.abc import Sequence
from pathlib import Path
from statistics import fmean, median
from tempfile import TemporaryDirectory
from typing import Any

import polars as pl
from baro.root_cause_analysis import robust_scorer
from pandas import DataFrame

from ruleout.config.settings import Settings
from ruleout.model.incident import DataKind
from ruleout_cli.bootstrap.container import Container
from ruleout_cli.bootstrap.lifecycle import run_in_process
from ruleout_cli.client.local import LocalClient
from ruleout_cli.evaluation.suites import Suite, read_suite
from ruleout_gateway.formats.incident_reader import read_incident

REPEAT_COUNT = 3


def build_baro_table(path: Path) -> tuple[Any, float | None]:
    incident_data = read_incident(path)
    long_table = incident_data.tables[DataKind.METRICS].select(
        pl.col("time").dt.epoch("s"), "value", series=pl.format("{}|{}", "component", "metric")
    )
    wide_table = long_table.pivot("series", index="time", values="value", aggregate_function="mean").sort("time")
    return DataFrame(wide_table.to_dict(as_series=False)).ffill().fillna(0), incident_data.incident.alert_time


async def compare_suite(ruleout: Container, suite: Suite) -> None:
    ruleout_seconds, baro_seconds, ruleout_hits, baro_hits = [], [], [], []
    for label, path in suite.cases:
        table, alert_time = build_baro_table(path)
        durations = []
        for _ in range(REPEAT_COUNT):
            start_time = time.perf_counter()
            result = await LocalClient(ruleout).investigate_path(path)
            baro_start_time = time.perf_counter()
            ranks = robust_scorer(table, inject_time=alert_time)["ranks"]
            durations.append((baro_start_time - start_time, time.perf_counter() - baro_start_time))
        ruleout_seconds.append(min(seconds for seconds, _ in durations))
        baro_seconds.append(min(seconds for _, seconds in durations))
        ruleout_hits.append(bool(result.suspects) and result.suspects[0].component == label.component)
        baro_hits.append(bool(ranks) and ranks[0].rpartition("|")[0] == label.component)
    print(
        f"{suite.name:20} Ruleout {1000 * median(ruleout_seconds):6.1f} ms, top-1 {fmean(ruleout_hits):.2f}"
        f" | BARO {1000 * median(baro_seconds):6.1f} ms, "
        f"top-1 {fmean(baro_hits):.2f} | {sum(baro_seconds) / sum(ruleout_seconds):.1f}x",
        flush=True,
    )


async def main(directories: Sequence[str]) -> None:
    warnings.simplefilter("ignore")  # BARO's calls to pandas and scikit-learn warn once per series.
    with TemporaryDirectory() as temp_directory:
        async with run_in_process(Settings(data=Path(temp_directory))) as ruleout:
            for directory in directories:
                await compare_suite(ruleout, read_suite(Path(directory)))


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1:] or sys.exit(__doc__)))
