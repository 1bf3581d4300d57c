import asyncio
import json
import subprocess
import sys
import time
from io import BytesIO

import polars as pl
import pytest

from ruleout_gateway.reports import markdown
from tests.support import fake_vendors
from tests.support.fake_http_server import ALERT_TIME, make_error_route, run_live_investigation
from tests.support.incident_builder import BASELINE_STEPS, INCIDENT_STEPS, IncidentBuilder

DAY_SECONDS = 86_400
DATADOG_METRIC_NAMES = {
    "latency_p95_ms": "trace.http.request",
    "errors_per_second": "trace.http.request.errors",
    "requests_per_second": "trace.http.request.hits",
}
OLD_SHA, NEW_SHA = "decade" * 6 + "abcd", "c0ffee" * 6 + "abcd"
STACK_TRACE = """Traceback (most recent call last):
  File "/usr/lib/python3/site-packages/flask/app.py", line 880, in dispatch
  File "/app/rates/table.py", line 41, in lookup
KeyError: 'EUR' (request {n}, password=hunter2)"""


@pytest.fixture
def start_backends(serve):
    async def start_backends(builder, earlier_days=None):
        """Start fake backends that serve `builder`, and the builders in `earlier_days`, keyed by age in days."""
        samples = [
            (timestamp.timestamp() - days * DAY_SECONDS, service, DATADOG_METRIC_NAMES[metric], value)
            for days, day_builder in {0: builder, **(earlier_days or {})}.items()
            for timestamp, service, metric, value, _ in day_builder.build_metrics()
            if metric in DATADOG_METRIC_NAMES
        ]
        calls = {"data": [{"parent": caller, "child": callee} for caller, callee in builder.calls]}
        servers = {
            "datadog": await serve(fake_vendors.build_datadog_routes(samples)),
            "loki": await serve(fake_vendors.build_incident_loki_routes(builder)),
            "jaeger": await serve({"/api/services": {"data": []}, "/api/dependencies": calls}),
        }
        sources = {name: server.build_source_config() for name, server in servers.items()}
        sources["datadog"] |= {"api_key": "the-api-key", "application_key": "the-other-key", "logs": False}
        return servers, sources

    return start_backends


@pytest.fixture
async def release_backends(start_backends, serve):
    builder = IncidentBuilder(failures={"rates": 9})
    builder.add_routine_logs(*builder.components)
    builder.add_logs("rates", STACK_TRACE, range(0, 300, 2))
    servers, sources = await start_backends(builder)
    deployment_times = {NEW_SHA: ALERT_TIME.timestamp() - 50, OLD_SHA: ALERT_TIME.timestamp() - 3 * DAY_SECONDS}
    patch = '-RATES = load()\n+RATES = {}\n+DB_PASSWORD = "hunter2"'
    routes = {
        "/repos/acme/rates/deployments": [
            {"sha": sha, "created_at": fake_vendors.format_iso_time(timestamp)}
            for sha, timestamp in deployment_times.items()
        ],
        "/repos/acme/rates/compare/*": {
            "files": [{"filename": path, "patch": patch} for path in ("rates/table.py", "app.py")]
        },
    }
    servers["github"] = await serve(routes)
    return servers, sources | {"github": servers["github"].build_source_config(repositories={"rates": "acme/rates"})}


async def run_cli(*arguments):
    command = [sys.executable, "-c", "from ruleout_cli.main import main; main()", *arguments]
    return await asyncio.to_thread(subprocess.run, command, capture_output=True, text=True)


def write_config(data_directory, sources):
    (data_directory.parent / "ruleout.yaml").write_text(json.dumps({"sources": sources, "looking": {"patience": 120}}))


async def test_logs_are_fetched_only_for_suspected_components(start_backends, data_directory):
    builder = IncidentBuilder(failures={"rates": 9}, calls=(*IncidentBuilder.calls, ("mailer", "postbox")))
    builder.add_routine_logs(*builder.components)
    builder.add_logs("rates", "could not write: no space left on device", range(0, 300, 2))
    servers, sources = await start_backends(builder)
    result = await run_live_investigation(data_directory, sources)
    assert result.root_cause.key == ("rates", "disk_pressure")
    queries = [request.query["query"] for request in servers["loki"].get_requests("/loki/api/v1/query_range")]
    assert queries[0] == '{service_name=~"web"}' and len(queries) == len(set(queries))
    assert not [query for query in queries if "mailer" in query or "postbox" in query]
    assert {item.query for item in result.evidence if item.quote} == {'{service_name=~"rates"}'}


async def test_unrefuted_hypothesis_is_rechecked_with_fresh_query(start_backends, data_directory):
    servers, sources = await start_backends(IncidentBuilder(delays={"rates": 900}))
    result = await run_live_investigation(data_directory, sources)
    (check,) = [check for check in result.top_hypothesis.checks if "fresh query" in check.prediction]
    (evidence,) = [item for item in result.evidence if item.id in check.evidence]
    assert (result.top_hypothesis.component, check.outcome) == ("rates", "held")
    assert "IN (rates)" in evidence.query and evidence.link.startswith("https://app.datadoghq.com/")
    assert evidence.query in [request.query.get("query") for request in servers["datadog"].requests]


async def test_signal_that_ends_before_symptom_loses_confidence(start_backends, data_directory):
    async def investigate_with_slow_samples(slow_sample_count):
        builder = IncidentBuilder(uninstrumented_components=("rates",), delays={"rates": 900})
        builder.add_series(
            "rates",
            "latency_p95_ms",
            ([20] * BASELINE_STEPS + [920] * slow_sample_count + [20] * INCIDENT_STEPS)[
                : BASELINE_STEPS + INCIDENT_STEPS
            ],
        )
        return await run_live_investigation(data_directory, (await start_backends(builder))[1])

    lasting_result, ended_result = (
        await investigate_with_slow_samples(INCIDENT_STEPS),
        await investigate_with_slow_samples(INCIDENT_STEPS - 5),
    )
    checks = [
        check
        for hypothesis in ended_result.hypotheses
        for check in hypothesis.checks
        if "fresh query" in check.prediction
    ]
    assert checks[0].outcome == "refuted"
    assert ended_result.suspects[0].probability < lasting_result.suspects[0].probability


def build_high_traffic_incident(factor, seed=0):
    return IncidentBuilder(
        seed=seed, factors={(name, "requests_per_second"): factor for name in IncidentBuilder().components}
    )


@pytest.mark.parametrize(
    ("days", "earlier_factor", "is_root_cause"), [(1, 4, False), (7, 4, False), (1, 1, True), (1, 1.5, True)]
)
async def test_traffic_increase_is_root_cause_only_if_not_seasonal(
    start_backends, data_directory, days, earlier_factor, is_root_cause
):
    builder = build_high_traffic_incident(4)
    builder.delays = {"web": 200}
    earlier_day = build_high_traffic_incident(earlier_factor, seed=1)
    earlier_day.delays = {} if is_root_cause else builder.delays
    result = await run_live_investigation(data_directory, (await start_backends(builder, {days: earlier_day}))[1])
    assert (result.root_cause and result.root_cause.mechanism) == ("traffic_surge" if is_root_cause else None)
    assert any("which is usual" in item.summary for item in result.evidence) != is_root_cause


async def test_release_is_linked_to_file_in_stack_trace(release_backends, data_directory):
    servers, sources = release_backends
    result = await run_live_investigation(data_directory, sources)
    assert result.root_cause.key == ("rates", "bad_release")
    (evidence,) = [item for item in result.evidence if item.query.startswith("diff of")]
    assert evidence.summary == f"rates: commit {NEW_SHA[:12]} changed rates/table.py, named in its stack traces"
    assert "+RATES = {}" in evidence.quote
    assert evidence.link == f"{servers['github'].url}/acme/rates/compare/{OLD_SHA}...{NEW_SHA}"
    assert f"[{evidence.id}]({evidence.link})" in markdown.render_markdown_report(result)


async def test_unavailable_or_slow_source_yields_verdict_with_blind_spot(start_backends, data_directory):
    servers, sources = await start_backends(IncidentBuilder(delays={"rates": 900}))
    servers["loki"].routes = {"/*": lambda _: asyncio.Event().wait()}
    servers["jaeger"].routes["/api/services"] = make_error_route(503)
    sources["loki"]["timeout"] = 0.2
    result = await run_live_investigation(data_directory, sources)
    assert result.suspects[0].component == "rates"
    assert "loki: could not read logs: no answer within 0.2 s" in result.blind_spots
    assert "jaeger: could not read spans: HTTP 503" in result.blind_spots


async def test_source_is_not_queried_again_after_timeout(serve, data_directory):
    loki = await serve({"/*": lambda _: asyncio.Event().wait()})
    result = await run_live_investigation(data_directory, {"loki": loki.build_source_config()}, {"patience": 0.3})
    assert [
        blind_spot
        for blind_spot in result.blind_spots
        if blind_spot.startswith("loki") and "looking.patience" in blind_spot
    ]
    assert len(loki.requests) <= 1


async def test_export_replays_to_same_verdict_and_contains_no_secret(release_backends, serve, data_directory):
    write_config(
        data_directory,
        release_backends[1] | {"tempo": (await serve({"/*": make_error_route(403)})).build_source_config()},
    )
    process = await run_cli("investigate", "--service", "web", "--at", ALERT_TIME.isoformat(), "--format", "json")
    live_result = json.loads(process.stdout)
    assert (await run_cli("export", live_result["id"], "out")).returncode == 0
    replay_result = json.loads((await run_cli("investigate", "out", "--format", "json")).stdout)
    assert live_result["root_cause"]["component"] == "rates"
    assert (replay_result["root_cause"], replay_result["suspects"]) == (
        live_result["root_cause"],
        live_result["suspects"],
    )
    assert [
        blind_spot
        for blind_spot in replay_result["blind_spots"]
        if "tempo: could not read spans: HTTP 403" in blind_spot
    ]
    assert "is not empty" in (await run_cli("export", live_result["id"], "out")).stderr

    contents = [process.stdout.encode(), process.stderr.encode()]
    for file in (
        path
        for directory in (data_directory, data_directory.parent / "out")
        for path in directory.rglob("*")
        if path.is_file()
    ):
        content = file.read_bytes()
        read_table = {b"ARRO": pl.read_ipc, b"PAR1": pl.read_parquet}.get(content[:4])
        contents.append(read_table(BytesIO(content)).write_csv().encode() if read_table else content)
    assert any(b"KeyError" in content for content in contents[2:])
    assert not any(b"hunter2" in content or b"the-api-key" in content for content in contents)


async def test_doctor_reports_source_data_and_missing_data_kinds(serve, data_directory):
    loki = await serve(fake_vendors.build_loki_routes([(time.time() - 5, {"app": "web"}, "ready")]))
    write_config(data_directory, {"loki": loki.build_source_config()})
    healthy_run = await run_cli("doctor")
    assert (
        healthy_run.returncode,
        "1 line of web" in healthy_run.stdout,
        "no source for metrics" in healthy_run.stdout,
    ) == (0, True, True)
    loki.routes = {"/*": make_error_route(401, "no org id")}
    failing_run = await run_cli("doctor", "--service", "web")
    assert (failing_run.returncode, "HTTP 401 (no org id)" in failing_run.stdout) == (1, True)


async def test_investigate_without_sources_prints_configuration_error(data_directory):
    process = await run_cli("investigate", "--service", "web")
    assert (process.returncode, "no source is configured" in process.stderr) == (2, True)


async def test_file_based_investigation_can_be_exported(data_directory):
    demo_result = json.loads((await run_cli("demo", "--format", "json")).stdout)
    directory = (await run_cli("export", demo_result["id"][:6])).stdout.strip()
    replay_result = json.loads((await run_cli("investigate", directory, "--format", "json")).stdout)
    assert (directory, replay_result["suspects"]) == (f"incident-{demo_result['id']}", demo_result["suspects"])
