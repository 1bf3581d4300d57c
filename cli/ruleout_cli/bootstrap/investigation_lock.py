"""Interrupt investigations that a killed command left running, since there may be no server to finish them.

A command holds one file lock per investigation. The kernel releases the lock however the process exits, but not while
the process is slow or suspended.
"""

import fcntl
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from ruleout.config.settings import Settings
from ruleout.errors import InputError
from ruleout.messages import Interrupted

LOCK_DIRECTORY = "running"


@contextmanager
def lock_investigation(settings: Settings, investigation: str) -> Iterator[None]:
    """Hold a file lock for `investigation`, which is abandoned unless the block ends or raises InputError."""
    lock_path = settings.data / LOCK_DIRECTORY / investigation
    lock_path.parent.mkdir(parents=True, exist_ok=True)
    # Rename after locking, so that no other process sees the file unlocked.
    with (temporary_path := lock_path.with_name(f".{investigation}")).open("w") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        temporary_path.rename(lock_path)
        try:
            yield
        except InputError:
            lock_path.unlink(missing_ok=True)
            raise
        lock_path.unlink(missing_ok=True)


async def abort_abandoned_investigations(settings: Settings) -> None:
    for lock_path in (settings.data / LOCK_DIRECTORY).glob("[!.]*"):
        with suppress(BlockingIOError, FileNotFoundError), lock_path.open("r+") as file:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            await _abort_investigation(settings, lock_path.name)
            lock_path.unlink()


async def _abort_investigation(settings: Settings, investigation: str) -> None:
    from ruleout_cli.bootstrap.container import ProcessConfig
    from ruleout_cli.bootstrap.lifecycle import run_roles

    async with run_roles(settings, ProcessConfig(("orchestrator",))) as container:
        if await container.store.get_result(investigation):
            await container.bus.publish(Interrupted(investigation=investigation))
