import gzip
import json
import os
import random
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from ruleout.config.settings import Settings
from ruleout.messages import Cancel
from ruleout.model.verdict import Result
from tests.support.backups import build_backup_file, make_cli_runner, read_store_items

RECORD = {"type": "record", "collection": "c", "key": "k", "version": 1, "at": 1, "expires": None, "tags": []}
RECORD["body"] = "{}"
RANDOM_BYTES = random.Random(1).randbytes(200_000)


def build_blob(name, content=b"x", **overrides):
    return {"type": "blob", "name": name, "at": 1, "size": len(content), **overrides}, content


def build_investigation(event=None, **overrides):
    result = Result(id="i", title="Slow", status="failed", created_at=0).model_dump_json()
    entries = [{"at": 1, "body": event or Cancel(investigation="i").model_dump_json()}]
    return {
        "type": "investigation",
        "id": "i",
        "result": result,
        "entries": entries,
        "letters": [],
        "timer": None,
    } | overrides


VALID_BACKUP = build_backup_file(build_investigation(), RECORD, *build_blob("b", RANDOM_BYTES))
DECOMPRESSED_BACKUP = gzip.decompress(VALID_BACKUP)
DEADLINE = {"due": 1, "body": json.dumps({"investigation": "i", "stage": "observe"})}
INVALID_BACKUPS = {
    "empty": (b"", "not a Ruleout backup"),
    "text": (b"time,value\n", "not a Ruleout backup"),
    "other gzip": (gzip.compress(b'{"type": "other"}\n'), "not a Ruleout backup"),
    "newer": (build_backup_file(format=2, more=True), "format 2 by a newer Ruleout"),
    "half": (VALID_BACKUP[: len(VALID_BACKUP) // 2], "truncated"),
    "no end": (gzip.compress(DECOMPRESSED_BACKUP[: DECOMPRESSED_BACKUP.rindex(b'{"type": "end"')]), "truncated"),
    "flipped": (VALID_BACKUP[:9000] + bytes([VALID_BACKUP[9000] ^ 1]) + VALID_BACKUP[9001:], "damaged"),
    "edited": (gzip.compress(DECOMPRESSED_BACKUP.replace(b'"k"', b'"K"', 1)), "checksum"),
    "joined": (VALID_BACKUP + VALID_BACKUP, "data after the trailer"),
    "bomb": (build_backup_file(*build_blob("b", bytes(40 * 2**20))), "more than 100 times its size"),
    "endless line": (build_backup_file(b" " * 40 * 2**20), "more than 100 times its size"),
    "huge blob": (build_backup_file(*build_blob("b", size=2**40)), "size"),
    "climbing name": (build_backup_file(*build_blob("../../escaped")), "cannot be the name of a blob"),
    "absolute name": (build_backup_file(*build_blob("/escaped")), "cannot be the name of a blob"),
    "long name": (build_backup_file(*build_blob("é" * 100)), "cannot be the name of a blob"),
    "twice": (build_backup_file(build_investigation(), build_investigation()), "duplicate key"),
    "time": (build_backup_file(RECORD | {"at": 1e300}), "damaged"),
    "query as a key": (build_backup_file(RECORD | {"key": {"$ne": ""}}), "damaged"),
    "unknown event": (build_backup_file(build_investigation('{"type": "Unheard"}')), "cannot be read"),
    "stranger's event": (
        build_backup_file(build_investigation(Cancel(investigation="j").model_dump_json())),
        "another investigation's data",
    ),
    "senseless log": (build_backup_file(build_investigation(timer=DEADLINE)), "cannot be replayed"),
}


@pytest.fixture
def ruleout(monkeypatch, capsys, tmp_path):
    monkeypatch.chdir(tmp_path)
    Path("whole").write_bytes(VALID_BACKUP)
    return make_cli_runner(monkeypatch, capsys)


@pytest.fixture
def store(tmp_path):
    return Settings(data=tmp_path / "data")


def start_cli(data_directory, *arguments, **options):
    program = Path(sys.executable).with_name("ruleout")
    return subprocess.Popen([program, *arguments], env=os.environ | {"RULEOUT_DATA": str(data_directory)}, **options)


@pytest.mark.parametrize("case", INVALID_BACKUPS)
def test_restore_reports_cause_and_allows_retry_for_invalid_file(ruleout, store, tmp_path, case):
    content, cause = INVALID_BACKUPS[case]
    Path("bad").write_bytes(content)
    code, _, stderr = ruleout(store, "restore", "bad")
    assert (code, stderr.count("\n")) == (2, 1)
    assert cause in stderr
    assert {path.name for path in tmp_path.rglob("*") if path.is_file()} <= {"whole", "bad", "ruleout.db"}
    assert "Restored 1 investigation, 1 record, 1 blob" in ruleout(store, "restore", "whole")[2]


def test_restore_check_validates_file_without_opening_store(ruleout, store):
    Path("bad").write_bytes(VALID_BACKUP[:-1])
    Path("odd").write_bytes(build_backup_file(build_investigation('{"type": "Observed", "investigation": "i"}')))
    assert [ruleout(store, "restore", "--check", path)[0] for path in ("whole", "bad", "odd", "missing")] == [
        0,
        2,
        2,
        2,
    ]
    assert not store.data.exists()


def test_backup_writes_private_file_and_overwrites_only_with_force(ruleout, store, tmp_path):
    assert "there is no store" in ruleout(store, "backup", "file")[2]
    ruleout(store, "restore", "whole")
    assert "already has data" in ruleout(store, "restore", "whole")[2]
    Path("file").write_text("precious")
    assert "pass --force" in ruleout(store, "backup", "file")[2]
    assert Path("file").read_text() == "precious"
    assert ruleout(store, "backup", "file", "--force")[0] == 0
    assert Path("file").stat().st_mode & 0o777 == 0o600
    assert "is not a file" in ruleout(store, "backup", ".", "--force")[2]
    assert "No such file" in ruleout(store, "backup", "missing/file")[2]
    assert {path.name for path in tmp_path.iterdir()} == {"whole", "data", "file"}


def test_backup_preserves_existing_file_on_failure(ruleout, store, tmp_path, monkeypatch):
    ruleout(store, "restore", "whole")
    monkeypatch.setattr("ruleout_cli.backup.writer.MAX_BLOB_BYTES", 10)
    assert "larger than" in ruleout(store, "backup", "whole", "--force")[2]
    assert Path("whole").read_bytes() == VALID_BACKUP
    assert {path.name for path in tmp_path.iterdir()} == {"whole", "data"}


def test_backup_writes_only_restorable_blobs(ruleout, store, caplog):
    ruleout(store, "restore", "whole")
    (store.data / "blobs/zeros.blob").write_bytes(bytes(40 * 2**20))
    (store.data / "blobs/..%2Fodd.blob").write_bytes(b"x")
    ruleout(store, "backup", "file")
    assert "Skipping blob '../odd'" in caplog.text
    assert "is whole: 1 investigation, 1 record, 2 blobs" in ruleout(store, "restore", "--check", "file")[2]


@pytest.mark.parametrize("name", ["backup", "restore"])
def test_backup_and_restore_fail_with_hint_in_remote_mode(ruleout, store, monkeypatch, name):
    monkeypatch.setenv("RULEOUT_URL", "https://ruleout.test")
    code, _, stderr = ruleout(store, name, "whole")
    assert (code, f"`ruleout {name} - " in stderr, store.data.exists()) == (2, True, False)


def test_backup_and_restore_copy_store_through_pipe(ruleout, store, tmp_path):
    ruleout(store, "restore", "whole")
    with (
        start_cli(store.data, "backup", "-", stdout=subprocess.PIPE) as sender,
        start_cli(tmp_path / "other", "restore", "-", stdin=sender.stdout) as receiver,
    ):
        assert (receiver.wait(60), sender.wait(60)) == (0, 0)
    assert read_store_items(Settings(data=tmp_path / "other")) == read_store_items(store)


@pytest.mark.parametrize("stop_signal", [signal.SIGTERM, signal.SIGKILL])
def test_restore_succeeds_after_interrupted_attempt(ruleout, store, stop_signal):
    staging_directory = store.data / "restoring"
    with start_cli(store.data, "restore", "-", stdin=subprocess.PIPE) as process:
        process.stdin.write(VALID_BACKUP[:-100])
        process.stdin.flush()
        while process.poll() is None and not (staging_directory / "ruleout.db").exists():
            time.sleep(0.01)
        process.send_signal(stop_signal)
        assert process.wait(60)
    assert staging_directory.exists() == (stop_signal is signal.SIGKILL)
    assert read_store_items(store) == []
    assert ruleout(store, "restore", "whole")[0] == 0
    assert not staging_directory.exists()
