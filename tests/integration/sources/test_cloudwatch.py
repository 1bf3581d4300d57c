from datetime import UTC, datetime

import botocore.session
import pytest
from moto.server import ThreadedMotoServer

from tests.support.fake_http_server import fetch_data

NOW = datetime.now(UTC).replace(microsecond=0)


@pytest.fixture
def cloudwatch(monkeypatch, tmp_path):
    dummy_variables = {"ACCESS_KEY_ID": "none", "SECRET_ACCESS_KEY": "none", "EC2_METADATA_DISABLED": "true"}
    for name, value in (
        dummy_variables | dict.fromkeys(("CONFIG_FILE", "SHARED_CREDENTIALS_FILE"), tmp_path / "no")
    ).items():
        monkeypatch.setenv(f"AWS_{name}", str(value))
    monkeypatch.delenv("AWS_PROFILE", raising=False)
    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    url = f"http://127.0.0.1:{server.get_host_and_port()[1]}"
    client = botocore.session.Session().create_client("logs", "eu-west-1", endpoint_url=url)
    client.create_log_group(logGroupName="/ecs/web")
    client.create_log_stream(logGroupName="/ecs/web", logStreamName="task")
    lines = {-5000: "too early", -60: "INFO ready", -5: "ERROR no ledger for password=hunter2"}
    events = [{"timestamp": int(NOW.timestamp() + offset) * 1000, "message": text} for offset, text in lines.items()]
    client.put_log_events(logGroupName="/ecs/web", logStreamName="task", logEvents=events)
    yield {"cloudwatch": {"url": url, "region": "eu-west-1", "group": "/ecs/{service}", "timeout": 120}}
    server.stop()


async def test_cloudwatch_reads_log_group_and_reports_missing_group(cloudwatch, data_directory):
    result = await fetch_data(data_directory, cloudwatch, "logs", {"started_at": NOW}, components=["web", "cart"])
    assert result.table.select("level", "message").rows() == [
        ("info", "INFO ready"),
        ("error", "ERROR no ledger for password=[redacted]"),
    ]
    assert (result.ending, "logs of cart: ResourceNotFoundException" in result.problems[0]) == ("partial", True)
    assert "log-group/$252Fecs$252Fweb/log-events$3Fstart$3D" in result.citations[0].link
