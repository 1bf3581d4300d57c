"""A service's database, accessed through a bounded pool of SQLite connections."""

import asyncio
import sqlite3
from decimal import Decimal

from lab.shop import metrics

POOL_SIZE = 4
POOL_TIMEOUT_SECONDS = 0.4
ITEM_COUNT = 50

Item = dict[str, str]


class PoolTimeout(Exception):
    pass


class Pool:
    def __init__(self) -> None:
        self._idle: asyncio.Queue[sqlite3.Connection] = asyncio.Queue()
        for _ in range(POOL_SIZE):
            self._idle.put_nowait(_connect())
        metrics.POOL_MAX.set(POOL_SIZE)
        metrics.POOL_ACTIVE.set_function(lambda: POOL_SIZE - self._idle.qsize())

    async def acquire(self) -> sqlite3.Connection:
        try:
            with metrics.POOL_PENDING.track_inprogress():
                async with asyncio.timeout(POOL_TIMEOUT_SECONDS):
                    return await self._idle.get()
        except TimeoutError:
            metrics.POOL_TIMEOUTS.inc()
            raise PoolTimeout(
                f"no connection available in pool of {POOL_SIZE} after {POOL_TIMEOUT_SECONDS} s"
            ) from None

    def release(self, connection: sqlite3.Connection) -> None:
        self._idle.put_nowait(connection)


def read_item(connection: sqlite3.Connection, item_id: int) -> Item:
    return dict(connection.execute("SELECT price, pack_size FROM items WHERE id = ?", (item_id,)).fetchone())


def compute_unit_price(item: Item) -> Decimal:
    return Decimal(item["price"]) / int(item["pack_size"])


def _connect() -> sqlite3.Connection:
    connection = sqlite3.connect(":memory:")
    connection.row_factory = sqlite3.Row
    connection.execute("CREATE TABLE items (id INTEGER PRIMARY KEY, price TEXT, pack_size TEXT)")
    connection.executemany(
        "INSERT INTO items VALUES (?, ?, ?)",
        [(item_id, f"{item_id}.99", 1 + item_id % 4) for item_id in range(ITEM_COUNT)],
    )
    return connection
