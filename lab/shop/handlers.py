"""Request handling: a service queries its database, calls its callees, and emits telemetry for both."""

import asyncio
import logging
import random
import time
from typing import TYPE_CHECKING

import aiohttp
from aiohttp import web

from lab.shop import metrics
from lab.shop.database import ITEM_COUNT, Item, Pool, PoolTimeout, compute_unit_price, read_item
from lab.shop.defects import DefectInjector
from lab.shop.telemetry import Span, parse_traceparent, start_span
from lab.shop.topology import CALLS, SERVICES, Endpoint

if TYPE_CHECKING:
    from lab.shop.carts import CartStore

QUERY_LATENCY_SIGMA = 0.25

log = logging.getLogger("shop")


class CallFailed(Exception):
    def __init__(self, status: int, reason: str) -> None:
        super().__init__(reason)
        self.status = status


class Handlers:
    def __init__(
        self,
        session: aiohttp.ClientSession,
        peers: dict[str, str],
        defects: DefectInjector,
        rng: random.Random,
        carts: "CartStore | None",
    ) -> None:
        self.slow_request_ms = 2000
        self._session = session
        self._peers = peers
        self._defects = defects
        self._rng = rng
        self._carts = carts
        self._pool = Pool()
        for peer in peers:
            # A counter that is created by its first error would have no baseline.
            metrics.CLIENT_ERRORS.labels(peer)

    async def handle_request(self, endpoint: Endpoint, request: web.Request) -> web.Response:
        with (
            start_span(endpoint.operation, parse_traceparent(request.headers.get("traceparent"))) as server_span,
            metrics.IN_FLIGHT.track_inprogress(),
            metrics.REQUEST_DURATION.time(),
        ):
            start_time = time.perf_counter()
            response = await self._build_response(endpoint, server_span)
            elapsed_ms = (time.perf_counter() - start_time) * 1000
            server_span.error = response.status >= 500
            metrics.REQUESTS.labels(endpoint.operation, response.status).inc()
            metrics.REQUEST_ERRORS.inc(server_span.error)
            log.info("%s %d %.0fms", endpoint.operation, response.status, elapsed_ms)
            if elapsed_ms > self.slow_request_ms:
                log.warning("slow request: %s took %.0fms", endpoint.operation, elapsed_ms)
            return response

    async def _build_response(self, endpoint: Endpoint, server_span: Span) -> web.Response:
        try:
            price = compute_unit_price(await self._query_item(endpoint))
            if self._carts:
                await self._carts.execute_command(endpoint, server_span)
            await self._defects.inject_delay()
            for callee in CALLS[endpoint]:
                await self._call_endpoint(callee, server_span)
        except CallFailed as failure:
            return web.Response(status=failure.status)
        except Exception as error:
            log.exception("%s failed", endpoint.operation)
            return web.Response(status=503 if isinstance(error, PoolTimeout) else 500)
        return web.json_response({"price": f"{price:.2f}"})

    async def _query_item(self, endpoint: Endpoint) -> Item:
        connection = await self._pool.acquire()
        try:
            # SQLite responds in microseconds; the sleep simulates the round trip to a database server.
            await asyncio.sleep(
                SERVICES[endpoint.service].query_seconds * self._rng.lognormvariate(0, QUERY_LATENCY_SIGMA)
            )
            return self._defects.inject_corruption(read_item(connection, self._rng.randrange(ITEM_COUNT)))
        finally:
            if not self._defects.should_leak_connection():
                self._pool.release(connection)

    async def _call_endpoint(self, callee: Endpoint, server_span: Span) -> None:
        target = f"{callee.method} http://{callee.service}{callee.path}"
        metrics.CLIENT_REQUESTS.labels(callee.service).inc()
        with start_span(target, server_span) as client_span, metrics.CLIENT_DURATION.labels(callee.service).time():
            try:
                await self._send_request(callee, client_span)
            except CallFailed as failure:
                client_span.error = True
                metrics.CLIENT_ERRORS.labels(callee.service).inc()
                log.error("call to %s failed: %s %s", callee.service, callee.operation, failure)
                raise

    async def _send_request(self, callee: Endpoint, client_span: Span) -> None:
        timeout_seconds = SERVICES[callee.service].timeout_seconds
        url, headers = self._peers[callee.service] + callee.path, {"traceparent": client_span.traceparent}
        try:
            async with (
                asyncio.timeout(timeout_seconds),
                self._session.request(callee.method, url, headers=headers) as response,
            ):
                await response.read()
        except TimeoutError:
            raise CallFailed(504, f"timed out after {timeout_seconds * 1000:.0f}ms") from None
        except aiohttp.ClientError as error:
            raise CallFailed(502, f"lost its connection: {error}") from None
        if not response.ok:
            raise CallFailed(502, f"returned {response.status} {response.reason}")
