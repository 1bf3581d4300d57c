import asyncio
import json
import sys
from datetime import datetime
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

import aiohttp
import numpy as np
import pytest
from aiohttp import web

from lab.backfill import convert_to_gauges, run_backfilled_prometheus
from ruleout_gateway.formats.input_file import InputFile
from ruleout_gateway.formats.metrics.prometheus import read_prometheus_file
from tests.support import fake_vendors
from tests.support.exporter_series import build_range_response, generate_exporter_series
from tests.support.fake_http_server import ALERT_TIME, build_query, fetch_data, open_gateway, run_live_investigation
from tests.support.incident_builder import ONSET, IncidentBuilder, run_investigation

pytestmark = pytest.mark.heavy

SECONDS = np.arange(-900, 300, 15)
IN_INCIDENT = SECONDS >= 0
BUCKET_BOUNDS = (0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5)
SHOP = {"namespace": "shop"}
DAY_SECONDS = 86_400
rng = np.random.default_rng(0)


def build_gauge(name, labels, level, seconds=SECONDS):
    values = level * rng.lognormal(0, 0.03, len(seconds))
    return name, labels, list(zip(ONSET.timestamp() + seconds, values, strict=True))


def build_counter(name, labels, rate, seconds=SECONDS):
    times, rates = zip(*build_gauge(name, labels, rate, seconds)[2], strict=True)
    return name, labels, list(zip(times, np.cumsum(rates) * (seconds[1] - seconds[0]), strict=True))


def generate_service_series(
    name, namespace, seconds=0.02, cpu=0.3, requests=40, failing=0, times=SECONDS, cluster="east"
):
    """Yield the series that OpenTelemetry and cAdvisor report for one service."""
    location_labels = {"namespace": namespace, "cluster": cluster}
    service_labels, pod = (
        location_labels | {"service_name": name},
        location_labels | {"pod": f"{name}-5d8f7c6b9-x2v4k", "service": "kubelet"},
    )
    metric = "http_server_request_duration_seconds"
    yield build_counter(
        f"{metric}_count", service_labels | {"http_response_status_code": "200"}, requests - failing, times
    )
    if np.any(failing):
        yield build_counter(f"{metric}_count", service_labels | {"http_response_status_code": "503"}, failing, times)
    _, _, total = build_counter("", {}, requests, times)
    increments = np.diff([0, *(value for _, value in total)])
    for bound in (*BUCKET_BOUNDS, np.inf):
        counts = np.cumsum(increments * (1 - np.exp(-bound / (seconds * np.ones(len(times))))))
        yield (
            f"{metric}_bucket",
            service_labels | {"le": f"{bound:g}".replace("inf", "+Inf")},
            zip(np.array(total)[:, 0], counts, strict=True),
        )
    for image in (name, ""):
        yield build_counter("container_cpu_usage_seconds_total", pod | {"image": image}, cpu, times)


def generate_history():
    latency = np.where(IN_INCIDENT, 0.8, 0.02)
    yield from generate_service_series("web", "shop", latency + 0.02, failing=IN_INCIDENT * 4)
    yield from generate_service_series("cart", "shop", latency, cpu=np.where(IN_INCIDENT, 1.9, 0.3))
    yield from generate_service_series("search", "shop")
    yield from generate_service_series("search", "staging", cpu=np.where(IN_INCIDENT, 9, 0.3))
    for callee in ("cart", "search"):
        yield build_counter("traces_service_graph_request_total", {"client": "web", "server": callee}, 40)
    for days in (0, 1):
        peak = {"requests": np.where(IN_INCIDENT, 200, 40), "cpu": np.where(IN_INCIDENT, 1.4, 0.3)}
        peak["seconds"] = np.where(IN_INCIDENT, 0.2, 0.02)
        yield from generate_service_series("kiosk", "lunch", times=SECONDS - days * DAY_SECONDS, **peak)
    yield from generate_service_series("kiosk", "once", **peak)
    coarse_seconds = np.arange(-900, 300, 60)
    for number in range(6000):
        level = np.where((coarse_seconds >= 0) & (number == 5999), 1.2e9, 2e8 + number % 97 * 2e7)
        labels = {"namespace": "fleet", "pod": f"worker{number:04}-0", "image": "worker"}
        yield build_gauge("container_memory_working_set_bytes", labels, level, coarse_seconds)


def merge_series(series):
    samples_by_series = {}
    for name, labels, samples in series:
        samples_by_series.setdefault((name, *labels.items()), []).extend(samples)
    return [(name, dict(labels), sorted(samples)) for (name, *labels), samples in samples_by_series.items()]


@pytest.fixture(scope="module")
def prometheus(tmp_path_factory):
    with run_backfilled_prometheus(merge_series(generate_history()), tmp_path_factory.mktemp("prometheus")) as url:
        yield {"url": url, "timeout": 120}


@pytest.fixture
async def proxy(prometheus):
    async with aiohttp.ClientSession(prometheus["url"]) as session:

        async def forward_request(request):
            path = request.path[request.path.rindex("/api/v1/") :]
            async with session.request(
                request.method, path, params=request.query, data=request.body or None
            ) as response:
                return web.Response(status=response.status, body=await response.read(), content_type="application/json")

        yield forward_request


async def test_prometheus_source_finds_cause_and_cites_valid_queries(prometheus, data_directory):
    result = await run_live_investigation(data_directory, {"prometheus": prometheus}, **SHOP)
    assert result.root_cause.key == ("cart", "cpu_saturation")
    assert not [blind_spot for blind_spot in result.blind_spots if blind_spot.startswith("prometheus")]
    evidence = next(item for item in result.evidence if item.summary == result.root_cause.detail)
    assert parse_qs(urlsplit(evidence.link).query)["g0.expr"] == [evidence.query]
    params = {"query": evidence.query, "time": ALERT_TIME.timestamp() + 120}
    async with aiohttp.request("GET", f"{prometheus['url']}/api/v1/query", params=params) as response:
        levels = {
            series["metric"]["pod"][:4]: float(series["value"][1])
            for series in (await response.json())["data"]["result"]
        }
    assert levels == pytest.approx({"cart": 1.9, "web-": 0.3, "sear": 0.3}, rel=0.1)


async def test_backfilled_incident_has_same_top_suspect_as_files(tmp_path, data_directory):
    builder = IncidentBuilder(delays={"index": 400}, factors={("index", "memory_bytes"): 3}, topology=False)
    from_files = await asyncio.to_thread(run_investigation, builder.write(tmp_path / "folder"), data_directory)
    with run_backfilled_prometheus(convert_to_gauges(builder.build_metrics()), tmp_path) as url:
        live = await run_live_investigation(data_directory, {"prometheus": {"url": url, "timeout": 120}})
    assert live.suspects[0].key == from_files.suspects[0].key == ("index", "memory_pressure")


@pytest.mark.parametrize(("namespace", "has_root_cause"), [("lunch", False), ("once", True)])
async def test_daily_peak_is_not_reported_as_root_cause(prometheus, data_directory, namespace, has_root_cause):
    result = await run_live_investigation(
        data_directory, {"prometheus": prometheus}, service="kiosk", namespace=namespace
    )
    assert (result.root_cause is not None) == has_root_cause


async def test_prometheus_source_selects_changed_series_among_6000(prometheus, data_directory):
    result = await fetch_data(
        data_directory, {"prometheus": prometheus}, "metrics", {"service": "worker0001", "namespace": "fleet"}
    )
    components = set(result.table["component"])
    assert {"worker5999", "worker0001"} <= components and len(components) < 60
    assert (result.ending, "stand out" in result.problems[0]) == ("partial", True)


async def test_prometheus_source_shortens_rejected_range_and_finds_cause(serve, proxy, data_directory):
    def reject_long_range(request):
        bounds = [datetime.fromisoformat(request.query[key]) for key in ("start", "end") if key in request.query]
        if request.path.endswith("query_range") and (bounds[1] - bounds[0]).total_seconds() > 900:
            error = "the total query time range exceeds the limit (limit: 15m0s) (err-mimir-max-total-query-length)"
            return web.json_response({"status": "error", "errorType": "bad_data", "error": error}, status=400)
        return proxy(request)

    result = await run_live_investigation(
        data_directory, {"mimir": (await serve({"/*": reject_long_range})).build_source_config()}, **SHOP
    )
    assert result.suspects[0].component == "cart"
    assert "mimir: refused a longer range, so this covers only 09:53:28 to 10:02:50" in result.blind_spots


async def test_rejected_metric_does_not_fail_others_in_its_batch(serve, proxy, data_directory):
    def reject_one_metric(request):
        if "container_cpu_usage" in f"{request.query.get('query')} {request.body}":
            error = "query processing would load too many samples into memory"
            return web.json_response({"status": "error", "errorType": "execution", "error": error}, status=422)
        return proxy(request)

    source = (await serve({"/*": reject_one_metric})).build_source_config()
    result = await fetch_data(data_directory, {"prometheus": source}, "metrics", SHOP)
    assert "http_server_requests_error_percent" in set(result.table["metric"])
    (problem,) = result.problems
    assert problem.startswith("prometheus: could not read container_cpu_usage_seconds_total: ")


async def test_sources_send_their_tenant_header_and_path_prefix(serve, proxy, data_directory):
    logs = fake_vendors.build_loki_routes([(ALERT_TIME.timestamp(), {"app": "web"}, "ready")])
    server = await serve({"/prometheus/api/v1/*": proxy} | logs)
    sources = {
        "mimir": server.build_source_config(url=f"{server.url}/prometheus/", headers={"X-Scope-OrgID": "numbers"}),
        "loki": server.build_source_config(headers={"X-Scope-OrgID": 42}),
    }
    assert (await run_live_investigation(data_directory, sources, **SHOP)).suspects[0].component == "cart"
    tenants = {(request.path.partition("/api/")[0], request.headers["X-Scope-OrgID"]) for request in server.requests}
    assert tenants == {("/prometheus", "numbers"), ("/loki", "42")}


async def test_prometheus_source_excludes_series_of_other_clusters(prometheus, data_directory):
    result = await run_live_investigation(data_directory, {"prometheus": prometheus}, cluster="west", **SHOP)
    assert result.root_cause is None
    assert [
        blind_spot
        for blind_spot in result.blind_spots
        if "has no metrics data" in blind_spot and "cluster west" in blind_spot
    ]


async def test_prometheus_source_escapes_special_characters_in_labels(prometheus, data_directory):
    incident = {"service": 'web"} (1)', "namespace": 'shop.*"\\', "cluster": "east\n|"}
    result = await fetch_data(
        data_directory, {"prometheus": prometheus}, "metrics", incident, components=[incident["service"]]
    )
    assert (result.ending, result.problems) == ("empty", ())


async def test_every_builtin_rule_yields_same_table_from_prometheus_and_from_file(tmp_path, data_directory):
    all_series = generate_exporter_series(ALERT_TIME.timestamp() + 300)
    all_series.append(("scrape_samples_scraped", {"job": "web"}, all_series[0][2]))
    with run_backfilled_prometheus(all_series, tmp_path) as url:
        source = {"url": url, "timeout": 120, "per_second": 1000}
        query_settings = {"budget": 1000, "seconds_before": 900, "seconds_after": 300, "patience": 120}
        async with open_gateway(data_directory, {"prometheus": source}, **query_settings) as gateway:
            result = await gateway.fetch(build_query("metrics", None, investigation=""))
    assert result.problems == ()
    content = json.dumps(build_range_response(all_series)).encode()
    file_table = read_prometheus_file(content, InputFile(Path("dump.json"), "dump.json"))
    live_samples, file_samples = (
        {row[:-1]: row[-1] for row in table.select("component", "metric", "instance", "time", "value").rows()}
        for table in (result.table, file_table)
    )
    assert {key[:3] for key in live_samples} == {key[:3] for key in file_samples}
    assert live_samples == pytest.approx(file_samples, abs=1e-9)


async def test_grafana_mcp_source_returns_metrics_and_logs(serve, proxy, data_directory):
    timestamps = ALERT_TIME.timestamp() + np.arange(-800, 200, 20)
    loki = fake_vendors.build_loki_routes(
        [(time, {"service_name": "web"}, "ERROR cart timed out") for time in timestamps[timestamps > ONSET.timestamp()]]
    )

    def handle_datasource(request):
        uid, _, subpath = request.path.partition("/uid/")[2].partition("/")
        if not subpath:
            return {"id": 1, "uid": uid, "name": uid, "type": uid}
        if uid == "prometheus":
            return proxy(request)
        route = loki[request.path[request.path.rindex("/loki/api/") :]]
        return route(request) if callable(route) else route

    grafana = await serve({"/api/datasources/*": handle_datasource})
    program = str(Path(sys.executable).with_name("mcp-grafana"))
    source = {
        "type": "grafana_mcp",
        "command": [program, "--disable-write", "--usage-stats", "disabled"],
        "env": {"GRAFANA_URL": grafana.url},
        "prometheus": "prometheus",
        "loki": "loki",
        "timeout": 120,
    }
    result = await run_live_investigation(data_directory, {"grafana": source}, **SHOP)
    assert not [blind_spot for blind_spot in result.blind_spots if "could not read" in blind_spot]
    assert result.root_cause.key == ("cart", "cpu_saturation")
    assert "ERROR cart timed out" in {item.quote for item in result.evidence}
