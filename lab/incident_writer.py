"""Writes a recording as an incident directory."""

import json
from dataclasses import asdict
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import polars as pl

from lab.recorder import Recording
from lab.scraper import iter_samples
from lab.shop.topology import EDGES
from ruleout.model.incident import DataKind
from ruleout.tables import SCHEMAS, TIME_DTYPE

ZSTD_LEVEL = 15


def write_incident_directory(recording: Recording, output_directory: Path) -> None:
    records = [json.loads(line) | {"component": name} for name, lines in recording.output.items() for line in lines]
    # Drop whole traces that started during the warm-up, so that no trace lacks its root span.
    warmup_trace_ids = {row["trace_id"] for row in records if row["time"] < recording.started_at} - {None}
    rows: dict[DataKind, list[dict[str, Any]]] = {
        kind: [row for row in records if row["table"] == kind.value and row["trace_id"] not in warmup_trace_ids]
        for kind in (DataKind.LOGS, DataKind.SPANS)
    }
    rows[DataKind.METRICS] = [
        {"time": time, "component": name, "metric": metric, "value": value}
        for name, scrapes in recording.scrapes.items()
        for time, metric, value in iter_samples(scrapes)
    ]

    output_directory.mkdir(parents=True, exist_ok=True)
    for kind, kind_rows in rows.items():
        table = _build_table(kind, [row for row in kind_rows if row["time"] >= recording.started_at])
        table = table.sort(("component", "metric", "time") if kind is DataKind.METRICS else "time")
        table.write_parquet(
            output_directory / f"{kind.value}.parquet", compression="zstd", compression_level=ZSTD_LEVEL
        )
    pl.DataFrame(EDGES, schema=SCHEMAS[DataKind.TOPOLOGY], orient="row").write_csv(output_directory / "topology.csv")
    changes = _build_table(DataKind.CHANGES, [asdict(change) for change in recording.changes])
    changes.write_csv(output_directory / "changes.csv", datetime_format="%Y-%m-%dT%H:%M:%S%.3fZ")
    incident = {
        "title": f"Alert on {recording.alerting_service}",
        "description": None,
        "service": recording.alerting_service,
        "namespace": None,
        "started_at": _format_timestamp(recording.alerted_at),
        "captured_at": _format_timestamp(recording.captured_at),
    }
    (output_directory / "incident.json").write_text(json.dumps(incident, indent=2) + "\n")


def _build_table(kind: DataKind, rows: list[dict[str, Any]]) -> pl.DataFrame:
    table = pl.DataFrame(rows, schema={**SCHEMAS[kind], "time": pl.Float64})
    return table.with_columns((pl.col("time") * 1e6).cast(pl.Int64).cast(TIME_DTYPE))


def _format_timestamp(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="milliseconds")
