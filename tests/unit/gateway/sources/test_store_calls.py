import pytest

from tests.support.fake_http_server import fetch_data


def build_v1_routes(tags):
    span = {"processID": "p1", "tags": [{"key": key, "type": "string", "value": value} for key, value in tags.items()]}
    traces = [{"spans": [span, {"processID": "p1", "tags": None}], "processes": {"p1": {"serviceName": "cart"}}}]
    return {"/api/services": {"data": ["web"]}, "/api/traces": {"data": traces}, "/api/dependencies": {"data": []}}


def build_v3_routes(tags):
    def build_attributes(values):
        return {"attributes": [{"key": key, "value": {"stringValue": value}} for key, value in values.items()]}

    resource_spans = {
        "resource": build_attributes({"service.name": "cart"}),
        "scopeSpans": [{"spans": [build_attributes(tags), {}]}],
    }
    return {
        "/api/v3/services": {"services": ["web"]},
        "/api/v3/traces": {"result": {"resourceSpans": [resource_spans]}},
    }


@pytest.mark.parametrize("build_routes", [build_v1_routes, build_v3_routes])
@pytest.mark.parametrize(
    ("tags", "store"),
    [
        ({"db.system": "redis", "server.address": "baskets"}, "baskets"),
        ({"db.system.name": "postgresql", "server.address": "ledger.books.svc.cluster.local"}, "ledger"),
        ({"db.system": "mysql", "net.peer.name": "proxy", "peer.service": "stock"}, "stock"),
        ({"db.system": "redis", "server.address": "10.0.0.7"}, "redis"),
        ({"db.system": "redis", "network.peer.address": "fd00::7"}, "redis"),
        ({"db.system": "sqlite"}, None),
        ({"server.address": "rates"}, None),
    ],
)
async def test_store_is_added_to_call_graph_from_client_spans(serve, data_directory, build_routes, tags, store):
    result = await fetch_data(
        data_directory, {"jaeger": (await serve(build_routes(tags))).build_source_config()}, "topology"
    )
    assert not result.problems
    assert result.table.rows() == ([("cart", store)] if store else [])
