import json
import re
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from ruleout.errors import InputError
from ruleout.model.signals import Signal
from ruleout_agents.features.metrics.classification import classify_metric
from ruleout_gateway.formats.metrics.query_packs import build_series_requests, load_packs
from ruleout_gateway.formats.quoting import build_component_matcher
from ruleout_gateway.query.source_registry import create_sources

URL = "http://127.0.0.1:9"


@pytest.mark.parametrize(
    ("sources", "expected_message"),
    [
        ({"metrics": {"url": URL}}, "sources.metrics: give a `type`"),
        (
            {"loki": {"url": URL, "tokn": "hunter2"}},
            "sources.loki.tokn: unknown key; the nearest valid one is sources.loki.token",
        ),
        ({"loki": {"url": "http://me:hunter2@127.0.0.1:9"}}, "sources.loki.url: must not contain credentials"),
        ({"loki": {"url": URL, "token": "hunter2\nX: y"}}, "sources.loki.token: must be one line"),
        ({"loki": {"url": URL, "token": "${NOT_SET_ANYWHERE}"}}, "variable NOT_SET_ANYWHERE is not set"),
        ({"mcp": {"url": URL}}, "sources.mcp.tools: Field required"),
        ({"http": {"url": URL, "tools": {"a": {"description": "", "path": "/{id}"}}}}, "parameter named 'id'"),
    ],
)
def test_invalid_setting_is_reported_without_its_value(sources, expected_message):
    with pytest.raises(InputError, match=re.escape(expected_message)) as error:
        create_sources(sources)
    assert "hunter2" not in str(error.value)


def test_secret_is_read_from_environment_variable(monkeypatch):
    monkeypatch.setenv("LOKI_TOKEN", "from-outside")
    (source,) = create_sources({"loki": {"url": URL, "token": "${LOKI_TOKEN}"}})
    assert source.settings.token.get_secret_value() == "from-outside"


def test_invalid_query_pack_is_rejected_with_file_and_field(tmp_path):
    (pack := tmp_path / "ours.yaml").write_text("rules: [{metric: jobs_total, read: [speed]}]")
    with pytest.raises(InputError, match=r"ours\.yaml: rules\.0\.read"):
        create_sources({"prometheus": {"url": URL, "packs": [str(pack)]}})


@pytest.mark.parametrize(
    ("metric", "signals"),
    [
        ("http_server_request_duration_seconds_bucket", "latency"),
        ("http_server_duration_milliseconds_count", "traffic errors"),
        ("http_client_request_duration_seconds_count", "upstream_error"),
        ("http_server_requests_seconds_count", "traffic errors latency"),
        ("istio_requests_total", "traffic errors"),
        ("traces_span_metrics_calls_total", "traffic errors"),
        ("traces_spanmetrics_latency_bucket", "latency"),
        ("container_cpu_cfs_throttled_periods_total", "cpu"),
        ("container_oom_events_total", "allocation_failure"),
        ("container_network_receive_packets_dropped_total", "packet_loss"),
        ("kube_pod_container_status_restarts_total", "restarts"),
        ("kube_node_status_condition", "availability"),
        ("node_memory_MemAvailable_bytes", "memory"),
        ("pg_stat_activity_count", "connections locks"),
        ("pg_stat_activity_max_tx_duration", "query_latency"),
        ("mysql_slave_status_seconds_behind_master", "replication_lag"),
        ("redis_rejected_connections_total", "connection_limit"),
        ("kafka_consumergroup_lag", "queue"),
        ("hikaricp_connections_pending", "connection_limit"),
        ("coredns_dns_responses_total", "dns_failure"),
        ("process_start_time_seconds", "restarts"),
        ("checkout_requests_total", "traffic errors"),
        ("http_request_duration_seconds_count", "traffic errors"),
        ("nginx_ingress_controller_request_duration_seconds_count", "traffic errors upstream_error"),
        ("gc_duration_seconds_count", ""),
        ("orders_queue_depth", "queue"),
        ("go_memstats_alloc_bytes", ""),
    ],
)
def test_query_pack_series_are_classified_as_expected_signals(metric, signals):
    known_series, inferred_series = build_series_requests(load_packs("promql", []), [metric])
    classifications = [classify_metric(series.name) for series in known_series + inferred_series]
    # The catalog declares some series to be metadata, such as a start time. A name alone must not make them so.
    classifications = [item for item in classifications if not (item.definition and item.is_setting)]
    assert {classification.signal for classification in classifications} == set(map(Signal, signals.split()))
    assert not any(classification.is_setting for classification in classifications)


@settings(derandomize=True, deadline=None)
@given(st.text(min_size=1))
def test_label_matcher_escapes_any_name(name):
    expression = json.loads(build_component_matcher("app", [name]).removeprefix("app=~"))
    assert re.fullmatch(expression, name)
    assert not re.fullmatch(expression, f"{name}x")


def test_file_investigation_imports_no_source_client(data_directory):
    script = (
        "import sys; from ruleout_cli.main import app; app(['demo'], standalone_mode=False);"
        "print({'httpx2', 'mcp', 'botocore', 'lightkube', 'ruleout_gateway.query.live_sources'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).endswith("set()\n")


@pytest.mark.parametrize("page", ["sources", "tools"])
def test_documented_source_examples_are_valid(page):
    text = re.sub(r"\$\{\w+\}", "given", (Path(__file__).parents[4] / "docs" / f"{page}.md").read_text())
    examples = [yaml.safe_load(block).get("sources", {}) for block in re.findall(r"(?s)```yaml\n(.*?)```", text)]
    # Skip Kubernetes sources, which would read this machine's kubeconfig.
    declarations = [
        {name: config}
        for example in examples
        for name, config in example.items()
        if config.get("type", name) != "kubernetes"
    ]
    assert len([source for declaration in declarations for source in create_sources(declaration)]) >= 5
