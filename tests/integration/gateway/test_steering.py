import asyncio
import json
import subprocess
import sys
from pathlib import Path

import grpc
import pytest

from ruleout.rpc import investigations_pb2 as pb
from ruleout.rpc.investigations_pb2_grpc import InvestigationServiceStub
from tests.support.fake_http_server import FakeHttpServer
from tests.support.incident_builder import ONSET, IncidentBuilder
from tests.support.polling import async_wait_until
from tests.support.steering import (
    PASSWORD,
    RATES_DOWN,
    TIMEOUT_SECONDS,
    apply_action,
    build_rates_logs,
    post_action,
    upload_incident,
    wait_until_idle,
    write_uninstrumented_incident,
)


@pytest.fixture
def cpu_incident(tmp_path):
    return IncidentBuilder(delays={"rates": 400}, factors={("rates", "cpu_cores"): 6}).write(tmp_path / "one")


@pytest.fixture
def uninstrumented_incident(tmp_path):
    return write_uninstrumented_incident(tmp_path / "two")


def get_cause_fields(cause):
    return {"component": cause["component"], "mechanism": cause["mechanism"]}


def find_hypothesis(result, cause):
    return next(
        hypothesis for hypothesis in result["hypotheses"] if get_cause_fields(hypothesis) == get_cause_fields(cause)
    )


async def test_guided_mode_prompts_again_after_disproof_and_matches_auto(gateway, cpu_incident):
    auto = await upload_incident(gateway, cpu_incident)
    disproved = next(hypothesis for hypothesis in auto["hypotheses"] if hypothesis["fate"] == "disproved")
    result = await upload_incident(gateway, cpu_incident, mode="guided")
    assert (result["status"], result["waiting_for"], result["hypotheses"]) == ("waiting", "choice", [])
    assert result["what"]["symptoms"]
    assert {hypothesis["claim"] for hypothesis in result["choices"]} == {
        hypothesis["claim"] for hypothesis in auto["hypotheses"]
    }

    result = await apply_action(
        gateway, result, "choose", **get_cause_fields(disproved), reason="it was this last time"
    )
    assert (result["waiting_for"], find_hypothesis(result, disproved)["status"]) == ("choice", "ruled_out")
    assert get_cause_fields(disproved) not in map(get_cause_fields, result["choices"])

    result = await apply_action(gateway, result, "choose", **get_cause_fields(auto["root_cause"]))
    assert (result["status"], result["revision"], result["hypotheses"]) == ("concluded", 1, auto["hypotheses"])
    audit = (await gateway.get_json("/v1/audit"))["items"]
    assert [entry["detail"] for entry in audit if entry["action"] == "investigation.steer"][-1].endswith(
        "it was this last time"
    )


async def test_auto_mode_concludes_without_data_and_revises_when_supplied(gateway, uninstrumented_incident):
    result = await upload_incident(gateway, uninstrumented_incident)
    request = result["requests"][0]
    assert (result["status"], request["id"], request["importance"]) == ("concluded", "logs:rates", "decisive")
    assert request["command"].startswith("kubectl --namespace=shop logs deployment/rates ")

    result = await apply_action(gateway, result, "supply", request="logs:rates", text=build_rates_logs())

    assert (result["revision"], result["root_cause"]["component"]) == (2, "rates")
    assert result["root_cause"]["mechanism"] in ("oom_kill", "memory_pressure")
    assert any(
        "OutOfMemoryError" in (evidence["quote"] or "") and "pasted by admin" in evidence["source"]
        for evidence in result["evidence"]
    )
    assert {item["id"]: item["state"] for item in result["requests"]}["logs:rates"] == "answered"
    repeated = await apply_action(gateway, result, "supply", request="logs:rates", text=build_rates_logs())
    assert (repeated["revision"], repeated["evidence"]) == (2, result["evidence"])


async def test_supply_redacts_secrets_before_storage(gateway, uninstrumented_incident, tmp_path):
    secret = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "db"}, "data": {"url": "c2VjcmV0LXZhbHVl"}}
    result = await upload_incident(gateway, uninstrumented_incident)
    for text in (build_rates_logs(), json.dumps(secret)):
        await apply_action(gateway, result, "supply", component="rates", text=text)
    stored = b"".join(path.read_bytes() for path in (tmp_path / "data").rglob("*") if path.is_file())
    assert b"postgres://" in stored
    assert PASSWORD.encode() not in stored
    assert b"c2VjcmV0LXZhbHVl" not in stored


async def test_guided_mode_leaves_hypothesis_possible_when_request_is_skipped(gateway, uninstrumented_incident):
    result = await apply_action(
        gateway, await upload_incident(gateway, uninstrumented_incident, mode="guided"), "choose", **RATES_DOWN
    )
    assert (result["status"], result["waiting_for"]) == ("waiting", "data")
    result = await apply_action(gateway, result, "skip", request="logs:rates")
    assert (result["status"], find_hypothesis(result, RATES_DOWN)["status"]) == ("concluded", "possible")
    assert {item["id"]: item["state"] for item in result["requests"]}["logs:rates"] == "skipped"


async def test_manual_check_cites_user_and_rules_out_top_hypothesis(gateway, uninstrumented_incident):
    result = await upload_incident(gateway, uninstrumented_incident)
    check = next(
        check
        for check in find_hypothesis(result, RATES_DOWN)["checks"]
        if check["outcome"] == "untested" and check["decisive"]
    )
    result = await apply_action(
        gateway, result, "settle", **RATES_DOWN, prediction=check["prediction"], held=False, reason="it is up"
    )
    assert (result["revision"], find_hypothesis(result, RATES_DOWN)["status"]) == (2, "ruled_out")
    evidence_against = [
        evidence
        for evidence in result["evidence"]
        if evidence["id"] in find_hypothesis(result, RATES_DOWN)["evidence_against"]
    ]
    assert any(evidence["source"] == "admin" and "it is up" in evidence["summary"] for evidence in evidence_against)


async def test_suggested_hypothesis_is_listed_when_ruled_out(gateway, cpu_incident):
    before = await upload_incident(gateway, cpu_incident)
    suggested = {"component": "search", "mechanism": "memory_pressure"}
    result = await apply_action(gateway, before, "suggest", **suggested)
    assert (result["revision"], find_hypothesis(result, suggested)["status"]) == (2, "ruled_out")
    assert get_cause_fields(result["root_cause"]) == get_cause_fields(before["root_cause"])
    assert len(result["hypotheses"]) <= 5


async def test_observe_mode_returns_only_evidence_until_resumed(gateway, cpu_incident):
    result = await upload_incident(gateway, cpu_incident, mode="observe")
    assert (result["status"], result["hypotheses"], bool(result["evidence"])) == ("concluded", [], True)
    assert (await apply_action(gateway, result, "proceed"))["root_cause"]["component"] == "rates"


async def test_modify_review_records_feedback_and_replaces_next_steps(gateway, tmp_path):
    builder = IncidentBuilder(namespace="shop", delays={"rates": 300}, factors={("rates", "cpu_cores"): 6})
    cpu_incident = builder.write(tmp_path / "incident")
    cause = {"component": "cart", "mechanism": "bad_release"}
    result = await apply_action(
        gateway, await upload_incident(gateway, cpu_incident), "review", decision="modify", **cause
    )
    assert result["review"]["cause"] == cause
    assert "kubectl --namespace=shop rollout undo deployment/cart" in [step["command"] for step in result["next_steps"]]
    (feedback,) = await gateway.ruleout.feedback_repository.list_feedback(result["id"])
    assert (feedback.judgement, feedback.component) == ("corrected", "cart")
    report = (await gateway.http.get(f"/v1/investigations/{result['id']}/report")).text
    assert "admin says that the cause is bad_release on cart" in report


async def test_reject_review_clears_next_steps(gateway, cpu_incident):
    result = await upload_incident(gateway, cpu_incident)
    assert result["next_steps"]
    assert (await apply_action(gateway, result, "review", decision="reject"))["next_steps"] == []


async def test_confirmation_is_cleared_when_aspect_changes(gateway, uninstrumented_incident):
    result = await apply_action(
        gateway, await upload_incident(gateway, uninstrumented_incident), "confirm", aspect="why"
    )
    assert [confirmation["aspect"] for confirmation in result["confirmations"]] == ["why"]
    assert (await apply_action(gateway, result, "supply", request="logs:rates", text=build_rates_logs()))[
        "confirmations"
    ] == []


async def test_escalation_targets_owner_of_root_cause(start_gateway, cpu_incident):
    gateway = await start_gateway(steering={"owners": {"*": "platform", "rates": "pricing"}})
    (escalation,) = (await apply_action(gateway, await upload_incident(gateway, cpu_incident), "escalate"))[
        "escalations"
    ]
    assert (escalation["component"], escalation["owner"]) == ("rates", "pricing")


async def test_invalid_actions_are_rejected_without_state_change(gateway, cpu_incident):
    result = await upload_incident(gateway, cpu_incident)
    top_hypothesis = result["hypotheses"][0]
    held_prediction = next(check["prediction"] for check in top_hypothesis["checks"] if check["outcome"] == "held")
    for status, cause, action, fields in [
        (409, "not waiting", "choose", get_cause_fields(top_hypothesis)),
        (409, "not waiting", "proceed", {}),
        (409, "tested already", "suggest", get_cause_fields(top_hypothesis)),
        (
            409,
            "inconclusive or untested",
            "settle",
            {**get_cause_fields(top_hypothesis), "prediction": held_prediction, "held": False},
        ),
        (409, "supply the earlier data", "widen", {"minutes": 120}),
        (409, "has changed", "review", {"decision": "accept", "revision": 7}),
        (400, "component and a mechanism", "review", {"decision": "modify"}),
        (400, "no open request", "skip", {"request": "logs:nobody"}),
        (400, "names no owner", "escalate", {}),
        (400, "is empty", "supply", {"text": " \n"}),
        (400, "over the limit", "supply", {"text": "x" * (4 * 2**20 + 1)}),
        (400, "does not match", "restart", {}),
    ]:
        response = await post_action(gateway, result, action, **fields)
        assert (response.status_code, cause in response.json()["detail"]) == (status, True), response.text
    assert await wait_until_idle(gateway, result["id"]) == result


async def test_steering_requires_responder_with_service_access(gateway, cpu_incident):
    result = await upload_incident(gateway, cpu_incident)
    for status, token_scope in [(403, ("viewer",)), (404, ("responder", "mail")), (200, ("responder", "web"))]:
        headers = await gateway.create_auth_headers(*token_scope)
        assert (await post_action(gateway, result, "confirm", headers, aspect="what")).status_code == status


async def test_action_is_applied_once_per_idempotency_key(gateway, cpu_incident):
    result = await upload_incident(gateway, cpu_incident, mode="guided")
    for _ in range(2):
        response = await post_action(gateway, result, "proceed", {"Idempotency-Key": "k"})
        assert len(response.json()["acts"]) == 1


async def test_extend_window_queries_earlier_data_and_rejects_shorter_window(start_gateway):
    jaeger = await FakeHttpServer({"/api/services": {"data": ["web"]}, "/api/*": {"data": []}}).start()
    try:
        gateway = await start_gateway(
            sources={"traces": jaeger.build_source_config(type="jaeger")}, looking={"patience": TIMEOUT_SECONDS}
        )
        request = {"service": "web", "started_at": ONSET.isoformat()}
        result = await wait_until_idle(
            gateway, (await gateway.http.post("/v1/investigations", json=request)).json()["id"]
        )

        def get_queried_minutes():
            return (
                ONSET.timestamp() - min(int(call.query["start"]) for call in jaeger.get_requests("/api/traces")) / 1e6
            ) / 60

        assert get_queried_minutes() == 60
        await apply_action(gateway, result, "widen", minutes=180)
        assert get_queried_minutes() == 180
        assert "already begins 180 minutes" in (await post_action(gateway, result, "widen", minutes=120)).text
    finally:
        await jaeger.stop()


async def test_escalation_is_sent_once_to_outgoing_webhook(start_gateway, cpu_incident):
    receiver = await FakeHttpServer({"/hook": {}}).start()
    try:
        gateway = await start_gateway(
            notify={"webhooks": {"chat": {"url": f"{receiver.url}/hook", "secret": "c2VjcmV0"}}}
        )
        result = await apply_action(gateway, await upload_incident(gateway, cpu_incident), "escalate", owner="pricing")
        await apply_action(gateway, result, "confirm", aspect="why")
        (payload,) = await async_wait_until(
            lambda: [request.body for request in receiver.requests if request.body["type"].endswith("escalated")]
        )
        assert payload["data"]["escalations"][0]["owner"] == "pricing"
    finally:
        await receiver.stop()


async def test_remote_steer_command_returns_when_investigation_waits(gateway, uninstrumented_incident):
    async def run_cli(*arguments):
        variables = {"RULEOUT_URL": gateway.url, "RULEOUT_API_TOKEN": gateway.token, "PATH": ""}
        command = [Path(sys.executable).with_name("ruleout"), *arguments, "--format", "json"]
        process = await asyncio.to_thread(subprocess.run, command, env=variables, capture_output=True, timeout=300)
        assert process.returncode == 0, process.stderr
        return json.loads(process.stdout)

    result = await run_cli("investigate", uninstrumented_incident, "--mode", "guided")
    number = list(map(get_cause_fields, result["choices"])).index(RATES_DOWN) + 1
    assert (await run_cli("steer", result["id"], "choose", str(number)))["waiting_for"] == "data"


async def test_first_matching_route_sets_investigation_mode(start_gateway):
    routes = [
        {"match": {"service": "pay*", "team": "money"}, "mode": "guided"},
        {"match": {"severity": "critical"}, "mode": "auto"},
    ]
    gateway = await start_gateway(steering={"mode": "observe", "routes": routes})
    labels_by_service = {
        "payments": {"team": "money", "severity": "critical"},
        "payouts": {"severity": "critical"},
        "mail": {},
    }
    alerts = [
        {"status": "firing", "fingerprint": name, "labels": {"alertname": name, "service": name, **labels}}
        for name, labels in labels_by_service.items()
    ]
    await gateway.send_webhook("alertmanager", {"alerts": alerts})
    async with asyncio.timeout(TIMEOUT_SECONDS):
        while len(results := await gateway.list_investigations()) < len(labels_by_service):  # noqa: ASYNC110
            await asyncio.sleep(0.02)
    modes = {result["incident"]["service"]: result["mode"] for result in results}
    assert modes == {"payments": "guided", "payouts": "auto", "mail": "observe"}


async def test_grpc_returns_choices_and_accepts_actions(start_gateway, cpu_incident):
    gateway = await start_gateway(grpc=True)
    investigation = (await upload_incident(gateway, cpu_incident, mode="guided"))["id"]
    metadata = [("authorization", f"Bearer {gateway.token}")]
    async with grpc.aio.insecure_channel(f"127.0.0.1:{gateway.ruleout.settings.api.grpc_port}") as channel:
        stub = InvestigationServiceStub(channel)

        async def submit_action(**fields):
            return await stub.Steer(pb.SteerRequest(id=investigation, act=pb.Act(**fields)), metadata=metadata)

        first = (await stub.Get(pb.GetRequest(id=investigation), metadata=metadata)).investigation.choices[0]
        await submit_action(act="choose", component=first.component, mechanism=first.mechanism)
        await wait_until_idle(gateway, investigation)
        steered = (await submit_action(act="confirm", aspect="why", agreed=False)).investigation
        assert (steered.status, steered.acts[-1].text) == ("concluded", "disputed the why")
        assert steered.next_steps[-1].way_back
        with pytest.raises(grpc.aio.AioRpcError) as error_info:
            await submit_action(act="confirm", aspect="why", minutes=3)
        assert error_info.value.code() is grpc.StatusCode.INVALID_ARGUMENT


async def test_supply_rejects_error_output_for_changes_request(gateway, cpu_incident):
    result = await apply_action(
        gateway, await upload_incident(gateway, cpu_incident), "suggest", component="cart", mechanism="bad_release"
    )
    response = await post_action(gateway, result, "supply", request="changes:cart", text="fatal: not a git repository")
    assert (response.status_code, "this is not the commits" in response.text) == (400, True)
