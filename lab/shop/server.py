"""One service as a process: `python -m lab.shop.server LAUNCH_JSON`."""

import asyncio
import json
import logging
import os
import random
import sys
import threading
from functools import partial
from typing import NoReturn, TypedDict

import aiohttp
from aiohttp import web
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from lab.shop.defects import Defect, DefectInjector
from lab.shop.handlers import Handlers, log
from lab.shop.telemetry import JsonLogHandler
from lab.shop.topology import HOST, get_endpoints


class LaunchConfig(TypedDict):
    name: str
    version: str
    port: int
    peers: dict[str, str]
    seed: int
    defect: Defect | None
    store: int | None
    """The Redis port, for a service that stores carts there."""


def create_application(name: str, handlers: Handlers, defect_queue: asyncio.Queue[Defect]) -> web.Application:
    async def get_metrics(_: web.Request) -> web.Response:
        return web.Response(body=generate_latest(), headers={"Content-Type": CONTENT_TYPE_LATEST})

    async def enqueue_defect(request: web.Request) -> web.Response:
        # Not logged or traced, because a recording must not reveal the injected fault.
        defect_queue.put_nowait(await request.json())
        return web.Response(status=204)

    async def update_config(request: web.Request) -> web.Response:
        handlers.slow_request_ms = int((await request.json())["slow_request_ms"])
        log.info("configuration reloaded: slow_request_ms=%d", handlers.slow_request_ms)
        return web.Response(status=204)

    app = web.Application()
    app.add_routes(
        web.route(endpoint.method, endpoint.path, partial(handlers.handle_request, endpoint))
        for endpoint in get_endpoints(name)
    )
    app.add_routes(
        [
            web.get("/metrics", get_metrics),
            web.put("/admin/defect", enqueue_defect),
            web.put("/admin/config", update_config),
        ]
    )
    return app


async def run_service(config: LaunchConfig) -> NoReturn:
    rng = random.Random(f"{config['seed']} {config['name']}")
    defects = DefectInjector(rng)
    defect_queue: asyncio.Queue[Defect] = asyncio.Queue()
    if config["defect"]:
        defect_queue.put_nowait(config["defect"])
    session = aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0))
    carts = None
    if config["store"]:
        from lab.shop.carts import CartStore  # noqa: PLC0415

        carts = CartStore(config["store"], rng)
    handlers = Handlers(session, config["peers"], defects, rng, carts)
    runner = web.AppRunner(create_application(config["name"], handlers, defect_queue), access_log=None)
    await runner.setup()
    await web.TCPSite(runner, HOST, config["port"], reuse_port=True).start()
    log.info("%s %s is listening", config["name"], config["version"])

    async def run_defect(defect: Defect) -> None:
        try:
            await defects.enable_defect(defect)
        except (ArithmeticError, LookupError, ValueError):
            log.critical("unhandled exception in background task, exiting", exc_info=True)
            os._exit(1)

    async with asyncio.TaskGroup() as task_group:
        while True:
            task_group.create_task(run_defect(await defect_queue.get()))


def wait_for_parent_exit() -> NoReturn:
    """Exit when standard input closes, which happens whenever the parent terminates, including on SIGKILL."""
    os.read(sys.stdin.fileno(), 1)
    os._exit(0)


if __name__ == "__main__":
    threading.Thread(target=wait_for_parent_exit, daemon=True).start()
    logging.basicConfig(level=logging.INFO, format="%(message)s", handlers=[JsonLogHandler()])
    asyncio.run(run_service(json.loads(sys.argv[1])))
