"""The manifests on a real kube-apiserver."""

import json
import subprocess
from copy import deepcopy
from datetime import UTC, datetime
from urllib.error import HTTPError

import pytest

from tests.integration.deploy.api_server import run_api_server
from tests.integration.deploy.manifests import (
    KUSTOMIZATIONS,
    fetch_kubectl,
    get_manifests,
    get_pod_templates,
    render_manifests,
)
from tests.integration.sources.test_real_kubernetes import SHOP_PATH, populate_cluster
from tests.support.fake_http_server import run_live_investigation

pytestmark = pytest.mark.heavy

TOOLS_ACCOUNT = "system:serviceaccount:ruleout:ruleout-tools"


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with run_api_server(tmp_path_factory.mktemp("cluster")) as server:
        populate_cluster(server.call_api)
        kinds = ("Namespace", "ServiceAccount", "ClusterRole", "ClusterRoleBinding")
        assert (
            apply_manifests(
                server, [manifest for manifest in render_manifests(".") if manifest["kind"] in kinds], "none"
            )
            == ""
        )
        yield server


def apply_manifests(server, objects, dry_run="server"):
    """Apply `objects` with kubectl and return its errors and warnings."""
    command = [
        fetch_kubectl(),
        "--kubeconfig",
        server.build_source_config("admin")["kubeconfig"],
        "--cache-dir",
        server.directory / "cache",
    ]
    command += ["apply", "--server-side", "--validate=strict", f"--dry-run={dry_run}", "--filename=-"]
    manifest_list = json.dumps({"apiVersion": "v1", "kind": "List", "items": objects})
    process = subprocess.run(command, input=manifest_list, capture_output=True, text=True)
    assert process.stderr or len(process.stdout.splitlines()) == len(objects)
    return process.stderr


def build_pod(name, template):
    """Build the Pod that a controller would create from `template`, with a StatefulSet's volume claim."""
    spec = deepcopy(template["spec"])
    spec["volumes"].append({"name": "data", "persistentVolumeClaim": {"claimName": "data"}})
    metadata = template["metadata"] | {"name": name, "namespace": "ruleout"}
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}


def create_token(server, account):
    return json.loads(server.call_api(f"/api/v1/namespaces/ruleout/serviceaccounts/{account}/token", {"spec": {}}))[
        "status"
    ]["token"]


@pytest.mark.parametrize("kustomization", KUSTOMIZATIONS)
def test_manifests_pass_strict_validation_and_restricted_admission(server, kustomization):
    built_in = [manifest for manifest in render_manifests(kustomization) if manifest["kind"] != "ScaledObject"]
    pods = [build_pod(*entry) for entry in get_pod_templates(kustomization, ("Deployment", "StatefulSet")).items()]
    assert apply_manifests(server, [*built_in, *pods]) == ""


def test_api_server_rejects_unknown_field_and_root_pod(server):
    misspelled = deepcopy(get_manifests(".", "Deployment")["ruleout-api"])
    misspelled["spec"]["template"]["spec"]["enableServiceLink"] = False
    root_pod = build_pod("root", get_pod_templates(".")["ruleout-api"])
    root_pod["spec"]["securityContext"]["runAsUser"] = 0
    assert "enableServiceLink" in apply_manifests(server, [misspelled])
    assert 'violates PodSecurity "restricted' in apply_manifests(server, [root_pod])


async def test_reader_role_grants_exactly_the_permissions_source_uses(server, tmp_path):
    source = server.build_source_config(create_token(server, "ruleout-tools"))
    result = await run_live_investigation(tmp_path, {"k8s": source}, started_at=datetime.now(UTC), namespace="shop")
    assert result.suspects[0].key == ("cart", "oom_kill")
    assert not [blind_spot for blind_spot in result.blind_spots if "403" in blind_spot]
    used_permissions = {
        (
            event["verb"],
            target.get("apiGroup", ""),
            "/".join(filter(None, (target["resource"], target.get("subresource")))),
        )
        for event in server.read_audit_log()
        if event["user"].get("username") == TOOLS_ACCOUNT
        and "httpx" in event["userAgent"]
        and (target := event.get("objectRef"))
    }
    assert used_permissions == {
        (verb, group, resource)
        for rule in get_manifests(".", "ClusterRole")["ruleout-reader"]["rules"]
        for verb in rule["verbs"]
        for group in rule["apiGroups"]
        for resource in rule["resources"]
    }


@pytest.mark.parametrize(
    ("account", "method", "path"),
    [
        ("ruleout-tools", "GET", f"{SHOP_PATH}/secrets"),
        ("ruleout-tools", "GET", f"{SHOP_PATH}/secrets/keys"),
        ("ruleout-tools", "GET", "/api/v1/secrets"),
        ("ruleout-tools", "GET", "/api/v1/namespaces/ruleout/secrets/ruleout"),
        ("ruleout-tools", "POST", f"{SHOP_PATH}/pods"),
        ("ruleout-tools", "POST", f"{SHOP_PATH}/pods/cart-5d8f7c6b9-x2v4k/exec"),
        ("ruleout-tools", "POST", f"{SHOP_PATH}/pods/cart-5d8f7c6b9-x2v4k/eviction"),
        ("ruleout-tools", "DELETE", f"{SHOP_PATH}/pods/cart-5d8f7c6b9-x2v4k"),
        ("ruleout-tools", "PUT", f"{SHOP_PATH}/services/cart"),
        ("ruleout-tools", "PATCH", "/apis/apps/v1/namespaces/shop/replicasets/idle-1/scale"),
        ("ruleout-tools", "POST", "/api/v1/namespaces/ruleout/serviceaccounts/ruleout/token"),
        ("ruleout", "GET", f"{SHOP_PATH}/pods"),
    ],
)
def test_service_accounts_cannot_write_or_read_secrets(server, account, method, path):
    token = create_token(server, account)
    with pytest.raises(HTTPError) as error_info:
        server.call_api(path, token=token, method=method)
    assert error_info.value.code == 403
    assert f"system:serviceaccount:ruleout:{account}" in error_info.value.read().decode()
