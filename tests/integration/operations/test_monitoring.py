"""A cluster that sends its spans to a real Jaeger, and is scraped by a real Prometheus."""

import json
import re
import subprocess
from pathlib import Path
from types import SimpleNamespace

import httpx2
import pytest
import yaml

from benchmarks.scripted_model import serve_scripted_model
from lab.deployment import (
    ROLES,
    Process,
    build_alertmanager_payload,
    create_api_client,
    run_deployment,
    run_processes,
    upload_incident,
)
from lab.live.servers import create_jaeger_server
from lab.programs import HOST, fetch_debian_package, find_free_ports
from ruleout_cli.commands.investigate import DEMO_DIRECTORY
from tests.support.polling import wait_until
from tests.support.scripted_experts import build_script, make_agreeing_reply

pytestmark = pytest.mark.heavy

ROOT = Path(__file__).parents[3]
MONITORING = ROOT / "deploy/monitoring"
RULES = yaml.safe_load((MONITORING / "alerts.yml").read_text())["groups"][0]["rules"]
PANELS = json.loads((MONITORING / "dashboard.json").read_text())["panels"]


def create_prometheus_server(directory, port, targets):
    job = {"job_name": "anything", "static_configs": [{"targets": [f"{HOST}:{target}" for target in targets]}]}
    (directory / "prometheus.yml").write_text(
        json.dumps({"global": {"scrape_interval": "1s"}, "scrape_configs": [job]})
    )
    flags = ["--config.file=prometheus.yml", "--storage.tsdb.path=tsdb", f"--web.listen-address={HOST}:{port}"]
    return Process([fetch_debian_package("prometheus") / "bin/prometheus", *flags], port, directory / "prometheus.log")


def fetch_api_data(port, path, **parameters):
    response = httpx2.get(f"http://{HOST}:{port}{path}", params=parameters, timeout=60, trust_env=False)
    return response.json()["data"] if response.is_success else None


def wait_for_final_verdict(api, investigation):
    def poll():
        result = api.get(f"/v1/investigations/{investigation}").json()
        return result["status"] == "concluded" and not result["revising"] and result

    return wait_until(poll)


@pytest.fixture(scope="module")
def stack(tmp_path_factory):
    directory = tmp_path_factory.mktemp("watched")
    port, *metrics_ports = find_free_ports(1 + len(ROLES))
    (jaeger_server, zipkin), prometheus = (
        create_jaeger_server(directory),
        create_prometheus_server(directory, port, metrics_ports),
    )

    def run_query(expression):
        return (fetch_api_data(port, "/api/v1/query", query=expression) or {}).get("result")

    def build_environment(role):
        expert = {"model": "scripted", "base_url": model.url, "context": 32_000, "input_price": 2, "output_price": 8}
        return {
            "OTEL_TRACES_EXPORTER": "zipkin",
            "OTEL_EXPORTER_ZIPKIN_ENDPOINT": zipkin,
            "OTEL_BSP_SCHEDULE_DELAY": "200",
            "RULEOUT_TELEMETRY__METRICS_PORT": str(metrics_ports[ROLES.index(role)]),
            "RULEOUT_TELEMETRY__LOG_FORMAT": "json",
            "RULEOUT_SOURCES": json.dumps({"prometheus": {"url": f"http://{HOST}:{port}"}}),
            "RULEOUT_MODELS": json.dumps({"m": expert}),
            "RULEOUT_EXPERTS": json.dumps({"first": {"model": "m"}}),
        }

    with (
        serve_scripted_model(build_script(proposal=make_agreeing_reply())) as model,
        run_processes(jaeger_server, prometheus),
        run_deployment(directory, settings=build_environment) as processes,
        create_api_client(processes["api"]) as api,
    ):

        def investigate_services(*services):
            uploaded = wait_for_final_verdict(api, upload_incident(api, DEMO_DIRECTORY))
            api.post("/v1/webhooks/alertmanager", json=build_alertmanager_payload(*services)).raise_for_status()
            row_lists = (
                wait_until(lambda service=service: api.get(f"/v1/investigations?service={service}").json()["items"])
                for service in services
            )
            return uploaded, [wait_for_final_verdict(api, rows[0]["id"]) for rows in row_lists]

        wait_until(lambda: len(run_query("ruleout_ready == 1") or ()) == len(ROLES))
        yield SimpleNamespace(
            api=api,
            investigate_services=investigate_services,
            query=run_query,
            jaeger=jaeger_server.port,
            processes=processes,
        )


def wait_for_trace(stack, investigation, *names):
    """Return the trace of `investigation` once it has a span for each of `names` and the parent of every span."""

    def poll():
        tags = json.dumps({"ruleout.investigation": investigation})
        for trace in fetch_api_data(stack.jaeger, "/api/traces", service="ruleout-agents", tags=tags) or ():
            spans = trace["spans"]
            parents = {reference["spanID"] for span in spans for reference in span["references"]}
            if set(names) <= {span["operationName"] for span in spans} and parents <= {
                span["spanID"] for span in spans
            }:
                return trace
        return None

    return wait_until(poll)


def get_tag_values(trace, key):
    return {tag["value"] for span in trace["spans"] for tag in span["tags"] if tag["key"] == key}


def get_root_operations(trace):
    return [span["operationName"] for span in trace["spans"] if not span["references"]]


def test_investigation_has_one_trace_across_all_transports(stack):
    result, _ = stack.investigate_services("till")
    action = {"act": "suggest", "component": "mailer", "mechanism": "lock_contention"}
    stack.api.post(f"/v1/investigations/{result['id']}/acts", json=action).raise_for_status()
    wait_for_final_verdict(stack.api, result["id"])
    steps = ("agents-network Observe", "scorer Conclude", "chat scripted", "grouping Finished", "resume")
    expected_services = {f"ruleout-{role}" for role in ROLES}

    def find_complete_trace():
        trace = wait_for_trace(stack, result["id"], "/ruleout.v1.ToolService/Fetch", "ruleout.insert", *steps)
        return {process["serviceName"] for process in trace["processes"].values()} == expected_services and trace

    trace = wait_until(find_complete_trace)
    assert get_root_operations(trace) == ["POST /v1/uploads"]
    assert get_tag_values(trace, "ruleout.investigation") == {result["id"]}
    assert get_tag_values(trace, "db.system") == {"mongodb"}
    tags = json.dumps({"ruleout.investigation": result["id"]})
    for service in ("ruleout-agents", "ruleout-scorer"):
        assert len(fetch_api_data(stack.jaeger, "/api/traces", service=service, tags=tags)) == 1

    lines = [json.loads(line) for line in stack.processes["orchestrator"].log.read_text().splitlines()]
    records = [record for record in lines if record.get("investigation") == result["id"]]
    assert [record["message"].split()[0] for record in records] == ["Opened", "Concluded"]
    assert {record["trace_id"].lstrip("0") for record in records} == {trace["traceID"].lstrip("0")}


def test_tracing_creates_one_trace_per_incident_and_none_for_polling(stack):
    _, results = stack.investigate_services("ledger", "vault")
    traces = [wait_for_trace(stack, result["id"], "source prometheus", "scorer Conclude") for result in results]
    assert traces[0]["traceID"] != traces[1]["traceID"]
    assert sorted(operation for trace in traces for operation in get_root_operations(trace)) == [
        "OpenInvestigation",
        "POST /v1/webhooks/{source}",
    ]
    all_traces = fetch_api_data(stack.jaeger, "/api/traces", service="ruleout-orchestrator", limit=1000)
    assert not [
        operation
        for trace in all_traces
        for operation in get_root_operations(trace)
        if operation.startswith("ruleout.")
    ]


def test_dashboard_queries_and_rule_metrics_return_data(stack):
    # A histogram has no series before its first observation, and no rate before its second.
    stack.investigate_services("stock")
    wait_until(lambda: stack.query("count(count by (__name__) ({__name__=~'ruleout_.*_seconds_count'})) == 4"))
    result, _ = stack.investigate_services("depot")
    stack.api.post(f"/v1/investigations/{result['id']}/feedback", json={"judgement": "right"}).raise_for_status()
    queries = [re.sub(r"\$__\w+", "10m", target["expr"]) for panel in PANELS for target in panel.get("targets", ())]
    queries += {selector for rule in RULES for selector in re.findall(r"ruleout_\w+(?:\{.*?\})?", rule["expr"])}
    assert len(queries) > 30
    for query in queries:
        try:
            wait_until(
                lambda query=query: [series for series in stack.query(query) or () if series["value"][1] != "NaN"]
            )
        except AssertionError:
            pytest.fail(f"no data for {query}")

    def get_value(query):
        return float(stack.query(query)[0]["value"][1])

    results = [
        wait_for_final_verdict(stack.api, row["id"]) for row in stack.api.get("/v1/investigations").json()["items"]
    ]
    wait_until(lambda: get_value("sum(ruleout_investigations_total)") == len(results))
    cause_count = get_value('sum(ruleout_investigations_total{outcome="cause"})')
    assert cause_count == sum(bool(result["root_cause"]) for result in results)
    dollars = sum(result["cost"]["dollars"] for result in results if result["cost"])
    assert dollars > 0
    for query in ("sum(ruleout_model_cost_dollars_total)", 'ruleout_model_spent_today{unit="dollars"}'):
        wait_until(lambda query=query: get_value(query) == pytest.approx(dollars))
    assert get_value('ruleout_judged_verdicts{judgement="right"}') == 1


def test_alert_rules_pass_promtool_cases():
    cases = Path(__file__).with_name("alert_cases.yml")
    process = subprocess.run(
        [fetch_debian_package("prometheus") / "bin/promtool", "test", "rules", cases], capture_output=True, text=True
    )
    assert process.returncode == 0, process.stdout + process.stderr
    checks = [check for case in yaml.safe_load(cases.read_text())["tests"] for check in case["promql_expr_test"]]
    firing = {name for check in checks for name in re.findall(r'alertname="(\w+)"', str(check["exp_samples"]))}
    assert firing == {rule["alert"] for rule in RULES}


def test_alert_rules_link_to_runbook_sections():
    headings = re.findall(r"^### (Ruleout\w+)$", (ROOT / "docs/operations.md").read_text(), re.MULTILINE)
    assert [entry["annotations"]["runbook"] for entry in RULES] == [
        f"docs/operations.md#{entry.lower()}" for entry in headings
    ]
    assert [rule["alert"] for rule in RULES] == headings
