"""Adds the `clock_skew` mechanism as one file to a copy of the source, as docs/contributing.md describes."""

import json
import os
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest

import ruleout
import ruleout_agents
from tests.support import clock_skew
from tests.support.incident_builder import IncidentBuilder

GENERATOR_MODULE = "ruleout_agents.mechanisms.generate"


def copy_source_with_clock_skew(source_directory):
    for package in (ruleout, ruleout_agents):
        shutil.copytree(Path(package.__file__).parent, source_directory / package.__name__)
    shutil.copy(clock_skew.__file__, source_directory / "ruleout_agents/mechanisms/infrastructure")
    return source_directory


def run_python(source_directory, *arguments):
    python_path = os.pathsep.join([str(source_directory), *sys.path])
    environment = os.environ | {"PYTHONPATH": python_path, "RULEOUT_DATA": str(source_directory / "data")}
    return subprocess.run(
        [sys.executable, *arguments], cwd=source_directory, env=environment, capture_output=True, text=True, timeout=120
    )


def read_output(source_directory, *arguments):
    process = run_python(source_directory, *arguments)
    assert process.returncode == 0, process.stderr
    return process.stdout


def investigate_incident(source_directory, incident_directory):
    script = "from ruleout_cli.entry import run; run()"
    return json.loads(
        read_output(source_directory, "-c", script, "investigate", incident_directory, "--format", "json")
    )


def build_incident_with_metric_shift(metric):
    builder = IncidentBuilder(failures={"cart": 8})
    builder.add_series("cart", metric, [0.002] * 60 + [40] * 20)
    return builder


def build_incident_with_log_line(message):
    builder = IncidentBuilder(failures={"cart": 8})
    builder.add_routine_logs("web", "cart")
    builder.add_logs("cart", message, range(0, 300, 7))
    return builder


@pytest.fixture(scope="module")
def source_directory(tmp_path_factory):
    directory = copy_source_with_clock_skew(tmp_path_factory.mktemp("source"))
    read_output(directory, "-m", GENERATOR_MODULE)
    return directory


@pytest.mark.parametrize(
    "builder",
    [build_incident_with_metric_shift("clock_skew_seconds"), build_incident_with_log_line("Clock skew too great (37)")],
    ids=["metric", "log"],
)
def test_new_mechanism_is_first_suspect_with_its_next_steps(source_directory, tmp_path, builder):
    result = investigate_incident(source_directory, replace(builder, namespace="shop").write(tmp_path))

    assert (result["suspects"][0]["component"], result["suspects"][0]["mechanism"]) == ("cart", "clock_skew")
    hypothesis = result["hypotheses"][0]
    assert (hypothesis["claim"], hypothesis["category"]) == ("The clock of cart is wrong", "infrastructure")
    assert [(step["text"], step["command"]) for step in result["next_steps"]] == [
        (
            "Compare the clock of cart with its time server.",
            "kubectl --namespace=shop exec deployment/cart -- cat /proc/driver/rtc",
        ),
        ("Restart time synchronization for cart.", None),
    ]


def test_analyzer_of_new_mechanism_detects_fault_in_kubernetes_objects(source_directory, tmp_path):
    metadata = {"name": "cart", "namespace": "shop"}
    pod = {"kind": "Pod", "metadata": metadata, "status": {"phase": "Running"}}
    event = {
        "kind": "Event",
        "metadata": metadata,
        "reason": "ClockSkew",
        "involvedObject": {"kind": "Pod", **metadata},
    }
    objects = {"apiVersion": "v1", "kind": "List", "items": [{"apiVersion": "v1", **item} for item in (pod, event)]}
    (tmp_path / "kubernetes.json").write_text(json.dumps(objects))

    result = investigate_incident(source_directory, tmp_path)

    hypothesis = next(item for item in result["hypotheses"] if item["mechanism"] == "clock_skew")
    assert (hypothesis["component"], hypothesis["detail"]) == ("cart", "Pod cart has the wrong time")


def test_similar_names_do_not_trigger_new_mechanism(source_directory, tmp_path):
    builder = build_incident_with_metric_shift("partition_skew_seconds")
    builder.add_logs("cart", "Partition skew too great (37)", range(0, 300, 7))

    result = investigate_incident(source_directory, builder.write(tmp_path))

    assert result["suspects"][0]["component"] == "cart"
    assert "clock_skew" not in {hypothesis["mechanism"] for hypothesis in result["hypotheses"]}


def test_unrelated_component_with_clock_skew_is_not_blamed(source_directory, tmp_path):
    builder = IncidentBuilder(calls=(("web", "cart"), ("batch", "archive")), failures={"cart": 8})
    builder.add_series("archive", "clock_skew_seconds", [0.002] * 60 + [40] * 20)

    result = investigate_incident(source_directory, builder.write(tmp_path))

    assert (result["suspects"][0]["component"], result["suspects"][0]["mechanism"]) == ("cart", "code_error")


def test_new_ids_reach_message_schemas_and_runbook_search(source_directory):
    schemas = json.loads(read_output(source_directory, "-m", "ruleout.messages.asyncapi"))["components"]["schemas"]
    script = "from ruleout_learning.runbooks.keywords import *; print(*get_mechanism_keywords('clock_skew'), sep=',')"

    assert schemas["MechanismId"]["enum"][-1] == schemas["Signal"]["enum"][-1] == "clock_skew"
    assert read_output(source_directory, "-c", script) == "clock skew,ntp,clock drift\n"


def test_stale_catalog_error_names_mechanism_and_command(tmp_path):
    process = run_python(copy_source_with_clock_skew(tmp_path), "-c", "import ruleout_agents.mechanisms.registry")

    assert "mechanisms.json is stale for clock_skew; run `make generate`" in process.stderr


@pytest.mark.parametrize(
    ("old_text", "new_text", "expected_error"),
    [
        ("MECHANISM =", "OTHER_NAME =", "must export a Mechanism named MECHANISM"),
        ("Category.INFRASTRUCTURE", "Category.TRAFFIC", "module name ruleout_agents.mechanisms.traffic.clock_skew"),
    ],
)
def test_generator_rejects_invalid_module_and_keeps_catalog(tmp_path, old_text, new_text, expected_error):
    module_path = copy_source_with_clock_skew(tmp_path) / "ruleout_agents/mechanisms/infrastructure/clock_skew.py"
    module_path.write_text(module_path.read_text().replace(old_text, new_text))
    catalog_path = tmp_path / "ruleout/catalog/mechanisms.json"
    original_catalog = catalog_path.read_text()

    process = run_python(tmp_path, "-m", GENERATOR_MODULE)

    assert process.returncode == 1
    assert expected_error in process.stderr
    assert catalog_path.read_text() == original_catalog
