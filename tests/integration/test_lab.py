import json
import os
import signal
import subprocess
import sys
from collections import Counter
from datetime import datetime
from pathlib import Path

import polars as pl
import pytest
from typer.testing import CliRunner

from lab.__main__ import app
from lab.faults import Fault
from lab.recorder import Scenario
from lab.scraper import Scrape, iter_samples
from lab.shop.topology import EDGES, SERVICES
from lab.suite import plan_suite, record_suite
from ruleout.model.incident import DataKind
from ruleout.tables import SCHEMAS
from tests.support.polling import wait_until

ROOT = Path(__file__).parents[2]
DEMO = ROOT / "cli/ruleout_cli/demo_incident"

needs_proc = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")


def list_child_services(pid):
    children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    return [child for child in children if is_service(child)]


def is_service(pid):
    try:
        return b"lab.shop.server" in Path(f"/proc/{pid}/cmdline").read_bytes()
    except OSError:
        return False


def load_call_spans(directory):
    """Return each server span joined with its parent client span."""
    spans = pl.read_parquet(directory / "spans.parquet")
    joined = spans.join(spans, left_on=["trace_id", "parent_id"], right_on=["trace_id", "span_id"], suffix="_client")
    return joined.filter(pl.col("component") != pl.col("component_client"))


@pytest.fixture(scope="module")
def suite(tmp_path_factory):
    directory = tmp_path_factory.mktemp("suite")
    cases = {
        "a": Scenario(
            Fault.NETWORK_DELAY, "rates", strength=0.6, unrelated_change="cart", baseline_seconds=1, fault_seconds=2.5
        ),
        "b": Scenario(Fault.CRASH, "catalog", strength=1, baseline_seconds=1, fault_seconds=2.5),
    }
    assert list(record_suite(cases, directory)) == ["a", "b"]
    return directory


def test_suite_contains_labelled_incident_directories(suite):
    assert (suite / "labels.csv").read_text().splitlines() == [
        "case,component,fault,mechanisms",
        "a,rates,network_delay,network_delay",
        "b,catalog,crash,crash_loop",
    ]
    directory = suite / "cases/a"
    for kind in (DataKind.METRICS, DataKind.LOGS, DataKind.SPANS):
        assert pl.read_parquet(directory / f"{kind.value}.parquet").schema == SCHEMAS[kind]
    changes = pl.read_csv(directory / "changes.csv", try_parse_dates=True)
    assert changes.select("component", "kind").rows() == [("cart", "config")]
    incident = json.loads((directory / "incident.json").read_text())
    assert incident["title"] == "Alert on web"
    alerted_at, captured_at = (datetime.fromisoformat(incident[key]) for key in ("started_at", "captured_at"))
    assert changes["time"].item() < alerted_at < captured_at


def test_trace_context_propagates_over_every_topology_edge(suite):
    directory = suite / "cases/a"
    traced_edges = load_call_spans(directory).select("component_client", "component").unique()
    assert sorted(traced_edges.rows()) == pl.read_csv(directory / "topology.csv").rows() == EDGES


def test_network_delay_appears_between_client_and_server_spans(suite):
    to_rates = load_call_spans(suite / "cases/a").filter(component="rates").sort("time")
    gap = to_rates["duration_ms_client"] - to_rates["duration_ms"]
    assert gap.head(5).median() < 150 < gap.tail(9).median()
    assert to_rates["duration_ms"].tail(9).median() < 150


def test_crash_appears_in_metrics_and_caller_logs(suite):
    metrics = pl.read_parquet(suite / "cases/b/metrics.parquet")
    assert set(metrics.filter(metric="up", value=0)["component"]) == {"catalog"}
    assert set(metrics.filter(pl.col("value") > 0, metric="process_restarts_total")["component"]) == {"catalog"}
    logs = pl.read_parquet(suite / "cases/b/logs.parquet")
    assert logs.filter(component="web")["message"].str.contains("call to catalog failed").any()


def test_stack_traces_contain_no_absolute_paths(suite):
    stack_trace = pl.read_parquet(suite / "cases/b/logs.parquet").filter(level="fatal")["message"][0]
    assert 'File "lab/shop/database.py"' in stack_trace
    assert 'File "/' not in stack_trace


@needs_proc
def test_services_exit_when_recording_finishes(suite):
    assert list_child_services(os.getpid()) == []


@needs_proc
@pytest.mark.parametrize("stop_signal", [signal.SIGINT, signal.SIGKILL])
def test_services_exit_when_recorder_is_stopped(tmp_path, stop_signal):
    command = [sys.executable, "-m", "lab", "record", str(tmp_path), "--fault", "none"]
    # A test run that a shell started in the background ignores SIGINT, and its children would inherit that.
    with subprocess.Popen(
        command, cwd=ROOT, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
    ) as recorder:
        try:
            wait_until(lambda: len(list_child_services(recorder.pid)) == len(SERVICES), timeout_seconds=60)
            services = list_child_services(recorder.pid)
        finally:
            recorder.send_signal(stop_signal)
    assert recorder.returncode != 0
    wait_until(lambda: not any(map(is_service, services)), timeout_seconds=60)


def test_suite_command_rejects_nonempty_directory_without_changes(tmp_path):
    (tmp_path / "labels.csv").write_text("mine")
    assert CliRunner().invoke(app, ["suite", str(tmp_path)]).exit_code == 2
    assert (tmp_path / "labels.csv").read_text() == "mine"


def test_suite_plan_is_deterministic_and_varies_service_per_fault():
    plan = plan_suite(seed=7, per_fault=3)
    assert plan == plan_suite(seed=7, per_fault=3) != plan_suite(seed=8, per_fault=3)
    assignments = {(scenario.fault, scenario.service) for scenario in plan.values()}
    assert Counter(fault for fault, _ in assignments) == dict.fromkeys(Fault, 3)
    assert all(scenario.unrelated_change != scenario.service for scenario in plan.values())


def test_quantile_window_resets_after_process_restart():
    def build_metrics_body(start_time, fast_count, total_count):
        return (
            f"process_start_time_seconds {start_time}\n# TYPE http_seconds histogram\n"
            f'http_seconds_bucket{{le="1"}} {fast_count}\nhttp_seconds_bucket{{le="3"}} {total_count}\n'
            f'http_seconds_bucket{{le="+Inf"}} {total_count}\n'
        )

    scrapes = [
        Scrape(0, build_metrics_body(100, 50, 50), 0),
        Scrape(1, None, 0),
        Scrape(2, build_metrics_body(102, 0, 4), 1),
    ]
    medians = [(timestamp, value) for timestamp, metric, value in iter_samples(scrapes) if metric == "http_seconds_p50"]
    assert medians == [(0, 0.5), (2, 2.0)]


def test_demo_recording_is_small_and_logs_timeouts_in_each_caller():
    assert sum(file.stat().st_size for file in DEMO.iterdir()) < 300_000
    timed_out = pl.read_parquet(DEMO / "logs.parquet").filter(pl.col("message").str.contains("timed out"))
    assert set(timed_out["component"]) == {caller for caller, callee in EDGES if callee == "rates"}
