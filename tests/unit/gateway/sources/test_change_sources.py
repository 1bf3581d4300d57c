import json
import time
from urllib.parse import parse_qsl

from ruleout.model.alert import CHANGES_COLLECTION, Change
from ruleout.ports.document_store import Record
from ruleout.ports.tools import ToolCall
from ruleout_cli.bootstrap.lifecycle import run_in_process
from tests.support import fake_vendors
from tests.support.fake_http_server import (
    ALERT_TIME,
    build_query,
    build_settings,
    fetch_data,
    make_error_route,
    open_gateway,
)
from tests.support.incident_builder import from_onset

NOW = ALERT_TIME.timestamp()
SHAS = [f"{n:x}".rjust(40, "a") for n in range(1000)]


async def test_github_deployments_are_paginated_to_window_start(serve, data_directory):
    records = [
        {"sha": sha, "created_at": fake_vendors.format_iso_time(NOW - 150 * n - 1)} for n, sha in enumerate(SHAS)
    ]
    github = await serve({"/repos/acme/cart/deployments": fake_vendors.make_paginated_route(records)})
    result = await fetch_data(
        data_directory, {"github": github.build_source_config(repositories={"cart": "acme/cart"})}, "changes"
    )
    assert (result.ending, result.table.height, len(github.requests)) == ("found", 144, 2)
    assert result.table["url"][0] == f"{github.url}/acme/cart/compare/{SHAS[1]}...{SHAS[0]}"


async def test_github_rate_limit_is_not_reported_as_denied(serve, data_directory):
    rate_limited = make_error_route(403, x_ratelimit_remaining="0", x_ratelimit_reset=str(int(time.time()) + 1800))
    github = await serve({"/repos/*": rate_limited})
    result = await fetch_data(
        data_directory, {"github": github.build_source_config(repositories={"cart": "acme/cart"})}, "changes"
    )
    assert (result.ending, len(github.requests)) == ("failed", 1)


async def test_gitlab_returns_commits_and_patch_of_requested_file(serve, data_directory):
    project = "/api/v4/projects/acme%2Fshop/repository"
    commit = {"id": SHAS[1], "title": "Round fees", "committed_date": "2026-03-12T11:55:00.000+02:00"}
    files = [{"new_path": path, "diff": f"+{path}"} for path in ("cart/fees/rules.py", "cart/tax/rules.py")]
    gitlab = await serve(
        {f"{project}/commits": fake_vendors.make_paginated_route([commit]), f"{project}/commits/{SHAS[1]}/diff": files}
    )
    source = gitlab.build_source_config(repositories={"cart": {"name": "acme/shop", "branch": "main", "path": "cart"}})
    arguments = {"service": "cart", "revision": SHAS[1], "files": ["/opt/fees/rules.py"]}
    async with open_gateway(data_directory, {"gitlab": source}) as gateway:
        result = await gateway.fetch(build_query("changes"))
        tool_result = await gateway.call(ToolCall(tool="gitlab.diff", arguments=arguments))
    assert result.table.select("time", "component", "summary").rows() == [
        (from_onset(-300), "cart", "aaaaaaaaaaaa Round fees")
    ]
    assert json.loads(tool_result.text)["patches"] == [{"path": "cart/fees/rules.py", "patch": "+cart/fees/rules.py"}]


async def test_gitlab_deployments_are_requested_newest_first(serve, data_directory):
    def list_deployments(request):
        records = [
            {"sha": SHAS[n], "updated_at": fake_vendors.format_iso_time(NOW - 86_400 * (300 - n) - 9)}
            for n in range(301)
        ]
        return fake_vendors.make_paginated_route(records[::-1] if request.query.get("sort") == "desc" else records)(
            request
        )

    gitlab = await serve({"/api/v4/projects/acme%2Fcart/deployments": list_deployments})
    result = await fetch_data(
        data_directory, {"gitlab": gitlab.build_source_config(repositories={"cart": "acme/cart"})}, "changes"
    )
    assert result.table["url"].to_list() == [f"{gitlab.url}/acme/cart/-/compare/{SHAS[299]}...{SHAS[300]}"]


async def test_changes_include_grafana_annotations_and_recorded_flags(serve, data_directory):
    annotations = [
        {"time": int(NOW - 90) * 1000, "text": "v7", "tags": tags} for tags in (["deploy", "service:cart"], None)
    ]
    grafana = await serve({"/api/annotations": annotations})
    async with run_in_process(
        build_settings(data_directory, {"grafana": grafana.build_source_config(tags=["deploy", "flag"])})
    ) as ruleout:
        for name, seconds in (("in", -60), ("old", -90_000), ("later", 9_000)):
            change = Change(id=name, source="flags", component="web", kind="flag", summary=f"{name} turned on")
            await ruleout.records.put(
                CHANGES_COLLECTION, Record(name, 1, from_onset(seconds), change.model_dump_json())
            )
        staging_change = change.model_copy(update={"environment": "Staging-EU"})
        await ruleout.records.put(
            CHANGES_COLLECTION, Record("rehearsed", 1, from_onset(-30), staging_change.model_dump_json())
        )
        result = await ruleout.gateway.fetch(build_query("changes"))
    assert result.table.select("component", "kind", "summary").rows() == [
        ("cart", "deployment", "v7"),
        ("web", "flag", "in turned on"),
    ]
    (cited_query,), (request,) = (
        [citation.query for citation in result.citations if citation.source == "grafana"],
        grafana.requests,
    )
    assert parse_qsl(cited_query.partition("?")[2]) == list(request.query.items())
