"""Lifecycle of a server process: validation, startup, signal handling and draining."""

import asyncio
import logging
import signal
from collections.abc import Awaitable, Callable, Collection, Sequence

from ruleout.config.settings import Settings
from ruleout.errors import InputError
from ruleout.messages import EXPERT_POOL, EXTRACTOR_POOL, REASONER_POOL
from ruleout.model.analyst import Analyst
from ruleout_cli.bootstrap.container import Container, ProcessConfig
from ruleout_cli.bootstrap.lifecycle import run_roles
from ruleout_cli.bootstrap.roles import ROLE_NAMES

log = logging.getLogger("ruleout")


def build_process_config(settings: Settings, roles: Sequence[str], pools: Sequence[str], port: int) -> ProcessConfig:
    _validate_names("role", roles, ROLE_NAMES)
    _validate_names("pool", pools, (EXTRACTOR_POOL, *Analyst, REASONER_POOL, EXPERT_POOL))
    selected_roles = [name for name in ROLE_NAMES if name in roles or not roles]
    if pools and "agents" not in selected_roles:
        raise InputError("--pool is for the agents role")
    if settings.nats_url and not settings.mongo_url:
        raise InputError("RULEOUT_NATS_URL needs RULEOUT_MONGO_URL: processes that share a bus must share a store")
    if not settings.nats_url and (pools or len(selected_roles) < len(ROLE_NAMES)):
        raise InputError("to run roles or pools apart, set RULEOUT_NATS_URL and RULEOUT_MONGO_URL")
    return ProcessConfig(selected_roles, port, tuple(dict.fromkeys(pools)))


def get_service_name(config: ProcessConfig) -> str:
    return "-".join(["ruleout", *(config.roles if len(config.roles) < len(ROLE_NAMES) else ()), *config.pools])


def _validate_names(kind: str, names: Sequence[str], valid_names: Collection[str]) -> None:
    for name in names:
        if name not in valid_names:
            raise InputError(f"there is no {kind} {name!r}; choose from {', '.join(valid_names)}")


async def run_until_signalled(
    settings: Settings, config: ProcessConfig, on_started: Callable[[Container], Awaitable[None]] | None = None
) -> None:
    from ruleout_cli.bootstrap.gauges import register_gauges

    stop_event = asyncio.Event()
    # Install the handlers before startup, since PID 1 in a container ignores signals that have no handler.
    for signal_number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(signal_number, stop_event.set)
    async with run_roles(settings, config) as container:
        register_gauges(container, config.roles)
        log.info("Running %s on port %d", ", ".join(config.roles), config.port)
        if on_started:
            await on_started(container)
        tasks = [asyncio.create_task(stop_event.wait()), *container.background_tasks]
        for task in (await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED))[0]:
            task.result()
        log.info("Draining in-flight work")
