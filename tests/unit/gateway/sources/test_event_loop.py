"""S36: the event loop, which answers `/healthz`, keeps running while a source's response is parsed."""

import asyncio

from ruleout.model.incident import DataKind, Incident
from ruleout_gateway.sources.base import log_fetcher
from ruleout_gateway.sources.base.query_context import QueryContext, RequestBudget, TimeWindow
from tests.support import fake_vendors
from tests.support.fake_http_server import ALERT_TIME, fetch_data


def wait_for_loop(loop):
    """Block until `loop` has run a task. On the loop's own thread this raises TimeoutError."""
    asyncio.run_coroutine_threadsafe(asyncio.sleep(0), loop).result(timeout=20)


async def test_loop_runs_while_response_is_parsed():
    context = QueryContext("source", "metrics", RequestBudget(1), Incident(), TimeWindow(ALERT_TIME, ALERT_TIME))
    loop = asyncio.get_running_loop()
    assert await context.parse_response(lambda file: wait_for_loop(loop) or "parsed") == "parsed"


async def test_loop_runs_while_logs_are_normalized(serve, data_directory, monkeypatch):
    loop, normalize_logs = asyncio.get_running_loop(), log_fetcher.normalize_logs
    monkeypatch.setattr(log_fetcher, "normalize_logs", lambda table: wait_for_loop(loop) or normalize_logs(table))
    loki = await serve(fake_vendors.build_loki_routes([(ALERT_TIME.timestamp(), {"service_name": "web"}, "ready")]))
    result = await fetch_data(data_directory, {"loki": loki.build_source_config()}, DataKind.LOGS)
    assert result.table["message"].to_list() == ["ready"]
