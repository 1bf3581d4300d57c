"""Each command runs in its own process, so these tests also verify that a waiting state survives a restart."""

import json
import os
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.steering import build_rates_logs, write_uninstrumented_incident


@pytest.fixture
def ruleout(tmp_path):
    def run_cli(*arguments, stdin_text="", status=0):
        environment = {"PATH": os.environ["PATH"], "RULEOUT_DATA": str(tmp_path / "data"), "COLUMNS": "60"}
        command = [Path(sys.executable).with_name("ruleout"), *arguments]
        process = subprocess.run(
            command, input=stdin_text, env=environment, cwd=tmp_path, capture_output=True, text=True, check=False
        )
        assert process.returncode == status, process.stderr
        return process.stdout if status == 0 else process.stderr

    return run_cli


def test_guided_investigation_continues_across_processes(ruleout, tmp_path):
    directory = write_uninstrumented_incident(tmp_path / "incident")
    result = json.loads(ruleout("investigate", directory, "--mode", "guided", "--format", "json"))
    number = [choice["mechanism"] for choice in result["choices"]].index("dependency_down") + 1

    output = ruleout("steer", result["id"][:6], stdin_text=f"choose 9\nchoose {number} because it is quiet\n")
    lines = [line.strip() for line in output.splitlines()]
    assert any(
        line.startswith("kubectl --namespace=shop logs deployment/rates") and line.endswith("=3000000")
        for line in lines
    )
    hint = next(line for line in lines if line.startswith("ruleout steer") and "supply" in line)

    result = json.loads(ruleout(*shlex.split(hint)[1:], "--format", "json", stdin_text=build_rates_logs()))
    assert [(action["act"], action["reason"]) for action in result["acts"]] == [
        ("choose", "it is quiet"),
        ("supply", None),
    ]
    assert any("OutOfMemoryError" in (evidence["quote"] or "") for evidence in result["evidence"])
    assert "say: settle HYPOTHESIS CHECK yes|no" in ruleout("steer", result["id"], "settle", status=2)

    ruleout("export", result["id"], "again")
    assert json.loads(ruleout("investigate", "again", "--format", "json"))["suspects"][0] == result["suspects"][0]
