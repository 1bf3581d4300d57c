import asyncio
from contextlib import AsyncExitStack
from datetime import timedelta

import pytest

from ruleout.messages import Observe
from ruleout.model.incident import Incident, Scope
from ruleout.ports.tools import ToolCall
from ruleout_agents.context.sre import SreAnalyst
from ruleout_agents.correlation.analysis import IncidentAnalysis
from tests.support.fake_http_server import LENIENT_QUERY_SETTINGS, FakeHttpServer, make_error_route
from tests.support.feedback_driver import build_cpu_incident, open_feedback_driver

LINK = "https://example.test/1"
SEARCH_ARGUMENTS = {"service": "web", "text": "High latency"}
SOURCES = {
    "confluence": (
        {"spaces": ["OPS"]},
        {
            "/rest/api/search": {
                "results": [{"title": "@@@hl@@@Web@@@endhl@@@", "url": "/x", "excerpt": "Flush &amp; restart"}]
            }
        },
    ),
    "github_issues": (
        {"repositories": ["acme/web"]},
        {
            "/search/issues": lambda request: {
                "items": [
                    {"title": "Typo on web", "html_url": LINK, "state": "open", "body": None},
                    {"title": "Cut latency", "html_url": LINK, "state": "closed", "body": "Flush & restart"}
                    | {"user": {"login": "ana"}},
                ][: 2 * request.query["q"].endswith("is:pull-request")]
            }
        },
    ),
    "slack": (
        {"channels": ["#incidents"]},
        {
            "/search.messages": {
                "ok": True,
                "messages": {
                    "matches": [
                        {"channel": {"name": "board"}, "text": "web latency, in private"},
                        {"channel": {"name": "incidents", "is_im": True}, "text": "web latency, in private"},
                        {"channel": {"name": "incidents"}, "text": "latency: Flush &amp; restart", "username": "ana"},
                    ]
                },
            }
        },
    ),
    "pagerduty": (
        {"api_key": "a-key"},
        {
            "/incidents": {
                "incidents": [
                    {"id": name, "title": "High latency", "created_at": "2026-03-01T10:00:00Z"}
                    | {
                        "service": {"summary": name},
                        "last_status_change_by": {"type": "user_reference", "summary": "ana"},
                    }
                    for name in ("mailer", "web")
                ]
            },
            "/incidents/web/notes": {"notes": [{"content": "Flush & restart", "created_at": "2026-03-01T11:00:00Z"}]},
        },
    ),
}


@pytest.fixture
async def start_source(tmp_path):
    async with AsyncExitStack() as stack:

        async def start_source(kind, routes=None):
            server = await FakeHttpServer(routes or SOURCES[kind][1]).start()
            stack.push_async_callback(server.stop)
            sources = {kind: server.build_source_config(**SOURCES[kind][0], retries=0)}
            return await stack.enter_async_context(
                open_feedback_driver(tmp_path, sources=sources, looking=LENIENT_QUERY_SETTINGS)
            ), server

        yield start_source


def search_knowledge(driver, kind, arguments=SEARCH_ARGUMENTS):
    return driver.ruleout.gateway.call(ToolCall(tool=f"{kind}.search_knowledge", arguments=arguments))


@pytest.mark.parametrize("kind", SOURCES)
async def test_external_search_result_appears_in_verdict(start_source, kind):
    driver, server = await start_source(kind)

    (passage,) = (await driver.investigate(build_cpu_incident("index"), title="High latency")).knowledge

    assert passage.source == kind
    assert passage.text.endswith("Flush & restart")
    assert passage.author == (None if kind == "confluence" else "ana")
    assert {request.method for request in server.requests} == {"GET"}


async def test_agent_without_source_settings_searches_through_tools_port(start_source):
    driver, _ = await start_source("confluence")
    sre = SreAnalyst(driver.ruleout.get_knowledge_search(False), driver.ruleout.gateway, None, timeout_seconds=600)
    task = Observe(investigation="a", analyst="sre", scope=Scope(incident=Incident(service="web")))

    report = await sre.observe_context(task, asyncio.sleep(0, IncidentAnalysis(task.scope.incident)))

    assert [passage.title for passage in report.context.passages] == ["Web"]


async def test_search_result_is_cached_until_expiry(start_source):
    driver, server = await start_source("confluence")
    assert (await search_knowledge(driver, "confluence")).text == (await search_knowledge(driver, "confluence")).text
    assert len(server.requests) == 1

    driver.now += timedelta(minutes=16)
    await search_knowledge(driver, "confluence")
    assert len(server.requests) == 2


@pytest.mark.parametrize(
    ("kind", "parameter", "expected"),
    [
        ("confluence", "cql", 'type = page AND space IN ("OPS") AND text ~ "web" AND (text ~ "space" OR text ~ "hr")'),
        ("slack", "query", '"web" in:#incidents'),
    ],
)
async def test_alert_text_is_escaped_in_search_query(start_source, kind, parameter, expected):
    driver, server = await start_source(kind)
    await search_knowledge(driver, kind, {"service": 'web" in:#board', "text": '") OR space = "HR'})
    assert server.requests[0].query[parameter] == expected


@pytest.mark.parametrize(
    ("kind", "routes"),
    [
        ("confluence", {"/*": make_error_route(403)}),
        ("slack", {"/*": {"ok": False, "error": "not_allowed_token_type"}}),
    ],
)
async def test_rejected_search_is_blind_spot_without_penalty(start_source, kind, routes):
    driver, _ = await start_source(kind, routes)

    result = await driver.investigate(build_cpu_incident("index"))

    assert result.root_cause.component == "index"
    assert any(kind in blind_spot for blind_spot in result.blind_spots)
    assert not any(kind in penalty.reason for penalty in result.penalties)
