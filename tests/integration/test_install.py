"""Installs the committed code outside the checkout, as a user would."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
UV = Path(sys.executable).with_name("uv")

pytestmark = pytest.mark.heavy


def run_command(*command, **options):
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, timeout=900, **options).stdout


def build_wheel(directory):
    run_command(UV, "build", "--quiet", "--wheel", "--out-dir", directory, ROOT)
    return next(directory.glob("*.whl"))


@pytest.mark.parametrize("package", [build_wheel, lambda directory: f"git+file://{ROOT}"], ids=["wheel", "git"])
def test_demo_runs_from_installed_package(tmp_path, package):
    environment = tmp_path / "environment"
    run_command(UV, "venv", "--quiet", "--python", sys.executable, environment)
    run_command(UV, "pip", "install", "--quiet", "--python", environment, package(tmp_path), cwd=tmp_path)
    options = {"cwd": tmp_path, "env": os.environ | {"RULEOUT_DATA": str(tmp_path / "data")}}

    result = json.loads(run_command(environment / "bin" / "ruleout", "demo", "--format", "json", **options))
    page = run_command(environment / "bin" / "ruleout", "show", result["id"], "--format", "html", **options)

    assert (result["root_cause"]["component"], result["root_cause"]["mechanism"]) == ("rates", "network_delay")
    assert "rates is slow on the network" in page
