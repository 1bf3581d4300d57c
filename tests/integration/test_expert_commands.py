import json
import subprocess
import sys
from pathlib import Path

import pytest

from benchmarks.experts import respond_correctly
from benchmarks.scripted_model import serve_scripted_model
from tests.support.scripted_experts import build_slow_rates_incident


@pytest.fixture
def model():
    with serve_scripted_model(respond_correctly) as server:
        yield server


@pytest.fixture
def ruleout(model, tmp_path):
    env = {
        "RULEOUT_DATA": str(tmp_path / "data"),
        "RULEOUT_MODEL": "gpt-4o-mini",
        "OPENAI_BASE_URL": model.url,
        "OPENAI_API_KEY": "the-key",
    }

    def run_cli(*arguments):
        command = [Path(sys.executable).with_name("ruleout"), *arguments]
        return [json.loads(line) for line in subprocess.check_output(command, env=env, cwd=tmp_path).splitlines()]

    return run_cli


def test_environment_variables_enable_expert_with_logged_prompts(ruleout, model, tmp_path):
    [result] = ruleout("investigate", build_slow_rates_incident().write(tmp_path / "incident"), "--format", "json")
    exchanges = ruleout("prompts", result["id"])
    [follow_up] = ruleout("ask", result["id"][:6], "What about the CPU of rates?", "--json")

    assert (result["revision"], result["consultation"]["answers"][0]["expert"]) == (2, "gpt-4o-mini")
    assert {(request.body["model"], request.headers["authorization"]) for request in model.requests} == {
        ("gpt-4o-mini", "Bearer the-key")
    }
    assert result["cost"]["dollars"] == pytest.approx(
        sum(exchange["spend"]["dollars"] for exchange in exchanges), abs=1e-7
    )
    assert result["cost"]["dollars"] > 0
    assert (model.requests[-1].task, bool(follow_up["evidence"])) == ("question", True)


def test_eval_calls_model_only_with_experts_option(ruleout, model, tmp_path):
    build_slow_rates_incident().write(tmp_path / "suite/cases/a")
    (tmp_path / "suite/labels.csv").write_text("case,component,fault,mechanisms\na,rates,cpu,cpu_saturation\n")

    [baseline] = ruleout("eval", "suite", "--format", "json")
    assert (baseline["experts"], model.requests) == ({}, [])
    [evaluation] = ruleout("eval", "suite", "--experts", "--format", "json")

    expert = evaluation["experts"]["gpt-4o-mini"]
    assert (evaluation["overall"]["top1"], expert["cases"], expert["right"]) == (1, 1, 1)
    assert expert["median_input_tokens"] > 0
