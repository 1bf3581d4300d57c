import asyncio
import os
from contextlib import suppress
from datetime import UTC, datetime

import httpx2
import pytest
import yaml

from lab.programs import HOST, fetch_debian_package, find_free_ports

pytestmark = pytest.mark.heavy


async def test_real_alertmanager_opens_and_resolves_one_incident(gateway, tmp_path):
    token = (await gateway.create_auth_headers("ingest"))["Authorization"].split()[1]
    webhook = {
        "url": f"{gateway.url}/v1/webhooks/alertmanager",
        "http_config": {"authorization": {"credentials": token}},
    }
    route = {"receiver": "ruleout", "group_by": ["alertname"], "group_wait": "0s", "group_interval": "1s"}
    receivers = [{"name": "ruleout", "webhook_configs": [webhook]}]
    (tmp_path / "am.yml").write_text(yaml.safe_dump({"route": route, "receivers": receivers}))
    address = f"{HOST}:{find_free_ports(1)[0]}"
    options = (
        "--config.file=am.yml",
        "--storage.path=am",
        f"--web.listen-address={address}",
        "--cluster.listen-address=",
    )
    # The template path is compiled in, so the unpacked package is mounted on /usr/share in a private namespace.
    script = 'mount --bind "$0/share" /usr/share && exec "$0/bin/prometheus-alertmanager" "$@"'
    unshare_command = (
        "unshare",
        "-rm" if os.geteuid() else "-m",
        "sh",
        "-c",
        script,
        fetch_debian_package("prometheus-alertmanager"),
    )
    process = await asyncio.create_subprocess_exec(*unshare_command, *options, cwd=tmp_path)
    started_at = datetime.now(UTC).isoformat()

    async def post_alerts_until(state, **times):
        labels = {"alertname": "Errors", "service": "ledger"}
        alerts = [{"labels": labels | {"pod": pod}, "startsAt": started_at, **times} for pod in "abc"]
        while not ((results := await gateway.list_investigations()) and results[0]["alerts"][state] == len(alerts)):
            assert process.returncode is None
            with suppress(httpx2.TransportError):
                (await http.post(f"http://{address}/api/v2/alerts", json=alerts)).raise_for_status()
            await asyncio.sleep(0.2)
        return results

    try:
        async with asyncio.timeout(180), httpx2.AsyncClient(trust_env=False) as http:
            await post_alerts_until("firing")
            (result,) = await post_alerts_until("resolved", endsAt=datetime.now(UTC).isoformat())
    finally:
        with suppress(ProcessLookupError):
            process.terminate()
        await process.wait()
    assert (result["incident"]["service"], result["alerts"]["count"], result["alerts"]["flaps"]) == ("ledger", 3, 0)
