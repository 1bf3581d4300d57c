"""S36: thousands of alert rules on one service take linear work, and `/healthz` answers meanwhile."""

import asyncio

from ruleout.model.alert_group import GROUPS_COLLECTION
from ruleout_gateway.application import ingestion
from ruleout_orchestrator.grouping import rules


async def send_rules(gateway, service, rule_count):
    labels = ({"alertname": f"Rule{index}", "service": service} for index in range(rule_count))
    alerts = [{"status": "firing", "labels": item} for item in labels]
    await gateway.send_webhook("alertmanager", {"version": "4", "status": "firing", "alerts": alerts})


def record_writes(gateway, monkeypatch):
    """Return a list that receives the collection and the size of each document written from now on."""
    writes, put = [], gateway.ruleout.records.put

    async def record_put(collection, record):
        writes.append((collection, len(record.body)))
        await put(collection, record)

    monkeypatch.setattr(gateway.ruleout.records, "put", record_put)
    return writes


async def test_bytes_written_grow_linearly_with_rule_count(gateway, monkeypatch):
    monkeypatch.setattr(ingestion, "MAX_MESSAGE_BYTES", 2**13)
    monkeypatch.setattr(rules, "MAX_FIRING_COUNT", 20)
    writes, written_bytes, largest_writes = record_writes(gateway, monkeypatch), [], []
    for service, rule_count in (("cart", 250), ("shop", 1000)):
        writes.clear()
        await send_rules(gateway, service, rule_count)
        written_bytes.append(sum(size for _, size in writes))
        largest_writes.append(max(size for _, size in writes))
    assert largest_writes[1] < 1.5 * largest_writes[0]
    # Quadratic growth would give 16 times the bytes. The merge loop adds a varying number of writes.
    assert 2 * written_bytes[0] < written_bytes[1] < 10 * written_bytes[0]


async def test_health_check_is_answered_between_batches(gateway, monkeypatch):
    monkeypatch.setattr(ingestion, "MAX_MESSAGE_BYTES", 2**12)
    writes = record_writes(gateway, monkeypatch)
    webhook = asyncio.create_task(send_rules(gateway, "cart", 1000))
    while not (webhook.done() or any(collection == GROUPS_COLLECTION for collection, _ in writes)):  # noqa: ASYNC110
        await asyncio.sleep(0)
    assert (await gateway.http.get("/healthz")).status_code == 200
    write_count_at_response = len(writes)
    await webhook
    assert write_count_at_response < len(writes) / 2
