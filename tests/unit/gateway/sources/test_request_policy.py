import asyncio
import gc
import ssl
import weakref

import pytest
import trustme
from aiohttp import web

from ruleout.clock import get_utc_now
from ruleout.config.query import QuerySettings
from ruleout.errors import UnavailableError
from ruleout.model.incident import Incident
from ruleout_gateway.sources.base.errors import OutageError, TransientError
from ruleout_gateway.sources.base.query_context import QueryContext, RequestBudget, TimeWindow
from ruleout_gateway.sources.base.query_session import QuerySession
from ruleout_gateway.sources.base.request_policy import CIRCUIT_FAILURE_THRESHOLD, COOLDOWN_SECONDS, RequestPolicy
from ruleout_gateway.sources.base.settings import SourceSettings
from tests.support import fake_vendors
from tests.support.fake_http_server import ALERT_TIME, build_query, fetch_data, make_error_route, open_gateway
from tests.support.simulated_time import run_in_simulated_time

LINES = [(ALERT_TIME.timestamp() - 5, {"app": name}, "ready") for name in ("web", "cart")]
LABELS_PATH, RANGE_PATH = "/loki/api/v1/labels", "/loki/api/v1/query_range"


async def test_identical_queries_share_one_fetch_across_restarts(serve, data_directory):
    loki = await serve(fake_vendors.build_loki_routes(LINES))
    for _ in range(2):
        async with open_gateway(data_directory, {"loki": loki.build_source_config()}) as gateway:
            results = await asyncio.gather(*(gateway.fetch(build_query("logs")) for _ in range(5)))
            assert [result.table["message"].to_list() for result in results] == [["ready"]] * 5
    assert len(loki.get_requests(RANGE_PATH)) == 1


async def test_fresh_query_bypasses_cache(serve, data_directory):
    loki = await serve(fake_vendors.build_loki_routes(LINES))
    async with open_gateway(data_directory, {"loki": loki.build_source_config()}) as gateway:
        for is_fresh in (False, True, True):
            await gateway.fetch(build_query("logs", fresh=is_fresh))
    assert len(loki.get_requests(RANGE_PATH)) == 3


async def test_request_budget_is_per_investigation(serve, data_directory):
    loki = await serve(fake_vendors.build_loki_routes(LINES))
    async with open_gateway(data_directory, {"loki": loki.build_source_config()}, budget=2) as gateway:
        assert (await gateway.fetch(build_query("logs"))).ending == "found"
        rejected_result = await gateway.fetch(build_query("logs", components=["cart"]))
        assert len(loki.requests) == 2
        assert (await gateway.fetch(build_query("logs", components=["cart"], investigation="next"))).ending == "found"
    assert rejected_result.ending == "failed"
    assert "looking.budget" in rejected_result.problems[0]


@pytest.mark.parametrize(
    ("status", "query_status", "attempt_count"), [(503, "failed", 3), (400, "failed", 1), (403, "denied", 1)]
)
async def test_only_transient_errors_are_retried(serve, data_directory, status, query_status, attempt_count):
    loki = await serve({LABELS_PATH: make_error_route(status, "no")})
    result = await fetch_data(data_directory, {"loki": loki.build_source_config()}, "logs")
    assert (result.ending, len(loki.requests)) == (query_status, attempt_count)
    assert f"HTTP {status} (no)" in result.problems[0]


async def test_successful_retry_reports_no_problem(serve, data_directory):
    routes = fake_vendors.build_loki_routes(LINES)
    replies = iter([web.Response(status=429, headers={"Retry-After": "0"}), routes[LABELS_PATH]])
    loki = await serve(routes | {LABELS_PATH: lambda _: next(replies)})
    result = await fetch_data(data_directory, {"loki": loki.build_source_config()}, "logs")
    assert (result.ending, result.problems) == ("found", ())


async def test_long_retry_after_is_respected(serve, data_directory):
    loki = await serve({LABELS_PATH: make_error_route(429, Retry_After="600")})
    async with open_gateway(data_directory, {"loki": loki.build_source_config()}) as gateway:
        results = [await gateway.fetch(build_query("logs", investigation=name)) for name in ("a", "b")]
    assert ([result.ending for result in results], len(loki.requests)) == (["failed", "failed"], 1)


async def test_circuit_opens_after_failures_and_closes_after_cooldown():
    now, request_times = [0.0], []
    policy = RequestPolicy("store", SourceSettings(retries=0), lambda: now[0])

    async def send_request():
        request_times.append(now[0])
        if now[0] < COOLDOWN_SECONDS:
            raise TransientError("HTTP 503")
        return "well again"

    for _ in range(3 * CIRCUIT_FAILURE_THRESHOLD):
        with pytest.raises(OutageError, match="503"):
            await policy.execute(RequestBudget(1), send_request)
    assert len(request_times) == CIRCUIT_FAILURE_THRESHOLD
    now[0] += COOLDOWN_SECONDS
    assert await policy.execute(RequestBudget(1), send_request) == "well again"


def test_requests_respect_rate_and_concurrency_limits():
    send_times, in_flight, concurrency_samples = [], [], []
    policy = RequestPolicy("store", SourceSettings(per_second=2, at_once=3))

    async def send_request():
        send_times.append(asyncio.get_running_loop().time())
        in_flight.append(None)
        await asyncio.sleep(0)
        concurrency_samples.append(len(in_flight))
        in_flight.pop()

    async def send_requests():
        await asyncio.gather(*(policy.execute(RequestBudget(1), send_request) for _ in range(10)))

    run_in_simulated_time(send_requests())
    assert send_times == pytest.approx([0] * 7 + [0.5, 1.0, 1.5], abs=1e-3)
    assert max(concurrency_samples) == 3


async def test_redirect_is_not_followed_with_credentials(serve, data_directory):
    redirect_target = await serve({})
    loki = await serve({LABELS_PATH: make_error_route(302, Location=redirect_target.url)})
    result = await fetch_data(data_directory, {"loki": loki.build_source_config(token="only-for-loki")}, "logs")
    assert ("redirect" in result.problems[0], redirect_target.requests) == (True, [])


async def test_echoed_credential_is_redacted(serve, data_directory):
    loki = await serve({LABELS_PATH: make_error_route(401, "who is plum-and-pear?")})
    result = await fetch_data(
        data_directory, {"loki": loki.build_source_config(headers={"X-Api-Key": "plum-and-pear"})}, "logs"
    )
    assert result.problems == ("loki: could not read logs of web: HTTP 401 (who is [redacted]?)",)


@pytest.mark.parametrize(
    ("setting", "secret", "prefix"),
    [
        ("password", "plum and then pear", ""),
        ("token_file", "plum-and-pear", ""),
        ("token", "plum-and-pear", "so " * 62),
    ],
    ids=["with spaces", "from a file", "where the text is cut"],
)
async def test_echoed_credential_leaves_no_fragment(serve, data_directory, tmp_path, setting, secret, prefix):
    (tmp_path / "token").write_text(secret)
    loki = await serve({LABELS_PATH: make_error_route(401, f"{prefix}who is {secret}?")})
    credentials = {"username": "ruleout"} if setting == "password" else {}
    credentials[setting] = str(tmp_path / "token") if setting == "token_file" else secret
    (problem,) = (await fetch_data(data_directory, {"loki": loki.build_source_config(**credentials)}, "logs")).problems
    assert ("who is" in problem, "plum" in problem) == (True, False)


async def test_credential_with_another_as_prefix_is_fully_redacted(serve, data_directory):
    loki = await serve(
        fake_vendors.build_loki_routes([(ALERT_TIME.timestamp() - 5, {"app": "web"}, "saw plum-and-pear today")])
    )
    source = loki.build_source_config(headers={"X-Api-Key": "plum-and", "X-App-Key": "plum-and-pear"})
    assert (await fetch_data(data_directory, {"loki": source}, "logs")).table["message"].to_list() == [
        "saw [redacted] today"
    ]


async def test_timed_out_source_is_skipped_and_contexts_are_released():
    session, queried_subjects = QuerySession(QuerySettings(patience=0.001)), []

    async def wait_forever(context):
        queried_subjects.append(context.subject)
        await asyncio.Event().wait()

    contexts = [
        QueryContext("store", subject, RequestBudget(1), Incident(), TimeWindow(ALERT_TIME, ALERT_TIME))
        for subject in ("logs", "spans")
    ]
    assert [await session.run_query(context, wait_forever) for context in contexts] == [None, None]
    assert queried_subjects == ["logs"]
    assert contexts[1].list_problems() == ["store: could not read spans: not done within 0.001 s (looking.patience)"]
    weak_references = weakref.WeakValueDictionary(enumerate(contexts))
    del contexts
    await asyncio.sleep(0)
    gc.collect()
    assert not weak_references


async def test_token_file_is_reread_for_each_request(serve, data_directory, tmp_path):
    loki, file = await serve(fake_vendors.build_loki_routes(LINES)), tmp_path / "token"
    file.write_text("one\n")
    async with open_gateway(data_directory, {"loki": loki.build_source_config(token_file=str(file))}) as gateway:
        await gateway.fetch(build_query("logs"))
        file.write_text("two\r\n", "utf-16")
        await gateway.fetch(build_query("logs", fresh=True))
    assert [request.headers["Authorization"] for request in loki.get_requests(RANGE_PATH)] == [
        "Bearer one",
        "Bearer two",
    ]


@pytest.mark.parametrize(
    ("response_body", "expected_message"),
    [("<html>Sign in</html>", "not JSON"), ("[1]", "unexpected shape"), (" " * 5000, "response_bytes")],
    ids=["page", "shape", "size"],
)
async def test_unusable_response_is_failed_not_empty(serve, data_directory, response_body, expected_message):
    loki = await serve({LABELS_PATH: make_error_route(200, response_body)})
    result = await fetch_data(data_directory, {"loki": loki.build_source_config(response_bytes=4000)}, "logs")
    assert (result.ending, expected_message in result.problems[0]) == ("failed", True)


async def test_private_certificate_authority_is_trusted_only_when_configured(serve, data_directory, tmp_path):
    authority, context = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    loki = await serve(fake_vendors.build_loki_routes(LINES), ssl_context=context)
    assert "tls.ca" in (await fetch_data(data_directory, {"loki": loki.build_source_config()}, "logs")).problems[0]
    assert (
        await fetch_data(
            data_directory, {"loki": loki.build_source_config(tls={"ca": str(tmp_path / "ca.pem")})}, "logs"
        )
    ).ending == "found"


async def test_outage_of_own_store_is_not_recorded_as_failure_of_source():
    async def raise_unavailable(context):
        raise UnavailableError("the store is down")

    session, now = QuerySession(QuerySettings()), get_utc_now()
    context = QueryContext("changes", "changes", session.budgets["changes"], Incident(), TimeWindow(now, now))
    with pytest.raises(UnavailableError):
        await session.run_query(context, raise_unavailable)
    assert context.list_problems() == []
