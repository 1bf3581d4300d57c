"""The systemd journal, through `journalctl`."""

import asyncio
import shlex
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import msgspec
import polars as pl
from pydantic import Field

from ruleout.model.system import Attribute, Fact, Platform
from ruleout_gateway.formats.limits import MIB
from ruleout_gateway.formats.logs.parser import normalize_logs
from ruleout_gateway.formats.logs.physical_lines import ANSI_ESCAPE_PATTERN
from ruleout_gateway.sources.base.errors import SourceError
from ruleout_gateway.sources.base.host_logs import HostLog, HostLogSource, LogContent, LogListing
from ruleout_gateway.sources.base.http_client import decode_response, shorten_error
from ruleout_gateway.sources.base.log_fetcher import (
    ERROR_KEYWORDS,
    SAMPLED_WARNING,
    LogLine,
    LogSearch,
    build_log_batch,
    sample_logs,
)
from ruleout_gateway.sources.base.query_context import QueryContext, TimeWindow
from ruleout_gateway.sources.base.sampling import RowBatch
from ruleout_gateway.sources.base.settings import SourceSettings
from ruleout_gateway.sources.base.source import SourceDefinition

MAX_ENTRY_COUNT = 20_000
"""The limit per call. A larger window yields this many error entries and as many sampled entries."""
UNIT_SUFFIX = ".service"
_DEFAULT_PRIORITY = "6"
"""systemd gives this priority to all output of a unit, whatever level its lines state."""
_RESTRICTED_ACCESS_HINT = b"not seeing messages from"
_NO_JOURNAL_NOTICE = b"No journal files were"

_FieldValue = str | list[int | str | list[int] | None] | None
"""A field is text, an array of bytes if it is not printable UTF-8, or an array of values if the entry repeats it."""


class JournaldSettings(SourceSettings):
    units: tuple[Annotated[str, Field(pattern=r"^[A-Za-z0-9:_.@\\*?\[\]-]+$")], ...] = ()
    """Names or glob patterns. By default, the whole journal is read."""
    directory: Path | None = None
    """A directory of journal files, if not the host's own."""


class _Entry(msgspec.Struct):
    time: int = msgspec.field(name="__REALTIME_TIMESTAMP")
    message: _FieldValue = msgspec.field(default=None, name="MESSAGE")
    priority: _FieldValue = msgspec.field(default=None, name="PRIORITY")
    pid: _FieldValue = msgspec.field(default=None, name="_PID")
    unit: _FieldValue = msgspec.field(default=None, name="_SYSTEMD_UNIT")
    subject_unit: _FieldValue = msgspec.field(default=None, name="UNIT")
    container: _FieldValue = msgspec.field(default=None, name="CONTAINER_NAME")
    identifier: _FieldValue = msgspec.field(default=None, name="SYSLOG_IDENTIFIER")

    def to_log_line(self) -> LogLine:
        # What systemd logs about a unit, such as its exit status, belongs to that unit.
        unit = _decode_field(self.subject_unit if self.pid == "1" else self.unit)
        service = unit if unit.endswith(UNIT_SUFFIX) else None
        component = _decode_field(self.container) or service or _decode_field(self.identifier) or "journal"
        priority = _decode_field(self.priority)
        level = priority if priority != _DEFAULT_PRIORITY else None
        return LogLine(self.time, component, _decode_field(self.message), level=level or None)


def _decode_field(value: _FieldValue) -> str:
    if not isinstance(value, list):
        return value or ""
    if all(isinstance(item, int) for item in value):
        return bytes(item for item in value if isinstance(item, int)).decode(errors="replace")
    return next((item for item in value if isinstance(item, str)), "")


class JournaldSource(HostLogSource[JournaldSettings]):
    async def list_logs(self, context: QueryContext) -> LogListing:
        """Read the whole window, since only its entries tell which units logged in it."""
        listing, search = LogListing(failures=await self._check_access(context)), LogSearch(None)
        table, is_truncated = await self._fetch_lines(context, search, context.window, MAX_ENTRY_COUNT)
        if is_truncated:
            table = await sample_logs(self._fetch_lines, context, search, MAX_ENTRY_COUNT)
            listing.warnings.append(SAMPLED_WARNING)
        table = await asyncio.to_thread(_normalize_entries, table)
        for (name,), unit_table in table.group_by("component", maintain_order=True):
            listing.logs.append(self._describe_log(str(name), unit_table, context.window))
        return listing

    def _describe_log(self, name: str, table: pl.DataFrame, window: TimeWindow) -> HostLog:
        """Return the log in `table`, which is of the unit, container or program `name`."""
        component = name.removesuffix(UNIT_SUFFIX)

        async def get_content(context: QueryContext) -> LogContent:
            return LogContent([table.with_columns(component=pl.lit(component))])

        arguments, facts = self._build_range_arguments(window), []
        if component != name:
            arguments.append(f"--unit={name}")
            facts.append(Fact(component, Attribute.PLATFORM, Platform.SYSTEMD, self.name))
            facts.append(Fact(component, Attribute.UNIT, name, self.name))
        return HostLog(component, name, shlex.join(["journalctl", *arguments]), get_content, facts)

    def _build_directory_arguments(self) -> list[str]:
        return [f"--directory={self.settings.directory}"] if self.settings.directory else []

    def _build_range_arguments(self, window: TimeWindow) -> list[str]:
        since, until = (f"@{time.timestamp():.6f}" for time in window)
        return [*self._build_directory_arguments(), f"--since={since}", f"--until={until}"]

    async def _check_access(self, context: QueryContext) -> list[tuple[str, SourceError]]:
        """Return the parts of the journal that cannot be read. With JSON output, `journalctl` does not report them."""
        arguments = [*self._build_directory_arguments(), "--lines=1", "--no-pager"]
        _, notices = await self.policy.execute(context.budget, lambda: self._run_journalctl(arguments))
        if _RESTRICTED_ACCESS_HINT in notices:
            return [("the system's journal", SourceError("the user is not in the group systemd-journal", 403))]
        return [("part of the journal", SourceError(_format_notices(notices)))] if notices.strip() else []

    async def _fetch_lines(self, context: QueryContext, search: LogSearch, window: TimeWindow, limit: int) -> RowBatch:
        """Return the last `limit` entries of `window`."""
        field_names = (field.encode_name for field in msgspec.structs.fields(_Entry))
        arguments = [
            *self._build_range_arguments(window),
            *(f"--unit={unit}" for unit in self.settings.units),
            *([f"--grep={'|'.join(ERROR_KEYWORDS)}"] if search.errors_only else []),
            *("--output=json", f"--output-fields={','.join(field_names)}", "--all", "--no-pager"),
            *("--reverse", f"--lines={limit}"),
        ]
        output, _ = await self.policy.execute(context.budget, lambda: self._run_journalctl(arguments))
        return await asyncio.to_thread(_parse_entries, output, limit)

    async def _run_journalctl(self, arguments: list[str]) -> tuple[bytes, bytes]:
        """Return the standard output and standard error of `journalctl` with `arguments`."""
        pipe = asyncio.subprocess.PIPE
        try:
            process = await asyncio.create_subprocess_exec(
                "journalctl", *arguments, stdin=asyncio.subprocess.DEVNULL, stdout=pipe, stderr=pipe
            )
        except OSError as error:
            raise SourceError(f"journalctl cannot be run ({error.strerror})") from None
        notices_task = asyncio.create_task(self._read_stream(process.stderr))
        try:
            output = await self._read_stream(process.stdout)
            notices, exit_code = await notices_task, await process.wait()
        finally:
            notices_task.cancel()
            if process.returncode is None:
                with suppress(ProcessLookupError):
                    process.kill()
                await asyncio.wait([notices_task])
                await process.communicate()
        # With --grep, the exit code is also 1 if nothing matches.
        if exit_code < 0 or (exit_code and notices.strip()) or _NO_JOURNAL_NOTICE in notices:
            raise SourceError(_format_notices(notices), 403 if b"ermission" in notices else None)
        return output, notices

    async def _read_stream(self, stream: asyncio.StreamReader | None) -> bytes:
        content = bytearray()
        while stream and (block := await stream.read(MIB)):
            content += block
            if len(content) > self.settings.response_bytes:
                raise SourceError(f"the answer is over {self.settings.response_bytes / MIB:g} MiB (response_bytes)")
        return bytes(content)


def _format_notices(notices: bytes) -> str:
    last_line = notices.decode(errors="replace").strip().rpartition("\n")[2]
    return f"journalctl: {shorten_error(last_line) or 'terminated by a signal'}"


def _parse_entries(output: bytes, limit: int) -> RowBatch:
    """Return the entries in `output`, which is newest first, in the order of writing."""
    lines = [decode_response(line, _Entry).to_log_line() for line in output.split(b"\n") if line.startswith(b"{")]
    return build_log_batch(reversed(lines), is_truncated=len(lines) >= limit)


def _normalize_entries(table: pl.DataFrame) -> pl.DataFrame:
    message = pl.col("message").str.replace_all(ANSI_ESCAPE_PATTERN, "")
    return normalize_logs(table.sort("time", maintain_order=True).with_columns(message))


SOURCE = SourceDefinition(JournaldSource, JournaldSettings)
