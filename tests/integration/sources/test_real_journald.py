"""The `journald` source, with the real `journalctl` on journal files that `systemd-journal-remote` writes."""

import os
import struct
import subprocess
from datetime import timedelta

import pytest

from lab.programs import fetch_debian_package
from ruleout.ports.tools import SAMPLED_MARKER, QueryStatus
from ruleout_gateway.sources.providers import journald
from tests.support.fake_http_server import ALERT_TIME, fetch_data

API = {"_SYSTEMD_UNIT": "api.service", "_PID": "70", "PRIORITY": "6"}
ENTRIES = [
    (-9000, API | {"MESSAGE": "before the window"}),
    *((second, API | {"MESSAGE": f"INFO request {second}"}) for second in range(-900, -100)),
    (-30, API | {"MESSAGE": "\x1b[31mERROR\x1b[0m cart failed"}),
    (-30, API | {"MESSAGE": "\tat shop.Cart.add(Cart.java:7)"}),
    (-20, {"_SYSTEMD_UNIT": "init.scope", "_PID": "1", "UNIT": "api.service", "PRIORITY": "4", "MESSAGE": "exited"}),
    (-10, {"SYSLOG_IDENTIFIER": "kernel", "PRIORITY": "3", "MESSAGE": "Out of memory: Killed process 70"}),
    *((second, API | {"MESSAGE": f"INFO request {second}"}) for second in range(-9, 0)),
    (0, {"_SYSTEMD_UNIT": "docker.service", "CONTAINER_NAME": "cache", "MESSAGE": "x" * 5000}),
    (9000, API | {"MESSAGE": "after the window"}),
]


def format_export_entry(second, fields):
    """Return one entry in the Journal Export Format."""
    microseconds = round((ALERT_TIME + timedelta(seconds=second)).timestamp() * 1e6)
    header = (
        f"__REALTIME_TIMESTAMP={microseconds}\n__MONOTONIC_TIMESTAMP={(second + 10_000) * 10**6}\n_BOOT_ID={'a' * 32}\n"
    )
    values = (
        f"{name}\n".encode() + struct.pack("<Q", len(value)) + f"{value}\n".encode() for name, value in fields.items()
    )
    return header.encode() + b"".join(values) + b"\n"


@pytest.fixture(scope="module")
def journal_directory(tmp_path_factory):
    """Return a directory with the journal files of `ENTRIES`. Put Debian's `journalctl` first on the PATH."""
    roots = [
        fetch_debian_package(name).parent
        for name in ("systemd", "libsystemd-shared", "systemd-journal-remote", "libmicrohttpd12")
    ]
    library_directories = {path.parent for root in roots for path in root.rglob("lib*.so*")}
    [journalctl], [writer] = (
        [path for path in root.rglob(name) if path.parent.name in ("bin", "systemd")]
        for root, name in ((roots[0], "journalctl"), (roots[2], "systemd-journal-remote"))
    )
    directory = tmp_path_factory.mktemp("journal")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("LD_LIBRARY_PATH", os.pathsep.join(map(str, library_directories)))
        patch.setenv("PATH", str(journalctl.parent), prepend=os.pathsep)
        for name, entries in {"rotated": ENTRIES[:400], "current": ENTRIES[400:]}.items():
            export = b"".join(format_export_entry(*entry) for entry in entries)
            command = [writer, f"--output={directory}/{name}.journal", "-"]
            subprocess.run(command, input=export, check=True, capture_output=True)
        yield directory


@pytest.fixture
def fetch_journal(tmp_path, journal_directory):
    async def fetch(kind="logs", **settings):
        return await fetch_data(
            tmp_path, {"journald": {"directory": journal_directory, "timeout": 120, **settings}}, kind
        )

    return fetch


async def test_window_is_read_by_unit(fetch_journal):
    result = await fetch_journal()
    assert (result.ending, result.problems) == (QueryStatus.FOUND, ())
    is_request = result.table["message"].str.starts_with("INFO request")
    assert is_request.sum() == 809
    assert sorted(result.table.filter(~is_request).select("component", "level", "message").rows()) == [
        ("api", "error", "ERROR cart failed\n\tat shop.Cart.add(Cart.java:7)"),
        ("api", "warning", "exited"),
        ("cache", None, "x" * 5000),
        ("kernel", "error", "Out of memory: Killed process 70"),
    ]


async def test_units_restrict_the_journal(fetch_journal):
    assert set((await fetch_journal(units=["ap*"])).table["component"]) == {"api"}


async def test_unit_implies_the_platform(fetch_journal):
    facts = (await fetch_journal("identities")).table.select("component", "attribute", "value").rows()
    assert sorted(facts) == [("api", "platform", "systemd"), ("api", "unit", "api.service")]


async def test_large_window_is_sampled_with_its_errors(fetch_journal, monkeypatch):
    monkeypatch.setattr(journald, "MAX_ENTRY_COUNT", 18)
    result = await fetch_journal()
    [problem] = result.problems
    assert SAMPLED_MARKER in problem
    assert len(result.table) < 25 and result.table["time"].min() <= ALERT_TIME - timedelta(seconds=400)
    assert result.table["message"].str.contains("cart failed|Killed process").sum() == 2


@pytest.mark.parametrize(
    ("settings", "expected_cause"),
    [({"directory": "missing-journal"}, "No such file or directory"), ({"response_bytes": 1000}, "response_bytes")],
)
async def test_failure_is_a_blind_spot(fetch_journal, settings, expected_cause):
    result = await fetch_journal(**settings)
    assert result.ending is QueryStatus.FAILED and expected_cause in result.problems[0]


async def test_directory_without_journal_is_a_blind_spot(fetch_journal, tmp_path):
    result = await fetch_journal(directory=tmp_path)
    assert result.ending is QueryStatus.FAILED and "No journal files" in result.problems[0]
