"""Measure the time and peak memory of `ruleout backup` and `ruleout restore` on both stores.

python -m benchmarks.backup [INVESTIGATIONS...]

Each investigation is a copy of the demo's, with ten audit entries. One in ten includes its tables.
"""

import asyncio
import os
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping
from pathlib import Path
from tempfile import TemporaryDirectory

import msgspec

from lab import deployment
from lab.programs import HOST
from ruleout.clock import get_utc_now
from ruleout.config.settings import Settings
from ruleout.ports.bulk_transfer import StoredBlob, StoredInvestigation, StoredItem, StoredRecord
from ruleout_cli.bootstrap.storage import open_bulk_transfer
from ruleout_gateway.auth.audit import AUDIT_COLLECTION, AuditEntry

RECORDS_PER_INVESTIGATION = 10
TABLES_INTERVAL = 10


def measure_command(environment: Mapping[str, object], *arguments: object) -> str:
    inherited_environment = {name: value for name, value in os.environ.items() if not name.startswith("RULEOUT_")}
    start_time = time.perf_counter()
    child = subprocess.Popen(
        [Path(sys.executable).with_name("ruleout"), *map(str, arguments)],
        env=inherited_environment | {name: str(value) for name, value in environment.items()},
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    )
    _, status, usage = os.wait4(child.pid, 0)
    if status:
        raise RuntimeError(f"ruleout {arguments[0]} failed")
    seconds, cpu_seconds = time.perf_counter() - start_time, usage.ru_utime + usage.ru_stime
    return f"{seconds:6.1f} s, {cpu_seconds:6.1f} s of CPU, {usage.ru_maxrss / 1024:4.0f} MiB"


def generate_copies(demo_items: list[StoredItem], count: int) -> Iterator[StoredItem]:
    (original,) = (item for item in demo_items if isinstance(item, StoredInvestigation))
    encoded_original, now = msgspec.json.encode(original), get_utc_now()
    for index in range(count):
        name = f"{index * 0x9E3779B97F4B % 2**48:012x}"  # Non-sequential, like real ids.
        yield msgspec.json.decode(
            encoded_original.replace(original.id.encode(), name.encode()), type=StoredInvestigation
        )
        entry = AuditEntry(at=now, actor="admin", origin=HOST, action="create", target=name).model_dump_json()
        for record_index in range(RECORDS_PER_INVESTIGATION):
            yield StoredRecord(AUDIT_COLLECTION, f"{name}{record_index}", 1, now.timestamp(), None, ["admin"], entry)
        if index % TABLES_INTERVAL == 0:
            for blob in (item for item in demo_items if isinstance(item, StoredBlob)):
                yield StoredBlob(blob.name.replace(original.id, name), blob.at, blob.content)


async def populate_store(demo_directory: Path, directory: Path, count: int) -> None:
    async with open_bulk_transfer(Settings(data=demo_directory, mongo_url=None)) as transfer:
        items = [item async for item in transfer.export_items()]
    async with open_bulk_transfer(Settings(data=directory, mongo_url=None)) as transfer:
        await transfer.import_items(generate_copies(items, count))


def measure_backup_and_restore(directory: Path, count: int) -> None:
    measure_command({"RULEOUT_DATA": directory / "demo"}, "demo")
    asyncio.run(populate_store(directory / "demo", directory / "source", count))
    stored_bytes = sum(path.stat().st_size for path in (directory / "source").rglob("*"))
    file, server = directory / "backup.gz", deployment.create_mongo_server(directory)
    print(f"{count:,} investigations, {stored_bytes / 2**20:,.0f} MiB in the data folder")
    print("  backup of SQLite  ", measure_command({"RULEOUT_DATA": directory / "source"}, "backup", file), flush=True)
    print(f"  the file           {file.stat().st_size / 2**20:,.1f} MiB")
    print("  restore --check   ", measure_command({}, "restore", "--check", file), flush=True)
    print("  restore to SQLite ", measure_command({"RULEOUT_DATA": directory / "target"}, "restore", file), flush=True)
    with deployment.run_processes(server):
        mongo = {"RULEOUT_MONGO_URL": f"mongodb://{HOST}:{server.port}"}
        print("  restore to MongoDB", measure_command(mongo, "restore", file), flush=True)
        print("  backup of MongoDB ", measure_command(mongo, "backup", "--force", file), flush=True)
        initialized_mongo = {"RULEOUT_MONGO_URL": f"mongodb://{HOST}:{server.port}/opened"}
        measure_command(initialized_mongo, "list")
        print(
            "  restore to MongoDB that a server has opened",
            measure_command(initialized_mongo, "restore", file),
            flush=True,
        )


if __name__ == "__main__":
    for size in map(int, sys.argv[1:] or ("10", "10000")):
        with TemporaryDirectory() as temp_directory:
            measure_backup_and_restore(Path(temp_directory), size)
