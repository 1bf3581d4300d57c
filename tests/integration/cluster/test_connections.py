"""TLS and credentials on the connections between roles."""

import asyncio
import logging
import socket
import traceback

import polars as pl
import pytest
import trustme

from lab import deployment
from lab.programs import find_free_ports
from ruleout.adapters.grpc import tools
from ruleout.adapters.grpc.knowledge_search import RemoteKnowledgeSearch
from ruleout.adapters.nats import bus
from ruleout.config.connections import TlsSettings, ToolServiceSettings
from ruleout.config.learning import LearningSettings
from ruleout.config.settings import NatsSettings, Settings
from ruleout.errors import CallFailedError, InputError, UnavailableError
from ruleout.messages import Cancel
from ruleout.model.incident import DataKind, Incident, Scope
from ruleout.model.passage import Passage
from ruleout.ports.tools import Query, QueryResult, QueryStatus, Tool, ToolCall, ToolResult
from ruleout.telemetry.logs import TextFormatter
from ruleout_cli.bootstrap.roles import get_learning_token
from ruleout_cli.bootstrap.storage import open_bus, open_storage
from tests.support.polling import async_wait_until
from tests.support.search_server import TOKEN, create_search_settings, run_search_server


@pytest.fixture
def tls(tmp_path):
    authority = trustme.CA()
    certificate = authority.issue_cert("127.0.0.1")
    files = {
        "ca": authority.cert_pem,
        "certificate": certificate.cert_chain_pems[0],
        "key": certificate.private_key_pem,
    }
    for name, pem in files.items():
        pem.write_to_path(tmp_path / name)
    return TlsSettings(**{name: tmp_path / name for name in files})


async def test_remote_tools_stream_and_cache_table_over_tls_with_token(tls, monkeypatch):
    monkeypatch.setattr(tools, "RESULT_TTL_SECONDS", 3600)
    table, queries = pl.select(value=pl.int_range(1_000_000).hash()), []

    class FakeTools:
        async def fetch(self, query):
            queries.append(query)
            return QueryResult(QueryStatus.PARTIAL, table, query.scope.snapshot, ("cut",))

        async def list_tools(self):
            return (tool,)

        async def call(self, call):
            return ToolResult(ending=QueryStatus.FOUND, citation={"source": call.tool, "query": str(call.arguments)})

    tool = Tool(name="shop.order", description="", parameters={"type": "object"})
    address = f"127.0.0.1:{find_free_ports(1)[0]}"
    settings = ToolServiceSettings(address=address, listen=address, tls=tls)
    query = Query(scope=Scope(incident=Incident(), snapshot="s"), kind=DataKind.METRICS)
    server_task = asyncio.create_task(tools.serve_tools(FakeTools(), settings, "right"))
    try:
        remote = tools.RemoteTools(settings, "right")
        assert await remote.list_tools() == (tool,)
        assert (await remote.call(ToolCall(tool=tool.name, arguments={"id": 7}))).citation.query == "{'id': 7}"
        result = await remote.fetch(query)
        assert (result.ending, result.source, result.problems) == (QueryStatus.PARTIAL, "s", ("cut",))
        assert result.table.equals(table)
        unpinned = Query(scope=Scope(incident=Incident(), snapshot=""), kind=DataKind.METRICS)
        for repeated_query in (query, unpinned, unpinned):
            assert (await remote.fetch(repeated_query)).table.equals(table)
        assert queries == [query, unpinned, unpinned]
        with pytest.raises(CallFailedError, match="token"):
            await tools.RemoteTools(settings, "wrong").fetch(query)
    finally:
        server_task.cancel()
        await asyncio.wait([server_task])


class FakeSearch:
    async def search_runbooks(self, incident, cause, components):
        return (Passage(source="a.md", title=incident.title, text="Restart it."),)

    async def find_similar_incidents(self, investigation, scope, signature):
        raise ValueError("the title of a lesson")


async def test_remote_search_requires_tls_and_token(tls):
    settings, incident = create_search_settings(tls=tls), Incident(title="Slow")
    async with run_search_server(FakeSearch(), settings):
        (passage,) = await RemoteKnowledgeSearch(settings, TOKEN).search_runbooks(incident, None)
        assert passage.title == "Slow"
        with pytest.raises(CallFailedError, match="token"):
            await RemoteKnowledgeSearch(settings, "wrong").search_runbooks(incident, None)
        with pytest.raises(UnavailableError, match=r"the learning role at .* cannot be reached$"):
            await RemoteKnowledgeSearch(settings.model_copy(update={"tls": None}), TOKEN).search_runbooks(
                incident, None
            )


async def test_remote_search_reports_only_type_of_unexpected_error():
    settings = create_search_settings()
    async with run_search_server(FakeSearch(), settings):
        with pytest.raises(UnavailableError, match=r": the call failed \(ValueError\)$"):
            await RemoteKnowledgeSearch(settings, TOKEN).find_similar_incidents("i", Scope(incident=Incident()), {})


async def test_remote_search_retries_after_transient_error():
    errors = [UnavailableError("restarting")]

    class FlakySearch:
        async def search_runbooks(self, incident, cause, components):
            if errors:
                raise errors.pop()
            return ()

    settings = create_search_settings()
    async with run_search_server(FlakySearch(), settings):
        assert await RemoteKnowledgeSearch(settings, TOKEN).search_runbooks(Incident(), None) == ()
    assert errors == []


async def test_remote_search_fails_if_server_never_completes_handshake():
    with socket.create_server(("127.0.0.1", 0)) as unresponsive_server:
        settings = LearningSettings(address=f"127.0.0.1:{unresponsive_server.getsockname()[1]}")
        with pytest.raises(UnavailableError, match=r"the learning role at .* cannot be reached$"):
            await RemoteKnowledgeSearch(settings, TOKEN).search_runbooks(Incident(), None)


def test_learning_defaults_need_no_setting_on_one_machine():
    settings = Settings(api_token="admin", tools={"token": "tools"})
    assert settings.learning.address == settings.learning.listen != settings.tools.listen
    assert get_learning_token(settings) == "tools"
    assert get_learning_token(Settings(api_token="admin")) == "admin"
    assert get_learning_token(Settings(tools={"token": "tools"}, learning={"token": "own"})) == "own"


async def test_nats_uses_tls_and_omits_password_from_errors(tls, tmp_path, monkeypatch, caplog):
    def build_settings(password):
        return Settings(
            data=tmp_path, nats_url=f"tls://us:{password}@127.0.0.1:{server.port}", nats=NatsSettings(tls=tls)
        )

    options = ("--tls", "--tlscert", tls.certificate, "--tlskey", tls.key, "--user", "us", "--pass", "plum-jam")
    server = deployment.create_nats_server(tmp_path, *options)
    with deployment.run_processes(server):
        async with open_bus(build_settings("plum-jam")) as connected_bus:
            await connected_bus.publish(Cancel(investigation="i"))
        monkeypatch.setattr(bus, "CONNECT_TIMEOUT_SECONDS", 1)
        with pytest.raises(UnavailableError, match="cannot connect") as error_info:
            async with open_bus(build_settings("fig-jam")):
                pass
    assert "-jam" not in f"{error_info.value}{caplog.text}"


async def test_storage_rejects_malformed_mongodb_url_without_leaking_password():
    settings = Settings(mongo_url="mongodb://us:plum/jam@127.0.0.1:1")
    with pytest.raises(InputError) as error_info:
        async with open_storage(settings):
            pass
    assert "plum" not in "".join(traceback.format_exception(error_info.value))


def test_log_formatter_masks_password_in_traceback():
    error = ValueError("cannot use nats://us:plum-jam@queue:4222")
    line = TextFormatter().format(logging.makeLogRecord({"exc_info": (ValueError, error, None)}))
    assert "queue:4222" in line
    assert "plum" not in line


@pytest.mark.heavy
async def test_bus_leaves_frozen_tls_server_without_waiting_for_tls_shutdown(tls, tmp_path):
    options = ("--tls", "--tlscert", tls.certificate, "--tlskey", tls.key)
    nodes = deployment.create_nats_cluster(tmp_path, *options).values()
    url = ",".join(f"tls://127.0.0.1:{node.port}" for node in nodes)
    with deployment.run_processes(*nodes):
        deployment.wait_for_nats_leader(tmp_path)
        async with open_bus(Settings(data=tmp_path, nats_url=url, nats=NatsSettings(tls=tls))) as connected_bus:
            client = connected_bus._client
            frozen_node = next(node for node in nodes if node.port == client.connected_url.port)
            frozen_node.pause()
            # asyncio waits 30 s for a TLS shutdown.
            await async_wait_until(lambda: client.is_connected and client.connected_url.port != frozen_node.port, 30)
