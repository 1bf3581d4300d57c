import subprocess
import sys
from datetime import UTC, datetime
from pathlib import Path

import psutil
import pytest
from typer.testing import CliRunner

from lab.__main__ import app
from lab.live.cases import CASES
from lab.live.results import CaseOutcome
from lab.live.run import run_cases
from ruleout.model.verdict import Result

TIMEOUT_SECONDS = 300


def build_outcome(fault, cause, status="concluded", seconds=1.0):
    root_cause = cause and {"component": cause[0], "mechanism": cause[1], "confidence": 0.9, "detail": ""}
    result = Result(id="a", title="Rule: text", status=status, created_at=datetime.now(UTC), root_cause=root_cause)
    return CaseOutcome(CASES[fault], result, seconds)


@pytest.mark.heavy
def test_live_run_identifies_bad_release_from_real_alert(tmp_path):
    before = set(psutil.Process().children(recursive=True))
    (outcome,) = run_cases([CASES["bad_release"]], tmp_path, TIMEOUT_SECONDS)
    assert outcome.is_correct, outcome.verdict
    assert outcome.result.incident.service == "web"
    assert {"prometheus", "jaeger", "change webhooks"} <= {evidence.source for evidence in outcome.result.evidence}
    assert ("cart", "redis") in outcome.result.calls
    assert set(psutil.Process().children(recursive=True)) <= before


@pytest.mark.skipif(sys.platform != "linux", reason="needs setpriv")
def test_server_exits_when_parent_is_killed(tmp_path):
    script = """
import pathlib, sys
from lab.deployment import Process
server = Process(["sh", "-c", "echo $$ > pid; exec sleep 120"], 0, pathlib.Path(sys.argv[1], "log"))
server.start()
pid = pathlib.Path(sys.argv[1], "pid")
while not (pid.exists() and pid.read_text()):
    pass
print(server.child.pid, flush=True)
input()
"""
    command, pipe = [sys.executable, "-c", script, tmp_path], subprocess.PIPE
    with subprocess.Popen(command, stdin=pipe, stdout=pipe, cwd=Path(__file__).parents[2]) as lab:
        server = psutil.Process(int(lab.stdout.readline()))
        lab.kill()
    for _ in range(300):
        if not psutil.wait_procs([server], 0.1)[1] or server.status() == psutil.STATUS_ZOMBIE:
            return
    pytest.fail("the server is still running 30 s after its parent was killed")


@pytest.mark.parametrize(
    ("outcome", "is_correct"),
    [
        (build_outcome("redis_down", ("redis", "dependency_down")), True),
        (build_outcome("redis_down", ("redis", "slow_query")), False),
        (build_outcome("redis_down", ("cart", "dependency_down")), False),
        (build_outcome("redis_down", None), False),
        (build_outcome("none", None), True),
        (build_outcome("none", ("mailer", "bad_release")), False),
        (build_outcome("none", None, status="failed"), False),
        (CaseOutcome(CASES["none"], missing_reason="no alert"), False),
    ],
)
def test_outcome_is_correct_only_if_component_and_mechanism_match(outcome, is_correct):
    assert outcome.is_correct is is_correct


@pytest.mark.parametrize(("wrong_count", "code"), [(3, 0), (4, 1)])
def test_live_command_fails_below_85_percent(monkeypatch, wrong_count, code):
    outcomes = [build_outcome("none", None, seconds=4)] * (20 - wrong_count) + [
        CaseOutcome(CASES["cpu"], missing_reason="no alert")
    ] * wrong_count
    monkeypatch.setattr("lab.__main__.run_cases", lambda *_: outcomes)
    result = CliRunner().invoke(app, ["live"])
    assert (result.exit_code, result.stdout.count("WRONG")) == (code, wrong_count)
    assert "p95 4.00 s, OVER the target" in result.stdout


def test_live_command_rejects_unknown_fault_before_startup():
    result = CliRunner().invoke(app, ["live", "--fault", "flood"])
    assert (result.exit_code, "Starting" in result.output) == (2, False)
