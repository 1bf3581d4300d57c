"""Runs one case: starts a new shop, records a baseline, injects the fault and waits for the verdict."""

import asyncio
import math
import time
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any, NoReturn

from redis import RedisError

from lab.cluster import Cluster, run_cluster
from lab.deployment import TOKEN
from lab.faults import Fault, inject_fault
from lab.live.cases import LiveCase, StoreFault
from lab.live.forwarding import forward_telemetry
from lab.live.monitoring_stack import MonitoringStack
from lab.live.results import CaseOutcome
from lab.live.servers import LATENCY_THRESHOLD_SECONDS, write_rules
from lab.shop.carts import connect_to_redis
from ruleout.model.verdict import Result

BASELINE_SECONDS = 25.0
"""Together with a rule's `for`, this exceeds `looking.seconds_before` plus a rate's range, so no verdict uses data from
an earlier case.
"""
UNRELATED_RELEASE_OFFSET_SECONDS = 5.0
ALERT_FREE_SECONDS = 8
"""Together with a rule's `for`, this exceeds `grouping.window_seconds`, so the alert joins no earlier incident."""
POLL_INTERVAL_SECONDS = 0.25
FALSE_ALARM_THRESHOLD_SECONDS = 0.1
"""A latency threshold that the healthy shop exceeds."""
SCRIPT_SECONDS = 0.5
SCRIPT_PAUSE_SECONDS = 0.3
"""Without a pause, every Redis request would time out, which is an outage."""
_BUSY_SCRIPT = "for _ = 1, tonumber(ARGV[1]) do end"
_ADMIN_HEADERS = {"Authorization": f"Bearer {TOKEN}"}


class CaseRunner:
    def __init__(self, case: LiveCase, stack: MonitoringStack, cluster: Cluster, task_group: asyncio.TaskGroup) -> None:
        self._case, self._stack, self._cluster, self._task_group = case, stack, cluster, task_group
        self._tasks = [task_group.create_task(forward_telemetry(cluster, stack))]

    async def run(self, timeout_seconds: float) -> CaseOutcome:
        """Run the case and return its outcome. `timeout_seconds` starts when the baseline ends."""
        self._task_group.create_task(self._cluster.load.run())
        missing_reason = "no quiet baseline"
        try:
            await self._run_baseline()
            async with asyncio.timeout(timeout_seconds):
                await self._wait_until_alert_free()
                missing_reason, since = "no alert", datetime.now(UTC)
                await self._inject_fault()
                investigation = await self._wait_for_investigation(since)
                missing_reason = "no verdict"
                return await self._wait_for_verdict(investigation)
        except TimeoutError:
            return CaseOutcome(self._case, missing_reason=missing_reason)
        finally:
            self._cluster.load.stop()
            for task in self._tasks:
                task.cancel()

    async def _run_baseline(self) -> None:
        await self._set_latency_threshold(LATENCY_THRESHOLD_SECONDS)
        await asyncio.sleep(BASELINE_SECONDS - UNRELATED_RELEASE_OFFSET_SECONDS)
        if self._case.unrelated_release:
            self._cluster.trigger_release(self._case.unrelated_release)
        await asyncio.sleep(UNRELATED_RELEASE_OFFSET_SECONDS)

    async def _wait_until_alert_free(self) -> None:
        """Wait until no alert has fired for `ALERT_FREE_SECONDS`. A loaded machine can trigger an unrelated alert."""
        url = f"{self._stack.prometheus_url}/api/v1/query"
        firing_query = f'last_over_time(ALERTS{{alertstate="firing"}}[{ALERT_FREE_SECONDS}s])'
        while (await self._get_json(url, params={"query": firing_query}))["data"]["result"]:  # noqa: ASYNC110
            await asyncio.sleep(POLL_INTERVAL_SECONDS)

    async def _inject_fault(self) -> None:
        match self._case.fault:
            case StoreFault.DOWN:
                self._stack.store.kill()
            case StoreFault.SLOW_SCRIPT:
                self._tasks.append(self._task_group.create_task(_run_busy_scripts(self._stack.store.port)))
            case Fault.NONE:
                await self._set_latency_threshold(FALSE_ALARM_THRESHOLD_SECONDS)
            case fault:
                await inject_fault(self._cluster, fault, self._case.component, self._case.strength)

    async def _set_latency_threshold(self, seconds: float) -> None:
        write_rules(self._stack.directory, seconds)
        (await self._cluster.session.post(f"{self._stack.prometheus_url}/-/reload", raise_for_status=True)).release()

    async def _wait_for_investigation(self, since: datetime) -> str:
        """Return the URL of the first investigation opened after `since`."""
        url, params = f"{self._stack.ruleout_url}/v1/investigations", {"since": since.isoformat()}
        while not (items := (await self._get_json(url, params=params, headers=_ADMIN_HEADERS))["items"]):  # noqa: ASYNC110
            await asyncio.sleep(POLL_INTERVAL_SECONDS)
        return f"{url}/{items[-1]['id']}"

    async def _wait_for_verdict(self, url: str) -> CaseOutcome:
        async with self._cluster.session.get(f"{url}/events", headers=_ADMIN_HEADERS, raise_for_status=True) as events:
            event_stream = await events.read()
        ended_at = time.time()
        result = Result.model_validate(await self._get_json(url, headers=_ADMIN_HEADERS))
        (self._stack.directory / f"{self._case.fault}.events").write_bytes(event_stream)
        (self._stack.directory / f"{self._case.fault}.json").write_text(result.model_dump_json(indent=2))
        return CaseOutcome(self._case, result, ended_at - result.created_at.timestamp())

    async def _get_json(self, url: str, **options: Any) -> Any:
        async with self._cluster.session.get(url, raise_for_status=True, **options) as response:
            return await response.json()


async def run_case(case: LiveCase, stack: MonitoringStack, seed: int, timeout_seconds: float) -> CaseOutcome:
    async with run_cluster(seed, stack.ports, stack.store.port) as cluster, asyncio.TaskGroup() as task_group:
        return await CaseRunner(case, stack, cluster, task_group).run(timeout_seconds)


async def _run_busy_scripts(port: int) -> NoReturn:
    """Run a slow script repeatedly. Redis executes one command at a time, so the shop's commands are blocked."""
    iterations = 10**6
    async with connect_to_redis(port) as redis:
        while True:
            started_at = time.monotonic()
            with suppress(RedisError):
                await redis.execute_command("EVAL", _BUSY_SCRIPT, 0, iterations)  # type: ignore[no-untyped-call]
            # The Redis clock is frozen during a script, so the client adjusts the iteration count.
            iterations = math.ceil(iterations * SCRIPT_SECONDS / (time.monotonic() - started_at))
            await asyncio.sleep(SCRIPT_PAUSE_SECONDS)
