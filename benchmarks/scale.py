"""Measure the time and memory of `ruleout investigate` on synthetic incidents of 100 and 1,000 components.

python -m benchmarks.scale
"""

import json
import os
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from datetime import UTC, datetime
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl

METRICS = ("cpu", "memory_bytes", "latency_p50", "latency_p99", "errors", "requests_total", "open_sockets")
SAMPLES_PER_SERIES, LINES_PER_COMPONENT, SPANS_PER_TRACE = 1000, 1000, 8
"""Each component has about as many spans as log lines."""
START_SECONDS, DURATION_SECONDS, ONSET_SECONDS = 1_773_000_000, 5000, 4200
FAN_OUT = 6
FAULTY_INDEX = 50


def to_timestamps(seconds: np.ndarray) -> pl.Series:
    return pl.Series(((START_SECONDS + seconds) * 1e6).astype(np.int64)).cast(pl.Datetime("us", "UTC"))


def write_incident(directory: Path, component_count: int) -> None:
    """Write an incident whose components form a tree. One has CPU saturation, which slows its ancestors."""
    rng = np.random.default_rng(component_count)
    names = pl.Series([f"service-{number:04}" for number in range(component_count)])
    parents = np.maximum(np.arange(component_count) - 1, 0) // FAN_OUT
    is_slow = np.isin(
        np.arange(component_count), [FAULTY_INDEX, parents[FAULTY_INDEX], parents[parents[FAULTY_INDEX]], 0]
    )

    seconds = np.linspace(0, DURATION_SECONDS, SAMPLES_PER_SERIES, endpoint=False)
    values = rng.lognormal(3, 0.1, (component_count, len(METRICS), SAMPLES_PER_SERIES))
    values[FAULTY_INDEX, 0] *= np.where(seconds >= ONSET_SECONDS, 8, 1)
    values[is_slow, 2:4] += 400 * (seconds >= ONSET_SECONDS)
    values[:, 5] = values[:, 5].cumsum(1)
    component, metric, sample = (indexes.ravel() for indexes in np.indices(values.shape))
    columns = {"component": names.gather(component), "metric": pl.Series(METRICS).gather(metric)}
    pl.DataFrame({"time": to_timestamps(seconds[sample]), **columns, "value": values.ravel()}).write_parquet(
        directory / "metrics.parquet"
    )

    line_count = component_count * LINES_PER_COMPONENT
    numbers = pl.Series(rng.integers(0, 10**6, line_count))
    verbs = pl.Series(["served order", "cache miss for key", "wrote row", "user signed in:"]).gather(numbers % 4)
    logs = pl.DataFrame(
        {
            "time": to_timestamps(np.sort(rng.uniform(0, DURATION_SECONDS, line_count))),
            "component": names.gather(numbers % component_count),
        }
    )
    message = pl.format("INFO {} {} in {} ms", verbs, numbers, numbers % 97)
    logs.with_columns(message=message, trace_id=pl.format("t{}", pl.int_range(line_count) // 3)).write_parquet(
        directory / "logs.parquet"
    )

    # Each trace descends from the root to one component, with a client span before each hop.
    trace_count = line_count // SPANS_PER_TRACE
    path = [rng.integers(FAN_OUT * (FAN_OUT + 1) + 1, component_count, trace_count)]
    for _ in range(SPANS_PER_TRACE // 2):
        path.insert(0, parents[path[0]])
    owners = np.stack([path[(depth + 1) // 2] for depth in range(SPANS_PER_TRACE)], axis=1)
    start_times = rng.uniform(0, DURATION_SECONDS, (trace_count, 1))
    self_times = rng.lognormal(1, 0.2, owners.shape) + 400 * (
        (owners == FAULTY_INDEX) & (start_times >= ONSET_SECONDS) & (np.arange(SPANS_PER_TRACE) % 2 == 1)
    )
    row = pl.int_range(owners.size)
    spans = {
        "time": to_timestamps((start_times + np.arange(SPANS_PER_TRACE) / 1000).ravel()),
        "component": names.gather(owners.ravel()),
        "duration_ms": self_times[:, ::-1].cumsum(1)[:, ::-1].ravel(),
    }
    pl.DataFrame(spans).with_columns(
        operation=pl.when(row % 2 == 1).then(pl.lit("handle")).otherwise(pl.lit("forward")),
        trace_id=pl.format("t{}", row // SPANS_PER_TRACE),
        span_id=pl.format("s{}", row),
        parent_id=pl.when(row % SPANS_PER_TRACE > 0).then(pl.format("s{}", row - 1)),
        error=False,
    ).write_parquet(directory / "spans.parquet")

    alert_time = datetime.fromtimestamp(START_SECONDS + ONSET_SECONDS + 60, UTC)
    (directory / "incident.json").write_text(json.dumps({"service": names[0], "started_at": alert_time.isoformat()}))


def measure_investigation(component_count: int) -> float:
    with TemporaryDirectory() as directory, TemporaryDirectory() as data_directory:
        # Write in a separate process, because a child's peak memory starts at its parent's.
        with ProcessPoolExecutor(1, get_context("spawn")) as writer:
            writer.submit(write_incident, Path(directory), component_count).result()
        command = [str(Path(sys.executable).with_name("ruleout")), "investigate", directory, "--format", "json"]
        start_time = time.perf_counter()
        with subprocess.Popen(
            command, env=os.environ | {"RULEOUT_DATA": data_directory}, stdout=subprocess.PIPE
        ) as process:
            assert process.stdout
            cause = json.load(process.stdout)["root_cause"]
            usage = os.wait4(process.pid, 0)[2]
        seconds = time.perf_counter() - start_time
    is_correct = bool(cause) and (cause["component"], cause["mechanism"]) == (
        f"service-{FAULTY_INDEX:04}",
        "cpu_saturation",
    )
    print(
        f"{component_count:5} components: {seconds:5.1f} s, {usage.ru_maxrss / 2**20:.2f} GB, cause found: {is_correct}"
    )
    return seconds


if __name__ == "__main__":
    small_seconds, large_seconds = measure_investigation(100), measure_investigation(1000)
    print(f"ten times the data takes {large_seconds / small_seconds:.1f} times as long")
