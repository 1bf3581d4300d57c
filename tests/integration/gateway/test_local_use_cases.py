"""Use cases that only commands can reach: their audit entries and their permissions."""

import json
from contextlib import nullcontext

import pytest

from ruleout.adapters.memory.bus import DEAD_LETTERS_COLLECTION, DEAD_TAG
from ruleout.config.settings import Settings
from ruleout.errors import InputError
from ruleout.model.role import Role
from ruleout.ports.document_store import Record
from ruleout_cli.bootstrap.lifecycle import run_in_process
from ruleout_cli.client.local import LocalClient
from ruleout_gateway.application.dead_letters import DeadLetterOperation
from ruleout_gateway.auth.errors import ForbiddenError
from ruleout_gateway.auth.principals import Principal
from tests.support.incident_builder import IncidentBuilder


@pytest.fixture
async def container(tmp_path):
    async with run_in_process(Settings(data=tmp_path / "data")) as container:
        yield container


@pytest.fixture
def client(container):
    return LocalClient(container)


async def list_audited_actions(client):
    return [(entry.action, entry.target) for entry in reversed(await client.list_audit_entries(10))]


async def test_document_changes_are_audited(client, tmp_path):
    knowledge, runbook = client.application.knowledge, tmp_path / "cart.md"
    runbook.write_text("# Cart\n\nRestart it.\n")

    counts = await knowledge.add_documents(
        client.principal, [runbook], lambda _: nullcontext(lambda: None), pytest.fail
    )
    removed_count = await knowledge.remove_documents(client.principal, [runbook])

    assert (counts, removed_count) == ({"indexed": 1}, 1)
    assert await list_audited_actions(client) == [("knowledge.add", "documents"), ("knowledge.remove", "documents")]


async def test_export_is_audited_and_needs_admin(client, tmp_path):
    result = await client.investigate_path(IncidentBuilder().write(tmp_path / "incident"))
    export_data = client.application.export.export_data

    await export_data(client.principal, result.id, tmp_path / "copy")
    assert (await list_audited_actions(client))[1:] == [("investigation.export", result.id)]
    assert (tmp_path / "copy" / "metrics.parquet").exists()

    with pytest.raises(ForbiddenError):
        await export_data(Principal("kim", Role.RESPONDER), result.id, tmp_path / "forbidden")
    assert not (tmp_path / "forbidden").exists()


async def test_dead_letters_are_redacted_and_changes_are_audited(client, container):
    for key in ("first", "second"):
        body = json.dumps(["scorer", "ruleout.tasks.x", "failed", "password=tr0ub4dor-and-3"])
        await container.records.put(DEAD_LETTERS_COLLECTION, Record(key, 1, container.clock(), body, (DEAD_TAG,)))

    async def apply_operation(operation, *ids):
        return [
            item async for item in client.application.dead_letters.apply_operation(client.principal, operation, ids)
        ]

    listed = await apply_operation(DeadLetterOperation.LIST)
    assert [(item.id, "tr0ub4dor" in item.body) for item in listed] == [("first", False), ("second", False)]
    with pytest.raises(InputError, match="no dead letter 'third'"):
        await apply_operation(DeadLetterOperation.DISCARD, "first", "third")
    await apply_operation(DeadLetterOperation.REPLAY, "first")
    await apply_operation(DeadLetterOperation.DISCARD)

    assert await apply_operation(DeadLetterOperation.LIST) == []
    assert await list_audited_actions(client) == [("dead_letter.replay", "first"), ("dead_letter.discard", "second")]
