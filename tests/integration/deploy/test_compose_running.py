"""Runs the Compose file's commands and environment on real NATS and MongoDB. Qdrant is a fake that returns 503."""

import asyncio
import socket

import httpx2
import pytest
import pytest_asyncio
import yaml
from pymongo import MongoClient
from pymongo.errors import OperationFailure

from tests.integration.deploy.compose import ComposeProject, copy_compose_files, make_secrets
from tests.support import fake_vendors
from tests.support.fake_http_server import ALERT_TIME, LENIENT_QUERY_SETTINGS, FakeHttpServer, make_error_route
from tests.support.incident_builder import IncidentBuilder
from tests.support.polling import wait_until

LOKI_TOKEN = "the-token-of-the-logs"


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def fake_servers():
    builder = IncidentBuilder()
    builder.add_routine_logs(*builder.components)
    builder.add_logs("web", "java.lang.NullPointerException at Basket.total(Basket.java:41)", range(0, 300, 2))
    servers = {
        "loki": FakeHttpServer(fake_vendors.build_incident_loki_routes(builder)),
        "qdrant": FakeHttpServer({"/*": make_error_route(503)}),
    }
    yield {name: await server.start() for name, server in servers.items()}
    for server in servers.values():
        await server.stop()


@pytest.fixture(scope="module")
def project(tmp_path_factory, fake_servers):
    directory = copy_compose_files(tmp_path_factory.mktemp("compose"))
    # A password that NATS would read as a number with a unit.
    secrets = make_secrets(directory) | {"NATS_PASSWORD": "12e4kb"}
    (directory / ".env").write_text("\n".join(map("=".join, secrets.items())))
    (directory / "deploy/compose/sources.env").write_text(f"LOKI_TOKEN={LOKI_TOKEN}")
    overrides = {
        "sources": {"loki": fake_servers["loki"].build_source_config(token="${LOKI_TOKEN}")},
        "looking": LENIENT_QUERY_SETTINGS,
    }
    with (directory / "deploy/compose/config/ruleout.yaml").open("a") as settings:
        yaml.safe_dump(overrides, settings)
    with ComposeProject(directory, httpx2.URL(fake_servers["qdrant"].url).port).run() as project:
        yield project


def create_client(project, token):
    headers = {"Authorization": f"Bearer {token}"}
    return httpx2.Client(
        base_url=f"http://{project.get_address('api', 8080)}", headers=headers, trust_env=False, timeout=60
    )


@pytest_asyncio.fixture(scope="module", loop_scope="module")
async def verdict(project):
    """Return the result of an investigation that an alert opened and that has received feedback."""

    def list_finished_ids(api):
        return [row["id"] for row in api.get("/v1/investigations").json()["items"] if row["status"] != "running"]

    def investigate_alert():
        with create_client(project, project.services["api"]["environment"]["RULEOUT_API_TOKEN"]) as api:
            alert = {"title": "Errors", "service": "web", "started_at": ALERT_TIME.isoformat()}
            api.post("/v1/webhooks/generic", json=alert).raise_for_status()
            (investigation,) = wait_until(lambda: list_finished_ids(api))
            cause = {"component": "web", "mechanism": "code_error"}
            api.post(f"/v1/investigations/{investigation}/feedback", json=cause).raise_for_status()
            return api.get(f"/v1/investigations/{investigation}").json()

    return await asyncio.to_thread(investigate_alert)


def test_health_checks_pass_for_all_services(project):
    assert [name for name in project.services if not project.is_healthy(name)] == []


def test_alert_produces_verdict_from_configured_source(verdict, fake_servers):
    assert (verdict["root_cause"]["component"], verdict["root_cause"]["mechanism"]) == ("web", "code_error")
    assert {request.headers["Authorization"] for request in fake_servers["loki"].requests} == {f"Bearer {LOKI_TOKEN}"}


def test_agents_reach_learning_role(verdict):
    assert [text for text in verdict["blind_spots"] if "could not be searched" in text] == []


@pytest.mark.asyncio(loop_scope="module")
async def test_learning_sends_api_key_to_qdrant(project, verdict, fake_servers):
    requests = await asyncio.to_thread(wait_until, lambda: fake_servers["qdrant"].requests)
    assert requests[0].headers["api-key"] == project.services["qdrant"]["environment"]["QDRANT__SERVICE__API_KEY"]


def test_api_rejects_tools_token(project):
    with create_client(project, project.services["agents"]["environment"]["RULEOUT_TOOLS__TOKEN"]) as api:
        assert api.get("/v1/investigations").status_code == 401


def test_mongodb_and_nats_require_authentication(project):
    with (
        MongoClient(project.get_address("mongo", 27017)) as mongo,
        pytest.raises(OperationFailure, match="authentication"),
    ):
        mongo.ruleout.investigations.find_one()
    with socket.create_connection((project.hosts["nats"], project.ports[4222]), 60) as nats, nats.makefile() as lines:
        lines.readline()
        nats.sendall(b"CONNECT {}\r\nPING\r\n")
        assert "Authorization Violation" in lines.readline()


def test_every_role_serves_metrics(project):
    for role in project.roles:
        assert "# TYPE" in httpx2.get(f"http://{project.get_address(role, 9464)}/metrics", trust_env=False).text


def test_role_exits_cleanly_and_fails_health_check_after_sigterm(project, verdict):
    scorer = project.processes["scorer"].child
    scorer.terminate()
    assert scorer.wait(120) == 0
    assert not project.is_healthy("scorer")
