import asyncio
import json

import pytest

from lab.programs import HOST, fetch_conda_packages, find_free_ports, run_server, send_request
from tests.support.fake_http_server import fetch_data, run_live_investigation
from tests.support.incident_builder import IncidentBuilder

pytestmark = pytest.mark.heavy

_LISTENERS = (
    *("query.http-server.", "collector.zipkin.", "admin.http.", "collector.grpc-server.", "collector.http-server."),
    *("http-server.", "query.grpc-server.", "processor.jaeger-binary.server-", "processor.jaeger-compact.server-"),
    "processor.zipkin-compact.server-",
)


def build_zipkin_span(span):
    time, component, operation, trace, span_id, parent, duration_ms, failed = span
    ids = {"traceId": trace, "id": span_id, "parentId": parent}
    return {key: f"{int(identifier[1:]) + 1000:016x}" for key, identifier in ids.items() if identifier} | {
        "name": operation,
        "timestamp": round(time.timestamp() * 1e6),
        "duration": round(duration_ms * 1000),
        "localEndpoint": {"serviceName": component},
        "tags": {"error": "true"} if failed else {},
    }


@pytest.fixture
async def jaeger(tmp_path):
    ports = find_free_ports(len(_LISTENERS))
    flags = [f"--{name}host-port={HOST}:{port}" for name, port in zip(_LISTENERS, ports, strict=True)]
    flags += [f"--reporter.grpc.host-port={HOST}:{ports[3]}", "--collector.queue-size=100000"]
    url, builder = f"http://{HOST}:{ports[0]}", IncidentBuilder()
    builder.add_traces(own_ms={"rates": 700})
    command = [fetch_conda_packages("jaeger=1.31") / "bin/jaeger-all-in-one", *flags]
    # Otherwise Jaeger sends its own traces to the default port, which another process may own.
    environment = {"JAEGER_DISABLED": "true"}
    with run_server(command, tmp_path / "log", lambda: send_request(f"http://{HOST}:{ports[2]}/"), env=environment):
        send_request(f"http://{HOST}:{ports[1]}/api/v2/spans", json.dumps([*map(build_zipkin_span, builder.spans)]))
        traces_url = f"{url}/api/traces?service=web&start=1&limit=999"
        async with asyncio.timeout(120):
            while send_request(traces_url).count('"operationName"') < len(builder.spans):  # noqa: ASYNC110
                await asyncio.sleep(0.1)
        yield {"url": url, "timeout": 120}


async def test_jaeger_source_provides_topology_and_identifies_slow_service(jaeger, data_directory):
    calls = await fetch_data(data_directory, {"jaeger": jaeger}, "topology")
    result = await run_live_investigation(data_directory, {"jaeger": jaeger})
    assert set(calls.table.rows()) == set(IncidentBuilder.calls)
    assert result.root_cause.key == ("rates", "slow_code")
    assert next(evidence.link for evidence in result.evidence if evidence.link).startswith(
        f"{jaeger['url']}/search?service=web"
    )
