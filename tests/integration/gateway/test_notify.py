import hmac
import json
from base64 import b64encode
from datetime import timedelta

import httpx2
import pytest

from ruleout.clock import get_utc_now
from ruleout.config.settings import Settings
from ruleout.messages import AlertsGrouped, Finished
from ruleout.model.verdict import Result
from ruleout_gateway.notifications.http_notifier import HttpNotifier

KEY = b"a shared key"
WEBHOOK = {"webhooks": {"ops": {"url": "https://receiver.test/in", "secret": b64encode(KEY).decode()}}}
PAGERDUTY = {"pagerduty": {"token": "pd", "email": "ada@example.com", "url": "https://pagerduty.test"}}


class FakeReceiver:
    """Responds with `statuses` in order, on a simulated clock."""

    def __init__(self, gateway, notify, *statuses):
        self.requests, self.statuses, self.now = [], list(statuses), get_utc_now()
        self.ruleout, self.settings = gateway.ruleout, Settings(notify=notify, api={"public_url": "https://r.test"})

    @property
    def notifier(self):
        """Return a new notifier on each access, to simulate a restart."""
        transport = httpx2.MockTransport(self.handle_request)
        return HttpNotifier(self.ruleout.store, self.ruleout.records, lambda: self.now, self.settings, transport)

    def handle_request(self, request):
        self.requests.append(request)
        return httpx2.Response(self.statuses.pop(0) if self.statuses else 200)

    async def advance_days(self, days):
        for _ in range(days):
            self.now += timedelta(days=1)
            await self.notifier.delivery_loop.send_due_batch()


async def build_finished_message(gateway):
    await gateway.deliver_sample("alertmanager-firing")
    result = Result(**await gateway.wait_for_result((await gateway.list_investigations())[0]["id"]))
    return Finished(investigation=result.id, result=result)


@pytest.mark.parametrize(("statuses", "attempts"), [([], 1), ([503, 429], 3), ([410], 1), ([500] * 20, 9)])
async def test_notifier_signs_verdict_and_retries_transient_failures(gateway, statuses, attempts):
    receiver, message = FakeReceiver(gateway, WEBHOOK, *statuses), await build_finished_message(gateway)
    for _ in range(2):
        await receiver.notifier.handle_message(message)
        await receiver.advance_days(6)
    assert len(receiver.requests) == attempts
    assert len({request.headers["webhook-id"] for request in receiver.requests}) == 1
    headers, body = receiver.requests[-1].headers, receiver.requests[-1].content
    signed_content = f"{headers['webhook-id']}.{headers['webhook-timestamp']}.".encode() + body
    assert headers["webhook-signature"] == "v1," + b64encode(hmac.digest(KEY, signed_content, "sha256")).decode()
    assert (json.loads(body)["type"], json.loads(body)["data"]["id"]) == ("investigation.concluded", message.result.id)


async def test_notifier_adds_one_note_to_pagerduty_incident_grouped_late(start_gateway):
    gateway = await start_gateway(webhooks={"services": {"Checkout API": "checkout"}})
    receiver, message = FakeReceiver(gateway, PAGERDUTY), await build_finished_message(gateway)
    await receiver.notifier.handle_message(message)
    await gateway.deliver_sample("pagerduty-triggered")
    await gateway.wait_until_settled()
    for _ in range(2):
        await receiver.notifier.handle_message(AlertsGrouped(investigation=message.investigation))
        await receiver.advance_days(1)
    (note,) = receiver.requests
    assert note.url.path == "/incidents/Q0EXAMPLE00001/notes"
    assert (note.headers["from"], note.headers["authorization"]) == ("ada@example.com", "Token token=pd")
    assert json.loads(note.content)["note"]["content"].endswith(f"r.test/investigations/{message.investigation}")
