"""Generates the sample of a storage format when the format is first released. A sample is never regenerated.

python -m tests.formats.make tests/formats/N
"""

import asyncio
import json
import sqlite3
import sys
from contextlib import closing
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

from ruleout.clock import get_utc_now
from ruleout.config.settings import Settings
from ruleout.messages import AlertReceived
from ruleout.model.alert import Alert
from ruleout.model.feedback import NewFeedback
from ruleout.model.incident import Mode
from ruleout.model.role import Role
from ruleout.ports.event_store import Lease
from ruleout_cli.backup.writer import write_backup
from ruleout_cli.bootstrap.container import ProcessConfig
from ruleout_cli.bootstrap.lifecycle import run_in_process, run_roles
from ruleout_cli.bootstrap.storage import open_bulk_transfer
from ruleout_cli.client.local import LocalClient
from ruleout_gateway.auth.principals import Principal
from ruleout_gateway.auth.tokens import NewToken
from ruleout_learning.runbooks.repository import DocumentRepository
from ruleout_orchestrator.grouping.service import AlertGrouper
from tests.support.incident_builder import ONSET, IncidentBuilder
from tests.support.steering import write_uninstrumented_incident

TOKEN = "the-token-of-the-sample"
RUNBOOK = "# index\n\n## CPU saturation\n\nWhen index is starved of CPU, add a replica and pause the rebuild.\n"
ADMIN = Principal("admin", Role.ADMIN)


async def populate_store(settings, temporary_directory):
    """Populate the store and return the investigation ids, keyed by scenario name."""
    async with run_in_process(settings) as ruleout:
        store, records = ruleout.store, ruleout.records
        builder = IncidentBuilder(delays={"index": 300}, factors={("index", "cpu_cores"): 6})
        concluded = await LocalClient(ruleout).investigate_path(builder.write(temporary_directory / "slow"))
        waiting = await LocalClient(ruleout).investigate_path(
            write_uninstrumented_incident(temporary_directory / "failing"), mode=Mode.GUIDED
        )

        alert = Alert(identity="1", name="Errors", service="ledger", severity="critical", started_at=ONSET)
        grouper = AlertGrouper(records, store, get_utc_now, settings.grouping)
        open_message, _ = await grouper.handle_message(AlertReceived(alerts=[alert]))
        await ruleout.bus.publish(open_message)
        alerted = await ruleout.event_watcher.wait_for_result(open_message.investigation)

        administration = ruleout.application.administration
        with patch("ruleout_gateway.auth.tokens.generate_secret", lambda: TOKEN):
            await administration.create_token(ADMIN, NewToken(name="dashboard", role=Role.VIEWER))
        feedback = NewFeedback(component="index", mechanism="cpu_saturation", fix="Added a replica")
        await ruleout.application.learning.submit_feedback(ADMIN, concluded.id, feedback)
        await DocumentRepository(records, get_utc_now).add(Path("/runbooks/index.md"), "runbooks/index.md", RUNBOOK)
        copied_event = (await store.list_entries(concluded.id))[0].event.model_copy(
            update={"investigation": "0123456789ab"}
        )
        for outbox_message in await store.claim_outbox_messages(Lease("bus", ONSET), get_utc_now().replace(year=9000)):
            await store.mark_sent(outbox_message)
    async with run_roles(settings, ProcessConfig(["orchestrator"])) as ruleout:
        with patch(
            "ruleout_orchestrator.runtime.outbox_relay.OutboxRelay.send_messages"
        ):  # simulates a crash before the tasks are sent
            await ruleout.bus.publish(copied_event)
        await ruleout.store.claim_outbox_messages(Lease("gone", ONSET), get_utc_now().replace(year=9000))
    return {
        "concluded": concluded.id,
        "waiting": waiting.id,
        "alerted": alerted.id,
        "running": copied_event.investigation,
    }


async def generate_sample(directory):
    directory.mkdir()
    settings = Settings(data=directory / "data")
    with TemporaryDirectory() as temporary_directory:
        ids = await populate_store(settings, Path(temporary_directory))
    (settings.data / "running").rmdir()
    async with open_bulk_transfer(settings) as transfer:
        with (directory / "backup.gz").open("wb") as file:
            await write_backup(transfer.export_items(), file, get_utc_now())
        items = [item async for item in transfer.export_items()]
    items_by_id = {item.id: item for item in items if hasattr(item, "entries")}
    expected = {
        "token": TOKEN,
        "records": sorted(f"{item.collection}/{item.key}" for item in items if hasattr(item, "collection")),
        "investigations": {
            name: {
                "entries": len(items_by_id[investigation].entries),
                "result": json.loads(items_by_id[investigation].result),
            }
            for name, investigation in ids.items()
        },
    }
    (directory / "expected.json").write_text(json.dumps(expected, ensure_ascii=False) + "\n", "utf-8")
    with closing(sqlite3.connect(settings.data / "ruleout.db")) as database:
        database.execute("VACUUM")


if __name__ == "__main__":
    asyncio.run(generate_sample(Path(sys.argv[1])))
