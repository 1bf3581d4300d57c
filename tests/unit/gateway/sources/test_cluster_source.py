from datetime import UTC, datetime, timedelta

import pytest
from aiohttp import web

from ruleout.model.incident import DataKind, Incident
from ruleout_gateway.formats.incident_reader import read_incident
from ruleout_gateway.query.export import write_incident_directory
from tests.support import fake_vendors
from tests.support.fake_http_server import fetch_data, make_error_route, run_live_investigation

PODS_PATH, REPLICA_SETS_PATH = "/api/v1/namespaces/shop/pods", "/apis/apps/v1/namespaces/shop/replicasets"
EMPTY_LIST = fake_vendors.make_kube_list_route("Thing", [])


@pytest.fixture
def current_incident():
    return {"started_at": datetime.now(UTC), "namespace": "shop"}


@pytest.fixture
def start_cluster(serve, tmp_path):
    async def start_cluster(pods, routes=None, name="kubeconfig", **fields):
        default_routes = {
            PODS_PATH: fake_vendors.make_kube_list_route("Pod", pods, page_size=2),
            f"{PODS_PATH}/*": make_error_route(200),
            "/api*": EMPTY_LIST,
        }
        server = await serve(default_routes | (routes or {}))
        return server, fake_vendors.write_kubeconfig(tmp_path / name, server.url) | {"per_second": 10_000} | fields

    return start_cluster


async def test_lists_are_paginated_and_read_only(start_cluster, data_directory, current_incident):
    server, source = await start_cluster([fake_vendors.build_pod(name) for name in "abcde"])
    result = await fetch_data(data_directory, {"k8s": source}, "kubernetes", current_incident)
    assert (result.ending, result.table["kind"].to_list()) == ("found", ["Pod"] * 5)
    assert {(request.method, request.headers["Authorization"]) for request in server.requests} == {
        ("GET", "Bearer reader-token")
    }
    assert not [request for request in server.requests if "secrets" in request.path]


async def test_partially_fetched_list_is_discarded(start_cluster, data_directory, current_incident):
    list_config_maps = fake_vendors.make_kube_list_route(
        "ConfigMap", [{"metadata": {"name": name}} for name in "abc"], page_size=2
    )

    def expire_continuation(request):
        return web.Response(status=410) if "continue" in request.query else list_config_maps(request)

    _, source = await start_cluster(
        [fake_vendors.build_pod("web")], {"/api/v1/namespaces/shop/configmaps": expire_continuation}
    )
    result = await fetch_data(data_directory, {"k8s": source}, "kubernetes", current_incident)
    assert result.table["kind"].to_list() == ["Pod"]
    assert result.problems == ("k8s: could not read configmaps in shop: HTTP 410",)


async def test_forbidden_logs_and_kinds_are_blind_spots_not_evidence(start_cluster, data_directory, current_incident):
    routes = {
        f"{PODS_PATH}/*": make_error_route(403),
        "/apis/example.org/v1/namespaces/shop/gadgets": make_error_route(403),
    }
    _, source = await start_cluster([fake_vendors.build_pod("web")], routes, kinds=["example.org/v1/gadgets"])
    result = await run_live_investigation(data_directory, {"k8s": source}, **current_incident)
    assert [blind_spot for blind_spot in result.blind_spots if "logs of web: HTTP 403" in blind_spot]
    assert [blind_spot for blind_spot in result.blind_spots if "gadgets in shop: HTTP 403" in blind_spot]
    assert not [item for item in result.evidence if "error lines" in item.summary or "exist" in item.summary]


async def test_previous_log_of_crashed_container_is_fetched(start_cluster, data_directory, current_incident):
    def serve_log(request):
        return web.Response(text="panic: no ledger\n" if request.query.get("previous") else "")

    _, source = await start_cluster(
        [fake_vendors.build_pod("web", crashing=True), fake_vendors.build_pod("web-admin")],
        {f"{PODS_PATH}/*": serve_log},
    )
    result = await fetch_data(data_directory, {"k8s": source}, "logs", current_incident)
    assert result.table.select("component", "message", "stream").rows() == [
        ("web", "panic: no ledger", "web-5d8f7c6b9-x2v4k/web (previous)")
    ]


async def test_alert_for_one_cluster_does_not_query_another(start_cluster, data_directory, current_incident):
    server, east = await start_cluster([fake_vendors.build_pod("web", crashing=True)], name="east", cluster="east")
    _, west = await start_cluster([], name="west", cluster="west")
    for sources, expected_text in (
        ({"a": east}, "No data for the cluster west"),
        ({"a": east, "b": west}, "cluster west from"),
    ):
        result = await run_live_investigation(data_directory, sources, cluster="west", **current_incident)
        assert result.root_cause is None
        assert [blind_spot for blind_spot in result.blind_spots if expected_text in blind_spot]
    assert server.requests == []


async def test_current_cluster_state_is_not_returned_for_old_incident(start_cluster, data_directory):
    _, source = await start_cluster([fake_vendors.build_pod("web", crashing=True)])
    result = await fetch_data(
        data_directory, {"k8s": source}, "kubernetes", {"started_at": datetime.now(UTC) - timedelta(days=2)}
    )
    assert (result.table.height, "present state" in result.problems[0]) == (0, True)


async def test_rollout_summary_names_changed_settings_without_values(start_cluster, data_directory, current_incident):
    def build_replica_set(number, minutes_ago, image, pool):
        created_at = (current_incident["started_at"] - timedelta(minutes=minutes_ago)).isoformat()
        metadata = {"name": f"web-{number}", "namespace": "shop", "creationTimestamp": created_at}
        metadata |= {"annotations": {"deployment.kubernetes.io/revision": str(number)}}
        container = {"name": "web", "image": image, "env": [{"name": "POOL", "value": pool}]}
        spec = {"template": {"spec": {"containers": [container]}}}
        return {"metadata": metadata | {"ownerReferences": [{"name": "web"}]}, "spec": spec}

    replica_sets = [
        build_replica_set(10, 5, "web:2", "40"),
        build_replica_set(8, 9000, "web:1", "20"),
        build_replica_set(9, 30, "web:2", "20"),
    ]
    _, source = await start_cluster(
        [], {REPLICA_SETS_PATH: fake_vendors.make_kube_list_route("ReplicaSet", replica_sets, "apps/v1")}
    )
    assert (await fetch_data(data_directory, {"k8s": source}, "changes", current_incident)).table.select(
        "kind", "summary"
    ).rows() == [
        ("deployment", "revision 9: image web:1 to web:2"),
        ("config", "revision 10: env POOL"),
    ]


async def test_exported_objects_round_trip(start_cluster, data_directory, current_incident, tmp_path):
    _, source = await start_cluster([fake_vendors.build_pod("web", crashing=True), fake_vendors.build_pod("cart")])
    result = await fetch_data(data_directory, {"k8s": source}, "kubernetes", current_incident)
    (output_directory := tmp_path / "out").mkdir()
    write_incident_directory(output_directory, Incident(**current_incident), {DataKind.KUBERNETES: result})
    assert read_incident(output_directory).tables[DataKind.KUBERNETES].equals(result.table)
