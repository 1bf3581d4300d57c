"""The contract of `RuleoutClient`. Every test with the `client` fixture runs on the local and on the remote client."""

import getpass
import inspect
from datetime import UTC, datetime
from pathlib import Path

import pytest

from ruleout.config.settings import Settings
from ruleout.errors import InputError
from ruleout.model.feedback import NewFeedback
from ruleout.model.incident import Incident, Mode
from ruleout.model.role import Role
from ruleout.model.user_actions import ChooseHypothesis, Resume
from ruleout_cli.client.factory import open_client
from ruleout_cli.client.local import LocalClient
from ruleout_cli.client.protocol import RuleoutClient, find_investigation
from ruleout_cli.client.remote import RemoteClient
from ruleout_gateway.auth.tokens import NewToken
from tests.support.fake_http_server import LENIENT_QUERY_SETTINGS, FakeHttpServer
from tests.support.incident_builder import IncidentBuilder
from tests.support.steering import RATES_DOWN, write_uninstrumented_incident

ALERT_TIME = datetime(2026, 3, 12, 10, tzinfo=UTC)
CPU_FEEDBACK = NewFeedback(component="index", mechanism="cpu_saturation")
IDENTITY_BY_CLIENT_TYPE = {
    LocalClient: (f"user {getpass.getuser()}", "command line"),
    RemoteClient: ("admin", "http 127.0.0.1"),
}


@pytest.fixture
async def prometheus():
    server = await FakeHttpServer({"/api/v1/*": {"status": "success", "data": []}}).start()
    yield server
    await server.stop()


@pytest.fixture(params=[LocalClient, RemoteClient])
async def client(request, start_gateway, prometheus, tmp_path):
    source_settings = {"sources": {"prometheus": prometheus.build_source_config()}, "looking": LENIENT_QUERY_SETTINGS}
    if request.param is LocalClient:
        settings = Settings(data=tmp_path / "data", **source_settings)
    else:
        gateway = await start_gateway(**source_settings)
        settings = Settings(data=tmp_path / "unused", url=gateway.url, api_token=gateway.token)
    async with open_client(settings, with_workers=True) as client:
        assert isinstance(client, request.param)
        yield client


@pytest.fixture(scope="module")
def incident_directory(tmp_path_factory):
    builder = IncidentBuilder(delays={"index": 300}, factors={("index", "cpu_cores"): 6})
    return builder.write(tmp_path_factory.mktemp("contract") / "incident")


async def list_audited_actions(client):
    """Return the action and target of each audit entry, oldest first, after checking who wrote them."""
    entries = await client.list_audit_entries(100)
    assert {(entry.actor, entry.origin) for entry in entries} <= {IDENTITY_BY_CLIENT_TYPE[type(client)]}
    assert all(entry.allowed for entry in entries)
    return [(entry.action, entry.target) for entry in reversed(entries)]


async def test_path_is_investigated_with_overrides_and_progress(client, incident_directory):
    steps = []
    overrides = Incident(title="Slow search", cluster="eu-1")

    result = await client.investigate_path(incident_directory, overrides, on_step=steps.append)

    assert (result.status, result.title, result.incident.cluster) == ("concluded", "Slow search", "eu-1")
    assert (result.root_cause.component, result.root_cause.mechanism) == ("index", "cpu_saturation")
    assert result.incident.service == "web"
    assert len(set(steps)) > 3
    assert await list_audited_actions(client) == [("investigation.create", result.id)]


async def test_unusable_path_returns_failed_result_and_stores_nothing(client, tmp_path):
    result = await client.investigate_path(tmp_path / "missing")

    assert (result.status, result.title) == ("failed", "missing")
    assert result.error == f"{tmp_path / 'missing'}: no such file or folder"
    assert list(await client.list_results(10)) == []
    assert await list_audited_actions(client) == []


async def test_live_investigation_queries_sources(client, prometheus):
    result = await client.investigate_live(Incident(service="web", started_at=ALERT_TIME))

    assert (result.status, result.title, result.root_cause) == ("concluded", "Trouble with web", None)
    assert result.incident.started_at == ALERT_TIME
    assert prometheus.requests
    assert await list_audited_actions(client) == [("investigation.create", result.id)]


async def test_investigation_without_alerts_has_one_revision(client, incident_directory):
    result = await client.investigate_path(incident_directory)

    assert await client.get_investigation(result.id) == await client.get_investigation(result.id, 1) == result
    assert list(await client.list_alerts(result.id, 10)) == []
    with pytest.raises(InputError, match="no revision 2"):
        await client.get_investigation(result.id, 2)


async def test_results_are_listed_newest_first_and_found_by_prefix(client, incident_directory):
    first = await client.investigate_path(incident_directory)
    second = await client.investigate_path(incident_directory)

    summaries = await client.list_results(10, include_details=False)
    assert [(summary.id, summary.root_cause) for summary in summaries] == [
        (second.id, second.root_cause),
        (first.id, first.root_cause),
    ]
    assert list(await client.list_results(1)) == [second]
    assert await find_investigation(client, first.id[:8]) == await find_investigation(client, first.id) == first
    with pytest.raises(InputError, match="no investigation has an id"):
        await find_investigation(client, "zz")
    assert len(await list_audited_actions(client)) == 2


async def test_guided_investigation_waits_for_each_action(client, tmp_path):
    result = await client.investigate_path(write_uninstrumented_incident(tmp_path / "incident"), mode=Mode.GUIDED)
    assert result.status == "waiting" and result.choices

    steered = await client.submit_action(result.id, ChooseHypothesis(**RATES_DOWN))

    assert not steered.is_in_progress
    assert [(action.act, action.by) for action in steered.acts] == [
        ("choose", IDENTITY_BY_CLIENT_TYPE[type(client)][0])
    ]
    assert await list_audited_actions(client) == [
        ("investigation.create", result.id),
        ("investigation.steer", result.id),
    ]


async def test_question_is_answered_and_invalid_action_is_rejected(client, incident_directory):
    result = await client.investigate_path(incident_directory)

    answer = await client.submit_question(result.id, "Why the cpu of index?")
    with pytest.raises(InputError, match="not waiting for anyone"):
        await client.submit_action(result.id, Resume())

    assert "index" in answer.answer and answer.model is None
    assert answer.evidence and all(evidence in result.evidence for evidence in answer.evidence)
    assert (await list_audited_actions(client))[1:] == [("investigation.ask", result.id)]


async def test_feedback_becomes_lesson_that_can_be_corrected_and_deleted(client, incident_directory):
    result = await client.investigate_path(incident_directory)

    receipt = await client.submit_feedback(result.id, CPU_FEEDBACK)
    assert list(await client.list_feedback(result.id)) == [receipt.feedback]
    assert list(await client.list_lessons(10)) == [receipt.lesson]
    assert [(pattern.component, pattern.count) for pattern in await client.list_patterns(10)] == [("index", 1)]
    accuracy = (await client.get_accuracy_report()).overall
    assert (accuracy.cases, accuracy.right) == (1, 1)

    correction = await client.correct_lesson(result.id, NewFeedback(component="index", mechanism="slow_code"))
    assert correction.lesson.mechanism == "slow_code"
    await client.delete_lesson(result.id)

    assert list(await client.list_lessons(10)) == []
    assert (await list_audited_actions(client))[1:] == [
        ("feedback.give", result.id),
        ("lesson.correct", result.id),
        ("lesson.delete", result.id),
    ]


async def test_token_is_created_listed_and_revoked(client):
    request = NewToken(name="dashboard", role=Role.VIEWER, services=("cart",))

    issued = await client.create_token(request)
    assert issued.token.startswith("ruleout_")
    assert ("dashboard", ("cart",)) in [(token.name, token.services) for token in await client.list_tokens()]
    with pytest.raises(InputError, match="already a token named dashboard"):
        await client.create_token(request)
    await client.revoke_token("dashboard")

    assert "dashboard" not in [token.name for token in await client.list_tokens()]
    assert await list_audited_actions(client) == [("token.create", "dashboard"), ("token.revoke", "dashboard")]


async def test_audit_entries_are_limited_across_pages_and_filtered_by_actor(client, monkeypatch):
    monkeypatch.setattr("ruleout_cli.client.remote.MAX_PAGE_SIZE", 2)
    for name in "abcd":
        await client.create_token(NewToken(name=name, role=Role.VIEWER))
    actor = IDENTITY_BY_CLIENT_TYPE[type(client)][0]

    assert [entry.target for entry in await client.list_audit_entries(3, actor)] == ["d", "c", "b"]
    assert list(await client.list_audit_entries(3, "nobody")) == []


async def test_unknown_id_raises_input_error(client):
    calls = [
        lambda: client.submit_action("unknown", Resume()),
        lambda: client.submit_question("unknown", "Why?"),
        lambda: client.submit_feedback("unknown", CPU_FEEDBACK),
        lambda: client.list_feedback("unknown"),
        lambda: client.correct_lesson("unknown", CPU_FEEDBACK),
        lambda: client.delete_lesson("unknown"),
        lambda: client.revoke_token("unknown"),
    ]
    for call in calls:
        with pytest.raises(InputError, match=r"there is no (such|token)"):
            await call()
    assert await list_audited_actions(client) == []


def test_suite_calls_every_protocol_method():
    methods = [name for name, _ in inspect.getmembers(RuleoutClient, inspect.iscoroutinefunction)]
    source = Path(__file__).read_text()
    assert methods
    assert [name for name in methods if f"client.{name}(" not in source] == []


async def test_local_client_applies_no_server_limit(incident_directory, tmp_path):
    api_settings = {"upload_bytes": 1, "body_bytes": 1, "request_rate": {"per_second": 0.001, "burst": 1}}
    description = "x " * 5000

    async with open_client(Settings(data=tmp_path, api=api_settings), with_workers=True) as client:
        results = [
            await client.investigate_path(incident_directory, Incident(description=description)) for _ in range(2)
        ]

    assert [(result.status, result.incident.description) for result in results] == [("concluded", description)] * 2
    assert not (tmp_path / "token").exists()
