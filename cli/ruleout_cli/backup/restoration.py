"""Verify a backup, or restore it into the configured store."""

from datetime import timedelta
from pathlib import Path

from ruleout.clock import get_utc_now
from ruleout.config.settings import Settings
from ruleout.errors import InputError
from ruleout.ports.bulk_transfer import DuplicateItemError, StoreNotEmptyError
from ruleout_cli.backup.notifications import suppress_notifications
from ruleout_cli.backup.reader import BackupReader
from ruleout_cli.backup.resumption import resume_investigations
from ruleout_cli.backup.streams import open_input
from ruleout_cli.bootstrap.storage import describe_store, open_bulk_transfer

MAX_NOTIFICATION_AGE = timedelta(hours=1)
"""Pending notifications in an older backup were already sent by the running servers, or are obsolete."""


async def restore_store(settings: Settings, path: Path, notify: bool | None) -> str:
    """Fill the empty store from `path`, and return a summary. `notify` defaults to whether the backup is recent."""
    now = get_utc_now()
    with open_input(path) as (file, name):
        reader = BackupReader(file, name)
        if notify is None:
            notify = now - reader.created_at < MAX_NOTIFICATION_AGE
        items = resume_investigations(reader.iter_items(), now)
        if not notify:
            items = suppress_notifications(items, now)
        try:
            async with open_bulk_transfer(settings) as transfer:
                await transfer.import_items(items)
        except StoreNotEmptyError:
            alternative = (
                "another database in RULEOUT_MONGO_URL" if settings.mongo_url else "another directory in RULEOUT_DATA"
            )
            raise InputError(
                f"{describe_store(settings)} already has data, and is unchanged; name {alternative}"
            ) from None
        except DuplicateItemError:
            raise reader.create_corruption_error("it contains a duplicate key") from None
    suppression_note = "" if notify else " Notifications that were owed then will not be sent."
    return (
        f"Restored {reader.item_counts} to {describe_store(settings)}, "
        f"as of {reader.created_at:%F %T} UTC.{suppression_note}"
    )


async def verify_backup(path: Path) -> str:
    """Read all of `path`, and return a summary. Raise InputError if it is corrupt."""
    with open_input(path) as (file, name):
        reader = BackupReader(file, name)
        for _ in resume_investigations(reader.iter_items(validate_fully=True), get_utc_now()):
            pass
    return f"{name} is whole: {reader.item_counts}, as of {reader.created_at:%F %T} UTC."
