"""A product that is added as one file, `quill.yaml`, to a temporary copy of the core package."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest

import ruleout
from tests.unit.agents.analysts.kubernetes.baseline_cluster import BaselineCluster

PRODUCT_PATH = Path(__file__).with_name("quill.yaml")
STORE, CLIENTS = "annex", ("atlas", "birch", "cedar")


@pytest.fixture(scope="module")
def extended_core(tmp_path_factory):
    """Return a directory for PYTHONPATH whose `ruleout` package has the additional product."""
    directory = tmp_path_factory.mktemp("core")
    shutil.copytree(Path(ruleout.__file__).parent, directory / "ruleout")
    shutil.copy(PRODUCT_PATH, directory / "ruleout/catalog/products")
    return directory


def run_python(code, *arguments, core_directory, working_directory):
    """Run `code` in a new process and return its lines of JSON. Without `core_directory`, use the shipped catalog."""
    search_path = os.pathsep.join(filter(None, (core_directory and str(core_directory), os.getenv("PYTHONPATH"))))
    process = subprocess.run(
        [sys.executable, "-c", code, *map(str, arguments)],
        env=os.environ | {"PYTHONPATH": search_path, "RULEOUT_DATA": str(working_directory / "data")},
        cwd=working_directory,
        capture_output=True,
        text=True,
        check=False,
    )
    assert process.returncode == 0, process.stderr
    return [json.loads(line) for line in process.stdout.splitlines()]


@pytest.fixture
def evaluate(extended_core, tmp_path):
    """Return a function that evaluates an expression with the shipped catalog and with the extended one."""

    def evaluate_expression(imports, expression):
        code = f"import json\n{imports}\nprint(json.dumps({expression}))"
        return [
            run_python(code, core_directory=directory, working_directory=tmp_path)[0]
            for directory in (None, extended_core)
        ]

    return evaluate_expression


def write_incident(directory, error_message, failing_clients):
    cluster = BaselineCluster()
    cluster.add_workload(STORE, 7411, kind="StatefulSet", image="example/quill:2")
    for index, client in enumerate(CLIENTS):
        cluster.add_workload(client, 9000 + index)
        cluster.set_env(client, MAIN=f"quill://{STORE}:7411/app")
        cluster.add_log(client, "INFO served", 600)
    for client in failing_clients:
        cluster.add_log(client, error_message, times=9)
    directory.mkdir()
    (directory / "incident.json").write_text(json.dumps({"namespace": "lib", "captured_at": "2026-03-02T10:00:00Z"}))
    (directory / "kubernetes.json").write_text(
        json.dumps({"apiVersion": "v1", "kind": "List", "items": cluster.objects})
    )
    logs = pl.DataFrame(cluster.get_log_rows(), schema=["time", "component", "message"], orient="row")
    logs.write_parquet(directory / "logs.parquet")
    return directory


def test_product_is_diagnosed_from_its_own_error_messages(extended_core, tmp_path):
    incidents = [
        write_incident(tmp_path / "sealed", "append: QL-210 ledger is sealed", CLIENTS),
        write_incident(tmp_path / "seats", "open: QL-305 all seats are taken", CLIENTS),
        write_incident(tmp_path / "signet", "open: QL-401 signet not recognized", ["birch"]),
    ]

    def find_root_causes(core_directory, working_directory):
        working_directory.mkdir()
        results = run_python(
            "from ruleout_cli.entry import main; main()",
            *("investigate", *incidents, "--format", "json"),
            core_directory=core_directory,
            working_directory=working_directory,
        )
        root_causes = [result["root_cause"] for result in results]
        return [cause and (cause["component"], cause["mechanism"]) for cause in root_causes]

    assert find_root_causes(None, tmp_path / "shipped") == [None, None, None]
    assert find_root_causes(extended_core, tmp_path / "extended") == [
        (STORE, "read_only_store"),
        (STORE, "connection_exhaustion"),
        ("birch", "bad_credentials"),
    ]


def test_server_is_recognized_by_its_image(evaluate):
    imports = "from ruleout_agents.system.error_targets import identify_server_product"
    assert evaluate(imports, "getattr(identify_server_product('example/quill'), 'name', None)") == [None, "Quill"]


def test_log_message_is_classified(evaluate):
    imports = "import polars as pl; from ruleout_agents.features.logs.classification import classify_messages"
    expression = "classify_messages(pl.Series(['Copyist trails the ledger by 90 s']))[0]"
    assert evaluate(imports, expression) == [None, "replication_lag"]


def test_log_level_is_extracted(evaluate):
    imports = "import polars as pl; from ruleout_gateway.formats.logs import levels"
    expression = "levels.normalize_levels(levels.extract_plain_levels(pl.Series(['quill/! torn page'])))[0]"
    assert evaluate(imports, expression) == [None, "error"]


def test_metric_is_queried_and_classified(evaluate):
    imports = (
        "from ruleout_agents.features.metrics.classification import classify_metric\n"
        "from ruleout_gateway.formats.metrics.query_packs import build_series_requests, load_packs\n"
        "requests, _ = build_series_requests(load_packs('promql', []), ['quill_append_seconds_bucket'])"
    )
    expression = "[(request.name, classify_metric(request.name).signal) for request in requests]"
    assert evaluate(imports, expression) == [[], [["quill_append_time_p95", "query_latency"]]]


def test_secret_option_is_redacted(evaluate):
    command = "quillctl -h annex -k hunter2 --signet=hunter3 status"
    imports = (
        "import polars as pl; from ruleout.redaction import redact; from ruleout.redaction.columns import redact_column"
    )
    expression = f"[redact({command!r}), redact_column(pl.Series([{command!r}]))[0]]"
    assert evaluate(imports, expression) == [
        [command] * 2,
        ["quillctl -h annex -k [redacted] --signet=[redacted] status"] * 2,
    ]


def test_command_is_audited(evaluate):
    commands = ["quillctl -h annex status", "quillctl ledger unseal main", "quillctl ledger burn main"]
    imports = "from ruleout.model.consultation import Fix; from ruleout_scorer.remediation.safety import analyze_fix"
    expression = f"[analyze_fix(Fix(text='Run it.', command=command)).safety for command in {commands}]"
    assert evaluate(imports, expression) == [[0, 0, 0], [1, 0.7, 0]]
