"""Compare the CPU time of reading logs with that of another checkout, and check that redaction takes linear time.

    python -m benchmarks.redaction DIRECTORY --baseline CHECKOUT [--baseline-reader MODULE] [--copies N]

DIRECTORY contains `*.log` files. A generated JSON log of a web shop is read as well.
"""

import argparse
import json
import os
import random
import subprocess
import sys
import time
import uuid
from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl

from ruleout.redaction import redact
from ruleout.redaction.columns import redact_column
from ruleout.redaction.rules import list_hints

READER_MODULE = "ruleout_gateway.formats.incident_reader"
JSON_LINE_COUNT = 2000
RUN_COUNT = 7
SHORT_LINE_LENGTH = 4000
LENGTH_FACTOR = 8
FILLERS = ("", "a", "1", " ", "=", '"', "\\", "'", "a.", "1-", "_A", ":", "=a ", "='", ":{", "@")
ADVERSARIAL_UNITS = (
    *("select a from b where c='", "SELECT 1;", "://a:", "a@b.", "+1 ", "4111 ", "DE89 ", "A_TOKEN_B=", "cookie:{"),
    *("?key=a-", "name: a_token ", "digest username=", "key (a)=(", "AUTH a ", "-----BEGIN PRIVATE KEY-----"),
)
READER_PROGRAM = """
import importlib, pathlib, sys, time
read_incident = importlib.import_module(sys.argv[1]).read_incident
for line in sys.stdin:
    start = time.process_time()
    read_incident(pathlib.Path(line.strip()))
    print(time.process_time() - start, flush=True)
"""


def generate_json_log(line_count: int) -> str:
    """Return JSON lines, of which 30% have a session id, 10% an e-mail address, 2% SQL and 1% a card number."""
    rng = random.Random(0)
    lines = []
    for index in range(line_count):
        record = {
            "time": f"2026-01-15T10:{index // 60 % 60:02}:{index % 60:02}.{rng.randrange(1000):03}Z",
            "level": rng.choice(["info"] * 9 + ["error"]),
            "message": "request complete",
            "path": f"/product/{rng.randrange(10**6)}",
            "status_code": rng.choice([200, 200, 200, 503]),
            "duration_ms": rng.random() * 100,
            "trace_id": f"{rng.getrandbits(128):032x}",
        }
        optional_fields = (
            (0.3, "session", str(uuid.UUID(int=rng.getrandbits(128)))),
            (0.1, "customer", f"user{rng.randrange(10**6)}@example.com"),
            (0.02, "statement", f"SELECT id FROM orders WHERE name = 'name {index}'"),
            (0.01, "payment", "4111111111111111"),
        )
        record |= {name: value for share, name, value in optional_fields if rng.random() < share}
        lines.append(json.dumps(record) + "\n")
    return "".join(lines)


def start_reader(checkout: Path, module: str) -> subprocess.Popen[str]:
    """Start a process that reads each path on its standard input with the code in `checkout`."""
    source_roots = [checkout / "core", *checkout.glob("services/*")]
    return subprocess.Popen(
        [sys.executable, "-c", READER_PROGRAM, module],
        env=os.environ | {"PYTHONPATH": os.pathsep.join(map(str, source_roots))},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    )


def measure_read_ms(reader: subprocess.Popen[str], log: Path) -> float:
    assert reader.stdin
    assert reader.stdout
    print(log, file=reader.stdin, flush=True)
    return float(reader.stdout.readline()) * 1000


def compare_reading(directory: Path, baseline: Path, baseline_module: str, copy_count: int) -> None:
    texts = {log.stem: (log.read_text().rstrip() + "\n") * copy_count for log in sorted(directory.glob("*.log"))}
    texts["JSON"] = generate_json_log(JSON_LINE_COUNT * copy_count)
    with (
        TemporaryDirectory() as temporary_directory,
        start_reader(baseline, baseline_module) as baseline_reader,
        start_reader(Path(__file__).parent.parent, READER_MODULE) as reader,
    ):
        for name, text in texts.items():
            log = Path(temporary_directory, f"{name}.log")
            log.write_text(text)
            # Runs are interleaved, so that load affects both readers equally.
            runs = [(measure_read_ms(baseline_reader, log), measure_read_ms(reader, log)) for _ in range(RUN_COUNT)]
            baseline_ms, current_ms = map(min, zip(*runs, strict=True))
            print(f"{name:10} {baseline_ms:7.1f} ms -> {current_ms:7.1f} ms  {current_ms / baseline_ms - 1:+.0%}")


def measure_cpu_ms(job: Callable[[], object]) -> float:
    start = time.process_time()
    job()
    return (time.process_time() - start) * 1000


def report_scaling() -> None:
    """Print the slowest lines that repeat a hint or a partial match, and how their time grows with their length."""
    shapes = [(hint, filler) for hint in (*list_hints(), *ADVERSARIAL_UNITS) for filler in FILLERS[1:]]
    shapes += [("", hint + filler) for hint in (*list_hints(), *ADVERSARIAL_UNITS) for filler in FILLERS[:5]]
    engines: dict[str, Callable[[str], object]] = {
        "string": redact,
        "column": lambda line: redact_column(pl.Series([line])),
    }

    def measure_line_ms(engine: str, length: int, shape: tuple[str, str]) -> float:
        head, unit = shape
        line = head + unit * (length // len(unit))
        return min(measure_cpu_ms(partial(engines[engine], line)) for _ in range(2))

    slowest_shapes = sorted(shapes, key=partial(measure_line_ms, "string", SHORT_LINE_LENGTH))[-12:]
    for engine in engines:
        for shape in slowest_shapes:
            short_ms = measure_line_ms(engine, SHORT_LINE_LENGTH, shape)
            long_ms = measure_line_ms(engine, SHORT_LINE_LENGTH * LENGTH_FACTOR, shape)
            print(f"{engine} {shape!s:45} {short_ms:6.1f} ms, x{long_ms / short_ms:.1f} at {LENGTH_FACTOR}x the length")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("directory", type=Path)
    parser.add_argument("--baseline", type=Path, required=True, help="the checkout to compare with")
    parser.add_argument("--baseline-reader", default=READER_MODULE, help="its module that defines read_incident")
    parser.add_argument("--copies", type=int, default=25, help="repeat each file this many times")
    parser.add_argument("--no-scaling", action="store_true", help="skip the check for linear time")
    options = parser.parse_args()
    compare_reading(options.directory, options.baseline, options.baseline_reader, options.copies)
    if not options.no_scaling:
        report_scaling()


if __name__ == "__main__":
    main()
