"""End-to-end test against a real llama-server. The small model verifies the protocol, not answer quality."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from lab.programs import HOST, fetch_conda_packages, find_free_ports, run_server, send_request
from ruleout.llm.tokens import estimate_tokens
from ruleout.model.verdict import Result
from tests.model.smollm import fetch_model_file
from tests.support.scripted_experts import build_slow_rates_incident, extract_scores

pytestmark = pytest.mark.model

CONTEXT_TOKENS = 4096
SETTINGS = """
deadlines: {consult: 1500, vote: 900}
models:
  small: {model: smollm2, provider: llamacpp, base_url: "%s", timeout: 600}
experts:
  smol: {model: small}
"""


@pytest.fixture
def server(tmp_path):
    [port] = find_free_ports(1)
    url, program = f"http://{HOST}:{port}", fetch_conda_packages("llama.cpp[build=cpu*]") / "bin/llama-server"
    options = (
        f"--host {HOST} --port {port} --ctx-size {CONTEXT_TOKENS} --parallel 1 --threads 2 --jinja --offline --no-webui"
    )
    with run_server(
        [program, "-m", fetch_model_file(), *options.split()], tmp_path / "log", lambda: send_request(f"{url}/health")
    ):
        yield f"{url}/v1"


def test_real_model_is_consulted_without_changing_scores(server, tmp_path):
    def run_cli(*arguments):
        command = [Path(sys.executable).with_name("ruleout"), *arguments]
        return subprocess.check_output(command, cwd=tmp_path, env={"RULEOUT_DATA": str(tmp_path / "data")}, text=True)

    directory = build_slow_rates_incident().write(tmp_path / "incident")
    baseline = Result.model_validate_json(run_cli("investigate", directory, "--format", "json"))
    (tmp_path / "ruleout.yaml").write_text(SETTINGS % server)

    result = Result.model_validate_json(run_cli("investigate", directory, "--format", "json"))
    exchanges = [json.loads(line) for line in run_cli("prompts", result.id).splitlines()]
    follow_up = json.loads(run_cli("ask", result.id, "What happened to the CPU of rates?", "--json"))

    for exchange in exchanges:
        print(
            exchange["agent"],
            exchange["spend"]["input_tokens"],
            exchange["spend"]["output_tokens"],
            exchange["error"] or exchange["reply"][:400],
        )
    print(result.consultation.model_dump_json(), follow_up["model"], follow_up["note"], sep="\n")
    assert (result.status, result.revision) == ("concluded", 2)
    assert extract_scores(result) == extract_scores(baseline)
    assert result.consultation.answers[0].rounds >= 1
    assert [exchange["error"] for exchange in exchanges] == [None] * len(exchanges)
    assert any(_is_complete_reply(exchange["reply"]) for exchange in exchanges), "no reply matches the response schema"
    assert result.cost.input_tokens == sum(exchange["spend"]["input_tokens"] for exchange in exchanges) > 0
    for exchange in exchanges:
        assert exchange["spend"]["input_tokens"] + exchange["spend"]["output_tokens"] <= CONTEXT_TOKENS
        assert exchange["spend"]["input_tokens"] <= 1.1 * estimate_tokens(
            "".join(message["content"] for message in exchange["messages"])
        )
    assert follow_up["evidence"]


def _is_complete_reply(reply):
    try:
        return {"component", "belief"} & json.loads(reply).keys()
    except ValueError:
        return False
