"""The `files` source, on real files."""

import gzip
import os
import random
from datetime import timedelta
from io import BytesIO
from pathlib import Path

import pytest

from ruleout.ports.tools import SAMPLED_MARKER, QueryStatus
from ruleout_gateway.sources.base import log_sampler
from ruleout_gateway.sources.base.query_context import TimeWindow
from ruleout_gateway.sources.providers.files import window_search
from tests.support.fake_http_server import ALERT_TIME, fetch_data, run_live_investigation

WINDOW = TimeWindow(ALERT_TIME - timedelta(seconds=600), ALERT_TIME)
ISO_FORMAT = "{time:%Y-%m-%dT%H:%M:%S}Z INFO request {second}\n"
LINE_FORMATS = (
    ISO_FORMAT,
    "<134>{time:%b %e %H:%M:%S} edge haproxy[7]: request {second}\n",
    '10.0.0.9 - - [{time:%d/%b/%Y:%H:%M:%S} +0000] "GET /request {second}\n',
    '{{"ts":{epoch},"level":"info","msg":"request {second}"}}\n',
    '{{"log":"request {second}\\n","stream":"stdout","time":"{time:%Y-%m-%dT%H:%M:%S}.0Z"}}\n',
    "# User@Host: shop[shop] @ localhost []\n# Query_time: 1.0\nSET timestamp={epoch};\nSELECT {second}\n",
    "{time:%Y-%m-%d %H:%M:%S},000 ERROR request\n\tat shop.Cart.add(Cart.java:7)\n\tCaused by: attempt {second}\n",
)


def format_lines(seconds, line_format=ISO_FORMAT, utc_offset=timedelta()):
    times = ((second, ALERT_TIME + timedelta(seconds=second)) for second in seconds)
    return "".join(
        line_format.format(time=time + utc_offset, epoch=int(time.timestamp()), second=second) for second, time in times
    )


def write_log(path, text, modified_second=0):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(gzip.compress(text.encode(), 1) if path.suffix == ".gz" else text.encode())
    os.utime(path, (ALERT_TIME.timestamp() + modified_second,) * 2)
    return path


@pytest.fixture
def log_directory(tmp_path):
    return tmp_path / "host"


@pytest.fixture
def fetch_logs(data_directory, log_directory):
    async def fetch(*patterns, components=(), **settings):
        source = {"paths": [f"{log_directory}/{pattern}" for pattern in patterns], "timeout": 120, **settings}
        window = {"start": WINDOW.start, "end": WINDOW.end}
        return await fetch_data(data_directory, {"files": source}, "logs", components=components, **window)

    return fetch


def list_seconds(result):
    return sorted(int(message.split()[-1]) for message in result.table["message"])


@pytest.mark.parametrize("line_format", LINE_FORMATS)
async def test_only_the_window_is_read(fetch_logs, log_directory, line_format):
    write_log(log_directory / "web.log", format_lines(range(-20_000, 5000), line_format), 5000)
    result = await fetch_logs("*.log")
    assert (result.ending, list_seconds(result)) == (QueryStatus.FOUND, list(range(-600, 1)))


@pytest.mark.parametrize("seed", range(5))
def test_search_encloses_the_window_despite_disorder(seed):
    generator = random.Random(seed)
    first_second = generator.randrange(-60_000, -1000)
    seconds = [second - generator.randrange(30) for second in range(first_second, first_second + 60_000)]
    content = format_lines(seconds).encode()
    start, end = window_search.find_window_range(BytesIO(content), len(content), WINDOW)
    assert end - start < 2 * window_search.RESOLUTION_BYTES
    found_seconds = [
        int(line.split()[-1]) for line in log_sampler.read_lines(BytesIO(content), start, end).splitlines()
    ]
    assert [second for second in found_seconds if -600 <= second <= 0] == [
        second for second in seconds if -600 <= second <= 0
    ]


async def test_rotated_and_gzipped_files_are_read_once(fetch_logs, log_directory, monkeypatch):
    monkeypatch.setattr(window_search, "BLOCK_BYTES", 2**16)
    write_log(log_directory / "web.log.3.gz", "expired", -9000).write_bytes(b"\x1f\x8b")
    os.utime(log_directory / "web.log.3.gz", (0, 0))
    write_log(log_directory / "web.log.2.gz", format_lines(range(-9000, -400)), -400)
    write_log(log_directory / "web.log.1", format_lines(range(-400, -200)), -200)
    write_log(log_directory / "web.log", format_lines(range(-200, 1)))
    (log_directory / "link.log").symlink_to("web.log.1")
    for patterns in (["web.log"], ["web.log*", "**/web.log"]):
        result = await fetch_logs(*patterns)
        assert (result.problems, list_seconds(result)) == ((), list(range(-600, 1)))
        assert set(result.table["component"]) == {"web"}
    assert list_seconds(await fetch_logs("*")) == list(range(-600, 1))


async def test_components_are_named_as_in_a_directory(fetch_logs, log_directory):
    for name in ("app/api-1.log", "nginx/error.log", "db/postgresql/postgresql-15-main.log"):
        write_log(log_directory / name, format_lines([-5]))
    assert set((await fetch_logs("**")).table["component"]) == {"api-1", "nginx", "postgresql"}
    result = await fetch_logs("**/*.log", components=("api", "postgres"))
    assert set(result.table["component"]) == {"api-1", "postgresql"}


async def test_unreadable_logs_are_named(fetch_logs, log_directory, monkeypatch):
    write_log(log_directory / "web.log", format_lines([-5]))
    write_log(log_directory / "binary.log", "a\0b")
    write_log(log_directory / "private.log", format_lines([-5]))
    truncated_path = write_log(log_directory / "cart.log.gz", format_lines(range(-500, 0)))
    truncated_path.write_bytes(truncated_path.read_bytes()[:-20])
    os.utime(truncated_path, (ALERT_TIME.timestamp(),) * 2)
    os.mkfifo(log_directory / "pipe.log")
    (log_directory / "vault").mkdir()
    open_path = Path.open

    def open_unless_private(path, *arguments, **options):
        if path.name == "private.log":
            raise PermissionError(13, "Permission denied")
        return open_path(path, *arguments, **options)

    # Permission bits do not restrict root, which the tests may run as.
    monkeypatch.setattr(Path, "open", open_unless_private)
    monkeypatch.setattr(os, "access", lambda path, mode: "vault" not in str(path))
    result = await fetch_logs("**/*.log*", "missing/*.log")
    assert (result.ending, list_seconds(result)) == (QueryStatus.PARTIAL, [-5])
    for name, cause in {
        "binary.log": "neither UTF-8 text nor gzip",
        "private.log": "Permission denied",
        "vault": "Permission denied",
        "cart.log.gz": "damaged or cut short",
        "pipe.log": "not a regular file",
        "missing/*.log": "no file matches",
    }.items():
        assert any(name in problem and cause in problem for problem in result.problems), (name, result.problems)


@pytest.mark.parametrize(("zone", "hours"), [("Etc/GMT-9", 9), ("Etc/GMT+5", -5), ("Etc/GMT-9", 0)])
async def test_local_times_are_converted(fetch_logs, log_directory, zone, hours):
    line_format = "{time:%Y/%m/%d %H:%M:%S} [error] request {second}\n"
    write_log(log_directory / "web.log", format_lines(range(-900, 1), line_format, timedelta(hours=hours)))
    result = await fetch_logs("*.log", timezone=zone)
    assert (result.problems, list_seconds(result)) == ((), list(range(-600, 1)))
    assert result.table["time"].max() == ALERT_TIME


@pytest.mark.parametrize("hours", [-7, 7])
async def test_unknown_zone_is_a_blind_spot(fetch_logs, log_directory, hours):
    write_log(log_directory / "web.log", format_lines(range(-900, 1), utc_offset=timedelta(hours=hours)))
    [problem] = (await fetch_logs("*.log", timezone="UTC")).problems
    assert "web.log" in problem and "timezone" in problem


@pytest.mark.parametrize(("modified_second", "expected_count"), [(0, 200), (86_400, 0)])
async def test_log_without_timestamps(fetch_logs, log_directory, modified_second, expected_count):
    write_log(log_directory / "web.log", format_lines(range(50_000), "request {second}\n"), modified_second)
    result = await fetch_logs("*.log")
    assert list_seconds(result) == list(range(50_000 - expected_count, 50_000))
    assert "web.log has no timestamps" in result.problems[0]


async def test_large_window_is_sampled_with_its_rare_error(fetch_logs, log_directory, monkeypatch):
    monkeypatch.setattr(log_sampler, "MAX_SAMPLE_BYTES", 2**17)
    error = format_lines([-300], "{time:%Y-%m-%dT%H:%M:%S}Z ERROR disk full\n\tat shop.Cart.add(Cart.java:7)\n")
    before, after = (format_lines(sorted([*seconds] * 50)) for seconds in (range(-600, -300), range(-300, 0)))
    write_log(log_directory / "web.log", before + error + after)
    result = await fetch_logs("*.log")
    assert SAMPLED_MARKER in result.problems[0]
    assert result.table.filter(level="error")["message"].to_list() == [
        "ERROR disk full\n\tat shop.Cart.add(Cart.java:7)"
    ]
    assert 1000 < len(result.table) < 3000
    assert (result.table["time"] < ALERT_TIME - timedelta(seconds=300)).mean() == pytest.approx(0.5, abs=0.05)


async def test_investigation_finds_the_cause_in_another_log(data_directory, log_directory):
    prefix = "{time:%Y-%m-%dT%H:%M:%S}Z "
    for name, failure in {
        "web": 'ERROR Post "http://ledger:8080/entries": 500 Internal Server Error password=hunter2222',
        "ledger": "ERROR write /var/lib/ledger/wal: no space left on device",
    }.items():
        text = format_lines(range(-1800, -60, 5)) + format_lines(range(-60, 60, 2), f"{prefix}{failure}\n")
        write_log(log_directory / f"{name}.log", text, 60)
    result = await run_live_investigation(
        data_directory, {"files": {"paths": [f"{log_directory}/*.log"], "timeout": 120}}
    )
    assert (result.root_cause.component, result.root_cause.mechanism) == ("ledger", "disk_pressure")
    assert any("ledger.log from" in evidence.query for evidence in result.evidence)
    assert "hunter2222" not in result.model_dump_json()
