"""Start the roles of a process on their store and bus, and shut them down in order."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from functools import partial
from typing import TYPE_CHECKING

from ruleout.clock import Clock, get_utc_now
from ruleout.config.settings import Settings
from ruleout.resilience.cancellation import cancel_tasks
from ruleout.telemetry.handlers import instrument_subscription
from ruleout_cli.bootstrap.container import Container, ProcessConfig, open_container
from ruleout_cli.bootstrap.health import serve_health
from ruleout_cli.bootstrap.roles import RoleRuntime, create_role

if TYPE_CHECKING:
    from ruleout.ports.tools import Tools
    from ruleout_scorer.ranking.weights import Weights

DRAIN_TIMEOUT_SECONDS = 20


@asynccontextmanager
async def run_roles(settings: Settings, config: ProcessConfig, clock: Clock = get_utc_now) -> AsyncIterator[Container]:
    """Start the roles in `config` and yield the container. On exit, stop the servers, then drain in-flight work."""
    async with open_container(settings, clock, is_server=config.is_server) as container:
        bus = container.bus
        roles = [create_role(name, container, config) for name in config.roles]
        workers = (*config.roles, *(pool for role in roles for pool in role.pools))
        send_heartbeats = partial(container.readiness.send_heartbeats, container.heartbeats, workers)
        roles.append(RoleRuntime(background_tasks=[send_heartbeats]))
        if not config.is_server:
            roles.append(RoleRuntime(container.event_watcher.get_subscriptions()))
        if config.port is not None and "api" not in config.roles:
            roles.append(
                RoleRuntime(
                    servers=[partial(serve_health, container.readiness.is_ready, settings.api.host, config.port)]
                )
            )
        for role in roles:
            for subscription in role.subscriptions:
                bus.subscribe(instrument_subscription(subscription))
        await bus.start()
        server_tasks = [asyncio.create_task(serve()) for role in roles for serve in role.servers]
        background_tasks = [asyncio.create_task(run_task()) for role in roles for run_task in role.background_tasks]
        container.background_tasks += server_tasks + background_tasks
        try:
            yield container
        finally:
            await _stop_servers(server_tasks)
            with suppress(TimeoutError):
                async with asyncio.timeout(DRAIN_TIMEOUT_SECONDS):
                    await bus.drain()
                    await asyncio.gather(*(role.drain() for role in roles if role.drain))
            await bus.stop()
            await cancel_tasks(background_tasks)


@asynccontextmanager
async def run_in_process(
    settings: Settings, *, weights: "Weights | None" = None, tools: "Tools | None" = None, clock: Clock = get_utc_now
) -> AsyncIterator[Container]:
    """Start the roles that a command needs to investigate without a server, and yield the container."""
    config = ProcessConfig(("orchestrator", "agents", "scorer", "tools"), weights=weights, tools=tools)
    async with run_roles(settings, config, clock) as container:
        yield container


async def _stop_servers(tasks: list[asyncio.Task[None]]) -> None:
    """Cancel each of `tasks` once, because a second cancellation would interrupt its graceful shutdown."""
    for task in tasks:
        task.cancel()
    await asyncio.gather(*tasks, return_exceptions=True)
