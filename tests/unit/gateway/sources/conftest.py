import pytest

from tests.support.fake_http_server import FakeHttpServer


@pytest.fixture
async def serve():
    servers = []

    async def start_server(routes, **options):
        servers.append(await FakeHttpServer(routes).start(**options))
        return servers[-1]

    yield start_server
    for server in servers:
        await server.stop()


@pytest.fixture
def data_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("RULEOUT_DATA", str(tmp_path / "data"))
    return tmp_path / "data"
