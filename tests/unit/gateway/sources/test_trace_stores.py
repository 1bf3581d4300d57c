from datetime import datetime

from aiohttp import web

from tests.support import fake_vendors
from tests.support.fake_http_server import fetch_data, make_error_route, run_live_investigation
from tests.support.incident_builder import IncidentBuilder


def build_spans():
    builder = IncidentBuilder()
    builder.add_traces(own_ms={"rates": 700})
    return builder.spans


async def test_tempo_trace_sample_identifies_slow_service(serve, data_directory):
    tempo = await serve(fake_vendors.build_tempo_routes(build_spans()))
    result = await run_live_investigation(data_directory, {"tempo": tempo.build_source_config()})
    assert result.suspects[0].component == "rates"
    assert '{resource.service.name="web"}' in {item.query for item in result.evidence}
    assert not [item for item in result.evidence if "traced requests" in item.summary]


async def test_forbidden_tempo_traces_are_reported_as_denied(serve, data_directory):
    tempo = await serve(fake_vendors.build_tempo_routes(build_spans()) | {"/api/traces/*": make_error_route(403)})
    assert (await fetch_data(data_directory, {"tempo": tempo.build_source_config()}, "spans")).ending == "denied"


async def test_jaeger_falls_back_to_v3_api(serve, data_directory):
    spans = build_spans()[:11]

    def search_traces(request):
        start, end = (datetime.fromisoformat(request.query[f"query.startTime{suffix}"]) for suffix in ("Min", "Max"))
        is_in_range = start <= spans[0][0] < end
        return (
            {"result": {"resourceSpans": fake_vendors.build_otlp_spans(spans)}}
            if is_in_range
            else web.Response(status=404)
        )

    jaeger = await serve({"/api/v3/services": {"services": ["web"]}, "/api/v3/traces": search_traces})
    result = await fetch_data(data_directory, {"jaeger": jaeger.build_source_config()}, "spans")
    assert (result.ending, result.table.height) == ("found", 11)


async def test_non_jaeger_server_fails_query(serve, data_directory):
    assert (
        await fetch_data(data_directory, {"jaeger": (await serve({})).build_source_config()}, "spans")
    ).ending == "failed"
