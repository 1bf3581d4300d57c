"""Open-loop load generator: the arrival rate does not depend on the shop's latency."""

import asyncio
import random
from contextlib import suppress

import aiohttp

from lab.shop.topology import SERVICES, TRAFFIC, Endpoint, compute_baseline_rate, get_endpoints


class LoadGenerator:
    def __init__(self, session: aiohttp.ClientSession, urls: dict[str, str], rng: random.Random) -> None:
        self._session = session
        self._urls = urls
        self._rng = rng
        self._rates = dict(TRAFFIC)
        self._stopped = False

    def scale_traffic(self, service: str, factor: float) -> None:
        """Multiply the traffic of `service` by `factor`. The extra requests are external and go directly to it."""
        for endpoint in get_endpoints(service):
            self._rates[endpoint] = TRAFFIC.get(endpoint, 0.0) + (factor - 1) * compute_baseline_rate(endpoint)

    def stop(self) -> None:
        self._stopped = True

    async def run(self) -> None:
        """Send Poisson arrivals until stopped, then wait for the pending responses."""
        clock = asyncio.get_running_loop().time
        next_arrival = clock()
        async with asyncio.TaskGroup() as requests:
            while not self._stopped:
                [endpoint] = self._rng.choices(list(self._rates), list(self._rates.values()))
                requests.create_task(self._send_request(endpoint))
                next_arrival += self._rng.expovariate(sum(self._rates.values()))
                await asyncio.sleep(next_arrival - clock())

    async def _send_request(self, endpoint: Endpoint) -> None:
        with suppress(aiohttp.ClientError, TimeoutError):
            async with (
                asyncio.timeout(SERVICES[endpoint.service].timeout_seconds),
                self._session.request(endpoint.method, self._urls[endpoint.service] + endpoint.path) as response,
            ):
                await response.read()
