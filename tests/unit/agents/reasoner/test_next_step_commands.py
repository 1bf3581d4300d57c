import json
import os
import shlex
import subprocess
from datetime import timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ruleout.catalog.products import load_products
from ruleout.model.advice import Risk
from ruleout.model.consultation import Fix
from ruleout.model.hypothesis import Hypothesis, TriggeringChange
from ruleout.model.incident import DataKind, Incident, Scope
from ruleout.model.mechanisms import MechanismId
from ruleout.model.system import ComponentProfile, Platform
from ruleout_agents.model.inventory import DataInventory
from ruleout_agents.reasoner.commands import CommandTarget
from ruleout_agents.reasoner.data_requirements import COMMANDS_BY_KIND
from ruleout_agents.reasoner.next_steps import build_next_steps
from ruleout_gateway.application.pasted_data import parse_pasted_text
from ruleout_scorer.remediation.safety import analyze_fix
from tests.support.incident_builder import ONSET

SHELL_METACHARACTER_NAME = 'it\'s $(touch made) `touch made`; "a b" {name} %n'
RELEASE = TriggeringChange(kind="release", summary="version 2")
READ_ONLY_VERBS = {"get", "describe", "logs", "top", "history", "df", "cat"}


def build_subject(component="cart", namespace="shop", platform=Platform.UNKNOWN, product=None, **objects):
    profile = ComponentProfile(name=component, platform=platform, product=product)
    scope = Scope(incident=Incident(namespace=namespace, started_at=ONSET))
    return CommandTarget(component, scope, DataInventory(objects=objects), profile)


def build_steps(mechanism, subject, trigger=RELEASE):
    text_fields = dict.fromkeys(("claim", "detail", "next_step"), "text")
    return build_next_steps(
        Hypothesis(
            component=subject.component, mechanism=mechanism, terms={}, checks=(), trigger=trigger, **text_fields
        ),
        subject,
    )


def list_commands(subject):
    step_commands = [
        command
        for mechanism in MechanismId
        for step in build_steps(mechanism, subject)
        for command in (step.command, step.undo)
        if command
    ]
    return [*step_commands, *map(subject.render_command, COMMANDS_BY_KIND.values())]


@pytest.mark.parametrize("mechanism", MechanismId)
def test_first_step_is_read_only_and_other_steps_have_rollback(mechanism):
    diagnostic_step, *remedies = build_steps(mechanism, build_subject())
    assert diagnostic_step.risk is Risk.NONE
    assert READ_ONLY_VERBS & set(shlex.split(diagnostic_step.command))
    assert all(step.risk is not Risk.NONE and "only reads" not in step.way_back for step in remedies)


@settings(derandomize=True, deadline=None, database=None, max_examples=25)
@given(st.text("ab '\"$`\\;|&\n-{}%*\x1b", min_size=1, max_size=12))
def test_component_name_cannot_add_arguments_or_options(name):
    for plain_command, special_command in zip(
        list_commands(build_subject()), list_commands(build_subject(name, name)), strict=True
    ):
        assert special_command.isprintable()
        expected, tokens = shlex.split(plain_command), shlex.split(special_command)
        assert len(tokens) == len(expected)
        for previous_token, expected_token, token in zip(["", *expected], expected, tokens, strict=False):
            assert previous_token == "-e" or token.startswith("-") == expected_token.startswith("-")


def test_shell_passes_special_name_literally(tmp_path):
    script = 'kubectl() { printf "%s\\n" "$@"; }; curl() { :; }; git() { :; }\n' + "\n".join(
        list_commands(build_subject(SHELL_METACHARACTER_NAME))
    )
    process = subprocess.run(["sh", "-c", script], cwd=tmp_path, capture_output=True, text=True, check=False)
    assert f"deployment/{SHELL_METACHARACTER_NAME}" in process.stdout.splitlines()
    assert (process.stderr, list(tmp_path.iterdir())) == ("", [])


def test_commands_use_kind_and_namespace_from_objects():
    agent = build_subject("agent", agent=[("DaemonSet", "monitoring")])
    assert [step.command for step in build_steps(MechanismId.SLOW_CODE, agent)] == [
        "kubectl --namespace=monitoring rollout history daemonset/agent",
        "kubectl --namespace=monitoring rollout undo daemonset/agent",
    ]
    node = build_subject("n1", n1=[("Node", None)])
    assert build_steps(MechanismId.CPU_SATURATION, node)[0].command == "kubectl describe node/n1"


def test_commit_command_output_is_parsed_when_pasted(tmp_path):
    commit_time = (ONSET - timedelta(minutes=3)).isoformat()
    git_variables = {
        f"GIT_{role}_{part}": value
        for role in ("AUTHOR", "COMMITTER")
        for part, value in (("NAME", "a"), ("EMAIL", "a@b"), ("DATE", commit_time))
    }
    script = "git init -q . && git commit -q --allow-empty -m 'Say \"hi\", twice'; "
    script += build_subject().render_command(COMMANDS_BY_KIND[DataKind.CHANGES])
    environment = {"PATH": os.environ["PATH"], "HOME": str(tmp_path), **git_variables}
    process = subprocess.run(
        ["sh", "-c", script], cwd=tmp_path, env=environment, capture_output=True, text=True, check=True
    )
    (row,) = parse_pasted_text(process.stdout, "cart", Incident(), "ana").tables[DataKind.CHANGES].rows(named=True)
    assert (row["time"].isoformat(), row["component"]) == (commit_time, "cart")
    assert row["summary"].endswith('Say "hi", twice')


def test_pasted_prometheus_pod_series_are_attributed_to_workload():
    labels = {"__name__": "container_cpu_usage_seconds_total", "pod": "cart-7d9f8b6c5d-x2x4z", "container": "cart"}
    series = {"metric": labels, "values": [[ONSET.timestamp() + 15 * n, str(n)] for n in range(9)]}
    response_body = json.dumps({"status": "success", "data": {"resultType": "matrix", "result": [series]}})
    assert set(parse_pasted_text(response_body, "cart", Incident(), "ana").tables[DataKind.METRICS]["component"]) == {
        "cart"
    }


@pytest.mark.parametrize("platform", [Platform.UNKNOWN, Platform.COMPOSE, Platform.SYSTEMD])
def test_other_platforms_get_no_kubectl_and_only_their_own_programs(platform):
    subject = build_subject(namespace=None, platform=platform)
    steps = [step for mechanism in MechanismId for step in build_steps(mechanism, subject)]
    programs = {shlex.split(command)[0] for step in steps for command in (step.command, step.undo) if command}
    expected_programs = {
        Platform.UNKNOWN: {"ps", "tail", "df", "cat"},
        Platform.COMPOSE: {"docker"},
        Platform.SYSTEMD: {"systemctl", "journalctl", "df", "cat"},
    }
    assert programs == expected_programs[platform]


@pytest.mark.parametrize(
    ("trigger", "has_rollback"), [(RELEASE, True), (TriggeringChange(kind="restart", summary=""), False), (None, False)]
)
def test_rollback_requires_change(trigger, has_rollback):
    for mechanism in set(MechanismId) - {MechanismId.BAD_RELEASE}:
        steps = build_steps(mechanism, build_subject(), trigger)
        assert any(step.text.startswith("Roll back") for step in steps) == has_rollback


@pytest.mark.parametrize(
    "product", [product for product in load_products() if product.next_steps], ids=lambda product: product.name
)
def test_product_command_replaces_platform_command_and_passes_audit(product):
    subject = build_subject(product=product.path.stem)
    for mechanism, command in product.next_steps.items():
        assert build_steps(MechanismId(mechanism), subject)[0].command == command
        assert not analyze_fix(Fix(text="Inspect it", command=command)).problems
