from uuid import uuid4

import pytest

from lab import deployment
from ruleout.config.settings import RetrySettings, Settings
from ruleout_cli.bootstrap.storage import open_storage


@pytest.fixture(scope="session")
def mongo_port(tmp_path_factory):
    server = deployment.create_mongo_server(tmp_path_factory.mktemp("mongo"))
    with deployment.run_processes(server):
        yield server.port


@pytest.fixture(params=["sqlite", "mongodb"])
async def storage(request, tmp_path):
    url = None
    if request.param == "mongodb":
        url = f"mongodb://127.0.0.1:{request.getfixturevalue('mongo_port')}/{uuid4().hex}"
    async with open_storage(Settings(data=tmp_path, mongo_url=url)) as storage:
        yield storage


@pytest.fixture(params=["local", "jetstream"])
def bus_settings(request, tmp_path):
    common_settings = {"data": tmp_path, "retries": RetrySettings(attempts=3, first_delay=0.01)}
    if request.param == "local":
        yield Settings(**common_settings)
        return
    server = deployment.create_nats_server(tmp_path)
    with deployment.run_processes(server):
        yield Settings(**common_settings, nats_url=f"nats://127.0.0.1:{server.port}")
