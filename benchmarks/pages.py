"""Measure how page latency grows with the number of stored incidents.

    python -m benchmarks.pages [--small 100] [--large 10000]

Each stored incident is a copy of the demo's, with its full event log. Requests alternate between the two servers, so
that background load affects both equally.
"""

import argparse
import asyncio
import statistics
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import replace
from datetime import timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx2

from ruleout.config.settings import Settings
from ruleout.ports.event_store import Commit, Lease
from ruleout_cli.bootstrap.container import Container
from ruleout_cli.bootstrap.lifecycle import run_in_process
from ruleout_cli.client.local import LocalClient
from ruleout_cli.commands.investigate import DEMO_DIRECTORY
from ruleout_gateway.server.app import create_app

ROUND_COUNT = 100
PAGES = {
    "list": "/investigations",
    "list of one service": "/investigations?service=web",
    "search with many hits": "/investigations?text=alert",
    "search with one hit": "/investigations?text=number+7+on",
    "investigation": "/investigations/copy-7",
}


async def populate_store(ruleout: Container, count: int) -> None:
    result = await LocalClient(ruleout).investigate_path(DEMO_DIRECTORY)
    entries = await ruleout.store.list_entries(result.id)
    for number in range(count - 1):
        name, created_at = f"copy-{number}", result.created_at - timedelta(minutes=number + 1)
        copy = result.model_copy(
            update={"id": name, "title": f"Alert number {number} on web", "created_at": created_at}
        )
        for entry in entries:
            copied_entry = replace(entry, event=entry.event.model_copy(update={"investigation": name}))
            await ruleout.store.append(
                Commit(copied_entry, (), Lease("", created_at), None, copy if entry.version == 1 else None)
            )


@asynccontextmanager
async def open_site(count: int) -> AsyncIterator[httpx2.AsyncClient]:
    with TemporaryDirectory() as directory:
        settings = Settings.model_validate(
            {"data": Path(directory), "api": {"tokens": {"admin": {"token": "benchmark", "role": "admin"}}}}
        )
        async with run_in_process(settings) as ruleout, httpx2.AsyncClient() as outbound_client:
            await populate_store(ruleout, count)
            app = create_app(ruleout.dependencies, ruleout.application, settings, outbound_client)
            async with httpx2.AsyncClient(transport=httpx2.ASGITransport(app), base_url="http://127.0.0.1") as http:
                await http.post("/sign-in", data={"token": "benchmark"})
                yield http


async def measure_pages(small: int, large: int) -> None:
    async with open_site(small) as small_site, open_site(large) as large_site:
        print(f"{'Median, ms':24}{small:>8,}{large:>8,}{'Ratio':>8}")
        for name, path in PAGES.items():
            durations: dict[httpx2.AsyncClient, list[float]] = {small_site: [], large_site: []}
            for http in (small_site, large_site) * ROUND_COUNT:
                start_time = time.perf_counter()
                (await http.get(path)).raise_for_status()
                durations[http].append(1000 * (time.perf_counter() - start_time))
            small_ms, large_ms = (statistics.median(samples) for samples in durations.values())
            print(f"{name:24}{small_ms:8.1f}{large_ms:8.1f}{large_ms / small_ms:8.2f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--small", type=int, default=100)
    parser.add_argument("--large", type=int, default=10_000)
    asyncio.run(measure_pages(**vars(parser.parse_args())))
