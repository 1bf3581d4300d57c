"""Build the changes table."""

from collections.abc import Iterable
from datetime import UTC, datetime
from typing import NamedTuple

import polars as pl

from ruleout.model.incident import DataKind
from ruleout.tables import SCHEMAS
from ruleout_gateway.sources.base.query_context import TimeWindow


class ChangeRow(NamedTuple):
    time: datetime
    component: str
    kind: str
    summary: str
    url: str | None = None


def build_changes_table(rows: Iterable[ChangeRow], window: TimeWindow) -> pl.DataFrame:
    rows_in_window = [
        row._replace(time=row.time.astimezone(UTC)) for row in rows if window.start <= row.time <= window.end
    ]
    return pl.DataFrame(rows_in_window, SCHEMAS[DataKind.CHANGES], orient="row")
