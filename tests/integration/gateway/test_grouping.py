import asyncio
import json
import time
from datetime import UTC, datetime, timedelta

from ruleout.clock import get_utc_now
from ruleout.messages import AlertReceived, Finished, OpenInvestigation
from ruleout.model.alert import Alert
from ruleout.model.verdict import Result
from ruleout_orchestrator.grouping.service import AlertGrouper

NOON = datetime(2024, 5, 6, 12, tzinfo=UTC)


def build_payload(minute=0, end_minute=None, **labels):
    alert = {"labels": {"alertname": "Errors", "service": "ledger", **labels}}
    alert["startsAt"] = (NOON + timedelta(minutes=minute)).isoformat()
    if end_minute is not None:
        alert |= {"status": "resolved", "endsAt": (NOON + timedelta(minutes=end_minute)).isoformat()}
    return {"alerts": [alert]}


async def ingest_alerts(gateway, *payloads):
    for payload in payloads:
        await gateway.send_webhook("alertmanager", payload)
    return await gateway.list_investigations()


def create_grouper(gateway, records=None):
    ruleout, settings = gateway.ruleout, gateway.ruleout.settings
    return AlertGrouper(records or ruleout.records, ruleout.store, get_utc_now, settings.grouping, settings.steering)


async def test_grouping_merges_and_counts_duplicate_and_related_alerts(gateway):
    await asyncio.gather(*(gateway.send_webhook("alertmanager", build_payload(pod="first")) for _ in range(50)))
    (result,) = await ingest_alerts(gateway, *(build_payload(n, pod=f"pod{n}") for n in range(40)))
    assert (result["alerts"]["count"], result["alerts"]["firing"]) == (41, 41)


async def test_grouping_separates_unrelated_alerts(gateway):
    results = await ingest_alerts(
        gateway, build_payload(cluster="east"), build_payload(cluster="west"), build_payload(service="mailer")
    )
    assert len(results) == 3


async def test_grouping_does_not_merge_clusters_through_unlabelled_alert(gateway):
    assert (
        len(await ingest_alerts(gateway, build_payload(), build_payload(cluster="east"), build_payload(cluster="west")))
        == 2
    )


async def test_grouping_merges_alerts_across_vendors_for_same_service(start_gateway):
    gateway = await start_gateway(webhooks={"services": {"Checkout API": "checkout"}})
    for name in ("alertmanager-truncated", "grafana-firing", "pagerduty-triggered", "opsgenie-create"):
        await gateway.deliver_sample(name)
    (result,) = await gateway.list_investigations()
    assert result["alerts"]["sources"] == ["alertmanager", "grafana", "opsgenie", "pagerduty"]
    assert (result["alerts"]["count"], result["alerts"]["unlisted"]) == (5, 37)


async def test_grouping_separates_new_alert_from_long_running_alert(gateway):
    assert (
        len(
            await ingest_alerts(
                gateway, build_payload(alertname="Old"), build_payload(180), build_payload(alertname="Old")
            )
        )
        == 2
    )


async def test_grouping_opens_one_investigation_for_flapping_alert(gateway):
    (result,) = await ingest_alerts(
        gateway,
        build_payload(0),
        build_payload(0, 2),
        build_payload(9),
        build_payload(9, 11),
        build_payload(20),
        build_payload(9, 11),
    )
    assert (result["alerts"]["flaps"], result["alerts"]["firing"]) == (2, 1)


async def test_grouping_links_next_day_incident_to_previous(gateway):
    old, new = await ingest_alerts(
        gateway, build_payload(0), build_payload(0, 20), build_payload(24 * 60), build_payload(0)
    )
    assert (old["alerts"]["previous"], new["alerts"]["previous"]) == (None, old["id"])
    assert old["id"] in [similar["id"] for similar in new["similar"]]


async def test_grouping_merges_concurrent_caller_and_callee_alerts(start_gateway):
    gateway = await start_gateway(grouping={"calls": {"web": ["ledger", "search"]}})
    grouped, later = await ingest_alerts(
        gateway, build_payload(0), build_payload(2, service="web"), build_payload(25, service="search")
    )
    assert (grouped["alerts"]["services"], later["alerts"]["services"]) == (["ledger", "web"], ["search"])


async def test_grouping_merges_alert_from_root_cause_component(gateway):
    verdict = Result(**await gateway.wait_for_result(await gateway.upload_demo()))
    _, first = await ingest_alerts(gateway, build_payload(0))
    await create_grouper(gateway).handle_message(Finished(investigation=first["id"], result=verdict))
    _, joined = await ingest_alerts(gateway, build_payload(1, service=verdict.root_cause.component))
    assert joined["alerts"]["count"] == 2


async def test_grouping_opens_one_incident_when_replicas_race(gateway):
    class SynchronizedStore:
        """Blocks each replica after its first read until the other replica has also read."""

        def __init__(self):
            self.read_count, self.barrier = 0, asyncio.Barrier(2)
            self.get, self.put = gateway.ruleout.records.get, gateway.ruleout.records.put

        async def find(self, *arguments, **options):
            results = await gateway.ruleout.records.find(*arguments, **options)
            self.read_count += 1
            if self.read_count <= 2:
                await self.barrier.wait()
            return results

    records = SynchronizedStore()
    messages = [AlertReceived(alerts=[Alert(identity=pod, name="Errors", service="ledger")]) for pod in "ab"]
    replies = await asyncio.gather(*(create_grouper(gateway, records).handle_message(message) for message in messages))
    assert len({reply.investigation for batch in replies for reply in batch}) == 1


async def test_grouping_repeats_open_command_on_redelivery(gateway):
    message = AlertReceived(alerts=[Alert(identity="a", name="Errors")], at=NOON)
    first_replies, redelivered = [await create_grouper(gateway).handle_message(message) for _ in range(2)]
    assert first_replies == redelivered
    assert isinstance(redelivered[0], OpenInvestigation)


async def test_minimal_alert_keeps_start_time_in_non_utc_timezone(gateway, monkeypatch):
    body = json.loads(gateway.read_sample("grafana-test"))
    body["alerts"][0] |= {"labels": {"alertname": "Bare"}, "annotations": None}
    try:
        with monkeypatch.context() as patch:
            patch.setenv("TZ", "HST10")
            time.tzset()
            await gateway.send_webhook("grafana", body)
            result = await gateway.wait_for_result((await gateway.list_investigations())[0]["id"])
    finally:
        time.tzset()
    assert result["incident"]["started_at"] == "2026-11-17T08:15:02.481736Z"
    assert (result["status"], result["root_cause"], bool(result["blind_spots"])) == ("concluded", None, True)


async def test_alert_password_is_redacted_before_storage(gateway):
    body = build_payload(db_password="hunter2hunter2")
    body["alerts"][0]["annotations"] = {"summary": "postgres://app:hunter2hunter2@db is down \ud83d"}
    (result,) = await ingest_alerts(gateway, body)
    await gateway.wait_for_result(result["id"])
    assert "is down" in result["title"]
    assert not any(b"hunter2" in file.read_bytes() for file in gateway.ruleout.settings.data.glob("*.db*"))
