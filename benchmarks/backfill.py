"""Backfill each incident's metrics into a real Prometheus, and compare the top suspect with that from the files.

Usage: python -m benchmarks.backfill DIRECTORY...
"""

import asyncio
import statistics
import sys
import time
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl

from lab.backfill import convert_to_gauges, run_backfilled_prometheus
from ruleout.config.query import QuerySettings
from ruleout.config.settings import Settings
from ruleout.messages import OpenInvestigation
from ruleout.model.incident import DataKind, Scope
from ruleout.model.verdict import Result
from ruleout_cli.bootstrap.lifecycle import run_in_process
from ruleout_cli.client.factory import open_client
from ruleout_gateway.formats.incident_reader import read_incident


async def compare_file_and_live_results(path: Path, work_directory: Path) -> tuple[Result, Result, float]:
    """Return the file result, the live result and the live duration in seconds, for the same metrics and time range."""
    incident_data = read_incident(path)
    metrics = incident_data.tables[DataKind.METRICS]
    first_time, last_time = metrics.select(first=pl.col("time").min(), last=pl.col("time").max()).row(0)
    alert_time = min(incident_data.incident.started_at or last_time, last_time)
    async with run_in_process(Settings(data=work_directory / "data")) as ruleout:
        await ruleout.snapshots.save("files", replace(incident_data, tables={DataKind.METRICS: metrics}))
        scope = Scope(incident=incident_data.incident, snapshot="files")
        await ruleout.bus.publish(
            OpenInvestigation(investigation="files", title=path.name, scope=scope, at=ruleout.clock())
        )
        file_result = await ruleout.event_watcher.wait_for_result("files")
    query_settings = QuerySettings(
        seconds_before=(alert_time - first_time).total_seconds(), seconds_after=(last_time - alert_time).total_seconds()
    )
    with run_backfilled_prometheus(convert_to_gauges(metrics.iter_rows()), work_directory) as url:
        settings = Settings(data=work_directory / "data", sources={"prometheus": {"url": url}}, looking=query_settings)
        start_time = time.perf_counter()
        async with open_client(settings, with_workers=True) as client:
            incident = incident_data.incident.model_copy(update={"started_at": alert_time})
            live_result = await client.investigate_live(incident)
        return file_result, live_result, time.perf_counter() - start_time


def main(paths: list[Path]) -> None:
    match_count, durations = 0, []
    for path in paths:
        with TemporaryDirectory() as work_directory:
            *results, duration = asyncio.run(compare_file_and_live_results(path, Path(work_directory)))
        file_suspect, live_suspect = (result.suspects[0].component if result.suspects else "-" for result in results)
        match_count += file_suspect == live_suspect
        durations.append(duration)
        print(f"{path.name}  files: {file_suspect}  prometheus: {live_suspect}  {duration:.2f} s", flush=True)
    print(f"The same first suspect in {match_count} of {len(paths)}; median {statistics.median(durations):.2f} s")


if __name__ == "__main__":
    main([*map(Path, sys.argv[1:])])
