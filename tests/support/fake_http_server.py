"""A fake HTTP server, and helpers that query sources through the production wiring."""

import inspect
from contextlib import asynccontextmanager
from dataclasses import dataclass
from datetime import timedelta

from aiohttp import web

from ruleout.config.settings import Settings
from ruleout.model.incident import Incident, Scope
from ruleout.ports.tools import Query
from ruleout_cli.bootstrap.lifecycle import run_in_process
from ruleout_cli.client.factory import open_client
from tests.support.incident_builder import ONSET

ALERT_TIME = ONSET + timedelta(seconds=30)
LENIENT_QUERY_SETTINGS = {"patience": 120}
"""A long timeout, so that a loaded test machine is not reported as a slow source."""


@dataclass
class RecordedRequest:
    method: str
    path: str
    query: object
    headers: object
    body: object


class FakeHttpServer:
    """Serves `routes` by path and records each request.

    A route is a JSON value or a function of the request. A path that ends in `*` matches as a prefix.
    """

    def __init__(self, routes):
        self.routes, self.requests = routes, []

    async def start(self, ssl_context=None):
        app = web.Application()
        app.router.add_route("*", "/{path:.*}", self._handle_request)
        self._runner = web.AppRunner(app, shutdown_timeout=0.1, handler_cancellation=True)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0, ssl_context=ssl_context).start()
        self.url = f"http{'s' * bool(ssl_context)}://127.0.0.1:{self._runner.addresses[0][1]}"
        return self

    async def stop(self):
        await self._runner.cleanup()

    def build_source_config(self, **fields):
        return {"url": self.url, "timeout": 120, "per_second": 10_000, **fields}

    def get_requests(self, path):
        return [request for request in self.requests if request.path == path]

    async def _handle_request(self, request):
        is_json = request.content_type == "application/json" and request.can_read_body
        body = await request.json() if is_json else await request.post()
        recorded_request = RecordedRequest(
            request.method, request.raw_path.partition("?")[0], request.query, request.headers, body
        )
        self.requests.append(recorded_request)
        matching_patterns = (
            pattern
            for pattern in self.routes
            if pattern.endswith("*") and recorded_request.path.startswith(pattern[:-1])
        )
        route = self.routes.get(recorded_request.path, self.routes.get(next(matching_patterns, None)))
        if route is None:
            return web.Response(status=404, text="404 page not found")
        response = route(recorded_request) if callable(route) else route
        response = await response if inspect.isawaitable(response) else response
        return response if isinstance(response, web.StreamResponse) else web.json_response(response)


def make_error_route(status, text="", **headers):
    response_headers = {name.replace("_", "-"): value for name, value in headers.items()}
    return lambda _: web.Response(status=status, text=text, headers=response_headers)


def build_settings(data_directory, sources, **query_settings):
    return Settings(data=data_directory, sources=sources, looking=LENIENT_QUERY_SETTINGS | query_settings)


@asynccontextmanager
async def open_gateway(data_directory, sources, **query_settings):
    async with run_in_process(build_settings(data_directory, sources, **query_settings)) as ruleout:
        yield ruleout.gateway


def build_query(kind, incident=None, **query_fields):
    fields = {"service": "web", "started_at": ALERT_TIME, **(incident or {})}
    return Query(scope=Scope(incident=Incident(**fields)), kind=kind, **{"investigation": "first", **query_fields})


async def fetch_data(data_directory, sources, kind, incident=None, **query_fields):
    async with open_gateway(data_directory, sources) as gateway:
        return await gateway.fetch(build_query(kind, incident, investigation="", **query_fields))


async def run_live_investigation(data_directory, sources, query_settings=None, **incident):
    fields = {"service": "web", "started_at": ALERT_TIME, **incident}
    settings = build_settings(data_directory, sources, **(query_settings or {}))
    async with open_client(settings, with_workers=True) as client:
        result = await client.investigate_live(Incident(**fields))
    assert result.status == "concluded", result.error
    assert not [
        blind_spot
        for blind_spot in result.blind_spots
        if "could not be analysed" in blind_spot or "not understood" in blind_spot
    ]
    return result
