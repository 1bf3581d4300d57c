"""Back up the configured store."""

from contextlib import aclosing
from pathlib import Path

from ruleout.clock import get_utc_now
from ruleout.config.settings import Settings
from ruleout.errors import InputError
from ruleout_cli.backup.streams import open_output
from ruleout_cli.backup.writer import write_backup
from ruleout_cli.bootstrap.storage import describe_store, has_store, open_bulk_transfer


async def back_up_store(settings: Settings, path: Path, *, overwrite: bool) -> str:
    """Write the store to `path`, and return a summary."""
    if not has_store(settings):
        raise InputError(f"there is no store in {settings.data}; set RULEOUT_DATA or RULEOUT_MONGO_URL")
    with open_output(path, overwrite=overwrite) as file:
        async with open_bulk_transfer(settings) as transfer, aclosing(transfer.export_items()) as items:
            item_counts = await write_backup(items, file, get_utc_now())
    return f"Backed up {item_counts} from {describe_store(settings)}."
