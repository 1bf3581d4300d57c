"""Re-analysis, merging and splitting, from the webhook to the API, on both stores."""

import asyncio
import json
import random
import shutil
from datetime import timedelta
from pathlib import Path
from uuid import uuid4

import pytest

from ruleout.errors import InputError
from ruleout.messages import Finished
from ruleout.model.verdict import Result
from ruleout_cli.client.local import LocalClient
from ruleout_cli.client.remote import RemoteClient
from ruleout_gateway.reports.markdown import render_markdown_report
from ruleout_orchestrator.workflow.state_machine import apply_event
from tests.integration.cluster.conftest import mongo_port  # noqa: F401  (a fixture)
from tests.integration.gateway.test_notify import WEBHOOK, FakeReceiver
from tests.integration.gateway.test_slack import build_slack_settings, wait_until_outbox_empty
from tests.support import fake_vendors
from tests.support.fake_http_server import LENIENT_QUERY_SETTINGS, FakeHttpServer
from tests.support.fake_slack_server import FakeSlackServer
from tests.support.incident_builder import CALLS, ONSET, IncidentBuilder

METRIC_NAMES = {
    "latency_p95_ms": "trace.http.request",
    "errors_per_second": "trace.http.request.errors",
    "requests_per_second": "trace.http.request.hits",
}


@pytest.fixture(params=["sqlite", "mongodb"])
def store_settings(request):
    if request.param == "sqlite":
        return {}
    return {"mongo_url": f"mongodb://127.0.0.1:{request.getfixturevalue('mongo_port')}/{uuid4().hex}"}


class FakeTelemetry:
    """Metrics and calls that grow as the test adds faults."""

    def __init__(self):
        self.samples, self.logs, self.dependencies = [], [], {"data": []}
        routes = {"/api/services": {"data": []}, "/api/dependencies": self.dependencies}
        routes["/api/v1/metrics"] = {"metrics": list(METRIC_NAMES.values())}
        self.server = FakeHttpServer(fake_vendors.build_datadog_routes(self.samples, self.logs) | routes)

    @property
    def settings(self):
        keys = {"api_key": "the-api-key", "application_key": "the-other-key"}
        sources = {"datadog": self.server.build_source_config(**keys), "jaeger": self.server.build_source_config()}
        return {"sources": sources, "looking": LENIENT_QUERY_SETTINGS}

    def add_fault(self, minute=0, **fault):
        """Append a healthy period, and then five minutes of `fault` from `minute`."""
        builder = IncidentBuilder(seed=minute, **fault)
        last_time = max((sample[0] for sample in self.samples), default=0)
        self.dependencies["data"] = [{"parent": caller, "child": callee} for caller, callee in builder.calls]
        for time, service, metric, value, _ in builder.build_metrics():
            if metric in METRIC_NAMES and (timestamp := time.timestamp() + minute * 60) > last_time:
                self.samples.append((timestamp, service, METRIC_NAMES[metric], value))


@pytest.fixture
async def telemetry():
    telemetry = FakeTelemetry()
    await telemetry.server.start()
    yield telemetry
    await telemetry.server.stop()


def format_time(minute):
    return (ONSET + timedelta(minutes=minute)).isoformat().replace("+00:00", "Z")


def build_alert(service, minute=1, name="Errors", end_minute=None, title=None, **labels):
    alert = {"labels": {"alertname": name, "service": service, **labels}, "startsAt": format_time(minute)}
    alert["annotations"] = {"summary": title or f"{name} on {service}", "description": f"About {service}"}
    return alert if end_minute is None else alert | {"status": "resolved", "endsAt": format_time(end_minute)}


async def send_alerts(gateway, *alerts):
    """Send each of `alerts` separately, and return the listed investigations once nothing is pending."""
    for alert in alerts:
        await gateway.send_webhook("alertmanager", {"alerts": [alert]})
    return await gateway.wait_until_settled()


async def notify_verdict(receiver, result):
    await receiver.notifier.handle_message(Finished(investigation=result["id"], result=Result(**result)))
    await receiver.advance_days(1)


def get_cause(result):
    return result["root_cause"] and result["root_cause"]["component"]


def describe_incidents(results):
    return sorted((get_cause(result) or "", result["alerts"]["services"]) for result in results)


async def test_refire_is_analyzed_on_fresh_data_and_notified_only_if_answer_changed(
    start_gateway, store_settings, telemetry, tmp_path
):
    gateway = await start_gateway(**store_settings, **telemetry.settings)
    receiver, causes = FakeReceiver(gateway, WEBHOOK), []
    for minute, component in ((0, "rates"), (15, "index"), (30, "index")):
        telemetry.add_fault(minute, failures={component: 9})
        (result,) = await send_alerts(
            gateway, build_alert("web", minute + 1), build_alert("web", minute + 1, end_minute=minute + 6)
        )
        assert result["incident"]["started_at"] == format_time(minute + 1)
        causes.append(get_cause(result))
        await notify_verdict(receiver, result)
    assert causes == ["rates", "index", "index"]
    assert [get_cause(json.loads(request.content)["data"]) for request in receiver.requests] == ["rates", "index"]
    assert [summary["reason"] for summary in result["revisions"]] == [None, "refired", "refired"]

    for client in (LocalClient(gateway.ruleout), RemoteClient(gateway.http)):
        first_revision = await client.get_investigation(result["id"], 1)
        assert first_revision.root_cause.component == "rates"
        assert first_revision.incident.started_at == ONSET + timedelta(minutes=1)
        assert "Revision 3: " in render_markdown_report(first_revision)
        with pytest.raises(InputError, match="no revision 4"):
            await client.get_investigation(result["id"], 4)
    assert "?revision=1" in (await gateway.http.get(f"/investigations/{result['id']}")).text
    page = await gateway.http.get(f"/investigations/{result['id']}", params={"revision": 1})
    assert "This is revision 1" in page.text
    assert first_revision.top_hypothesis.claim in page.text


async def test_critical_alert_hours_after_info_alert_is_analyzed(start_gateway, store_settings, telemetry):
    gateway = await start_gateway(**store_settings, **telemetry.settings)
    telemetry.add_fault()
    info_alerts = (
        build_alert("web", 1, "Noise", severity="info"),
        build_alert("web", 1, "Noise", 170, severity="info"),
    )
    (first_result,) = await send_alerts(gateway, *info_alerts)
    telemetry.add_fault(180, failures={"rates": 9})
    (result,) = await send_alerts(gateway, build_alert("web", 181, severity="critical"))
    assert (get_cause(first_result), get_cause(result)) == (None, "rates")
    assert (result["id"], result["revision"], result["title"]) == (first_result["id"], 2, "Errors: Errors on web")


async def test_severity_increase_of_same_firing_is_analyzed(gateway):
    for severity in ("warning", "warning", "critical", "critical", "warning"):
        await gateway.send_webhook("generic", {"id": "1", "title": "Errors", "service": "web", "severity": severity})
        (result,) = await gateway.wait_until_settled()
    assert [summary["reason"] for summary in result["revisions"]] == [None, "higher_severity"]
    assert [member["severity"] for member in result["alerts"]["members"]] == ["critical"]


async def test_rate_limited_reanalysis_is_deferred_until_due(start_gateway, store_settings):
    gateway = await start_gateway(**store_settings, grouping={"reanalysis_burst": 1, "reanalysis_seconds": 4})
    await send_alerts(gateway, build_alert("web", 1))
    await send_alerts(gateway, build_alert("web", 2, "Latency"))
    for minute in range(3, 8):
        await gateway.send_webhook("alertmanager", {"alerts": [build_alert("web", minute, f"Rule{minute}")]})
    (result,) = await gateway.wait_until_settled()
    assert result["incident"]["started_at"] == format_time(7)
    entries = await gateway.ruleout.store.list_entries(result["id"])
    first_time, second_time, *_ = [entry.at for entry in entries if entry.event.type == "Reanalyze"]
    assert second_time - first_time > timedelta(seconds=3)


@pytest.mark.heavy
async def test_alert_storm_on_two_replicas_ends_as_one_incident(start_gateway, store_settings):
    topology = {f"service{n}": [f"service{m}" for m in (2 * n + 1, 2 * n + 2) if m < 60] for n in range(30)}
    replicas = [await start_gateway(**store_settings, topology=topology) for _ in range(2)]
    alerts = [build_alert(f"service{n % 60}", n / 500, pod=f"pod{n}") for n in range(2000)]
    random.Random(0).shuffle(alerts)

    async def send_share(index):
        for alert in alerts[index::4]:
            await replicas[index % 2].send_webhook("alertmanager", {"alerts": [alert]})

    await asyncio.gather(*map(send_share, range(4)))
    (result,) = await replicas[0].wait_until_settled()
    assert (result["alerts"]["count"], len(result["alerts"]["services"])) == (2000, 60)
    members = await RemoteClient(replicas[1].http).list_alerts(result["id"], 5000)
    assert sorted(member.labels["pod"] for member in members) == sorted(alert["labels"]["pod"] for alert in alerts)


async def test_discovered_calls_merge_incidents_without_settings(start_gateway, store_settings, telemetry):
    gateway = await start_gateway(**store_settings, **telemetry.settings)
    telemetry.add_fault(failures={"rates": 9})
    (result,) = await send_alerts(gateway, *map(build_alert, ("web", "rates", "cart")))
    assert describe_incidents([result]) == [("rates", ["cart", "rates", "web"])]
    receiver = FakeReceiver(gateway, WEBHOOK)
    for member in result["alerts"]["members"]:
        member_result = await gateway.get_json(f"/v1/investigations/{member['investigation']}")
        assert (member_result["merged_into"] or member_result)["id"] == result["id"]
        await notify_verdict(receiver, member_result)
    assert [json.loads(request.content)["data"]["id"] for request in receiver.requests] == [result["id"]]
    assert [listed.id for listed in await LocalClient(gateway.ruleout).list_results(10)] == [result["id"]]


@pytest.mark.parametrize("order", [("web", "redis", "files"), ("files", "redis", "web")])
async def test_unrelated_faults_behind_one_front_end_get_two_verdicts(start_gateway, store_settings, telemetry, order):
    gateway = await start_gateway(**store_settings, **telemetry.settings, topology={"web": ["redis", "files"]})
    telemetry.add_fault(calls=(("web", "redis"), ("web", "files")), failures={"redis": 30})
    onset = ONSET.timestamp()
    telemetry.logs += [(onset + second, "files", "info", "stored a file") for second in range(-900, 0, 5)]
    telemetry.logs += [(onset + second, "files", "error", "no space left on device") for second in range(0, 300, 2)]
    telemetry.dependencies["data"] = []
    rule_names = {"web": "Errors", "redis": "RedisDown", "files": "DiskFull"}
    results = await send_alerts(gateway, *(build_alert(service, 1, rule_names[service]) for service in order))
    assert describe_incidents(results) == [("files", ["files"]), ("redis", ["redis", "web"])]


async def test_verdict_without_call_path_to_its_service_merges_nothing(start_gateway, telemetry):
    gateway = await start_gateway(**telemetry.settings)
    telemetry.add_fault(calls=(("web", "redis"), ("web", "files")), failures={"redis": 30, "files": 4})
    results = await send_alerts(gateway, build_alert("web"), build_alert("redis"), build_alert("files"))
    assert sorted(result["alerts"]["services"] for result in results) == [["files"], ["redis", "web"]]


async def test_member_that_verdict_does_not_explain_is_split_and_notified(start_gateway, telemetry):
    async with FakeSlackServer().serve() as slack:
        gateway = await start_gateway(**telemetry.settings, slack=build_slack_settings(slack))
        calls = tuple(call for call in CALLS if call != ("web", "orders"))
        telemetry.add_fault(calls=calls, failures={"rates": 9})
        await send_alerts(gateway, build_alert("web"))
        assert len(await send_alerts(gateway, build_alert("cart"))) == 1
        await wait_until_outbox_empty(gateway, after=lambda: slack.messages)
        assert not any("Errors on cart" in str(message) for message in slack.messages)

        telemetry.add_fault(15, calls=calls, failures={"index": 9})
        results = await send_alerts(gateway, build_alert("web", 1, end_minute=6), build_alert("web", 16))
        assert describe_incidents(results) == [("index", ["web"]), ("rates", ["cart"])]
        await wait_until_outbox_empty(gateway, after=lambda: "Errors on cart" in str(slack.messages))


async def test_member_alert_is_listed_and_found_within_service_scope(start_gateway, store_settings):
    gateway = await start_gateway(**store_settings, topology={"web": ["cart"]})
    (result,) = await send_alerts(
        gateway,
        build_alert("web", title="Storefront is failing"),
        build_alert("cart", title="Basket is slow"),
        build_alert("cart", title='<b>"ÉTÉ"</b> queue (5%)', pod="second"),
    )

    async def search_ids(headers=None, **filters):
        page = await gateway.get_json("/v1/investigations", params=filters, headers=headers)
        return [item["id"] for item in page["items"]]

    for filters in ({"service": "cart"}, {"text": "basket"}, {"text": '"été"</b> queue (5%', "service": "cart"}):
        assert await search_ids(**filters) == [result["id"]]
    assert await search_ids(text="storefront", service="cart") == []
    for path in ("", "/alerts"):
        page = (await gateway.http.get(f"/investigations/{result['id']}{path}")).text
        assert "Basket is slow" in page
        assert "<b>&#34;" not in page
        assert "&lt;b&gt;" in page

    cart_headers = await gateway.create_auth_headers("viewer", "cart")
    (cart_id,) = await search_ids(cart_headers)
    assert await search_ids(cart_headers, text="basket") == [cart_id]
    assert await search_ids(cart_headers, text="storefront") == await search_ids(cart_headers, service="web") == []
    assert (await gateway.http.get(f"/v1/investigations/{result['id']}", headers=cart_headers)).status_code == 404
    for path in ("", "/alerts", "/events", "/report"):
        text = (await gateway.http.get(f"/v1/investigations/{cart_id}{path}", headers=cart_headers)).text
        assert "Basket is slow" in text
        assert not any(secret in text for secret in (result["id"], "Storefront", '"web"'))

    web_headers = await gateway.create_auth_headers("viewer", "web")
    assert await search_ids(web_headers, text="basket") == []
    assert "Basket" not in str(await gateway.get_json(f"/v1/investigations/{result['id']}", headers=web_headers))
    assert await search_ids(await gateway.create_auth_headers("viewer", "web", "cart")) == [result["id"]]


async def test_alerts_beyond_record_limit_are_stored_and_counted(gateway, monkeypatch):
    monkeypatch.setattr("ruleout_orchestrator.grouping.rules.MAX_FIRING_COUNT", 3)
    alerts = [build_alert("web", pod=str(n)) for n in range(8)]
    (result,) = await send_alerts(gateway, *alerts, *alerts, build_alert("web", end_minute=2, pod="7"))
    assert [result["alerts"][name] for name in ("count", "firing", "unlisted", "flaps")] == [8, 7, 0, 0]


async def test_group_in_storage_format_1_is_reanalyzed(start_gateway, tmp_path):
    shutil.copytree(Path(__file__).parents[2] / "formats/1/data", tmp_path / "data")
    gateway = await start_gateway()
    (item,) = (await gateway.get_json("/v1/investigations", params={"service": "ledger"}))["items"]
    assert len((await gateway.get_json(f"/v1/investigations/{item['id']}/alerts"))["items"]) == 1
    alert = build_alert("ledger", name="Latency") | {"startsAt": "2026-03-12T10:10:00Z"}
    (result,) = [result for result in await send_alerts(gateway, alert) if result["id"] == item["id"]]
    assert (result["alerts"]["count"], [summary["reason"] for summary in result["revisions"]]) == (
        2,
        [None, "new_rule"],
    )


async def test_stored_merge_and_reanalysis_open(start_gateway, tmp_path):
    shutil.copytree(Path(__file__).parents[2] / "formats/1/merged/data", tmp_path / "data")
    gateway = await start_gateway()
    (item,) = (await gateway.get_json("/v1/investigations", params={"text": "latency on cart"}))["items"]
    alerts = (await gateway.get_json(f"/v1/investigations/{item['id']}/alerts"))["items"]
    assert [alert["description"] for alert in alerts] == ["About web", "About cart", "About cart"]
    state = None
    for entry in await gateway.ruleout.store.list_entries(alerts[-1]["investigation"]):
        state, _ = apply_event(state, entry.event)
    assert (state.merged_into.id, [summary.reason for summary in state.revisions]) == (item["id"], [None, "new_rule"])
