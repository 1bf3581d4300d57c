import asyncio
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest

from ruleout.config.settings import Settings
from ruleout_cli.bootstrap.storage import open_storage
from ruleout_gateway.notifications.delivery import (
    DeliveryError,
    DeliveryLoop,
    DeliveryPolicy,
    NotReadyError,
    RateLimitedError,
)
from ruleout_gateway.notifications.outbox import Delivery, Outbox, OutboxCollection

START = datetime(2026, 3, 1, tzinfo=UTC)
POLICY = DeliveryPolicy(lease_seconds=30, retry_delays_seconds=(5, 60), batch_size=10, is_ordered=True)


class FakeDelivery(Delivery):
    is_update: bool = False

    @property
    def is_repeatable(self):
        return self.is_update


class OutboxDriver:
    """Runs delivery loops on one outbox with a simulated clock, and records their attempts."""

    def __init__(self, document_store):
        self.elapsed_seconds = 0
        self.attempts = []
        self.side_effects = []
        """For each of the next attempts, an exception to raise or a coroutine function to await."""
        self.outbox = Outbox(document_store, self.get_time, OutboxCollection.HTTP, FakeDelivery)

    def get_time(self):
        return START + timedelta(seconds=self.elapsed_seconds)

    async def send(self, key, delivery):
        self.attempts.append((key, delivery))
        side_effect = self.side_effects.pop(0) if self.side_effects else None
        if isinstance(side_effect, Exception):
            raise side_effect
        if side_effect:
            await side_effect()

    async def send_due_at(self, *times_seconds, policy=POLICY):
        """Run one batch on a new replica at each of `times_seconds`, and return the batch sizes."""
        batch_sizes = []
        for time_seconds in times_seconds:
            self.elapsed_seconds = time_seconds
            loop = DeliveryLoop(self.outbox, self.send, policy, self.get_time, is_shadow_mode=False)
            batch_sizes.append(await loop.send_due_batch())
        return batch_sizes


@pytest.fixture
async def driver(tmp_path):
    async with open_storage(Settings(data=tmp_path)) as storage:
        yield OutboxDriver(storage.records)


@pytest.mark.parametrize(("is_update", "expected_count"), [(False, 1), (True, 2)])
async def test_finished_key_is_sent_again_only_if_repeatable(driver, is_update, expected_count):
    for _ in range(2):
        for _ in range(3):
            await driver.outbox.enqueue_delivery("a", FakeDelivery(is_update=is_update))
        await driver.send_due_at(0, 0)
    assert len(driver.attempts) == expected_count


@pytest.mark.parametrize("error", [DeliveryError("status 503"), NotReadyError("not stored"), KeyError("a bug")])
async def test_failure_is_retried_after_each_delay_then_dropped(driver, caplog, error):
    driver.side_effects = [error] * 9
    await driver.outbox.enqueue_delivery("a", FakeDelivery())
    assert await driver.send_due_at(0, 4, 5, 64, 65, 10**6) == [1, 0, 1, 0, 1, 0]
    assert caplog.text.count("giving up") == 1
    first_attempt_at = None if isinstance(error, NotReadyError) else START
    assert [delivery.first_attempt_at for _, delivery in driver.attempts] == [None, first_attempt_at, first_attempt_at]


async def test_rate_limit_pauses_batch_and_is_not_counted_as_failure(driver, monkeypatch):
    async def record_pause(seconds):
        driver.attempts.append(seconds)

    monkeypatch.setattr(asyncio, "sleep", record_pause)
    driver.side_effects = [RateLimitedError(7)]
    for key in "ab":
        await driver.outbox.enqueue_delivery(key, FakeDelivery())
    assert await driver.send_due_at(0, 6, 7) == [2, 0, 1]
    assert driver.attempts == [("a", FakeDelivery()), 7, ("b", FakeDelivery()), ("a", FakeDelivery())]


async def test_lease_of_crashed_replica_blocks_others_until_expiry(driver):
    started = asyncio.Event()

    async def block_forever():
        started.set()
        await asyncio.Future()

    driver.side_effects = [block_forever]
    await driver.outbox.enqueue_delivery("a", FakeDelivery())
    task = asyncio.create_task(driver.send_due_at(0))
    await started.wait()
    task.cancel()
    await asyncio.wait([task])
    assert await driver.send_due_at(29, 30, 10**6) == [0, 1, 0]
    assert driver.attempts[-1][1].first_attempt_at == START


async def test_record_listed_by_two_replicas_is_sent_once(driver):
    driver.side_effects = [lambda: driver.send_due_at(0)]
    for key in "ab":
        await driver.outbox.enqueue_delivery(key, FakeDelivery())
    assert await driver.send_due_at(0) == [2]
    assert [key for key, _ in driver.attempts] == ["a", "b"]


async def test_expired_lease_does_not_overwrite_retry_of_other_replica(driver):
    driver.side_effects = [lambda: driver.send_due_at(30), DeliveryError("status 503")]
    await driver.outbox.enqueue_delivery("a", FakeDelivery())
    assert await driver.send_due_at(0, 34, 35) == [1, 0, 1]


async def test_update_enqueued_during_attempt_is_sent_after_it(driver):
    batch_sizes = []

    async def enqueue_update():
        await driver.outbox.enqueue_delivery("a", FakeDelivery(is_update=True))
        batch_sizes.extend(await driver.send_due_at(0))

    driver.side_effects = [enqueue_update]
    await driver.outbox.enqueue_delivery("a", FakeDelivery(is_update=True))
    assert await driver.send_due_at(0, 0, 0) == [1, 1, 0]
    assert batch_sizes == [0]
    assert driver.attempts == [("a", FakeDelivery(is_update=True))] * 2


@pytest.mark.parametrize(("is_ordered", "expected_keys"), [(True, ["c"]), (False, ["c", "a", "b"])])
async def test_slow_attempt_delays_later_ones_only_if_ordered(driver, is_ordered, expected_keys):
    started_keys = []

    async def send_slowly():
        await asyncio.sleep(0)
        started_keys.extend(key for key, _ in driver.attempts)

    driver.side_effects = [send_slowly]
    for key in "cab":
        driver.elapsed_seconds += 1
        await driver.outbox.enqueue_delivery(key, FakeDelivery())
    await driver.send_due_at(3, policy=replace(POLICY, is_ordered=is_ordered))
    assert started_keys == expected_keys
    assert [key for key, _ in driver.attempts] == ["c", "a", "b"]
