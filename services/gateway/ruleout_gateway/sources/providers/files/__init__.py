"""Log files on the gateway's host."""

import asyncio
import os
import time
from functools import partial
from pathlib import PurePosixPath
from typing import Annotated
from zoneinfo import ZoneInfo

from pydantic import Field

from ruleout.model.system import Attribute, Fact
from ruleout_gateway.formats.logs.log_files import infer_log_component
from ruleout_gateway.sources.base.host_logs import HostLog, HostLogSource, LogContent, LogListing
from ruleout_gateway.sources.base.query_context import QueryContext
from ruleout_gateway.sources.base.settings import SourceSettings
from ruleout_gateway.sources.base.source import SourceDefinition
from ruleout_gateway.sources.providers.files.discovery import LogFile, find_log_files
from ruleout_gateway.sources.providers.files.reader import read_log_files

READ_TIMEOUT_FRACTION = 0.8
"""The fraction of `timeout` after which a read gives up, so that one slow log does not count as an outage."""


class FilesSettings(SourceSettings):
    paths: tuple[Annotated[str, Field(pattern=r"^[^\x00]+$")], ...] = Field(min_length=1)
    """Glob patterns. `**` matches any number of directories."""
    timezone: ZoneInfo | None = None
    """The zone of timestamps that have no offset, if it is neither UTC nor the host's."""


class FilesSource(HostLogSource[FilesSettings]):
    async def list_logs(self, context: QueryContext) -> LogListing:
        patterns = [os.path.expanduser(pattern) for pattern in self.settings.paths]  # noqa: PTH111
        files_by_log, failures = await self.policy.execute(
            context.budget, lambda: asyncio.to_thread(find_log_files, patterns, context.window.start)
        )
        start, end = context.window.to_iso()
        logs = []
        for path, files in files_by_log.items():
            component = infer_log_component(PurePosixPath(path))
            fact = Fact(component, Attribute.LOG_FILE, path, self.name)
            logs.append(
                HostLog(component, path, f"{path} from {start} to {end}", partial(self._read, component, files), [fact])
            )
        return LogListing(logs, failures=failures)

    async def _read(self, component: str, files: list[LogFile], context: QueryContext) -> LogContent:
        def read_files() -> LogContent:
            deadline = time.monotonic() + READ_TIMEOUT_FRACTION * self.settings.timeout
            return read_log_files(files, component, context.window, self.settings.timezone, deadline)

        return await self.policy.execute(context.budget, lambda: asyncio.to_thread(read_files))


SOURCE = SourceDefinition(FilesSource, FilesSettings)
