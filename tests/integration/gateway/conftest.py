"""Fixtures that run a complete Ruleout in the test's event loop, listening on a real socket."""

import asyncio
import json
from contextlib import AsyncExitStack, suppress
from dataclasses import dataclass
from pathlib import Path

import httpx2
import pytest

from lab.programs import find_free_ports
from ruleout.config.settings import Settings
from ruleout.model.alert_group import GROUPS_COLLECTION, AlertGroup
from ruleout_cli.bootstrap.container import Container, ProcessConfig
from ruleout_cli.bootstrap.lifecycle import run_roles
from ruleout_cli.bootstrap.roles import ROLE_NAMES
from ruleout_cli.commands.investigate import DEMO_DIRECTORY

TOKEN = "the-admins-token"
TIMEOUT_SECONDS = 120


@dataclass
class GatewayDriver:
    http: httpx2.AsyncClient
    ruleout: Container
    url: str
    token = TOKEN

    @staticmethod
    def read_sample(name):
        return (Path(__file__).parent / "webhooks" / f"{name}.json").read_bytes()

    async def deliver_sample(self, name, **options):
        return await self.http.post(f"/v1/webhooks/{name.split('-')[0]}", content=self.read_sample(name), **options)

    async def send_webhook(self, source, body):
        response = await self.http.post(f"/v1/webhooks/{source}", content=json.dumps(body))
        assert response.status_code == 202, response.text

    async def get_json(self, path, **options):
        return (await self.http.get(path, **options)).raise_for_status().json()

    async def list_investigations(self):
        """Return all investigations, oldest first."""
        rows = (await self.get_json("/v1/investigations", params={"limit": 500}))["items"]
        return [await self.get_json(f"/v1/investigations/{row['id']}") for row in reversed(rows)]

    async def wait_for_result(self, investigation):
        await asyncio.wait_for(self.ruleout.event_watcher.wait_for_result(investigation), TIMEOUT_SECONDS)
        return await self.get_json(f"/v1/investigations/{investigation}")

    async def wait_until_settled(self):
        """Wait until no analysis, re-analysis or merge is pending, and return the listed investigations."""
        async with asyncio.timeout(TIMEOUT_SECONDS):
            while True:
                records = await self.ruleout.records.find(GROUPS_COLLECTION, 1000)
                groups = [AlertGroup.model_validate_json(record.body) for record in records]
                if not any(
                    group.needs_regrouping or group.is_awaiting_reanalysis or (group.is_opened and not group.verdict)
                    for group in groups
                ):
                    return await self.list_investigations()
                await asyncio.sleep(0.1)

    async def upload_demo(self, **fields):
        files = [("files", (file.name, file.read_bytes())) for file in DEMO_DIRECTORY.iterdir() if file.is_file()]
        return (await self.http.post("/v1/uploads", files=files, data=fields)).raise_for_status().json()["id"]

    async def create_auth_headers(self, role, *services):
        """Create a token for `role` and `services`, and return its Authorization header."""
        request = {"name": "-".join((role, *services, "1")), "role": role, "services": services}
        issued = (await self.http.post("/v1/tokens", json=request)).raise_for_status().json()
        return {"Authorization": f"Bearer {issued['token']}"}


@pytest.fixture
async def start_gateway(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    async with AsyncExitStack() as stack:

        async def start_gateway(*, roles=ROLE_NAMES, verify=None, grpc=False, api=None, **settings):
            port, api = find_free_ports(1)[0], {"grpc_port": find_free_ports(1)[0] if grpc else 0, **(api or {})}
            settings = Settings(**{"data": tmp_path / "data", "api_token": TOKEN, "api": api, **settings})
            ruleout = await stack.enter_async_context(run_roles(settings, ProcessConfig(roles, port)))
            url = f"{'https' if verify else 'http'}://127.0.0.1:{port}"
            headers = {"Authorization": f"Bearer {TOKEN}"}
            http = httpx2.AsyncClient(
                base_url=url, headers=headers, timeout=TIMEOUT_SECONDS, verify=verify or False, trust_env=False
            )
            await stack.enter_async_context(http)
            async with asyncio.timeout(TIMEOUT_SECONDS):
                while True:
                    for task in ruleout.background_tasks:
                        if task.done():
                            task.result()
                    with suppress(httpx2.TransportError):
                        await http.get("/healthz")
                        return GatewayDriver(http, ruleout, url)
                    await asyncio.sleep(0.01)

        yield start_gateway


@pytest.fixture
async def gateway(start_gateway):
    return await start_gateway()
