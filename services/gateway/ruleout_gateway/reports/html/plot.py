"""Chart geometry. Positions are percentages from the top left of the plot, so that it scales to any width."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from ruleout.model.evidence import Evidence

HEADROOM = 1.2
"""Leaves space above the line for the onset's label."""


@dataclass(frozen=True)
class Plot:
    line: str
    area: str
    peak: float
    peak_y: float
    baseline_y: float | None
    onset_x: float | None
    start: datetime
    end: datetime


def build_plot(evidence: Evidence) -> Plot | None:
    chart, start = evidence.chart, evidence.start
    if chart is None or start is None or len(chart.points) < 2:
        return None
    times, values = zip(*chart.points, strict=True)
    levels = (*values, chart.baseline or 0, 0)
    # The axis always includes zero: on a cropped one, ordinary noise looks like a fault.
    min_value = min(levels)
    value_range = HEADROOM * (max(levels) - min(levels)) or 1
    duration_seconds = times[-1] - times[0] or 1

    def scale_x(seconds: float) -> float:
        return round(min(max(100 * (seconds - times[0]) / duration_seconds, 0), 100), 1)

    def scale_y(value: float) -> float:
        return round(100 - 100 * (value - min_value) / value_range, 1)

    line = " ".join(f"{scale_x(time)},{scale_y(value)}" for time, value in chart.points)
    return Plot(
        line=line,
        area=f"0,{scale_y(0)} {line} 100,{scale_y(0)}",
        peak=max(values),
        peak_y=scale_y(max(values)),
        baseline_y=None if chart.baseline is None else scale_y(chart.baseline),
        onset_x=scale_x((chart.onset - start).total_seconds()) if chart.onset else None,
        start=start + timedelta(seconds=times[0]),
        end=start + timedelta(seconds=times[-1]),
    )


def format_quantity(value: float, unit: str = "") -> str:
    """Format `value` and `unit` compactly for an axis label."""
    for scale, prefix in ((1e12, "T"), (1e9, "G"), (1e6, "M")):
        if abs(value) >= scale:
            return f"{value / scale:.3g}{prefix}{unit}"
    return format(value, ",.0f" if abs(value) >= 100 else ".3g") + unit
