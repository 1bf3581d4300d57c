import asyncio

import httpx2
import pytest

from tests.support.incident_builder import IncidentBuilder
from tests.support.markup import HtmlDocument


class PageClient:
    """An HTTP client that acts as a browser without JavaScript."""

    def __init__(self, http):
        self.http = http

    async def sign_in(self, token, **options):
        return await self.http.post("/sign-in", data={"token": token}, **options)

    async def get_page(self, path):
        return HtmlDocument((await self.http.get(path)).raise_for_status().text)

    async def submit_form(self, path, **fields):
        csrf = (await self.get_page("/investigations")).get_field_value("csrf")
        return await self.http.post(path, data={"csrf": csrf, **fields})


@pytest.fixture
async def anonymous_client(gateway):
    async with httpx2.AsyncClient(base_url=gateway.url, timeout=gateway.http.timeout, trust_env=False) as http:
        yield PageClient(http)


@pytest.fixture
async def signed_in_client(anonymous_client, gateway):
    await anonymous_client.sign_in(gateway.token)
    return anonymous_client


@pytest.fixture
def upload_incident(gateway, tmp_path):
    async def upload_incident(incident, wait=True, **fields):
        directory = (
            incident.write(tmp_path / f"town-{id(incident)}") if isinstance(incident, IncidentBuilder) else incident
        )
        files = [("files", (file.name, file.read_bytes())) for file in directory.iterdir()]
        investigation_id = (
            (await gateway.http.post("/v1/uploads", files=files, data=fields)).raise_for_status().json()["id"]
        )
        if wait:
            async with asyncio.timeout(gateway.http.timeout.read):
                await gateway.ruleout.event_watcher.wait_until(
                    investigation_id, lambda result: not result.is_in_progress
                )
        return investigation_id

    return upload_incident


@pytest.fixture
def cpu_incident():
    return IncidentBuilder(delays={"index": 300}, factors={("index", "cpu_cores"): 6})
