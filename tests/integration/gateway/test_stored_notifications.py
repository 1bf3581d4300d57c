"""Deliver the outbox rows and find the Slack threads that the release of storage format 1 wrote."""

import json
from collections import Counter
from datetime import datetime, timedelta
from pathlib import Path

import httpx2
import pytest

from ruleout.config.settings import Settings
from ruleout.messages import Finished
from ruleout.model.verdict import Result, Status
from ruleout.ports.bulk_transfer import StoredRecord
from ruleout_cli.backup.notifications import suppress_notifications
from ruleout_cli.bootstrap.storage import open_bulk_transfer, open_storage
from ruleout_gateway.notifications.channels.slack.notifier import SlackNotifier
from ruleout_gateway.notifications.channels.slack.threads import SlackThreadStore
from ruleout_gateway.notifications.http_notifier import HttpNotifier
from tests.integration.gateway.test_notify import PAGERDUTY, WEBHOOK
from tests.integration.gateway.test_slack import build_slack_settings
from tests.support import fake_slack_server

SAMPLE = json.loads((Path(__file__).parents[2] / "formats/1/notifications.json").read_bytes())
ROOT_TS = SAMPLE["slack_messages"][0]["ts"]


def list_stored_records(*, suppress):
    records = []
    for collection, rows in SAMPLE["records"].items():
        for row in rows:
            times = [datetime.fromisoformat(row[name]).timestamp() for name in ("at", "expires")]
            records.append(StoredRecord(collection, row["key"], row["version"], *times, row["tags"], row["body"]))
    return list(suppress_notifications(records, datetime.fromisoformat(SAMPLE["time"]))) if suppress else records


class UpgradedGateway:
    """Runs both notifiers on the sample's records with a simulated clock. Every HTTP request gets status 503."""

    def __init__(self, document_store, slack):
        self.slack, self.requests = slack, []
        self.now = datetime.fromisoformat(SAMPLE["time"])
        self.results = {fields["id"]: Result(**fields) for fields in SAMPLE["results"]}
        settings = Settings(notify=WEBHOOK | PAGERDUTY, slack=build_slack_settings(slack))
        transport = httpx2.MockTransport(lambda request: self.requests.append(request) or httpx2.Response(503))
        self.http_notifier = HttpNotifier(self, document_store, lambda: self.now, settings, transport)
        self.slack_notifier = SlackNotifier(self, document_store, lambda: self.now, settings)
        self.threads = SlackThreadStore(document_store, lambda: self.now)

    async def get_result(self, investigation_id):
        return self.results[investigation_id]

    async def drain_outbox(self):
        for _ in range(12):
            self.now += timedelta(days=1)
            for notifier in (self.http_notifier, self.slack_notifier):
                await notifier.delivery_loop.send_due_batch()


@pytest.fixture
async def upgraded(request, tmp_path, monkeypatch):
    monkeypatch.setattr(fake_slack_server, "MAX_POSTS_PER_SECOND", 100)
    settings = Settings(data=tmp_path)
    async with open_bulk_transfer(settings) as transfer:
        await transfer.import_items(list_stored_records(suppress=getattr(request, "param", False)))
    async with open_storage(settings) as storage, fake_slack_server.FakeSlackServer().serve() as slack:
        slack.messages += [message | {"posted": 0, "edits": 0} for message in SAMPLE["slack_messages"]]
        yield UpgradedGateway(storage.records, slack)
    assert slack.errors == []


async def test_stored_http_deliveries_keep_their_keys_and_attempt_counts(upgraded):
    for result in upgraded.results.values():
        await upgraded.http_notifier.handle_message(Finished(investigation=result.id, result=result))
    await upgraded.drain_outbox()

    notes = [request for request in upgraded.requests if request.url.host == "pagerduty.test"]
    assert [note.url.path for note in notes] == ["/incidents/Q1/notes"] * 9
    webhooks = [request for request in upgraded.requests if request not in notes]
    attempt_counts = Counter(json.loads(request.content)["data"]["id"] for request in webhooks)
    assert attempt_counts == {"pending": 9, "failed-twice": 7}
    stored_keys = {row["key"] for row in SAMPLE["records"]["notices"]}
    assert {request.headers["webhook-id"] for request in webhooks} < stored_keys


async def test_stored_slack_deliveries_are_posted_once_in_order(upgraded):
    await upgraded.drain_outbox()
    new_messages = upgraded.slack.messages[len(SAMPLE["slack_messages"]) :]
    assert [message["text"] for message in new_messages if message.get("thread_ts") == ROOT_TS] == [
        "First pending reply",
        "Second pending reply",
    ]
    (new_root,) = [message for message in new_messages if message.get("thread_ts") != ROOT_TS]
    assert new_root["ts"] == (await upgraded.threads.get_thread("pending")).message


async def test_stored_slack_thread_is_found_and_edited(upgraded):
    thread = await upgraded.threads.find_thread(fake_slack_server.CHANNEL_ID, ROOT_TS)
    assert (thread.investigation, thread.message, thread.request_key) == ("delivered", ROOT_TS, "C01.1")
    assert await upgraded.threads.has_replied("answered")
    upgraded.results["delivered"] = upgraded.results["delivered"].model_copy(update={"status": Status.CANCELLED})
    await upgraded.drain_outbox()
    assert upgraded.slack.messages[0]["edits"] == 1


@pytest.mark.parametrize("upgraded", [True], indirect=True, ids=["suppressed"])
async def test_restore_suppresses_stored_deliveries_of_every_channel(upgraded):
    await upgraded.drain_outbox()
    assert (upgraded.requests, upgraded.slack.calls) == ([], [])
