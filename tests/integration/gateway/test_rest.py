import asyncio
import json
import os
import sys

import pytest

from ruleout.errors import UnavailableError
from ruleout_cli.commands.investigate import DEMO_DIRECTORY
from ruleout_gateway.formats.incident_reader import read_incident


def parse_events(response):
    return [
        dict(line.split(": ", 1) for line in block.split("\n"))
        for block in response.text.split("\n\n")
        if "data" in block
    ]


async def create_investigation(gateway, headers=None, **fields):
    return (await gateway.http.post("/v1/investigations", json=fields, headers=headers)).raise_for_status().json()["id"]


async def test_event_stream_sends_all_steps_and_resumes_from_last_event_id(gateway):
    path = f"/v1/investigations/{await gateway.upload_demo(title='Slow shop')}"
    *steps, last = parse_events(await gateway.http.get(f"{path}/events"))
    result = json.loads(last["data"])
    assert [int(step["id"]) for step in steps] == list(range(1, len(steps) + 1))
    assert (last["event"], result["title"], result["status"]) == ("result", "Slow shop", "concluded")
    assert result["root_cause"]["component"] in (await gateway.http.get(f"{path}/report")).text
    resumed = parse_events(await gateway.http.get(f"{path}/events", headers={"Last-Event-ID": "3"}))
    assert resumed[: len(steps) - 3] == steps[3:]


async def test_retry_creates_new_investigation_of_same_data(gateway):
    first = await gateway.wait_for_result(await gateway.upload_demo())
    retried = await gateway.wait_for_result(
        (await gateway.http.post(f"/v1/investigations/{first['id']}/retry")).json()["id"]
    )
    assert retried["id"] != first["id"]
    assert retried["root_cause"] == first["root_cause"]
    assert (await gateway.http.post(f"/v1/investigations/{first['id']}/cancel")).status_code == 409


async def test_export_succeeds_for_retried_upload(gateway, tmp_path):
    first = await gateway.wait_for_result(await gateway.upload_demo())
    retried = await gateway.wait_for_result(
        (await gateway.http.post(f"/v1/investigations/{first['id']}/retry")).json()["id"]
    )
    command = ("-c", "from ruleout_cli.main import main; main()", "export", retried["id"], str(tmp_path / "copy"))
    code, _, err = await run_python(*command, RULEOUT_DATA=str(tmp_path / "data"))
    assert code == 0, err
    assert read_incident(tmp_path / "copy").tables["spans"].equals(read_incident(DEMO_DIRECTORY).tables["spans"])


async def test_running_investigation_accepts_cancel_and_rejects_retry(start_gateway):
    gateway = await start_gateway(roles=["orchestrator", "api"])
    path = f"/v1/investigations/{await create_investigation(gateway, description='Orders hang')}"
    assert (await gateway.http.post(f"{path}/retry")).status_code == 409
    for _ in range(2):
        assert (await gateway.http.post(f"{path}/cancel")).json()["status"] == "cancelled"


async def test_accepted_investigation_is_readable_without_orchestrator(start_gateway):
    gateway = await start_gateway(roles=["api"])
    assert (await gateway.get_json(f"/v1/investigations/{await create_investigation(gateway, service='ledger')}"))[
        "status"
    ] == "running"


async def test_create_starts_one_investigation_per_idempotency_key(gateway):
    ids = {await create_investigation(gateway, {"Idempotency-Key": "k"}, title="Slow") for _ in range(2)}
    assert ids == {row["id"] for row in await gateway.list_investigations()}
    assert len(ids) == 1


async def test_list_paginates_by_fifty_with_stable_cursor_after_insert(start_gateway):
    gateway = await start_gateway(roles=["orchestrator", "api"])
    await gateway.send_webhook("generic", [{"title": f"Fault {n}%", "service": f"s{n}"} for n in range(53)])
    first = await gateway.get_json("/v1/investigations")
    await create_investigation(gateway, title="Late")
    second = await gateway.get_json("/v1/investigations", params={"cursor": first["next"]})
    assert (len(first["items"]), second["next"]) == (50, None)
    assert len({row["id"] for row in first["items"] + second["items"]}) == 53
    for query, count in [("service=s7", 1), ("text=FAULT 52%25", 1), ("status=failed", 0), ("until=2020-01-01", 0)]:
        assert len((await gateway.get_json(f"/v1/investigations?{query}"))["items"]) == count


@pytest.mark.parametrize(
    ("name", "cause"), [("../up.log", "not a path inside"), ("metrics.csv", "metrics.csv: is empty")]
)
async def test_upload_reports_cause_for_invalid_file(gateway, name, cause):
    response = await gateway.http.post("/v1/uploads", files=[("files", (name, b""))])
    assert response.status_code == 400
    assert cause in response.json()["detail"]
    assert "ruleout-" not in response.text


async def test_api_returns_400_with_cause_for_invalid_requests(gateway):
    for method, path, body, cause in [
        ("POST", "/v1/investigations", b"{}", "give a title"),
        ("GET", "/v1/investigations?cursor=zz", b"", "cursor"),
        ("GET", "/v1/investigations?since=0001-01-01T00:00:00%2B10:00", b"", "out of range"),
        ("POST", "/v1/webhooks/generic", b"[" * 100_000, "nested"),
        ("POST", "/v1/webhooks/alertmanager", b"[]", "JSON object"),
    ]:
        response = await gateway.http.request(method, path, content=body, headers={"Content-Type": "application/json"})
        assert (response.status_code, cause in response.json()["detail"]) == (400, True), response.text


async def test_webhook_returns_503_when_publish_fails(gateway, monkeypatch):
    async def raise_unavailable(message):
        raise UnavailableError("the bus is down")

    monkeypatch.setattr(gateway.ruleout.bus, "publish", raise_unavailable)
    response = await gateway.deliver_sample("alertmanager-firing")
    assert (response.status_code, response.headers["retry-after"]) == (503, "5")


async def run_python(*command, **variables):
    process = await asyncio.create_subprocess_exec(
        sys.executable, *command, env=os.environ | variables, stdout=-1, stderr=-1
    )
    try:
        out, err = await asyncio.wait_for(process.communicate(), 300)
    finally:
        if process.returncode is None:
            process.kill()
    return process.returncode, out.decode(), err.decode()


async def test_commands_use_remote_server_when_url_is_set(gateway, tmp_path):
    async def run_cli(*arguments):
        variables = {"RULEOUT_URL": gateway.url, "RULEOUT_API_TOKEN": gateway.token, "RULEOUT_DATA": "unused"}
        return await run_python("-c", "from ruleout_cli.main import main; main()", *arguments, **variables)

    code, out, err = await run_cli("investigate", "missing", str(DEMO_DIRECTORY), "--format", "json")
    failed, verdict = map(json.loads, out.splitlines())
    assert (code, failed["status"], err) == (2, "failed", "ruleout: missing: no such file or folder\n")
    assert verdict["root_cause"] == (await gateway.wait_for_result(verdict["id"]))["root_cause"] is not None
    show_run, list_run, token_run = await asyncio.gather(
        run_cli("show", verdict["id"][:5], "--format", "json"),
        run_cli("list"),
        run_cli("token", "create", "ada", "--role", "viewer"),
    )
    assert json.loads(show_run[1])["evidence"] == verdict["evidence"]
    assert verdict["id"] in list_run[1]
    assert await gateway.get_json("/v1/investigations", headers={"Authorization": f"Bearer {token_run[1].strip()}"})
    assert "token.create  ada" in (await run_cli("audit"))[1]
    await run_cli("feedback", verdict["id"], "--right", "--fix", "Moved it to another node")
    draft, *local_only = await asyncio.gather(
        run_cli("report", verdict["id"], "--postmortem"), run_cli("dead-letters"), run_cli("export", verdict["id"])
    )
    assert "Moved it to another node" in draft[1]
    assert [(code, "works on the store" in err) for code, _, err in local_only] == [(2, True)] * 2
    assert not (tmp_path / "unused").exists()


@pytest.mark.parametrize("is_remote", [False, True])
async def test_investigate_infers_log_year_from_alert_time(gateway, tmp_path, is_remote):
    healthy_lines = [f"Mar 12 09:{minute}:00 host cart[1]: served order {minute}" for minute in range(30, 60)]
    error_lines = [
        f"Mar 12 10:00:{second} host cart[1]: ERROR write failed: No space left on device" for second in range(10, 50)
    ]
    (tmp_path / "cart.log").write_text("\n".join(healthy_lines + error_lines))
    variables = {"RULEOUT_URL": gateway.url, "RULEOUT_API_TOKEN": gateway.token} if is_remote else {}
    _, out, _ = await run_python(
        *("-c", "from ruleout_cli.main import main; main()", "investigate", str(tmp_path / "cart.log")),
        *("--at", "2019-03-12T10:02Z", "--format", "json"),
        RULEOUT_DATA=str(tmp_path / "own"),
        **variables,
    )
    assert json.loads(out)["what"]["onset"] == "2019-03-12T10:00:10Z"


async def test_local_investigation_imports_no_server_modules(tmp_path):
    script = "import sys; from ruleout_cli.main import app; app(['demo'], standalone_mode=False); print(*sys.modules)"
    code, out, err = await run_python("-c", script, RULEOUT_DATA=str(tmp_path))
    assert code == 0, err
    assert not {"fastapi", "grpc", "httpx", "httpx2"} & set(out.splitlines()[-1].split())


async def test_schemathesis_finds_no_server_error(gateway):
    """The event stream is excluded, because a guided investigation keeps it open until a user acts."""
    code, out, _ = await run_python(
        *("-c", "from schemathesis.cli import schemathesis; schemathesis()", "run", f"{gateway.url}/openapi.json"),
        *("--header", f"Authorization: Bearer {gateway.token}", "--checks", "not_a_server_error"),
        *("--phases", "fuzzing", "--max-examples", "10", "--seed", "1", "--generation-database", "none"),
        *("--suppress-health-check", "all", "--request-timeout", "120", "--exclude-path-regex", "/events$"),
    )
    assert code == 0, out
