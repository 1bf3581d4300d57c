import asyncio
import logging
from contextlib import suppress

from ruleout.clock import get_utc_now
from ruleout.config.rollout import RolloutSettings
from ruleout.config.settings import Settings
from ruleout.messages import AlertReceived, AlertsGrouped, Finished, OpenInvestigation, Updated
from ruleout.model.alert import Alert
from ruleout.model.verdict import Result
from ruleout_gateway.notifications.channels.slack.notifier import SlackNotifier
from ruleout_gateway.notifications.outbox import PENDING_TAG, OutboxCollection
from ruleout_orchestrator.grouping.service import AlertGrouper
from tests.integration.gateway.test_grouping import NOON, build_payload, ingest_alerts
from tests.integration.gateway.test_notify import PAGERDUTY, WEBHOOK, FakeReceiver, build_finished_message
from tests.integration.gateway.test_slack import build_slack_settings, wait_until_outbox_empty
from tests.support.fake_slack_server import BOT_USER_ID, FakeSlackServer

SHADOW = {"shadow": True}


async def group_alerts(gateway, percent, *alerts):
    """Handle `alerts` on a new grouper, as another replica would, and return its replies."""
    ruleout, rollout = gateway.ruleout, RolloutSettings(percent=percent)
    grouper = AlertGrouper(ruleout.records, ruleout.store, get_utc_now, ruleout.settings.grouping, rollout=rollout)
    return await grouper.handle_message(AlertReceived(alerts=alerts, at=NOON))


def build_alert(service, identity="a", **fields):
    return Alert(identity=f"{service}-{identity}", name="Errors", service=service, started_at=NOON, **fields)


async def get_opened_services(gateway, percent, identity):
    messages = await group_alerts(gateway, percent, *(build_alert(f"service{n}", identity) for n in range(60)))
    assert len(messages) == 2 * len({message.investigation for message in messages})
    return {message.scope.incident.service for message in messages if isinstance(message, OpenInvestigation)}


async def test_rollout_percent_samples_incidents_regardless_of_alert_count(gateway):
    first, *later = [await get_opened_services(gateway, 30, identity) for identity in "aabcd"]
    assert later == [first] * 4
    assert 8 < len(first) < 28
    assert first < await get_opened_services(gateway, 70, "a")


async def test_rollout_increase_opens_no_incident_for_resolved_alert(gateway):
    assert await group_alerts(gateway, 0, build_alert("ledger")) == []
    assert await group_alerts(gateway, 100, build_alert("ledger", state="resolved")) == []


async def test_rollout_decrease_still_updates_open_incident(gateway):
    (result,) = await ingest_alerts(gateway, build_payload())
    assert await group_alerts(gateway, 0, build_alert("ledger")) == [AlertsGrouped(investigation=result["id"])]


async def test_rollout_does_not_link_incident_to_excluded_incident(gateway):
    await group_alerts(gateway, 0, build_alert("ledger"))
    (result,) = await ingest_alerts(gateway, build_payload(24 * 60))
    assert result["alerts"]["previous"] is None


async def test_rollout_opens_on_critical_alert_then_groups_lower_severities(start_gateway, caplog):
    caplog.set_level(logging.INFO)
    gateway, warning = await start_gateway(rollout={"severities": "critical"}), build_payload(severity="warning")
    assert await ingest_alerts(gateway, warning) == []
    assert "alert 'Errors' on service 'ledger': severity 'warning' is not in rollout.severities" in caplog.text
    (result,) = await ingest_alerts(gateway, build_payload(5, severity="P1"), warning)
    assert result["alerts"]["count"] == 2


async def test_rollout_does_not_group_excluded_service_with_callee(start_gateway, caplog):
    caplog.set_level(logging.INFO)
    gateway = await start_gateway(rollout={"exclude_services": "w*"}, grouping={"calls": {"web": ["ledger"]}})
    (result,) = await ingest_alerts(
        gateway, build_payload(service="web"), build_payload(1), build_payload(2, service="web")
    )
    assert result["alerts"]["services"] == ["ledger"]
    assert "fits 'w*' in rollout.exclude_services" in caplog.text


async def test_rollout_does_not_filter_manual_investigations(start_gateway, caplog):
    caplog.set_level(logging.INFO)
    gateway = await start_gateway(rollout={"percent": 0, "services": "ledger"})
    assert await ingest_alerts(gateway, build_payload()) == []
    assert "not below rollout.percent (0)" in caplog.text
    created = (await gateway.http.post("/v1/investigations", json={"service": "cart"})).json()
    assert (await gateway.wait_for_result(created["id"]))["status"] == "concluded"


async def escalate(gateway, investigation, owner):
    action = {"act": "escalate", "owner": owner}
    (await gateway.http.post(f"/v1/investigations/{investigation}/acts", json=action)).raise_for_status()


async def test_notifier_sends_only_new_events_after_shadow_mode(start_gateway):
    shadow = await start_gateway(rollout=SHADOW, webhooks={"services": {"Checkout API": "checkout"}})
    verdict = await build_finished_message(shadow)
    await shadow.deliver_sample("pagerduty-triggered")
    await escalate(shadow, verdict.investigation, "earlier")
    receiver, fields = FakeReceiver(shadow, WEBHOOK | PAGERDUTY), {"investigation": verdict.investigation}
    for message in (verdict, AlertsGrouped(**fields), Updated(**fields)):
        await receiver.notifier.handle_message(message)
    await receiver.advance_days(1)
    assert receiver.requests == []

    await escalate(await start_gateway(), verdict.investigation, "later")
    await receiver.notifier.handle_message(Updated(**fields))
    await receiver.advance_days(1)
    assert [b"investigation.escalated" in request.content for request in receiver.requests] == [True]


async def test_shadow_mode_drops_pending_notifications(gateway):
    receiver = FakeReceiver(gateway, WEBHOOK)
    await receiver.notifier.handle_message(await build_finished_message(gateway))
    assert await gateway.ruleout.records.find(OutboxCollection.HTTP, 1, tag=PENDING_TAG)
    for shadow in (True, False):
        receiver.settings.rollout = RolloutSettings(shadow=shadow)
        await receiver.advance_days(1)
    assert receiver.requests == []


async def test_slack_never_posts_investigations_from_shadow_mode(start_gateway):
    async with FakeSlackServer().serve() as slack:
        settings = build_slack_settings(slack)
        gateway = await start_gateway(slack=settings, rollout=SHADOW)
        slack.request_url = f"{gateway.url}/v1/webhooks/slack"
        (alerted,) = await ingest_alerts(gateway, build_payload())
        result = Result(**await gateway.wait_for_result(alerted["id"]))
        await escalate(gateway, result.id, "payments")
        for text in ("why is checkout slow?", "hello"):
            await slack.deliver(slack.build_event(f"<@{BOT_USER_ID}> {text}"))
        await wait_until_outbox_empty(gateway, after=lambda: True)
        assert (len(await gateway.list_investigations()), slack.messages) == (2, [])

        ruleout, fields = gateway.ruleout, {"investigation": result.id}
        notifier = SlackNotifier(ruleout.store, ruleout.records, ruleout.clock, Settings(slack=settings))
        for task in gateway.ruleout.background_tasks:  # simulates a restart
            task.cancel()
        for message in (AlertsGrouped(**fields), Finished(**fields, result=result), Updated(**fields)):
            await notifier.handle_message(message)
        (new_result,) = [
            row
            for row in await ingest_alerts(await start_gateway(), build_payload(service="mailer"))
            if "mailer" in str(row)
        ]
        await notifier.handle_message(AlertsGrouped(investigation=new_result["id"]))
        notifier_task = asyncio.create_task(notifier.delivery_loop.run())
        await wait_until_outbox_empty(gateway, after=lambda: slack.messages)
        notifier_task.cancel()
        with suppress(asyncio.CancelledError):
            await notifier_task
        assert ["mailer" in str(message) for message in slack.messages] == [True]
