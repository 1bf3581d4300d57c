"""A faulty model must not change the suspects, root cause or probabilities that were computed without experts."""

import json
import subprocess
import sys
from itertools import count, cycle
from threading import Event

import pytest

from benchmarks.experts import respond_correctly
from benchmarks.scripted_model import RawResponse, serve_scripted_model
from ruleout.llm.state_store import load_request_log
from ruleout.model.mechanisms import MechanismId
from ruleout_cli.client.local import LocalClient
from tests.support.scripted_experts import (
    build_script,
    build_slow_rates_incident,
    extract_scores,
    filter_by_task,
    investigate_with_experts,
    make_agreeing_reply,
    make_proposal_reply,
    run_with_experts,
)


def build_signals_probe(component, contains=""):
    arguments = {"component": component, "contains": contains}
    return {"belief": 0.5, "test": {"tool": "signals", "arguments": json.dumps(arguments), "expect": component}}


def test_api_key_without_model_settings_sends_no_request_and_imports_no_client(slow_incident, tmp_path):
    program = (
        "import sys; from ruleout_cli.main import app; app(standalone_mode=False);"
        "print([it for it in sys.modules if it.startswith(('openai', 'ruleout.llm', 'sqlglot', 'tree_sitter'))])"
    )
    with serve_scripted_model(build_script()) as server:
        env = {"RULEOUT_DATA": str(tmp_path), "OPENAI_API_KEY": "sk-test", "OPENAI_BASE_URL": server.url}
        command = [sys.executable, "-c", program, "investigate", slow_incident.directory, "--format", "json"]
        output, imported_modules = subprocess.check_output(command, env=env, cwd=tmp_path, text=True).splitlines()

    assert (server.requests, imported_modules) == ([], "[]")
    assert (json.loads(output)["revision"], json.loads(output)["consultation"]) == (1, None)


@pytest.mark.parametrize(
    "reply",
    [
        "It is surely the database.",
        '{"component": "cart", "mechanism": "gremlins"}',
        '{"component": "cart", "explanation": "cut sh',
        '{"a": ' * 5000,
        RawResponse(200, {"choices": []}),
        RawResponse(200, ["no completion"]),
        RawResponse(200, {"choices": [{"message": {"content": None, "tool_calls": [{"function": {"name": "rm"}}]}}]}),
        RawResponse(401, "bad key"),
        RawResponse(500),
    ],
    ids=range(9),
)
async def test_unusable_reply_keeps_baseline_verdict_and_adds_note(slow_incident, tmp_path, reply):
    result, requests = await investigate_with_experts(slow_incident.directory, tmp_path, lambda _: reply)

    assert extract_scores(result) == extract_scores(slow_incident.baseline)
    assert result.consultation.note.startswith("This verdict is from code; no expert")
    assert result.consultation.answers[0].problems
    assert 1 <= len(filter_by_task(requests, "proposal")) <= 2


async def test_reply_parser_extracts_json_from_prose_and_code_fences(slow_incident, tmp_path):
    def respond_with_fenced_json(request):
        return (
            f'<think>{{"component": "web"}}</think>Here it '
            f"is:\n```json\n{json.dumps(make_agreeing_reply()(request))}\n```\nBye."
        )

    result, _ = await investigate_with_experts(
        slow_incident.directory, tmp_path, build_script(proposal=respond_with_fenced_json)
    )

    assert result.consultation.answers[0].cause.component == "rates"
    assert extract_scores(result) == extract_scores(slow_incident.baseline), "agreement, stated at 99%, is no evidence"


async def test_validator_rejects_unknown_component_and_unknown_evidence(slow_incident, tmp_path):
    invalid_proposal = {
        "component": "ledger-zz9",
        "mechanism": "oom_kill",
        "explanation": "It died.",
        "evidence": ["E99"],
    }

    result, requests = await investigate_with_experts(
        slow_incident.directory, tmp_path, build_script(proposal=invalid_proposal)
    )

    assert result.consultation.answers[0].problems == ("no such component", "no such evidence")
    assert "Rejected: no such component: ledger-zz9\nRejected: no such evidence: E99" in requests[-1].data
    assert "ledger-zz9" not in result.model_dump_json()
    assert extract_scores(result) == extract_scores(slow_incident.baseline)


async def test_expert_stops_after_five_rounds_of_invalid_proposals(slow_incident, tmp_path):
    numbers = count()

    _, requests = await investigate_with_experts(
        slow_incident.directory, tmp_path, build_script(proposal=lambda _: {"component": f"pod-{next(numbers)}"})
    )

    assert len(filter_by_task(requests, "proposal")) == 5


@pytest.mark.parametrize("incident_name", ["slow", "failing"])
@pytest.mark.parametrize("mechanism", ["other", "code_error", "bad_probe"])
async def test_verdict_is_unchanged_when_experts_cite_valid_evidence_for_wrong_component(
    slow_incident, failing_incident, tmp_path, incident_name, mechanism
):
    incident = {"slow": slow_incident, "failing": failing_incident}[incident_name]
    wrong_proposal = make_proposal_reply(
        "web", mechanism, tests=[build_signals_probe("web")["test"]], fix="Restart web."
    )
    experts = {name: {"model": "m", "seed": seed} for seed, name in enumerate(("ada", "bo", "cy"))}

    result, _ = await investigate_with_experts(
        incident.directory, tmp_path, build_script(proposal=wrong_proposal), experts=experts
    )

    assert extract_scores(result) == extract_scores(incident.baseline)
    assert not result.consultation.actions
    if mechanism == "other":
        [alternative] = result.consultation.alternatives
        assert (alternative.component, alternative.experts) == ("web", ("ada", "bo", "cy"))


async def test_verdict_is_unchanged_by_proposal_of_any_mechanism(failing_incident, tmp_path):
    mechanisms = list(MechanismId)
    experts = {mechanism.value: {"model": "m", "seed": seed} for seed, mechanism in enumerate(mechanisms)}

    def propose_mechanism_by_seed(request):
        return make_proposal_reply("web", mechanisms[request.body["seed"]])(request)

    high_limits = {"tokens_per_investigation": 10**7}
    result, _ = await investigate_with_experts(
        failing_incident.directory,
        tmp_path,
        build_script(proposal=propose_mechanism_by_seed),
        experts=experts,
        spending=high_limits,
    )

    assert {answer.problems for answer in result.consultation.answers} == {(), ("code ruled the cause out",)}
    assert extract_scores(result) == extract_scores(failing_incident.baseline)


async def test_expert_cannot_add_root_cause_to_healthy_incident(healthy_incident, tmp_path):
    unfounded_proposal = {
        "component": "cart",
        "explanation": "cart is at fault.",
        "tests": [build_signals_probe("cart")["test"]],
    }

    result, _ = await investigate_with_experts(
        healthy_incident.directory, tmp_path, build_script(proposal=unfounded_proposal)
    )

    assert result.consultation.answers[0].passed
    assert result.root_cause is None
    assert extract_scores(result) == extract_scores(healthy_incident.baseline)


async def test_refuted_expert_prediction_rules_out_no_hypothesis(failing_incident, tmp_path):
    test = {"tool": "logs", "arguments": {"component": "orders", "contains": "unicorn"}, "expect": "unicorn"}

    result, _ = await investigate_with_experts(
        failing_incident.directory, tmp_path, build_script(probe={"belief": 0, "test": test})
    )

    assert any(
        check.outcome == "refuted" and "unicorn" in check.prediction
        for hypothesis in result.hypotheses
        for check in hypothesis.checks
    )
    assert extract_scores(result) == extract_scores(failing_incident.baseline)


async def test_check_is_untested_when_model_is_unavailable_during_disproof(failing_incident, tmp_path):
    result, _ = await investigate_with_experts(
        failing_incident.directory, tmp_path, build_script(probe=RawResponse(503), proposal=make_agreeing_reply())
    )

    last_check = next(hypothesis for hypothesis in result.hypotheses if hypothesis.status == "possible").checks[-1]
    assert (last_check.outcome, "HTTP 503" in last_check.finding) == ("untested", True)
    assert result.consultation.answers[0].passed
    assert extract_scores(result) == extract_scores(failing_incident.baseline)


async def test_checks_completed_before_rate_limit_are_retained(failing_incident, tmp_path):
    replies = build_script(
        probe=[build_signals_probe("cart"), build_signals_probe("search"), RawResponse(429)], proposal=RawResponse(429)
    )

    result, _ = await investigate_with_experts(failing_incident.directory, tmp_path, replies)

    expert_checks = [
        check for hypothesis in result.hypotheses for check in hypothesis.checks if "ada" in check.prediction
    ]
    assert {check.outcome for check in expert_checks} == {"held", "untested"}
    assert {evidence_id for item in expert_checks for evidence_id in item.evidence} <= {
        item.id for item in result.evidence
    }
    assert "HTTP 429" in result.consultation.answers[0].problems[0]
    assert extract_scores(result) == extract_scores(failing_incident.baseline)


async def test_sub_agent_stops_at_first_repeated_query(failing_incident, tmp_path):
    probes = cycle([build_signals_probe("cart"), build_signals_probe("search")])

    def respond_to_probe(request):
        return next(probes) if "Hypothesis H1 " in request.data else {"belief": 0.5, "test": None}

    _, requests = await investigate_with_experts(
        failing_incident.directory, tmp_path, build_script(probe=respond_to_probe)
    )

    assert sum("Hypothesis H1 " in request.data for request in requests) == 3


@pytest.mark.parametrize(("belief", "rounds"), [(0.5, 5), (0.9, 2), (0.1, 2)])
async def test_sub_agent_stops_at_belief_threshold_or_after_five_rounds(failing_incident, tmp_path, belief, rounds):
    def respond_to_probe(request):
        component = ("cart", "search", "index", "rates", "web", "orders")[request.data.count("Result:")]
        return build_signals_probe(component) | {"belief": belief}

    _, requests = await investigate_with_experts(
        failing_incident.directory, tmp_path, build_script(probe=respond_to_probe)
    )

    assert sum("Hypothesis H1 " in request.data for request in requests) == rounds


async def test_consultation_times_out_when_model_never_responds(slow_incident, tmp_path):
    test_finished = Event()
    try:
        result, _ = await investigate_with_experts(
            slow_incident.directory, tmp_path, lambda _: test_finished.wait(300) and "", deadlines={"consult": 0.5}
        )
    finally:
        test_finished.set()

    assert "time" in result.consultation.answers[0].problems[0]
    assert extract_scores(result) == extract_scores(slow_incident.baseline)


async def test_password_is_redacted_from_model_requests_and_storage(tmp_path):
    builder, secret = build_slow_rates_incident(), "hunter2-Zq81"
    builder.add_logs("rates", f"error: login failed for postgres://app:{secret}@db/rates", range(0, 300, 10))

    def respond_with_password(request):
        return respond_correctly(request) | {"fix": f"Log in with password={secret} on rates."}

    async with run_with_experts(tmp_path / "data", respond_with_password) as (ruleout, requests):
        result = await LocalClient(ruleout).investigate_path(builder.write(tmp_path / "incident"))
        stored_exchanges = await load_request_log(ruleout.records, result.id)

    assert any("login failed" in request.data for request in requests)
    assert len(stored_exchanges) == len(requests)
    assert not any(secret in request.text for request in requests)
    assert not any(secret.encode() in path.read_bytes() for path in (tmp_path / "data").rglob("*") if path.is_file())
