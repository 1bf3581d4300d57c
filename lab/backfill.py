"""Runs a real Prometheus with backfilled series."""

import json
import re
import subprocess
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path

from lab.programs import HOST, fetch_debian_package, find_free_ports, run_server, send_request

Series = tuple[str, Mapping[str, str], Iterable[tuple[float, float]]]
"""A metric name, labels, and (time in seconds, value) samples."""


@contextmanager
def run_backfilled_prometheus(
    series: Iterable[Series], directory: Path, rules: Sequence[dict[str, str]] = ()
) -> Iterator[str]:
    """Backfill `series` into `directory`, start Prometheus on it with `rules`, and yield its URL."""
    bin_directory, (port,) = fetch_debian_package("prometheus") / "bin", find_free_ports(1)
    with (directory / "history").open("w") as history:
        for name, labels, samples in sorted(series, key=lambda entry: entry[0]):
            label_text = ",".join(f"{key}={json.dumps(value, ensure_ascii=False)}" for key, value in labels.items())
            history.writelines(f"{name}{{{label_text}}} {value} {time:.3f}\n" for time, value in samples)
        history.write("# EOF\n")
    (directory / "rules.yml").write_text(json.dumps({"groups": [{"name": "backfill", "rules": rules}]}))
    (directory / "prometheus.yml").write_text("rule_files: [rules.yml]")
    backfill = ["tsdb", "create-blocks-from", "openmetrics", "--max-block-duration=1000h", "history", "tsdb"]
    subprocess.run([bin_directory / "promtool", *backfill], cwd=directory, check=True, capture_output=True)
    flags = ["--config.file=prometheus.yml", "--storage.tsdb.path=tsdb", "--storage.tsdb.retention.time=50y"]
    url = f"http://{HOST}:{port}"
    command: list[str | Path] = [bin_directory / "prometheus", *flags, f"--web.listen-address={HOST}:{port}"]
    with run_server(command, directory / "log", lambda: send_request(f"{url}/-/ready"), cwd=directory):
        yield url


def convert_to_gauges(rows: Iterable[tuple[datetime, str, str, float, str | None]]) -> list[Series]:
    """Convert metric `rows` of (time, component, metric, value, instance) to gauge series."""
    samples: dict[tuple[str, str, str], dict[float, float]] = {}
    for time, component, metric, value, instance in sorted(rows, key=lambda row: row[0]):
        samples.setdefault((metric, component, instance or ""), {})[round(time.timestamp(), 3)] = value
    return [
        (re.sub(r"[^A-Za-z0-9_]", "_", metric), {"service": component, "instance": instance}, points.items())
        for (metric, component, instance), points in samples.items()
    ]
