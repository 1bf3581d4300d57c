"""Log records as arrays, with the pattern of each record and the signal of each pattern."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from ruleout.model.signals import Signal
from ruleout_agents.features.logs.classification import LIFECYCLE_SIGNALS, classify_messages
from ruleout_agents.features.logs.patterns import group_lines
from ruleout_agents.features.logs.summaries import truncate_summary
from ruleout_agents.model.arrays import FloatArray, IntArray
from ruleout_agents.model.measurement import MAX_QUOTE_LENGTH

MAX_QUERY_LENGTH = 200


@dataclass(frozen=True, slots=True)
class LogPattern:
    component: str
    template: str
    signal: Signal | None
    is_fatal: bool
    count: int
    examples: list[str]
    """The first, middle and last line, without duplicates."""

    @property
    def is_failure(self) -> bool:
        return self.signal is not None and self.signal not in LIFECYCLE_SIGNALS

    @property
    def is_crash(self) -> bool:
        return self.is_fatal or self.signal is Signal.PROCESS_CRASH

    @property
    def query(self) -> str:
        return f"component={self.component!r} pattern={truncate_summary(self.template, MAX_QUERY_LENGTH)!r}"

    @property
    def quote(self) -> str:
        """All lines if `examples` covers them, else the first line, truncated to the quote limit."""
        lines = self.examples if self.count <= len(self.examples) else self.examples[:1]
        return "\n".join(truncate_summary(line, MAX_QUOTE_LENGTH // len(lines) - 1) for line in lines)


@dataclass(frozen=True)
class LogRecords:
    """Arrays with one value per record, in time order. Records without a timestamp come last."""

    table: pl.DataFrame
    patterns: list[LogPattern]
    pattern_ids: IntArray
    component_ids: IntArray
    times: FloatArray
    """Timestamps in seconds, only of the records that have one."""


def parse_log_records(table: pl.DataFrame) -> LogRecords:
    templates, template_ids = group_lines(table["message"])
    table = table.with_columns(template=template_ids).sort("time", nulls_last=True, maintain_order=True)
    message = pl.col("message")
    groups = table.group_by("component", "template").agg(
        count=pl.len(),
        fatal=(pl.col("level") == "fatal").any(),
        failed=(pl.col("level") == "error").any(),
        first=message.first(),
        middle=message.get(pl.len() // 2),
        last=message.last(),
    )
    groups = groups.sort("component", "template").with_row_index("pattern")
    groups = groups.with_columns(
        owner=pl.col("component").rle_id(),
        level=pl.when("fatal").then(pl.lit("fatal")).when("failed").then(pl.lit("error")),
    )
    signals = classify_messages(groups["first"], groups["level"])
    columns = groups.select("component", "template", "fatal", "count", "first", "middle", "last").iter_rows()
    patterns = [
        LogPattern(
            component, templates[template], signal and Signal(signal), is_fatal, count, list(dict.fromkeys(examples))
        )
        for (component, template, is_fatal, count, *examples), signal in zip(columns, signals, strict=True)
    ]
    keys = ["component", "template"]
    table = table.join(groups.select(*keys, "pattern", "owner"), keys, maintain_order="left").drop("template")
    return LogRecords(
        table,
        patterns,
        table["pattern"].to_numpy().astype(np.intp),
        table["owner"].to_numpy().astype(np.intp),
        table["time"].drop_nulls().to_physical().to_numpy() / 1e6,
    )
