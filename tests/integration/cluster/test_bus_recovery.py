"""Readiness and recovery of the JetStream bus and both stores."""

import asyncio
import json
from datetime import UTC, datetime, timedelta
from pathlib import Path

import nats
import pytest

from ruleout.adapters import disk_space
from ruleout.adapters.nats import journal
from ruleout.errors import UnavailableError
from ruleout.messages import AlertReceived
from ruleout.ports.bus import Subscription
from ruleout.ports.document_store import Record
from ruleout_cli.bootstrap.storage import open_storage
from tests.integration.cluster.test_bus_contract import MessageCollector, build_task, run_bus

SAMPLE_PATH = Path(__file__).parents[2] / "formats/outages/unhandled-message.json"

only_jetstream = pytest.mark.parametrize("bus_settings", ["jetstream"], indirect=True)


@pytest.fixture
async def jetstream(bus_settings):
    connection = await nats.connect(bus_settings.nats_url.get_secret_value())
    yield connection.jetstream()
    await connection.close()


async def list_journal_records(settings):
    async with open_storage(settings) as storage:
        return await storage.records.find(journal.JOURNAL_COLLECTION, 9)


async def test_store_is_not_ready_without_free_disk_space(storage, monkeypatch):
    await storage.store.ping()
    monkeypatch.setattr(disk_space, "MIN_FREE_MEBIBYTES", 2**40)
    with pytest.raises(UnavailableError, match="disk space"):
        await storage.store.ping()


@only_jetstream
async def test_bus_is_not_ready_while_stream_is_full_and_keeps_no_rejected_message(bus_settings, jetstream):
    async with run_bus(bus_settings) as bus:
        await bus.publish(build_task("first"))
        config = (await jetstream.stream_info("RULEOUT")).config
        await jetstream.update_stream(config.evolve(max_msgs=1, discard="new"))
        for operation in (bus.publish(AlertReceived(alerts=())), bus.ping(), bus.ping()):
            with pytest.raises(UnavailableError, match="maximum messages"):
                await operation
        await jetstream.update_stream(config)
        await bus.ping()
    assert await list_journal_records(bus_settings) == []


@only_jetstream
async def test_bus_declares_deleted_consumer_and_stream_again(bus_settings, jetstream):
    collector = MessageCollector()
    async with run_bus(bus_settings, Subscription("pool", "tasks", collector.handle)) as bus:
        stream_id = bus.get_stream_id()
        await jetstream.delete_consumer("RULEOUT", "pool_tasks_all")
        await bus.publish(build_task("first"))
        assert (await collector.receive(), bus.get_stream_id()) == (build_task("first"), stream_id)
        await jetstream.delete_stream("RULEOUT")
        async with asyncio.timeout(120):
            while bus.get_stream_id() == stream_id:  # noqa: ASYNC110
                await asyncio.sleep(0.05)
        await bus.publish(build_task("second"))
        assert await collector.receive() == build_task("second")


@only_jetstream
async def test_bus_republishes_lost_alert_and_then_removes_its_copy(bus_settings, jetstream, monkeypatch):
    monkeypatch.setattr(journal, "MIN_REPUBLISH_AGE", timedelta(0))
    collector = MessageCollector()
    message = AlertReceived(alerts=[{"identity": "1", "name": "Slow", "service": "till"}])
    async with run_bus(bus_settings) as bus:
        await bus.publish(message)
    await jetstream.delete_stream("RULEOUT")
    async with run_bus(bus_settings, Subscription("grouping", "alerts", collector.handle)) as bus:
        assert await collector.receive() == message
        await bus.drain()
    assert await list_journal_records(bus_settings) == []


@only_jetstream
async def test_bus_republishes_stored_journal_record_once(bus_settings):
    collector, fields = MessageCollector(), json.loads(SAMPLE_PATH.read_text())
    record = Record(fields["key"], 1, datetime(2026, 3, 12, tzinfo=UTC), json.dumps(fields["body"]), fields["tags"])
    async with open_storage(bus_settings) as storage:
        await storage.records.put(fields["collection"], record)
    async with run_bus(bus_settings, Subscription("orchestrator", "requests", collector.handle)) as bus:
        assert (await collector.receive()).title == "Checkout is slow"
        await bus.drain()
    assert await list_journal_records(bus_settings) == []
