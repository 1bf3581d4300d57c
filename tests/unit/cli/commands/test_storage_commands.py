import asyncio
import json
import re
import socket

import pytest

from ruleout.config.settings import Settings
from ruleout_cli.bootstrap.storage import open_storage
from tests.support.backups import make_cli_runner, read_store_items


@pytest.fixture
def run_cli(monkeypatch, capsys, tmp_path):
    monkeypatch.chdir(tmp_path)
    return make_cli_runner(monkeypatch, capsys)


@pytest.fixture
def settings(tmp_path):
    async def write_blobs(settings):
        async with open_storage(settings) as storage:
            await storage.blobs.put("first.logs", bytes(7 * 2**20))
            await storage.blobs.put("first.0123456789ab.features.shared", bytes(2048))
        return settings

    return asyncio.run(write_blobs(Settings(data=tmp_path / "data")))


def test_doctor_shows_size_and_growth_without_sources(run_cli, settings):
    _, output, error = run_cli(settings, "doctor")
    assert re.search(r"data +7\.0 MiB  kept until retention\.data_days is set", output)
    assert re.search(r"caches +2\.0 KiB  kept for 24 hours\n  growth +1\.0 MiB  a day", output)
    assert "no source is configured" in error


def test_doctor_json_includes_storage(run_cli, settings, tmp_path):
    with socket.socket() as refusing_socket:
        refusing_socket.bind(("127.0.0.1", 0))
        source = {"url": f"http://127.0.0.1:{refusing_socket.getsockname()[1]}", "retries": 0}
        (tmp_path / "ruleout.yaml").write_text(json.dumps({"sources": {"loki": source}}))
        storage = json.loads(run_cli(settings, "doctor", "--json")[1])["storage"]
    assert (storage["data_bytes"], storage["growth_bytes_per_day"]) == (7 * 2**20, 2**20)


def test_backup_omits_caches(run_cli, settings, tmp_path):
    target = Settings(data=tmp_path / "target")
    assert run_cli(settings, "backup", "backup.gz")[0] == run_cli(target, "restore", "backup.gz")[0] == 0
    assert [blob.name for blob in read_store_items(target)] == ["first.logs"]
