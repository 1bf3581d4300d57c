"""Helpers for the backup and restore tests."""

import asyncio
import gzip
import json
import sys
from hashlib import sha256

import pytest

from ruleout_cli.bootstrap.storage import open_bulk_transfer
from ruleout_cli.main import main


def make_cli_runner(monkeypatch, capture):
    """Return a function that runs `ruleout` in this process on the store of its `settings` argument.

    The function returns the exit code, standard output and standard error.
    """

    def run_cli(settings, *arguments):
        monkeypatch.setenv("RULEOUT_DATA", str(settings.data))
        monkeypatch.setenv("RULEOUT_MONGO_URL", settings.mongo_url.get_secret_value() if settings.mongo_url else "")
        monkeypatch.setattr(sys, "argv", ["ruleout", *map(str, arguments)])
        with pytest.raises(SystemExit) as exit_info:
            main()
        monkeypatch.delenv("RULEOUT_MONGO_URL")
        return exit_info.value.code or 0, *capture.readouterr()

    return run_cli


def read_store_items(settings):
    async def read_items():
        async with open_bulk_transfer(settings) as transfer:
            return [item async for item in transfer.export_items()]

    return asyncio.run(read_items())


def build_backup_file(*lines, **header):
    """Build a backup from the format specification, without the product's writer.

    Lines of bytes are written unchanged.
    """
    lines = ({"type": "ruleout-backup", "format": 1, "at": 0, "ruleout": "0", **header}, *lines)
    text = b"".join((line if isinstance(line, bytes) else json.dumps(line).encode()) + b"\n" for line in lines)
    return gzip.compress(text + json.dumps({"type": "end", "sha256": sha256(text).hexdigest()}).encode() + b"\n", 1)
