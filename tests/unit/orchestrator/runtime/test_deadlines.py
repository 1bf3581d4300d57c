"""Deadlines during outages, in simulated seconds."""

import pytest

from ruleout.config.settings import DeadlineSettings
from ruleout.messages import DeadlinePassed, Stage
from ruleout.ports.heartbeats import Heartbeat
from ruleout_orchestrator.runtime.deadlines import DeadlineMonitor

SETTINGS = DeadlineSettings(max_outage=600)
WORKERS = ("orchestrator", "tools", "reasoner", "scorer", "expert")
EXPIRY_TIME = 100


class FakeHeartbeatStore(dict):
    async def list_latest(self):
        return list(self.values())


async def simulate_outage(down_workers, start, end, stage=Stage.ORIENT, is_frozen=False):
    """Return the time and the event with which a deadline passes if `down_workers` are down from `start` to `end`."""
    heartbeats, now = FakeHeartbeatStore(), 0
    monitor = DeadlineMonitor(heartbeats, SETTINGS, lambda: now)
    deadline = DeadlinePassed(investigation="i", stage=stage)
    for now in range(5000):
        running_workers = [worker for worker in WORKERS if not (worker in down_workers and start <= now < end)]
        for worker in running_workers:
            session = f"{worker}-restarted" if worker in down_workers and now >= end and not is_frozen else worker
            heartbeats[session] = Heartbeat(session, now, (worker,))
        if "orchestrator" in running_workers:
            for event in await monitor.select_due_events([deadline] if now >= EXPIRY_TIME else []):
                return now, event
    raise AssertionError("the deadline never passed")


async def test_deadline_passes_on_time_if_only_unrelated_role_is_down():
    now, event = await simulate_outage(["scorer"], 0, 5000)
    assert (now, event.type) == (EXPIRY_TIME + 1, "DeadlinePassed")


@pytest.mark.parametrize("is_frozen", [False, True])
@pytest.mark.parametrize(("start", "end"), [(45, 90), (50, 200), (EXPIRY_TIME - 1, 200)])
@pytest.mark.parametrize("down_workers", [["tools"], ["reasoner"], ["orchestrator"], WORKERS], ids=str)
async def test_deadline_starts_again_after_outage(down_workers, start, end, is_frozen):
    now, event = await simulate_outage(down_workers, start, end, is_frozen=is_frozen)
    assert event.type == "DeadlinePassed"
    assert end + SETTINGS.orient <= now <= end + SETTINGS.orient + 1


async def test_role_that_stays_down_fails_investigation():
    now, event = await simulate_outage(["tools"], 50, 5000)
    assert (now, event.type, event.will_retry) == (EXPIRY_TIME + SETTINGS.max_outage, "AnalysisFailed", False)
    assert event.error == "unavailable for over 600 s (deadlines.max_outage): tools"


async def test_outage_of_whole_installation_has_no_limit():
    now, event = await simulate_outage(WORKERS, 50, 3000)
    assert (now, event.type) == (3001 + SETTINGS.orient, "DeadlinePassed")


async def test_expert_pool_that_stays_down_leaves_verdict_in_effect():
    _, event = await simulate_outage(["expert"], 0, 5000, Stage.CONSULT)
    assert event.type == "DeadlinePassed"
