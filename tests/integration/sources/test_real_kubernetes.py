from base64 import b64encode
from datetime import UTC, datetime

import pytest

from lab.programs import fetch_npm_binary
from ruleout.ports.tools import ToolCall
from tests.integration.deploy.api_server import run_api_server
from tests.support import fake_vendors
from tests.support.fake_http_server import fetch_data, open_gateway, run_live_investigation

pytestmark = pytest.mark.heavy

SHOP_PATH, RBAC_PATH = "/api/v1/namespaces/shop", "/apis/rbac.authorization.k8s.io/v1/namespaces/shop"


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """Yield a function that returns the source settings for a token: `admin`, or `narrow`, which can only list pods."""
    with run_api_server(tmp_path_factory.mktemp("cluster")) as server:
        populate_cluster(server.call_api)
        yield server.build_source_config


def populate_cluster(call_api):
    call_api("/api/v1/namespaces", {"metadata": {"name": "shop"}})
    for name in ("web", "cart"):
        pod = fake_vendors.build_pod(name, crashing=name == "cart")
        pod["spec"]["containers"][0]["env"] = [{"name": "CART_URL", "value": "http://cart:80"}] if name == "web" else []
        call_api(f"{SHOP_PATH}/pods", pod)
        patch = {"method": "PATCH", "Content_Type": "application/merge-patch+json"}
        call_api(f"{SHOP_PATH}/pods/{pod['metadata']['name']}/status", {"status": pod["status"]}, **patch)
        call_api(
            f"{SHOP_PATH}/services",
            {"metadata": {"name": name}, "spec": {"selector": {"app": name}, "ports": [{"port": 80}]}},
        )
    involved_object = {"kind": "Pod", "namespace": "shop", "name": pod["metadata"]["name"]}
    call_api(
        f"{SHOP_PATH}/events",
        {"metadata": {"name": "e"}, "involvedObject": involved_object, "message": "tried password=hunter2"},
    )
    call_api(f"{SHOP_PATH}/secrets", {"metadata": {"name": "keys"}, "data": {"ledger": b64encode(b"hunter2").decode()}})
    for revision in "12":
        template = {
            "metadata": {"labels": {"app": "idle"}},
            "spec": {"containers": [{"name": "c", "image": f"i:{revision}"}]},
        }
        owner = {"apiVersion": "apps/v1", "kind": "Deployment", "name": "idle", "uid": "2"}
        metadata = {"name": f"idle-{revision}", "annotations": {"deployment.kubernetes.io/revision": revision}}
        spec = {"replicas": 0, "selector": {"matchLabels": {"app": "idle"}}, "template": template}
        call_api(
            "/apis/apps/v1/namespaces/shop/replicasets",
            {"metadata": metadata | {"ownerReferences": [owner]}, "spec": spec},
        )
    rule = {"apiGroups": [""], "resources": ["pods"], "verbs": ["list"]}
    call_api(f"{RBAC_PATH}/roles", {"metadata": {"name": "pods"}, "rules": [rule]})
    binding = {"roleRef": {"kind": "Role", "name": "pods"}, "subjects": [{"kind": "User", "name": "narrow"}]}
    call_api(f"{RBAC_PATH}/rolebindings", {"metadata": {"name": "pods"}, **binding})


def build_incident_fields():
    return {"started_at": datetime.now(UTC), "namespace": "shop"}


async def test_kubernetes_source_identifies_oom_killed_container(cluster, data_directory):
    result = await run_live_investigation(data_directory, {"k8s": cluster("admin")}, **build_incident_fields())
    assert result.suspects[0].key == ("cart", "oom_kill")
    assert not [blind_spot for blind_spot in result.blind_spots if "could not read" in blind_spot]


async def test_kubernetes_source_returns_only_secret_names(cluster, data_directory):
    result = await fetch_data(
        data_directory, {"k8s": cluster("admin") | {"kinds": ["v1/secrets"]}}, "kubernetes", build_incident_fields()
    )
    assert result.table.filter(kind="Secret")["name"].to_list() == ["keys"]
    assert result.table["object"].str.contains("tried password").any()
    assert not result.table["object"].str.contains("hunter2|aHVudGVyMg|ledger").any()


async def test_kubernetes_source_reports_rollouts_as_changes(cluster, data_directory):
    result = await fetch_data(data_directory, {"k8s": cluster("admin")}, "changes", build_incident_fields())
    assert result.table.select("component", "summary").rows() == [("idle", "revision 2: image i:1 to i:2")]


async def test_kubernetes_source_reports_forbidden_resources_as_blind_spots(cluster, data_directory):
    result = await run_live_investigation(data_directory, {"k8s": cluster("narrow")}, **build_incident_fields())
    assert result.suspects[0].component == "cart"
    assert [blind_spot for blind_spot in result.blind_spots if "logs of web: HTTP 403" in blind_spot]
    assert [
        blind_spot
        for blind_spot in result.blind_spots
        if "configmaps in shop" in blind_spot and "HTTP 403" in blind_spot
    ]


async def test_mcp_source_enforces_allow_list_on_kubernetes_server(cluster, data_directory):
    program = str(fetch_npm_binary("kubernetes-mcp-server", "0.0.67"))
    flags = ["--kubeconfig", cluster("admin")["kubeconfig"], "--cluster-provider", "kubeconfig", "--read-only"]
    source = {"command": [program, *flags], "tools": ["pods_list", "resources_get"], "timeout": 120}
    secret = {"apiVersion": "v1", "kind": "Secret", "namespace": "shop", "name": "keys"}
    async with open_gateway(data_directory, {"mcp": source}) as gateway:
        assert "cart-5d8f7c6b9-x2v4k" in (await gateway.call(ToolCall(tool="mcp.pods_list"))).text
        assert (await gateway.call(ToolCall(tool="mcp.configuration_view"))).ending == "denied"
        reply = await gateway.call(ToolCall(tool="mcp.resources_get", arguments=secret))
    assert ("ledger" in reply.text, "aHVudGVyMg" in reply.text) == (True, False)
