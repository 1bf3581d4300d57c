import asyncio
import json
from datetime import UTC, datetime, timedelta

import pytest

from ruleout.config.settings import Settings
from ruleout.messages import AlertsGrouped, Updated
from ruleout.model.evidence import Evidence
from ruleout.model.verdict import Result
from ruleout_gateway.notifications.channels.slack.notifier import SlackNotifier
from ruleout_gateway.notifications.channels.slack.threads import SlackThread, SlackThreadStore
from ruleout_gateway.notifications.outbox import PENDING_TAG, OutboxCollection
from tests.support.fake_slack_server import (
    APP_TOKEN,
    BOT_TOKEN,
    BOT_USER_ID,
    CHANNEL_ID,
    SIGNING_SECRET,
    FakeSlackServer,
    extract_mentions_and_links,
    extract_text,
)
from tests.support.incident_builder import IncidentBuilder
from tests.support.polling import async_wait_until
from tests.support.steering import (
    TIMEOUT_SECONDS,
    build_rates_logs,
    upload_incident,
    wait_until_idle,
    write_uninstrumented_incident,
)

PUBLIC_URL = "https://ruleout.example"
MARKUP = "<!channel> <@UANA> <http://x.test|look> @here *bold* ```"


@pytest.fixture
async def slack():
    async with FakeSlackServer().serve() as server:
        yield server
    assert server.errors == []


@pytest.fixture
def connect_slack(slack, start_gateway):
    async def connect_slack(socket=False, steering=None, **overrides):
        credentials = {"app_token": APP_TOKEN} if socket else {"signing_secret": SIGNING_SECRET}
        settings = {"bot_token": BOT_TOKEN, "api_url": f"{slack.url}/api/", **credentials, **overrides}
        gateway = await start_gateway(slack=settings, steering=steering or {}, api={"public_url": PUBLIC_URL})
        slack.request_url = None if socket else f"{gateway.url}/v1/webhooks/slack"
        return gateway

    return connect_slack


def build_slack_settings(slack):
    return {
        "bot_token": BOT_TOKEN,
        "signing_secret": SIGNING_SECRET,
        "channel": CHANNEL_ID,
        "api_url": f"{slack.url}/api/",
    }


async def upload_with_thread(gateway, slack, directory, **fields):
    """Upload an incident and create the Slack thread that an alert would get, since no live source is available."""
    result, ruleout = await upload_incident(gateway, directory, **fields), gateway.ruleout
    await SlackThreadStore(ruleout.records, ruleout.clock).create_thread(
        SlackThread(investigation=result["id"], channel=CHANNEL_ID)
    )
    await ruleout.bus.publish(Updated(investigation=result["id"]))
    await wait_until_outbox_empty(gateway, after=lambda: slack.messages)
    return result["id"], slack.messages[0]


async def wait_until_outbox_empty(gateway, after):
    await async_wait_until(after)
    async with asyncio.timeout(TIMEOUT_SECONDS):
        while await gateway.ruleout.records.find(OutboxCollection.SLACK, 1, tag=PENDING_TAG):  # noqa: ASYNC110
            await asyncio.sleep(0.02)


def build_alert_payload(service, summary="Errors"):
    labels = {"alertname": "Errors", "service": service}
    return {
        "alerts": [{"status": "firing", "fingerprint": service, "labels": labels, "annotations": {"summary": summary}}]
    }


@pytest.mark.parametrize("socket", [False, True])
async def test_slack_mention_starts_one_investigation_despite_redelivery(connect_slack, slack, socket):
    gateway = await connect_slack(socket)
    question = slack.build_event(f"<@{BOT_USER_ID}> why is checkout slow in namespace shop since 20 minutes ago?")
    for _ in range(3):
        await slack.deliver(question)
    message = await slack.wait_for_message("No data source is configured")

    (result,) = await gateway.list_investigations()
    incident = result["incident"]
    assert (incident["service"], incident["namespace"]) == ("checkout", "shop")
    assert datetime.fromisoformat(incident["started_at"]) <= datetime.now(UTC) - timedelta(minutes=20)
    assert [post for post in slack.messages if post["blocks"][0]["type"] == "header"] == [message]
    assert message["thread_ts"] == question["event"]["ts"]
    await slack.send_button_click(message, "Not helpful")
    await slack.wait_for_message("ana (UANA) rejected this verdict")


async def test_socket_mode_reconnects_on_disconnect_request(connect_slack, slack):
    await connect_slack(socket=True)
    await async_wait_until(lambda: slack.socket is not None)
    first, slack.socket = slack.socket, None
    await first.send_json({"type": "disconnect", "reason": "refresh_requested"})
    await slack.send_user_message("@ruleout hello")
    await slack.wait_for_message("Name the service")


async def test_slack_webhook_rejects_stale_or_invalid_signature(connect_slack, slack):
    gateway = await connect_slack()
    question = slack.build_event(f"<@{BOT_USER_ID}> why is checkout slow?")
    assert (await slack.send_signed_request(question, secret="another")).status_code == 401
    assert (await slack.send_signed_request(question, age_seconds=600)).status_code == 401
    for body in (b"\xff", b"[1]", json.dumps(question)):
        assert (await gateway.http.post("/v1/webhooks/slack", content=body)).status_code in (400, 401)
    assert (await gateway.list_investigations(), slack.calls) == ([], [])
    assert (await slack.send_signed_request({"type": "url_verification", "challenge": "abc"})).json() == {
        "challenge": "abc"
    }


async def test_slack_guided_investigation_updates_single_message(connect_slack, slack, tmp_path):
    gateway = await connect_slack()
    investigation, message = await upload_with_thread(
        gateway, slack, write_uninstrumented_incident(tmp_path / "incident"), mode="guided"
    )
    choices = [choice["mechanism"] for choice in (await wait_until_idle(gateway, investigation))["choices"]]
    await slack.send_button_click(message, "Investigate this one", choices.index("dependency_down"))
    await async_wait_until(lambda: "Waiting for data" in extract_text(message))
    assert "kubectl --namespace=shop logs deployment/rates" in extract_text(message)

    await slack.send_user_message("anyone seen this before?", thread_ts=message["ts"])
    await slack.send_user_message(f"here you are\n```{build_rates_logs()}```", thread_ts=message["ts"])
    await async_wait_until(lambda: "OutOfMemoryError" in extract_text(message))
    if (await wait_until_idle(gateway, investigation))["waiting_for"]:
        await slack.type("@ruleout proceed", thread_ts=message["ts"])
    await async_wait_until(lambda: "Solved" in extract_text(message))
    await slack.send_button_click(message, "Solved")
    await async_wait_until(lambda: "accepted the verdict" in extract_text(message))

    result = await wait_until_idle(gateway, investigation)
    assert [action["act"] for action in result["acts"] if action["act"] != "proceed"] == ["choose", "supply", "review"]
    assert (await gateway.ruleout.feedback_repository.list_feedback(investigation))[-1].judgement == "right"
    assert {post.get("thread_ts") for post in slack.messages[1:]} == {message["ts"]}
    assert [post["blocks"][0]["type"] for post in slack.messages].count("header") == 1


async def test_slack_downloads_snippets_only_from_slack_host(connect_slack, slack, tmp_path):
    gateway = await connect_slack()
    _, message = await upload_with_thread(gateway, slack, write_uninstrumented_incident(tmp_path / "incident"))
    slack.files["log"] = build_rates_logs().encode("utf-16")
    async with FakeSlackServer().serve() as other_server:
        for host, expected_text in ((other_server.url, "not stored in Slack"), (slack.url, "OutOfMemoryError")):
            files = [{"url_private": f"{host}/files/log", "mimetype": "text/plain"}]
            await slack.send_user_message(
                "supply logs:rates", thread_ts=message["ts"], subtype="file_share", files=files
            )
            await slack.wait_for_message(expected_text)


async def test_slack_thread_supports_correction_escalation_and_questions(connect_slack, slack, tmp_path):
    gateway = await connect_slack(steering={"owners": {"rates": "pricing"}}, owners={"pricing": "S0PRICING"})
    builder = IncidentBuilder(delays={"rates": 400}, factors={("rates", "cpu_cores"): 6})
    investigation, message = await upload_with_thread(gateway, slack, builder.write(tmp_path / "incident"))
    await slack.send_button_click(message, "Alternatives")
    assert "ruled out" in extract_text(await slack.wait_for_message("This was the cause"))
    await slack.send_button_click(message, "Escalate")
    assert "S0PRICING" in extract_mentions_and_links(await slack.wait_for_message("escalated rates to pricing"))

    await slack.send_user_message("@ruleout modify cart bad_relase", thread_ts=message["ts"])
    await slack.wait_for_message("did you mean bad_release")
    await slack.send_user_message("@ruleout modify cart bad_release because we shipped at ten", thread_ts=message["ts"])
    await slack.wait_for_message("says that the cause is bad_release on cart")
    assert (await wait_until_idle(gateway, investigation))["review"]["reason"] == "we shipped at ten"

    question_ts = await slack.send_user_message("@ruleout what about the cpu of rates?", thread_ts=message["ts"])
    await async_wait_until(
        lambda: any(
            question_ts in post["metadata"]["event_payload"]["key"] and "cpu_cores" in extract_text(post)
            for post in slack.messages
        )
    )


@pytest.mark.parametrize(("user", "responders"), [("UGUEST", ()), ("UOUTSIDE", ()), ("UANA", ("UGUEST",))])
async def test_slack_rejects_guest_external_and_unlisted_users(connect_slack, slack, user, responders):
    gateway = await connect_slack(responders=responders)
    await slack.send_user_message("@ruleout why is checkout slow?", user=user)
    await slack.wait_for_message("not one of Ruleout's responders")
    assert await gateway.list_investigations() == []
    (entry,) = (await gateway.get_json("/v1/audit"))["items"]
    assert (user in entry["actor"], entry["allowed"]) == (True, False)


async def test_slack_posts_alert_once_to_routed_channel_with_escaped_markup(connect_slack, slack):
    gateway = await connect_slack(channel=CHANNEL_ID, channels={"pay*": "C0PAY"})
    slack.injected_failures = ["lost"]
    for _ in range(3):
        await gateway.send_webhook("alertmanager", build_alert_payload("payments", MARKUP))
    message = await slack.wait_for_message("No data source is configured")
    await wait_until_outbox_empty(gateway, after=lambda: message["edits"])

    (result,) = await gateway.list_investigations()
    assert [post["channel"] for post in slack.messages if not post.get("thread_ts")] == ["C0PAY"]
    assert "@here *bold* ```" in extract_text(message)
    assert extract_mentions_and_links(message) == [f"{PUBLIC_URL}/investigations/{result['id']}"]


async def test_slack_truncates_large_verdict_and_posts_once_after_rate_limit(gateway, slack, tmp_path):
    original = Result.model_validate(
        await upload_incident(gateway, write_uninstrumented_incident(tmp_path / "incident"))
    )
    long_text = "🔥 slow & <late> " * 600
    large_result = original.model_copy(
        update={
            "title": long_text[:400],
            "hypotheses": tuple(
                hypothesis.model_copy(update={"claim": long_text, "detail": long_text})
                for hypothesis in original.hypotheses
            ),
            "blind_spots": (long_text,) * 20,
            "evidence": tuple(Evidence(id=f"E{n}", summary=long_text, source="logs", query="q") for n in range(1, 81)),
        }
    )

    class StubStore:
        async def get_result(self, investigation):
            return large_result

    settings = Settings(slack=build_slack_settings(slack), api={"public_url": PUBLIC_URL})
    replicas = [SlackNotifier(StubStore(), gateway.ruleout.records, gateway.ruleout.clock, settings) for _ in range(2)]
    slack.injected_failures = [429]
    for notifier in replicas:
        await notifier.handle_message(AlertsGrouped(investigation=large_result.id))
    tasks = [asyncio.create_task(notifier.delivery_loop.run()) for notifier in replicas]
    try:
        await wait_until_outbox_empty(gateway, after=lambda: slack.messages)
    finally:
        for task in tasks:
            task.cancel()

    (message,) = slack.messages
    assert (slack.calls.count("chat.postMessage"), slack.early_retry_count) == (2, 0)
    assert extract_mentions_and_links(message) == [f"{PUBLIC_URL}/investigations/{large_result.id}"]
    assert "Solved" in extract_text(message)
