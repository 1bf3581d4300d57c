"""Checks the rendered manifests against the code that they run."""

import asyncio
import json
import re
from contextlib import AsyncExitStack

import pytest

from lab import deployment
from lab.programs import HOST, find_free_ports, send_request
from ruleout.config.settings import Settings, load_settings
from ruleout.messages import EXPERT_POOL
from ruleout_agents.workers.handlers import POOLS
from ruleout_cli.bootstrap.container import ProcessConfig
from ruleout_cli.bootstrap.lifecycle import run_roles
from ruleout_cli.bootstrap.roles import ROLE_NAMES
from ruleout_cli.bootstrap.server import build_process_config
from tests.integration.deploy import dockerfile
from tests.integration.deploy.compose import copy_compose_files, make_secrets
from tests.integration.deploy.manifests import KUSTOMIZATIONS, get_manifests, get_pod_templates, resolve_container

TRIAL, PRODUCTION = "overlays/trial", "overlays/production"
EXTERNAL_BACKEND_SECRET = {
    "ADMIN_TOKEN": "admin",
    "TOOLS_TOKEN": "tools",
    "NATS_URL": "nats://n",
    "MONGO_URL": "mongodb://m",
}
AGENTS = {f"ruleout-agents-{pool}" for pool in (*POOLS, EXPERT_POOL)}

for_each_kustomization = pytest.mark.parametrize("kustomization", KUSTOMIZATIONS)


def parse_serve_arguments(arguments):
    """Return the roles, pools and port in the `ruleout serve` `arguments`."""
    match = re.fullmatch(r"serve (\w+)(?: --pool (\w+))? --port (\d+)", " ".join(arguments))
    return [match[1]], [match[2]] if match[2] else [], int(match[3])


def select_pods(selector, pods):
    """Return the names of the `pods` that match `selector`. Only equality and `In` are supported."""
    allowed_values = {key: [value] for key, value in selector.get("matchLabels", {}).items()}
    allowed_values |= {expression["key"]: expression["values"] for expression in selector.get("matchExpressions", ())}
    return {
        name
        for name, pod in pods.items()
        if all(pod["metadata"]["labels"].get(key) in allowed_values[key] for key in allowed_values)
    }


@for_each_kustomization
def test_manifests_define_valid_deployment_per_role_and_pool(kustomization, tmp_path, monkeypatch):
    secret = make_secrets(copy_compose_files(tmp_path)) if kustomization == TRIAL else EXTERNAL_BACKEND_SECRET
    monkeypatch.chdir(tmp_path)
    assignments = {}
    for name, pod in get_pod_templates(kustomization).items():
        arguments, environment = resolve_container(kustomization, pod, secret)
        (config,) = (volume["configMap"]["name"] for volume in pod["spec"]["volumes"] if volume["name"] == "config")
        (tmp_path / "ruleout.yaml").write_text(
            get_manifests(kustomization, "ConfigMap")[config]["data"]["ruleout.yaml"]
        )
        monkeypatch.setattr("os.environ", dockerfile.ENVIRONMENT | environment)
        settings = load_settings()
        process_config = build_process_config(settings, *parse_serve_arguments(arguments))
        assignments[name] = (*process_config.roles, *process_config.pools)
        ports = {entry["name"]: entry["containerPort"] for entry in pod["spec"]["containers"][0]["ports"]}
        assert (ports["http"], ports["metrics"]) == (process_config.port, settings.telemetry.metrics_port)
        assert pod["spec"]["enableServiceLinks"] is False
        if "agents" in process_config.roles:
            host, port = settings.tools.address.split(":")
            service = get_manifests(kustomization, "Service")[host]["spec"]
            assert (service["clusterIP"], service["ports"][0]["port"]) == ("None", int(port))
            host, port = settings.learning.address.split(":")
            assert get_manifests(kustomization, "Service")[host]["spec"]["ports"][0]["port"] == int(port)
        if "learning" in process_config.roles:
            (service_port,) = get_manifests(kustomization, "Service")[name]["spec"]["ports"]
            assert settings.learning.listen == f"0.0.0.0:{ports[service_port['targetPort']]}"
    assert assignments == {f"ruleout-{role}": (role,) for role in ROLE_NAMES if role != "agents"} | {
        f"ruleout-agents-{pool}": ("agents", pool) for pool in (*POOLS, EXPERT_POOL)
    }


@for_each_kustomization
def test_manifests_pass_credentials_only_to_pods_that_need_them(kustomization):
    def find_pods_containing(text):
        return {name for name, pod in get_pod_templates(kustomization).items() if text in json.dumps(pod["spec"])}

    assert find_pods_containing("ADMIN_TOKEN") == find_pods_containing('"ruleout-api"') == {"ruleout-api"}
    assert find_pods_containing("TOOLS_TOKEN") == {"ruleout-tools", "ruleout-learning", *AGENTS}
    assert find_pods_containing("QDRANT") == {"ruleout-learning"}
    assert find_pods_containing("ruleout-sources") == {"ruleout-tools"}
    assert find_pods_containing("ruleout-models") == {"ruleout-api", "ruleout-scorer", "ruleout-agents-expert"}
    accounts = get_manifests(kustomization, "ServiceAccount")
    assert [
        name
        for name, pod in get_pod_templates(kustomization).items()
        if accounts[pod["spec"]["serviceAccountName"]].get("automountServiceAccountToken", True)
    ] == ["ruleout-tools"]


@for_each_kustomization
def test_selectors_match_only_their_own_pods(kustomization):
    all_pods = get_pod_templates(kustomization, ("Deployment", "StatefulSet"))
    assert set(get_manifests(kustomization, "PodDisruptionBudget")) == set(get_pod_templates(kustomization))
    for kind in ("Deployment", "StatefulSet", "PodDisruptionBudget", "Service"):
        for name, manifest in get_manifests(kustomization, kind).items():
            selector = manifest["spec"]["selector"]
            assert select_pods({"matchLabels": selector} if kind == "Service" else selector, all_pods) == {name}


def test_network_policies_allow_only_required_connections():
    all_pods = get_pod_templates(TRIAL, ("Deployment", "StatefulSet"))
    policies = [manifest["spec"] for manifest in get_manifests(TRIAL, "NetworkPolicy").values()]

    def is_allowed(direction, pod_name, peer, port):
        applicable = [
            policy
            for policy in policies
            if direction in policy["policyTypes"] and pod_name in select_pods(policy["podSelector"], all_pods)
        ]
        side = "from" if direction == "Ingress" else "to"
        return not applicable or any(
            (
                side not in rule
                or any(
                    peer in select_pods(entry["podSelector"], all_pods)
                    for entry in rule[side]
                    if "podSelector" in entry
                )
            )
            and ("ports" not in rule or any(entry["port"] in port.values() for entry in rule["ports"]))
            for policy in applicable
            for rule in policy.get(direction.lower(), ())
        )

    allowed_connections = {
        (caller, callee, port["containerPort"])
        for callee, pod in all_pods.items()
        for port in pod["spec"]["containers"][0]["ports"]
        for caller in all_pods
        if is_allowed("Ingress", callee, caller, port) and is_allowed("Egress", caller, callee, port)
    }
    backends = (("ruleout-nats", 4222), ("ruleout-mongo", 27017))
    assert allowed_connections == {
        *((caller, *backend) for caller in get_pod_templates(TRIAL) for backend in backends),
        *((caller, "ruleout-tools", 7412) for caller in AGENTS),
        *((f"ruleout-agents-{pool}", "ruleout-learning", 7413) for pool in ("sre", "reasoner")),
        ("ruleout-learning", "ruleout-qdrant", 6333),
        ("ruleout-tools", "ruleout-qdrant", 6333),  # Its egress is unrestricted, but it has no Qdrant key.
    }


@pytest.mark.parametrize("kustomization", [name for name in KUSTOMIZATIONS if name != TRIAL])
def test_deployments_have_one_autoscaler_except_learning(kustomization):
    scalers = [
        *get_manifests(kustomization, "HorizontalPodAutoscaler").values(),
        *get_manifests(kustomization, "ScaledObject").values(),
    ]
    targets = sorted(scaler["spec"]["scaleTargetRef"]["name"] for scaler in scalers)
    assert targets == sorted(set(get_pod_templates(kustomization)) - {"ruleout-learning"})


async def test_keda_triggers_reference_consumers_created_by_deployment(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(
        deployment, "is_docker_available", lambda: False
    )  # a container would publish no monitoring port
    monitoring_port, unused_port = find_free_ports(2)
    server = deployment.create_nats_server(tmp_path, "-m", monitoring_port)
    settings = Settings(
        data=tmp_path,
        nats_url=f"nats://{HOST}:{server.port}",
        tools={"token": "t", "address": f"{HOST}:{unused_port}"},
        learning={"address": f"{HOST}:{unused_port}"},
        models={"m": {"model": "m", "base_url": f"http://{HOST}:{unused_port}"}},
        experts={"e": {"model": "m"}},
    )

    def list_consumers():
        """Return the consumers listed by the NATS monitoring endpoint that KEDA reads."""
        accounts = json.loads(send_request(f"http://{HOST}:{monitoring_port}/jsz?consumers=true")).get(
            "account_details", ()
        )
        return {
            (account["name"], stream["name"], consumer["name"])
            for account in accounts
            for stream in account.get("stream_detail", ())
            for consumer in stream.get("consumer_detail", ())
        }

    scaled_objects = get_manifests(PRODUCTION, "ScaledObject")
    assert set(scaled_objects) == {"ruleout-orchestrator", "ruleout-scorer", *AGENTS}
    with deployment.run_processes(server):
        stacks, created_consumers = {name: AsyncExitStack() for name in scaled_objects}, {}
        try:
            for name, stack in stacks.items():
                roles, pools, _ = parse_serve_arguments(
                    resolve_container(PRODUCTION, get_pod_templates(PRODUCTION)[name], EXTERNAL_BACKEND_SECRET)[0]
                )
                before = list_consumers()
                await stack.enter_async_context(run_roles(settings, ProcessConfig(roles, *find_free_ports(1), pools)))
                created_consumers[name] = list_consumers() - before
        finally:
            await asyncio.gather(*(stack.aclose() for stack in stacks.values()))
    for name, manifest in scaled_objects.items():
        triggers = [trigger["metadata"] for trigger in manifest["spec"]["triggers"]]
        assert triggers
        assert {
            (trigger["account"], trigger["stream"], trigger["consumer"]) for trigger in triggers
        } <= created_consumers[name]
