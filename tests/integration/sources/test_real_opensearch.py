import json
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from lab.programs import HOST, fetch_conda_packages, find_free_ports, run_server, send_request
from tests.support import fake_vendors
from tests.support.fake_http_server import ALERT_TIME, fetch_data

pytestmark = pytest.mark.heavy

NOW = ALERT_TIME.timestamp()


@pytest.fixture(scope="module")
def opensearch():
    prefix, (port, transport_port) = fetch_conda_packages("opensearch=3.5"), find_free_ports(2)
    home, url = prefix / "libexec/opensearch", f"http://{HOST}:{port}"
    (home / "plugins").mkdir(exist_ok=True)
    # OpenSearch cannot run as root, and other users cannot access pytest's temporary directories.
    with tempfile.TemporaryDirectory() as name:
        work_directory = Path(name)
        options = shutil.copytree(home / "config", work_directory / "config") / "jvm.options"
        options.write_text(
            options.read_text().replace("logs/", f"{work_directory}/").replace("Path=data", f"Path={work_directory}")
        )
        user = {"user": "nobody"} if os.getuid() == 0 else {}
        if user:
            subprocess.run(["chown", "-R", "nobody", work_directory], check=True)
        settings = {"discovery.type": "single-node", "network.host": HOST, "http.port": port}
        settings |= {
            "transport.port": transport_port,
            "path.data": work_directory / "data",
            "path.logs": work_directory / "logs",
        }
        settings["cluster.routing.allocation.disk.threshold_enabled"] = "false"
        env = {"JAVA_HOME": prefix / "lib/jvm", "PATH_CONF": work_directory / "config", "TMPDIR": work_directory}
        env["JAVA_OPTS"] = "-Xms512m -Xmx512m -XX:TieredStopAtLevel=1"
        with run_server(
            [home / "bin/opensearch", *(f"-E{key}={value}" for key, value in settings.items())],
            work_directory / "log",
            lambda: send_request(f"{url}/_cluster/health?wait_for_status=yellow"),
            env={"PATH": os.defpath} | {f"OPENSEARCH_{key}": str(value) for key, value in env.items()},
            **user,
        ):
            yield url


def index_documents(url, index, documents):
    lines = "".join(f'{{"create":{{}}}}\n{json.dumps(document)}\n' for document in documents)
    assert not json.loads(send_request(f"{url}/{index}/_bulk?refresh=true", lines))["errors"]
    return {"opensearch": {"url": url, "index": index, "timeout": 120}}


async def test_opensearch_finds_rare_fatal_lines_in_high_volume_logs(opensearch, data_directory):
    lines = [(NOW - 3000 + n / 2, "web", "INFO", f"served {n}") for n in range(6500)]
    lines += [(NOW - 1500 + n, "web", "FATAL", "the ledger is gone") for n in range(3)]
    lines += [(NOW, "web-admin", "FATAL", "another service's ledger")]
    documents = (
        {
            "@timestamp": fake_vendors.format_iso_time(time),
            "service": {"name": name},
            "log.level": level,
            "message": text,
        }
        for time, name, level, text in lines
    )
    result = await fetch_data(data_directory, index_documents(opensearch, "logs-ecs", documents), "logs")
    assert result.table.filter(level="fatal")["message"].to_list() == ["the ledger is gone"] * 3
    assert (result.ending, set(result.table["component"])) == ("partial", {"web"})
    assert result.table["time"].min().timestamp() < NOW - 1800


async def test_opensearch_discovers_fluent_bit_fields_and_cites_valid_query(opensearch, data_directory):
    documents = (
        {
            "@timestamp": fake_vendors.format_iso_time(NOW),
            "log": f"in {namespace}",
            "kubernetes": {"container_name": "web", "namespace_name": namespace},
        }
        for namespace in ("shop", "shop-staging")
    )
    result = await fetch_data(
        data_directory, index_documents(opensearch, "fluent-bit", documents), "logs", {"namespace": "shop"}
    )
    assert (result.ending, result.table.select("time", "message").rows()) == ("found", [(ALERT_TIME, "in shop")])
    _, path, body = result.citations[0].query.split(" ", 2)
    assert len(json.loads(send_request(opensearch + path, body))["hits"]["hits"]) == 1


async def test_opensearch_fails_when_pattern_matches_no_index(opensearch, data_directory):
    result = await fetch_data(
        data_directory, {"opensearch": {"url": opensearch, "index": "lgos-*", "timeout": 120}}, "logs"
    )
    assert (result.ending, "set index" in result.problems[0]) == ("failed", True)
