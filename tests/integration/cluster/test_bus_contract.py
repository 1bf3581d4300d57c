"""The bus contract, run against the local bus and JetStream."""

import asyncio
from contextlib import asynccontextmanager

import pytest

from ruleout.clock import get_utc_now
from ruleout.config.settings import NatsSettings
from ruleout.errors import CallFailedError, UnavailableError
from ruleout.messages import Cancel, Observe, Observed
from ruleout.model.analyst import Analyst
from ruleout.model.incident import Incident, Scope
from ruleout.ports.bus import MAX_CONCURRENT_HANDLERS, Subscription
from ruleout_agents.workers.fallbacks import MAX_CONSECUTIVE_FAILURES, PoolGuard
from ruleout_cli.bootstrap.storage import create_bus, open_storage


class MessageCollector(asyncio.Queue):
    async def handle(self, message):
        self.put_nowait(message)
        return []

    async def receive(self):
        return await asyncio.wait_for(self.get(), 120)


@asynccontextmanager
async def run_bus(settings, *subscriptions):
    async with open_storage(settings) as storage:
        bus = create_bus(settings, storage, get_utc_now)
        for subscription in subscriptions:
            bus.subscribe(subscription)
        await bus.start()
        try:
            yield bus
        finally:
            await bus.stop()


def build_task(name, analyst=Analyst.NETWORK, description=None):
    return Observe(investigation=name, analyst=analyst, scope=Scope(incident=Incident(description=description)))


async def test_bus_routes_large_message_by_key_and_publishes_replies(bus_settings):
    pool, broadcasts, replies = MessageCollector(), MessageCollector(), MessageCollector()
    large_task = build_task("an id.with > in it", description="x" * 2_000_000)

    async def reply_with_cancel(message):
        return [Cancel(investigation=message.investigation)]

    async with run_bus(
        bus_settings,
        Subscription("pool", "tasks", pool.handle, key="network"),
        Subscription("hints", "tasks", broadcasts.handle, key="network", broadcast=True),
        Subscription("answers", "tasks", reply_with_cancel, key="network"),
        Subscription("replies", "decisions", replies.handle),
    ) as bus:
        await bus.publish(build_task("other", Analyst.DATABASE))
        await bus.publish(large_task)
        assert await pool.receive() == await broadcasts.receive() == large_task
        assert (await replies.receive()).investigation == large_task.investigation


async def test_bus_dead_letters_poison_message_and_replays_to_its_group_only(bus_settings):
    failing, healthy, exhausted, attempts = MessageCollector(), MessageCollector(), MessageCollector(), []

    async def handle_message(message):
        if message.investigation == "poison" and len(attempts) < 3:
            attempts.append(message)
            raise ValueError("password=hunter2-hunter2")
        return await failing.handle(message)

    async with run_bus(
        bus_settings,
        Subscription("fragile", "tasks", handle_message, fallback=exhausted.handle),
        Subscription("sound", "tasks", healthy.handle),
    ) as bus:
        await asyncio.gather(bus.publish(build_task("poison")), bus.publish(build_task("good")))
        assert (await failing.receive(), await exhausted.receive()) == (build_task("good"), build_task("poison"))
        (dead_letter,) = await bus.list_dead_letters(9)
        assert (dead_letter.group, len(attempts)) == ("fragile", 3)
        assert "ValueError" in dead_letter.error
        assert "hunter2" not in dead_letter.error
        await bus.replay_dead_letter(dead_letter)
        assert await failing.receive() == build_task("poison")
        await bus.publish(build_task("last"))
        assert sorted([(await healthy.receive()).investigation for _ in range(3)]) == ["good", "last", "poison"]
        assert await bus.list_dead_letters(9) == []


async def test_bus_creates_no_dead_letter_during_outage(bus_settings):
    collector, outages = MessageCollector(), [UnavailableError("down")] * 6

    async def handle_message(message):
        if outages:
            raise outages.pop()
        return await collector.handle(message)

    async with run_bus(bus_settings, Subscription("patient", "tasks", handle_message)) as bus:
        while True:
            try:
                await bus.publish(build_task("i"))
                break
            except UnavailableError:
                continue
        assert await collector.receive() == build_task("i")
        assert await bus.list_dead_letters(9) == []


async def test_circuit_breaker_opens_and_reports_blind_spot_for_failing_analyst(bus_settings):
    reports, attempts = MessageCollector(), []

    async def raise_call_error(message):
        attempts.append(message)
        raise CallFailedError("the token is missing or wrong")

    guard = PoolGuard(raise_call_error, lambda: 0)
    pool = Subscription("pool", "tasks", guard.handle_task, fallback=guard.handle_exhausted_retries)
    async with run_bus(bus_settings, pool, Subscription("reports", "observations", reports.handle)) as bus:
        for number in range(MAX_CONSECUTIVE_FAILURES + 2):
            await bus.publish(build_task(str(number)))
            report = await reports.receive()
            assert isinstance(report, Observed)
            assert report.blind_spots[0].analyst is Analyst.NETWORK
    assert len(attempts) == MAX_CONSECUTIVE_FAILURES * 3


async def test_bus_counts_backlog_and_dead_letters(bus_settings):
    started, release_event = MessageCollector(), asyncio.Event()

    async def handle_slowly(message):
        await started.handle(message)
        await release_event.wait()
        if message.investigation == "0":
            raise ValueError("poison")
        return []

    exhausted = MessageCollector()
    async with run_bus(
        bus_settings, Subscription("slow-pool", "tasks", handle_slowly, fallback=exhausted.handle)
    ) as bus:
        assert (await bus.get_backlog(), await bus.count_dead_letters()) == ({"slow-pool": 0}, 0)
        publishing = asyncio.gather(
            *(bus.publish(build_task(str(number))) for number in range(MAX_CONCURRENT_HANDLERS + 5))
        )
        for _ in range(MAX_CONCURRENT_HANDLERS):
            await started.receive()
        async with asyncio.timeout(120):
            while await bus.get_backlog() != {"slow-pool": 5}:  # noqa: ASYNC110
                await asyncio.sleep(0.01)
        release_event.set()
        await publishing
        await exhausted.receive()
        assert await bus.count_dead_letters() == 1


@pytest.mark.parametrize("bus_settings", ["jetstream"], indirect=True)
async def test_drain_finishes_or_requeues_tasks_and_stops_consuming(bus_settings):
    # With this delay, a message that the stopping replica dropped would not be redelivered during the test.
    settings = bus_settings.model_copy(update={"nats": NatsSettings(redeliver_after=3600)})
    started, successor, replies, release_event = (
        MessageCollector(),
        MessageCollector(),
        MessageCollector(),
        asyncio.Event(),
    )

    async def handle_task(message):
        await started.handle(message)
        await (release_event if message.investigation == "short" else asyncio.Event()).wait()
        return [Cancel(investigation=message.investigation)]

    async with run_bus(settings, Subscription("replies", "decisions", replies.handle)) as publisher:
        async with run_bus(settings, Subscription("pool", "tasks", handle_task)) as stopping_bus:
            for name in ("short", "endless"):
                await publisher.publish(build_task(name))
                await started.receive()
            draining = asyncio.create_task(stopping_bus.drain())
            await asyncio.sleep(0)
            for number in range(10):
                await publisher.publish(build_task(str(number)))
            release_event.set()
            assert (await replies.receive()).investigation == "short"
            assert not draining.done()
            assert started.qsize() <= 1  # one pull request was already pending
            draining.cancel()
        async with run_bus(settings, Subscription("pool", "tasks", successor.handle)):
            assert {(await successor.receive()).investigation for _ in range(11)} == {"endless", *map(str, range(10))}
