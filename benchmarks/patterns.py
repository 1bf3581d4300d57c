"""Compare the grouping accuracy and speed of log pattern extraction with drain3.

    python -m benchmarks.patterns DIRECTORY [--copies N] [--redraw]

DIRECTORY contains pairs of files: raw lines in `X.log`, and the labeled group of each line in `X.groups`.
"""

import argparse
import random
import re
import subprocess
import sys
import time
from collections.abc import Callable
from functools import cache
from http import HTTPStatus
from pathlib import Path
from string import digits
from tempfile import TemporaryDirectory

import polars as pl
from drain3 import TemplateMiner
from drain3.template_miner_config import TemplateMinerConfig

from ruleout_agents.features.logs.masked_lines import IndexArray
from ruleout_agents.features.logs.patterns import group_lines

COMMAND_RUN_COUNT = 3
VALUE_PATTERN = re.compile(r"(\b(?=[a-f]*[0-9])[0-9a-f]{4,}\b|[0-9]+)")
STATUSES = {str(status.value) for status in HTTPStatus}


def group_with_ruleout(lines: list[str]) -> IndexArray:
    return group_lines(lines).template_ids


def group_with_drain(lines: list[str]) -> list[int]:
    miner = TemplateMiner(config=TemplateMinerConfig())
    return [miner.add_log_message(line)["cluster_id"] for line in lines]


def compute_accuracy(groups: IndexArray | list[int], labels: list[str]) -> float:
    """Return the fraction of lines whose group contains exactly the lines of their labeled group."""
    is_exact_match = (pl.col("label").n_unique().over("group") == 1) & (pl.col("group").n_unique().over("label") == 1)
    return float(pl.DataFrame({"group": groups, "label": labels}).select(is_exact_match.mean()).item())


def resample_values(lines: list[str], labels: list[str], rng: random.Random) -> list[str]:
    """Return `lines` with random numbers and ids.

    Equal values stay equal, and values that all lines of a group share are unchanged.
    """
    rows = [VALUE_PATTERN.split(line) for line in lines]
    constants: dict[str, set[str]] = {}
    for label, row in zip(labels, rows, strict=True):
        constants.setdefault(label, set(row)).intersection_update(row)

    @cache
    def sample_replacement(value: str) -> str:
        if value in STATUSES:  # Changing a 200 to a 503 would change the event.
            return value
        return "".join(rng.choices(digits if value.isdigit() else digits + "abcdef", k=len(value)))

    for label, row in zip(labels, rows, strict=True):
        row[1::2] = [value if value in constants[label] else sample_replacement(value) for value in row[1::2]]
    return ["".join(row) for row in rows]


def measure_best_ms(run_count: int, *jobs: Callable[[], object]) -> list[float]:
    """Return each job's minimum duration in milliseconds. Jobs are interleaved, so that load affects them equally."""

    def measure_ms(job: Callable[[], object]) -> float:
        start = time.perf_counter()
        job()
        return (time.perf_counter() - start) * 1000

    return [min(times) for times in zip(*([measure_ms(job) for job in jobs] for _ in range(run_count)), strict=True)]


def measure_command_ms(lines: list[str]) -> float:
    """Return the duration of `ruleout patterns` from process start to the end of output, with parsing and redaction."""
    with TemporaryDirectory() as directory:
        log = Path(directory, "lines.log")
        log.write_text("\n".join(lines), encoding="utf-8")
        command = [str(Path(sys.executable).with_name("ruleout")), "patterns", str(log), "--format", "json"]
        return measure_best_ms(
            COMMAND_RUN_COUNT, lambda: subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        )[0]


def measure_log(log: Path, copy_count: int, redraw: bool, run_count: int) -> dict[str, str | float]:
    original_lines = log.read_text(encoding="utf-8").removesuffix("\n").split("\n")
    labels = log.with_suffix(".groups").read_text(encoding="utf-8").split()
    lines, rng = list(original_lines), random.Random(0)
    for _ in range(copy_count - 1):
        lines += resample_values(original_lines, labels, rng) if redraw else original_lines
    ruleout_ms, drain_ms = measure_best_ms(
        run_count, lambda: group_with_ruleout(lines), lambda: group_with_drain(lines)
    )
    return {
        "system": log.stem,
        "lines": len(lines),
        "accuracy": compute_accuracy(group_with_ruleout(lines), labels * copy_count),
        "drain3 accuracy": compute_accuracy(group_with_drain(lines), labels * copy_count),
        "ms": ruleout_ms,
        "drain3 ms": drain_ms,
        "command ms": measure_command_ms(lines),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path)
    parser.add_argument("--copies", type=int, default=1, help="repeat each file this many times")
    parser.add_argument("--redraw", action="store_true", help="give each further copy its own numbers and ids")
    parser.add_argument("--runs", type=int, help="keep the best of this many timings; by default, 30 of one copy")
    options = parser.parse_args()
    logs = sorted(options.directory.glob("*.log"))
    if not logs:
        parser.error(f"{options.directory} contains no .log file")
    run_count = options.runs or max(3, 30 // options.copies)
    rows = pl.DataFrame([measure_log(log, options.copies, options.redraw, run_count) for log in logs])
    rows = pl.concat([rows, rows.mean().with_columns(system=pl.lit("mean"))], how="vertical_relaxed")
    with pl.Config(
        tbl_rows=-1,
        tbl_width_chars=120,
        float_precision=3,
        tbl_hide_column_data_types=True,
        tbl_hide_dataframe_shape=True,
    ):
        print(rows.with_columns(pl.col("lines").cast(int), speedup=pl.col("drain3 ms") / pl.col("ms")))


if __name__ == "__main__":
    main()
