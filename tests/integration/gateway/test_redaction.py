"""Plant sensitive values in every kind of input, and search everything that Ruleout stores or shows for them."""

import asyncio
import json
import os
import sys
from io import BytesIO
from pathlib import Path

import polars as pl
import pytest

from ruleout.ports.tools import ToolCall
from tests.support.fake_http_server import FakeHttpServer, open_gateway
from tests.support.incident_builder import ONSET, IncidentBuilder
from tests.support.steering import apply_action, upload_incident

PLANTED_VALUES = {
    "mail to {}": "ann.lee@example.org",
    "paid with {}": "5555555555554444",
    "payout to {}": "DE89370400440532013000",
    "applicant {}": "078-05-1120",
    "call {}": "+14155552671",
    "GET /cb?code={}": "Zk3x9QpW7mN2",
    "GITHUB_TOKEN_READONLY={}": "plum-and-pear",
    "SELECT id FROM users WHERE name = '{}'": "Okafor",
}
SENSITIVE_TEXT = " ".join(template.format(value) for template, value in PLANTED_VALUES.items())
ARROW_MAGIC = b"ARROW1"


def find_planted_values(text):
    return [value for value in PLANTED_VALUES.values() if value.removeprefix("+") in text]


def read_directory(directory):
    """Return the content of all files in `directory`, with compressed tables decoded."""
    texts = []
    for path in filter(Path.is_file, directory.rglob("*")):
        content = path.read_bytes()
        texts.append(content.decode(errors="replace"))
        if content.startswith(ARROW_MAGIC):
            texts.append(pl.read_ipc(BytesIO(content)).write_csv())
        elif path.suffix == ".parquet":
            texts.append(pl.read_parquet(path).write_csv())
    return "\n".join(texts)


def write_incident(directory):
    builder = IncidentBuilder(failures={"rates": 0.5})
    builder.add_logs("rates", f"in-table failed: {SENSITIVE_TEXT}", range(0, 300, 2))
    builder.add_series("rates", 'in_label{user="ann.lee@example.org"}', [1] * 60 + [90] * 20, "+14155552671")
    builder.spans.append((ONSET, "rates", f"in-span {SENSITIVE_TEXT}", "ab" * 16, "cd" * 8, None, 5.0, True))
    builder.changes.append((ONSET, "rates", "config", f"in-change {SENSITIVE_TEXT}"))
    builder.write(directory)
    incident = json.loads((directory / "incident.json").read_text())
    incident |= {"title": f"in-title {SENSITIVE_TEXT}", "description": f"in-description {SENSITIVE_TEXT}"}
    config_map = {
        "apiVersion": "v1",
        "kind": "ConfigMap",
        "metadata": {"name": "in-object", "annotations": {"note": SENSITIVE_TEXT}},
        "data": {"GITHUB_TOKEN_READONLY": "plum-and-pear", "ann.lee@example.org": "admin"},
    }
    files = {
        "incident.json": json.dumps(incident),
        "kubernetes.json": json.dumps({"apiVersion": "v1", "kind": "List", "items": [config_map]}),
        "cart.log": f"{ONSET.isoformat()} ERROR in-text {SENSITIVE_TEXT}\n",
        "web.log": json.dumps({"time": ONSET.isoformat(), "msg": "in-json", "detail": SENSITIVE_TEXT}) + "\n",
    }
    for name, text in files.items():
        (directory / name).write_text(text)
    return directory


async def run_command(data_directory, *arguments):
    process = await asyncio.create_subprocess_exec(
        Path(sys.executable).with_name("ruleout"),
        *arguments,
        env=os.environ | {"RULEOUT_DATA": str(data_directory)},
        stdout=asyncio.subprocess.PIPE,
    )
    output, _ = await process.communicate()
    assert process.returncode == 0
    return output.decode()


async def test_planted_values_reach_no_report_store_or_log(gateway, tmp_path, caplog):
    result = await upload_incident(gateway, write_incident(tmp_path / "incident"))
    await apply_action(gateway, result, "supply", component="rates", text=f"ERROR in-paste {SENSITIVE_TEXT}")
    labels = {"customer": "ann.lee@example.org", "GITHUB_TOKEN_READONLY": "plum-and-pear"}
    alert = {"title": f"in-alert {SENSITIVE_TEXT}", "description": SENSITIVE_TEXT, "service": "mail", "labels": labels}
    await gateway.send_webhook("generic", alert)
    await gateway.send_webhook(
        "argocd", {"trigger": "on-deployed", "app": "mail", "url": f"http://in-webhook/{SENSITIVE_TEXT}"}
    )
    investigations = await gateway.list_investigations()
    assert len(investigations) == 2

    outputs = []
    for investigation in investigations:
        outputs.append(json.dumps(await gateway.wait_for_result(investigation["id"])))
        for report_format in ("markdown", "html", "postmortem"):
            path = f"/v1/investigations/{investigation['id']}/report?format={report_format}"
            outputs.append((await gateway.http.get(path)).raise_for_status().text)
    outputs.append(await run_command(tmp_path / "data", "show", result["id"], "--format", "text"))
    await run_command(tmp_path / "data", "export", result["id"], str(tmp_path / "export"))
    stored_text, exported_text = read_directory(tmp_path / "data"), read_directory(tmp_path / "export")

    # The text around each value shows that the search covers its input.
    inputs = "table text json span change title description object paste alert webhook"
    assert [name for name in inputs.split() if f"in-{name}" not in stored_text] == []
    assert 'in_label{user=""[redacted:' in stored_text
    assert "in-table" in exported_text
    assert all("mail to [redacted]" in output.replace("\\", "") for output in outputs)
    for text in (*outputs, stored_text, exported_text, caplog.text):
        assert find_planted_values(text) == []


@pytest.mark.parametrize(
    "body",
    [
        {"note": SENSITIVE_TEXT},
        {"card": 5555555555554444, "customer": {"phone": "14155552671"}, "ann.lee@example.org": 1},
        {"headers": [["X-Api-Key", "plum-and-pear"]], "cookies": {"sid": "Zk3x9QpW7mN2"}},
        {"headers": {"Set-Cookie": ["sid=Zk3x9QpW7mN2"]}, "items": [{"key": "api_key", "value": "plum-and-pear"}]},
    ],
)
async def test_planted_values_are_masked_in_tool_result(tmp_path, body):
    server = FakeHttpServer({"/order": body})
    await server.start()
    source = server.build_source_config(type="http", tools={"order": {"description": "An order", "path": "/order"}})
    try:
        async with open_gateway(tmp_path, {"shop": source}) as gateway:
            result = await gateway.call(ToolCall(tool="shop.order", arguments={}, investigation="first"))
    finally:
        await server.stop()
    assert len(json.loads(result.text)) == len(body)
    assert find_planted_values(result.text + read_directory(tmp_path)) == []
