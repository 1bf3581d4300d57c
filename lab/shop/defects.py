"""Defects that can be injected into a service process. None of them modifies a metric or a span directly."""

import asyncio
import gc
import random
import threading
import time
from typing import Literal, NoReturn, TypedDict

from lab.shop.database import Item, compute_unit_price

LEAK_STEP_SECONDS = 0.04
MAX_LEAK_MB = 400
# Above this size, the process runs garbage collections that free nothing, like a runtime near its heap limit.
LEAK_PRESSURE_MB = 20

MALFORMED_ITEMS: tuple[Item, ...] = (
    {"price": "4.99"},
    {"price": "4.99", "pack_size": "0"},
    {"price": "4.99", "pack_size": "six"},
)


class Defect(TypedDict):
    """A defect and its severity.

    In the order of `kind`, `amount` is a thread count, MB per second, seconds per request, a fraction of requests (for
    two kinds), or seconds until the crash.
    """

    kind: Literal["spin", "leak_memory", "stall", "corrupt_items", "leak_connections", "crash"]
    amount: float


class DefectInjector:
    def __init__(self, rng: random.Random) -> None:
        self._rng = rng
        self._amounts: dict[str, float] = {}
        self._malformed_item = rng.choice(MALFORMED_ITEMS)

    async def enable_defect(self, defect: Defect) -> None:
        """Enable `defect` for the lifetime of the process. A crash defect raises an exception."""
        amount = self._amounts[defect["kind"]] = defect["amount"]
        match defect["kind"]:
            case "spin":
                for _ in range(round(amount)):
                    threading.Thread(target=_run_busy_loop, daemon=True).start()
            case "leak_memory":
                await _allocate_forever(amount)
            case "crash":
                await asyncio.sleep(amount)
                compute_unit_price(self._malformed_item)

    async def inject_delay(self) -> None:
        if seconds := self._amounts.get("stall"):
            await asyncio.sleep(seconds * self._rng.uniform(0.7, 1.3))

    def inject_corruption(self, item: Item) -> Item:
        return self._malformed_item if self._should_trigger("corrupt_items") else item

    def should_leak_connection(self) -> bool:
        return self._should_trigger("leak_connections")

    def _should_trigger(self, kind: str) -> bool:
        return self._rng.random() < self._amounts.get(kind, 0.0)


def _run_busy_loop() -> NoReturn:
    while True:
        pass


async def _allocate_forever(mb_per_second: float) -> NoReturn:
    blocks: list[list[bytearray]] = []
    started_at = time.monotonic()
    while True:
        target_mb = min(mb_per_second * (time.monotonic() - started_at), MAX_LEAK_MB)
        # Each block is wrapped in a list because the garbage collector traverses only containers.
        blocks.extend([bytearray(1024)] for _ in range(round(target_mb * 1024) - len(blocks)))
        if len(blocks) > LEAK_PRESSURE_MB * 1024:
            gc.collect()
        await asyncio.sleep(LEAK_STEP_SECONDS)
