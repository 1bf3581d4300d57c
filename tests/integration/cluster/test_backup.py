"""Backup and restore between SQLite and a real MongoDB, verified through the storage ports."""

import asyncio
import io
import random
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from itertools import count, product
from uuid import uuid4

import httpx2
import pytest

from ruleout.adapters.mongo import bulk_transfer, connection
from ruleout.clock import get_utc_now
from ruleout.config.settings import Settings
from ruleout.errors import InputError, UnavailableError
from ruleout.messages import Cancel, DeadlinePassed, Finished, Stage
from ruleout.model.incident import Incident
from ruleout.model.verdict import Result, Status
from ruleout.ports.bulk_transfer import DuplicateItemError, StoredBlob, StoredRecord, StoreNotEmptyError
from ruleout.ports.document_store import Record
from ruleout.ports.event_store import Commit, InvestigationFilter, Lease, LogEntry, OutboxMessage, Timer
from ruleout_cli.backup.reader import BackupReader
from ruleout_cli.backup.writer import write_backup
from ruleout_cli.bootstrap.container import ProcessConfig
from ruleout_cli.bootstrap.lifecycle import run_in_process, run_roles
from ruleout_cli.bootstrap.storage import open_bulk_transfer, open_storage
from ruleout_cli.client.local import LocalClient
from ruleout_gateway.notifications.http_notifier import HttpNotifier
from tests.support.backups import make_cli_runner, read_store_items
from tests.support.incident_builder import IncidentBuilder

STORE_KINDS = ("sqlite", "mongodb")
START = datetime(2026, 3, 1, tzinfo=UTC)
LATER = START + timedelta(days=10_000)
ALPHABET = "aZ09 .-_%$/\\\"'\n\té漢🙂"
RECORD = StoredRecord("tokens", "ci", 3, 1.5, None, ["digest"], "{}")


@pytest.fixture
def create_store(request, tmp_path, monkeypatch):
    """Return a function that creates the settings of a new, empty store."""
    monkeypatch.chdir(tmp_path)

    def create_store(kind):
        name = uuid4().hex
        url = f"mongodb://127.0.0.1:{request.getfixturevalue('mongo_port')}/{name}" if kind == "mongodb" else None
        return Settings(data=tmp_path / name, mongo_url=url)

    return create_store


@pytest.fixture
def ruleout(monkeypatch, capsys):
    return make_cli_runner(monkeypatch, capsys)


async def create_backup(settings, now=START):
    file = io.BytesIO()
    async with open_bulk_transfer(settings) as transfer:
        await write_backup(transfer.export_items(), file, now)
    return file.getvalue()


async def import_items(settings, items):
    async with open_bulk_transfer(settings) as transfer:
        await transfer.import_items(items)


def parse_backup(data):
    return BackupReader(io.BytesIO(data), "the backup").iter_items()


async def write_random_data(settings, rng):
    """Write random valid data through the ports. Return the collections, tags and blob names."""

    def generate_text(min_length=0):
        return "".join(rng.choices(ALPHABET, k=rng.randint(min_length, 12)))

    def generate_time():
        return START + timedelta(microseconds=rng.randrange(10**13))

    collections, tags = [generate_text(1) for _ in range(3)], [generate_text() for _ in range(4)]
    blobs = [f"b{n}{generate_text().replace('..', '')}" for n in range(rng.randint(0, 8))]
    async with open_storage(settings) as storage:
        for n in range(rng.randint(0, 12)):
            name, created = f"{n}:{generate_text()}", generate_time()
            for version in range(1, rng.randint(2, 5)):
                status, incident = rng.choice(list(Status)), Incident(service=generate_text() or None)
                result = Result(id=name, title=generate_text(), status=status, created_at=created, incident=incident)
                event = Cancel(investigation=name)
                outbox_messages = [OutboxMessage(f"{name}.{version}.{k}", event) for k in range(rng.randint(0, 2))]
                timer = Timer(generate_time(), DeadlinePassed(investigation=name, stage=rng.choice(list(Stage))))
                stored_result = result if version == 1 else rng.choice([result, None])
                lease = Lease("gone", generate_time())
                await storage.store.append(
                    Commit(
                        LogEntry(version, generate_time(), event),
                        outbox_messages,
                        lease,
                        rng.choice([timer, None]),
                        stored_result,
                    )
                )
                for outbox_message in outbox_messages[: rng.randint(0, 2)]:
                    await storage.store.mark_sent(outbox_message)
        for n in range(rng.randint(0, 25)):
            collection, key = rng.choice(collections), f"{n}:{generate_text()}"
            for version in range(1, rng.randint(2, 3)):
                record_tags, expires = (
                    tuple(rng.choices(tags, k=rng.randint(0, 3))),
                    rng.choice([generate_time(), None]),
                )
                await storage.records.put(
                    collection, Record(key, version, generate_time(), generate_text(), record_tags, expires)
                )
        for name in blobs * 2:
            size = rng.choice([0, 1, 300, connection.CHUNK_BYTES, 600_000])
            await storage.blobs.put(name, rng.choice([rng.randbytes, bytes])(size))
    return collections, tags, blobs


async def read_snapshot(settings, collections, tags, blobs):
    async with open_storage(settings) as storage:
        store, results = storage.store, await storage.store.list_results(100)
        filters = [InvestigationFilter(), InvestigationFilter(text="É"), *map(InvestigationFilter, Status)]
        filters += [InvestigationFilter(services=[result.incident.service or ""]) for result in results]
        times = [START + timedelta(days=days) for days in range(0, 120, 10)]
        return {
            "results": results,
            "rows": [await store.list_summaries(criteria, 100) for criteria in filters],
            "logs": [await store.list_entries(result.id) for result in results],
            "timers": [set(await store.list_expired_deadlines(time)) for time in times],
            "letters": set(await store.claim_outbox_messages(Lease("reader", START), LATER)),
            "records": [
                await storage.records.find(name, 100, tag=tag) for name in collections for tag in (None, *tags)
            ],
            "blobs": [await storage.blobs.get(name) for name in blobs],
        }


@pytest.mark.parametrize(("seed", "store_kinds"), list(enumerate(list(product(STORE_KINDS, STORE_KINDS)) * 3)))
async def test_backup_round_trip_preserves_random_data(create_store, monkeypatch, seed, store_kinds):
    for name in ("INVESTIGATION_PAGE_SIZE", "RECORD_PAGE_SIZE", "FILE_PAGE_SIZE"):
        monkeypatch.setattr(bulk_transfer, name, 3)
    monkeypatch.setattr("ruleout.ports.bulk_transfer.MAX_BATCH_ITEM_COUNT", 7)
    source, target = map(create_store, store_kinds)
    names = await write_random_data(source, random.Random(seed))
    await import_items(target, parse_backup(await create_backup(source)))
    assert await read_snapshot(target, *names) == await read_snapshot(source, *names)


@pytest.mark.parametrize("kind", STORE_KINDS)
async def test_restore_preserves_blob_timestamps_and_record_versions(create_store, kind):
    first, second = create_store(kind), create_store(kind)
    await import_items(
        first, [RECORD, StoredBlob("old", START.timestamp(), b"1"), StoredBlob("new", LATER.timestamp(), b"2")]
    )
    await import_items(second, parse_backup(await create_backup(first)))
    async with open_storage(second) as storage:
        assert await storage.blobs.delete_older_than(START) == 0
        assert await storage.blobs.delete_older_than(START + timedelta(seconds=1)) == 1
        assert [await storage.blobs.get(name) for name in ("old", "new")] == [None, b"2"]
        await storage.records.put("tokens", Record("ci", 4, START, "{}"))
        assert await storage.records.find("tokens", 1, tag="digest") == []


@pytest.mark.parametrize("kind", STORE_KINDS)
async def test_backup_reads_consistent_investigations_during_writes(create_store, kind, monkeypatch):
    monkeypatch.setattr(bulk_transfer, "INVESTIGATION_PAGE_SIZE", 2)
    settings, versions = create_store(kind), count(1)
    async with open_storage(settings) as storage, open_bulk_transfer(settings) as transfer:

        async def append_version():
            version = next(versions)
            for name in "abcdef":
                event, entry = Cancel(investigation=name), f"{name}.{version}"
                result = Result(id=name, title=str(version), status=Status.RUNNING, created_at=START)
                timer = Timer(START, DeadlinePassed(investigation=name, stage=Stage.OBSERVE, round=version))
                outbox_messages, lease = [OutboxMessage(entry, event)], Lease("server", LATER)
                await storage.store.append(
                    Commit(LogEntry(version, START, event), outbox_messages, lease, timer, result)
                )

        async def write_forever():
            while True:
                await append_version()
                await asyncio.sleep(0)

        await append_version()
        writer_task, investigations = asyncio.create_task(write_forever()), []
        async for investigation in transfer.export_items():
            investigations.append(investigation)
            await asyncio.sleep(0.01)
        writer_task.cancel()
    assert next(versions) > 2
    assert [investigation.id for investigation in investigations] == list("abcdef")
    for stored in investigations:
        stage = DeadlinePassed.model_validate_json(stored.timer.body)
        assert len(stored.entries) == int(stored.parsed_result.title) == len(stored.letters) == stage.round


@pytest.mark.parametrize("kind", STORE_KINDS)
async def test_restore_rolls_back_on_failure_and_rejects_nonempty_store(create_store, kind, monkeypatch):
    monkeypatch.setattr("ruleout.ports.bulk_transfer.MAX_BATCH_ITEM_COUNT", 1)
    settings, blob = create_store(kind), StoredBlob("b", 1.0, b"x")
    await import_items(source := create_store("sqlite"), [RECORD, blob])
    backup = await create_backup(source)
    with pytest.raises(InputError, match="truncated"):
        await import_items(settings, parse_backup(backup[:-4]))
    for duplicate in (RECORD, blob):
        with pytest.raises(DuplicateItemError):
            await import_items(settings, [duplicate, duplicate])
    assert list(parse_backup(await create_backup(settings))) == []
    await import_items(settings, parse_backup(backup))
    with pytest.raises(StoreNotEmptyError):
        await import_items(settings, [StoredBlob("c", 1.0, b"y")])
    assert list(parse_backup(await create_backup(settings))) == [RECORD, blob]


@pytest.mark.parametrize("kind", STORE_KINDS)
async def test_restore_aborts_and_preserves_concurrent_write(create_store, kind):
    settings = create_store(kind)

    async def write_record():
        async with open_storage(settings) as storage:
            assert await storage.records.get("tokens", "ci") is None
            await storage.records.put("audit", Record("new", 1, START, "{}"))

    def iter_items():
        yield RECORD
        with ThreadPoolExecutor(1) as executor:
            executor.submit(asyncio.run, write_record()).result()

    with pytest.raises(StoreNotEmptyError):
        await import_items(settings, iter_items())
    assert [item.key for item in parse_backup(await create_backup(settings))] == ["new"]


@pytest.mark.parametrize("kind", STORE_KINDS)
async def test_restore_succeeds_once_when_run_concurrently(create_store, kind):
    settings, outcomes = create_store(kind), []

    def iter_items():
        yield RECORD
        with ThreadPoolExecutor(1) as executor:
            outcomes.append(
                executor.submit(asyncio.run, import_items(settings, [StoredBlob("b", 1.0, b"x")])).exception()
            )

    outcomes += await asyncio.gather(import_items(settings, iter_items()), return_exceptions=True)
    assert sorted(isinstance(outcome, UnavailableError | StoreNotEmptyError) for outcome in outcomes) == [False, True]
    assert None in outcomes
    assert len(list(parse_backup(await create_backup(settings)))) == 1


async def test_mongodb_restore_completes_on_next_open_after_crash(create_store, monkeypatch):
    async def simulate_crash(database):
        owner = (await database.meta.find_one({"_id": connection.RESTORE_MARKER_ID}))["owner"]
        await database[f"{connection.STAGING_PREFIX}{owner}.blobs.chunks"].rename("blobs.chunks", dropTarget=True)

    monkeypatch.setattr(bulk_transfer, "finish_restore", simulate_crash)
    settings, items = create_store("mongodb"), [RECORD, StoredBlob("b", 1.0, b"x")]
    await import_items(settings, items)
    assert list(parse_backup(await create_backup(settings))) == items
    async with connection.open_database(settings.mongo_url.get_secret_value()) as database:
        assert set(await database.list_collection_names()) == {"meta", *connection.COLLECTIONS}


@pytest.mark.parametrize("finisher_count", [1, 3])
async def test_mongodb_restore_merges_writes_made_during_finalization(create_store, monkeypatch, finisher_count):
    source, target = create_store("sqlite"), create_store("mongodb")
    names = await write_random_data(source, random.Random(3))
    other_records = [StoredRecord("audit", str(n), 1, 1.5, None, [], "{}") for n in range(2000)]
    late_records = {key: Record(key, 1, START, '{"late":true}') for key in ("7", "new")}
    async with open_storage(target) as server:

        async def write_first(database):
            for record in late_records.values():
                await server.records.put("audit", record)
            await asyncio.gather(*(connection.finish_restore(database) for _ in range(finisher_count)))

        monkeypatch.setattr(bulk_transfer, "finish_restore", write_first)
        await import_items(target, [*parse_backup(await create_backup(source)), *other_records])
        assert {key: await server.records.get("audit", key) for key in late_records} == late_records
        assert len(await server.records.find("audit", 3000)) == len(other_records) + 1
    assert await read_snapshot(target, *names) == await read_snapshot(source, *names)
    async with connection.open_database(target.mongo_url.get_secret_value()) as database:
        assert set(await database.list_collection_names()) == {"meta", *connection.COLLECTIONS}


async def test_mongodb_restore_keeps_staged_data_when_finalization_fails(create_store, monkeypatch):
    monkeypatch.setattr(connection, "_RETRY_DELAYS_SECONDS", (0, 0))
    settings, blob = create_store("mongodb"), StoredBlob("b", 1.0, b"x")
    async with connection.open_database(settings.mongo_url.get_secret_value()) as database:
        await database["blobs.chunks"].create_index("n", unique=True)
        await database["blobs.chunks"].insert_one({"n": 0})
        with pytest.raises(UnavailableError, match=r"cannot promote collection blobs\.chunks"):
            await import_items(settings, [RECORD, blob])
        await database["blobs.chunks"].drop_index("n_1")
    assert list(parse_backup(await create_backup(settings))) == [RECORD, blob]


async def create_stalled_investigation(settings, directory):
    """Store and return a concluded investigation.

    Also store one of the same incident whose tasks were sent and lost.
    """
    async with run_in_process(settings) as ruleout:
        concluded = await LocalClient(ruleout).investigate_path(directory)
        open_event = (await ruleout.store.list_entries(concluded.id))[0].event
    async with run_roles(settings, ProcessConfig(["orchestrator"]), clock=lambda: START) as ruleout:
        await ruleout.bus.publish(open_event.model_copy(update={"investigation": "stalled"}))
        for outbox_message in await ruleout.store.claim_outbox_messages(Lease("bus", LATER), LATER):
            await ruleout.store.mark_sent(outbox_message)
    return concluded


async def resume_investigation(settings):
    """Publish the outbox and return the result. Assert after each message that no deadline is overdue."""
    async with run_in_process(settings) as ruleout:
        for outbox_message in await ruleout.store.claim_outbox_messages(Lease("server", LATER), get_utc_now()):
            await ruleout.bus.publish(outbox_message.message)
            assert await ruleout.store.list_expired_deadlines(get_utc_now()) == []
        return await asyncio.wait_for(ruleout.event_watcher.wait_for_result("stalled"), 60)


@pytest.mark.parametrize("store_kinds", list(product(STORE_KINDS, STORE_KINDS)))
def test_running_investigation_reaches_same_verdict_after_restore(create_store, ruleout, tmp_path, store_kinds):
    source, target = map(create_store, store_kinds)
    concluded = asyncio.run(
        create_stalled_investigation(source, IncidentBuilder(delays={"index": 300}).write(tmp_path / "incident"))
    )
    assert [item.letters for item in read_store_items(source) if getattr(item, "id", "") == "stalled"] == [[]]
    assert ruleout(source, "backup", "file")[0] == ruleout(target, "restore", "file")[0] == 0
    outputs = [ruleout(settings, "show", concluded.id, "--format", "json") for settings in (source, target)]
    assert outputs[0] == outputs[1] == (0, concluded.model_dump_json(ensure_ascii=True) + "\n", "")
    resumed = asyncio.run(resume_investigation(target))
    assert concluded.root_cause
    assert (resumed.root_cause, resumed.blind_spots) == (concluded.root_cause, concluded.blind_spots)


@pytest.mark.parametrize(
    ("age_hours", "options", "expected_count"), [(0, [], 2), (2, [], 0), (2, ["--notify"], 2), (0, ["--no-notify"], 0)]
)
def test_restore_sends_pending_notifications_by_backup_age_and_option(
    create_store, ruleout, tmp_path, age_hours, options, expected_count
):
    source, target, requests = create_store("sqlite"), create_store("sqlite"), []
    receivers = Settings(notify={"webhooks": {"ops": {"url": "https://receiver.test", "secret": "a2V5"}}})

    async def process_notifications(settings, *, send):
        async with open_storage(settings) as storage:
            transport = httpx2.MockTransport(lambda request: requests.append(request) or httpx2.Response(200))
            notifier = HttpNotifier(storage.store, storage.records, get_utc_now, receivers, transport)
            for outbox_message in await storage.store.claim_outbox_messages(Lease("server", LATER), LATER):
                await notifier.handle_message(outbox_message.message)
                await storage.store.mark_sent(outbox_message)
            if send:
                await notifier.delivery_loop.send_due_batch()

    async def conclude_investigation(name):
        result = Result(id=name, title="Slow", status=Status.CONCLUDED, created_at=START)
        entry, outbox_message = (
            LogEntry(1, START, Cancel(investigation=name)),
            Finished(investigation=name, result=result),
        )
        async with open_storage(source) as storage:
            await storage.store.append(
                Commit(entry, [OutboxMessage(name, outbox_message)], Lease("a", START), None, result)
            )

    async def create_source_backup():
        for name, send in (("told", True), ("owed", False)):
            await conclude_investigation(name)
            await process_notifications(source, send=send)
        await conclude_investigation("in-the-outbox")
        return await create_backup(source, get_utc_now() - timedelta(hours=age_hours))

    (tmp_path / "file").write_bytes(asyncio.run(create_source_backup()))
    requests.clear()
    assert ruleout(target, "restore", "file", *options)[0] == 0
    asyncio.run(process_notifications(target, send=True))
    assert len(requests) == expected_count
