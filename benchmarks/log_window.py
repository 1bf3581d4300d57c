"""Measure how long the `files` source takes for a ten-minute window of one large access log.

python -m benchmarks.log_window [--gigabytes 5] [--hours 24]

The log is written to a temporary directory and deleted afterwards. It is evicted from the page cache before each read.
"""

import argparse
import asyncio
import os
import random
import shutil
import sys
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

from ruleout.config.settings import Settings
from ruleout.model.incident import DataKind, Incident, Scope
from ruleout.ports.tools import Query
from ruleout_cli.bootstrap.lifecycle import run_in_process

WINDOW = timedelta(minutes=10)
WINDOW_POSITIONS = (0.5, 0.1, 0.3, 0.7, 1.0)
"""Where each window ends, as a fraction of the log's duration."""
FREE_SPACE_FACTOR = 1.5


def write_log(path: Path, size: int, start: datetime, duration: timedelta) -> None:
    """Write at least `size` bytes of HAProxy's log to `path`, evenly spread over `duration`."""
    generator, second_count = random.Random(0), int(duration.total_seconds())
    template = b""
    while len(template) * second_count < size:
        milliseconds, status = generator.randrange(2, 90), 500 if generator.random() < 0.01 else 200
        template += (
            f"SYSLOG_TIME____ edge haproxy[7]: 10.0.0.{generator.randrange(255)}:{generator.randrange(30000, 60000)} "
            f"[ACCEPT_TIME_________.074] web api/api-{generator.randint(1, 4)} 0/0/0/{milliseconds}/{milliseconds} "
            f'{status} 155 - - ---- 9/8/7/2/0 0/0 "GET /products/{generator.randrange(9999)} HTTP/1.1"\n'
        ).encode()
    with path.open("wb") as file:
        for line_time in (start + timedelta(seconds=second) for second in range(second_count)):
            lines = template.replace(b"SYSLOG_TIME____", f"{line_time:%b %e %H:%M:%S}".encode())
            file.write(lines.replace(b"ACCEPT_TIME_________", f"{line_time:%d/%b/%Y:%H:%M:%S}".encode()))
        file.flush()
        os.fsync(file.fileno())


def evict_from_page_cache(path: Path) -> None:
    with path.open("rb") as file:
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


async def measure_windows(path: Path, start: datetime, duration: timedelta) -> None:
    settings = Settings(data=path.parent / "data", sources={"files": {"paths": [str(path)]}})
    async with run_in_process(settings) as ruleout:
        for position in WINDOW_POSITIONS:
            end = start + position * duration
            scope = Scope(incident=Incident(service="haproxy", started_at=end))
            evict_from_page_cache(path)
            start_time, start_cpu_time = time.perf_counter(), time.process_time()
            result = await ruleout.gateway.fetch(Query(scope=scope, kind=DataKind.LOGS, start=end - WINDOW, end=end))
            seconds, cpu_seconds = time.perf_counter() - start_time, time.process_time() - start_cpu_time
            print(f"at {position:4.0%}: {seconds:.2f} s, {cpu_seconds:.2f} s of CPU, {len(result.table):,} records")
        print(*result.problems, sep="\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gigabytes", type=float, default=5)
    parser.add_argument("--hours", type=float, default=24, help="the time that the log covers")
    arguments = parser.parse_args()
    size, duration = int(arguments.gigabytes * 1e9), timedelta(hours=arguments.hours)
    with TemporaryDirectory() as directory:
        if shutil.disk_usage(directory).free < FREE_SPACE_FACTOR * size:
            sys.exit(f"{directory} needs {FREE_SPACE_FACTOR * size / 1e9:.1f} GB of free space; set TMPDIR")
        path, start = Path(directory) / "haproxy.log", datetime.now(UTC) - duration
        write_log(path, size, start, duration)
        print(
            f"{path.stat().st_size / 1e9:.2f} GB, {path.stat().st_size * (WINDOW / duration) / 1e6:.0f} MB per window"
        )
        asyncio.run(measure_windows(path, start, duration))


if __name__ == "__main__":
    main()
