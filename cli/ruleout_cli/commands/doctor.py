"""`ruleout doctor`."""

import asyncio
from pathlib import Path
from typing import Annotated

import typer
from pydantic import ByteSize

from ruleout.config.settings import RetentionSettings, Settings, load_settings
from ruleout.model.incident import Incident
from ruleout.model.storage_usage import GROWTH_WINDOW_DAYS, StorageUsage
from ruleout_cli.client.factory import open_local_client
from ruleout_gateway.query.diagnostics import SourceDiagnostics
from ruleout_gateway.reports.message_text import sanitize_text
from ruleout_gateway.reports.system_model import format_call, format_component, group_metric_families

UNHEALTHY_EXIT_CODE = 1


def diagnose_sources(
    path: Annotated[Path | None, typer.Argument(help="Read this incident directory instead of the sources.")] = None,
    service: Annotated[str | None, typer.Option(help="Look as an alert on this service would.")] = None,
    namespace: Annotated[str | None, typer.Option(help="The service's namespace.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print the findings as JSON.")] = False,
) -> None:
    """Query each configured source, and say what Ruleout can and cannot see."""
    settings = load_settings()
    # With `url` set, the local store is not the one that the server fills.
    storage = None if settings.url or path else asyncio.run(_measure_storage(settings))
    if storage and not as_json:
        print(_format_storage(storage, settings.retention), end="\n\n", flush=True)
    diagnostics = asyncio.run(_run_diagnostics(settings, path, Incident(service=service, namespace=namespace)))
    diagnostics = diagnostics.model_copy(update={"storage": storage})
    print(diagnostics.model_dump_json(ensure_ascii=True) if as_json else _format_diagnostics(diagnostics))
    if not diagnostics.is_healthy:
        raise typer.Exit(UNHEALTHY_EXIT_CODE)


async def _measure_storage(settings: Settings) -> StorageUsage:
    async with open_local_client(settings) as client:
        return await client.application.diagnostics.measure_storage(client.principal)


async def _run_diagnostics(settings: Settings, path: Path | None, incident: Incident) -> SourceDiagnostics:
    # The sources in this process's settings are tested, even if other commands go to a server.
    async with open_local_client(settings) as client:
        if path:
            return await client.application.diagnostics.diagnose_files(client.principal, path)
        return await client.application.diagnostics.diagnose_sources(client.principal, incident)


def _format_storage(usage: StorageUsage, retention: RetentionSettings) -> str:
    def format_line(label: str, byte_count: int, note: str) -> str:
        return f"  {label:14}  {ByteSize(byte_count).human_readable(separator=' '):>10}  {note}"

    def format_retention(key: str, days: float | None) -> str:
        return f"kept for {days:g} days" if days else f"kept until retention.{key} is set"

    return "\n".join(
        [
            "Storage:",
            format_line(
                "investigations",
                usage.database_bytes,
                format_retention("investigation_days", retention.investigation_days),
            ),
            format_line("data", usage.data_bytes, format_retention("data_days", retention.effective_data_days)),
            format_line("caches", usage.cache_bytes, f"kept for {retention.cache_hours:g} hours"),
            format_line("growth", usage.growth_bytes_per_day, f"a day, over the last {GROWTH_WINDOW_DAYS} days"),
        ]
    )


def _format_diagnostics(diagnostics: SourceDiagnostics) -> str:
    width = max((len(probe.source) for probe in diagnostics.probes), default=0)
    lines = []
    for probe in diagnostics.probes:
        lines.append(f"{probe.source:{width}}  {probe.subject:10}  {probe.ending:7}  {probe.saw}".rstrip())
        lines += [f"{'':{width}}  ! {problem.removeprefix(f'{probe.source}: ')}" for problem in probe.problems]
    sections = {
        "Components": [format_component(profile) for profile in diagnostics.system.components],
        "Calls": [format_call(call) for call in diagnostics.system.calls],
        "Unresolved": diagnostics.unresolved,
        "Ignored metric families": group_metric_families(diagnostics.ignored_metrics),
        "Ruleout cannot see": diagnostics.unseen,
    }
    for title, section_lines in sections.items():
        if section_lines:
            lines += ["", f"{title}:", *(f"  {line}" for line in section_lines)]
    return "\n".join(line[: len(line) - len(line.lstrip())] + sanitize_text(line.lstrip()) for line in lines)
