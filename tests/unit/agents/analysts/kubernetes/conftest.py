import json

import polars as pl
import pytest

from ruleout.config.settings import Settings
from ruleout_cli.bootstrap.lifecycle import run_in_process
from ruleout_cli.client.local import LocalClient


@pytest.fixture
def investigate(tmp_path, caplog):
    """Return a function that writes an incident directory and investigates it through the production wiring."""

    async def run_investigation(objects, logs, **incident):
        directory = tmp_path / f"incident-{len(list(tmp_path.iterdir()))}"
        directory.mkdir()
        (directory / "incident.json").write_text(json.dumps(incident))
        if objects:
            (directory / "kubernetes.json").write_text(
                json.dumps({"apiVersion": "v1", "kind": "List", "items": objects})
            )
        if logs:
            pl.DataFrame(logs, schema=["time", "component", "message"], orient="row").write_parquet(
                directory / "logs.parquet"
            )
        async with run_in_process(Settings(data=tmp_path / "data")) as ruleout:
            result = await LocalClient(ruleout).investigate_path(directory)
        assert "could not be analysed" not in " ".join(result.blind_spots), caplog.text
        return result

    return run_investigation


@pytest.fixture
def diagnose(investigate):
    async def diagnose_cluster(cluster, **incident):
        incident = {"namespace": "lib", "captured_at": "2026-03-02T10:00:00Z"} | incident
        return await investigate(cluster.objects, cluster.get_log_rows(), **incident)

    return diagnose_cluster
