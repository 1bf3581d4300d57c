import json
from urllib.parse import parse_qs, urlsplit

import pytest

from tests.support import fake_vendors
from tests.support.fake_http_server import ALERT_TIME, fetch_data

NOW = ALERT_TIME.timestamp()
WEB_LABELS = {"app": "web", "namespace": "shop", "pod": "web-0"}
KEYS = {"api_key": "the-api-key", "application_key": "the-application-key"}


def build_high_volume_log():
    """Return a high-volume log whose fatal lines are too old to be among the newest lines of any subrange."""
    lines = [(NOW - 3000 + n / 4, "info", f"INFO served {n}") for n in range(13_000)]
    return lines + [(NOW - 1500 + n, "error", "FATAL cannot open the ledger") for n in range(3)]


@pytest.mark.parametrize("vendor", ["loki", "datadog"])
async def test_high_volume_log_sample_includes_rare_errors_and_baseline(serve, data_directory, vendor):
    if vendor == "loki":
        source = (
            await serve(
                fake_vendors.build_loki_routes([(time, WEB_LABELS, text) for time, _, text in build_high_volume_log()])
            )
        ).build_source_config()
    else:
        source = (
            await serve(
                fake_vendors.build_datadog_routes(
                    logs=[(time, "web", *fields) for time, *fields in build_high_volume_log()]
                )
            )
        ).build_source_config(**KEYS)
    result = await fetch_data(data_directory, {vendor: source}, "logs")
    assert result.table["message"].str.contains("ledger").sum() == 3
    assert (result.table["time"] < ALERT_TIME).sum() > 1000 and (result.table["time"] > ALERT_TIME).sum() > 100
    assert result.table.height < 2500
    assert (result.ending, "is a sample" in result.problems[0]) == ("partial", True)


async def test_loki_query_uses_available_labels(serve, data_directory):
    other_labels = [{"app": "web", "namespace": "staging"}, {"app": "web-admin", "namespace": "shop"}]
    loki = await serve(
        fake_vendors.build_loki_routes(
            [(NOW, labels, f"from {labels['namespace']}") for labels in (WEB_LABELS, *other_labels)]
        )
    )
    grafana = {"url": "https://grafana.example", "datasource": "logs"}
    result = await fetch_data(
        data_directory, {"loki": loki.build_source_config(grafana=grafana)}, "logs", {"namespace": "shop"}
    )
    assert result.table.select("time", "component", "message", "stream").rows() == [
        (ALERT_TIME, "web", "from shop", "web-0")
    ]
    (citation,) = result.citations
    assert citation.query == loki.requests[-1].query["query"] == '{app=~"web",namespace=~"shop|"}'
    assert json.loads(parse_qs(urlsplit(citation.link).query)["panes"][0])["a"]["queries"][0]["expr"] == citation.query


async def test_service_name_with_special_characters_matches_only_its_lines(serve, data_directory):
    special_name = 'web (beta) "v2".*'
    loki = await serve(
        fake_vendors.build_loki_routes([(NOW, {"app": special_name}, "mine"), (NOW, WEB_LABELS, "another's")])
    )
    result = await fetch_data(data_directory, {"loki": loki.build_source_config()}, "logs", {"service": special_name})
    assert result.table["message"].to_list() == ["mine"]


async def test_rejected_range_is_shortened_and_coverage_is_reported(serve, data_directory):
    loki = await serve(
        fake_vendors.build_loki_routes(
            [(NOW - 60, WEB_LABELS, "near"), (NOW - 3000, WEB_LABELS, "far")], max_range_seconds=900
        )
    )
    result = await fetch_data(data_directory, {"loki": loki.build_source_config()}, "logs")
    assert result.table["message"].to_list() == ["near"]
    assert result.problems == ("loki: refused a longer range, so this covers only 09:53:28 to 10:02:50",)


async def test_stack_trace_split_by_store_is_rejoined(serve, data_directory):
    trace = ["Traceback (most recent call last):", '  File "/app/pay.py", line 3, in charge', "KeyError: 'fee'"]
    loki = await serve(
        fake_vendors.build_loki_routes([(NOW + n / 1000, WEB_LABELS, line) for n, line in enumerate(trace)])
    )
    result = await fetch_data(data_directory, {"loki": loki.build_source_config()}, "logs")
    assert result.table.select("message", "level").rows() == [("\n".join(trace), "error")]


async def test_datadog_logs_are_fully_paginated_with_both_keys(serve, data_directory):
    datadog = await serve(
        fake_vendors.build_datadog_routes(logs=[(NOW - n, "web", "info", f"{n}") for n in range(1200)])
    )
    result = await fetch_data(data_directory, {"datadog": datadog.build_source_config(**KEYS)}, "logs")
    assert (result.ending, result.table["message"].n_unique()) == ("found", 1200)
    assert {(request.headers["DD-API-KEY"], request.headers["DD-APPLICATION-KEY"]) for request in datadog.requests} == {
        (*KEYS.values(),)
    }


async def test_datadog_error_in_success_response_fails_query(serve, data_directory):
    routes = fake_vendors.build_datadog_routes([(NOW, "web", "trace.http.request.hits", 1)])
    datadog = await serve(routes | {"/api/v1/query": {"status": "error", "error": "Rule parse error"}})
    result = await fetch_data(data_directory, {"datadog": datadog.build_source_config(**KEYS)}, "metrics")
    assert (result.ending, result.problems[0].endswith("Rule parse error")) == ("failed", True)


async def test_failed_shards_yield_partial_result(serve, data_directory):
    fields = {"@timestamp": {"date": {}}, "message": {"text": {}}, "service.name": {"keyword": {}}}
    hit = {"sort": [int(NOW * 1000)], "_source": {"message": "ready", "service": {"name": "web"}}}
    response_body = {"timed_out": False, "_shards": {"total": 5, "failed": 2}, "hits": {"hits": [hit]}}
    store = await serve({"/logs-*/_field_caps": {"fields": fields}, "/logs-*/_search": response_body})
    result = await fetch_data(data_directory, {"elasticsearch": store.build_source_config()}, "logs")
    assert (result.ending, result.problems) == ("partial", ("elasticsearch: 2 of 5 shards failed",))
