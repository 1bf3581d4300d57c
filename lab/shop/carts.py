"""The customers' carts, in Redis."""

import random

from prometheus_client import Histogram
from redis.asyncio import Redis
from redis.asyncio.retry import Retry
from redis.backoff import NoBackoff

from lab.shop.database import ITEM_COUNT
from lab.shop.metrics import LATENCY_BUCKETS_SECONDS
from lab.shop.telemetry import Span, start_span
from lab.shop.topology import ADD_ITEM, HOST, STORE, Endpoint

CUSTOMER_COUNT = 200
TIMEOUT_SECONDS = 1.0

DURATION = Histogram(
    "db_client_operation_duration_seconds", "Time that a command took.", buckets=LATENCY_BUCKETS_SECONDS
)


def connect_to_redis(port: int) -> Redis:
    return Redis(host=HOST, port=port, protocol=2, socket_timeout=TIMEOUT_SECONDS, retry=Retry(NoBackoff(), 0))


class CartStore:
    def __init__(self, port: int, rng: random.Random) -> None:
        self._redis = connect_to_redis(port)
        self._rng = rng

    async def execute_command(self, endpoint: Endpoint, server_span: Span) -> None:
        cart = f"cart:{self._rng.randrange(CUSTOMER_COUNT)}"
        command = ("HINCRBY", cart, self._rng.randrange(ITEM_COUNT), 1) if endpoint == ADD_ITEM else ("HGETALL", cart)
        with (
            start_span(command[0], server_span, {"db.system": "redis", "server.address": STORE}) as query,
            DURATION.time(),
        ):
            query.error = True
            await self._redis.execute_command(*command)  # type: ignore[no-untyped-call]
            query.error = False
