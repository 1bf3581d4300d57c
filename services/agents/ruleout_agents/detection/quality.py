"""Report gaps in the time coverage of a source as blind spots, which the scorer penalizes."""

import numpy as np

from ruleout.model.evidence import BlindSpot, BlindSpotKind
from ruleout_agents.detection.onset import MIN_BASELINE_BUCKETS
from ruleout_agents.model.measurement import format_time
from ruleout_agents.model.time_buckets import TimeBuckets

SHORT_BASELINE_BUCKETS = 8
MAX_GAP_BUCKETS = 6


def find_coverage_blind_spots(
    buckets: TimeBuckets, start: int, source: str, alert_time: float | None
) -> list[BlindSpot]:
    """Return blind spots for a missing or short baseline, an early end and a gap.

    `start` is the first bucket of the incident.
    """
    problems = []
    first_time, last_time = buckets.window
    if start < MIN_BASELINE_BUCKETS:
        problems.append(
            (BlindSpotKind.NO_BASELINE, f"{source} has no baseline: it begins at {format_time(first_time)}")
        )
    elif start < SHORT_BASELINE_BUCKETS:
        problems.append((BlindSpotKind.SHORT_BASELINE, f"{source} has a baseline of only {start} samples"))
    if alert_time is not None and last_time + MAX_GAP_BUCKETS * buckets.width < alert_time:
        problems.append((BlindSpotKind.TRUNCATED, f"{source} ends at {format_time(last_time)}, before the alert"))
    # A gap in the baseline is not reported, because baselines often come from another hour or day.
    incident_times = buckets.times[start:]
    for gap_index in np.flatnonzero(np.diff(incident_times) > MAX_GAP_BUCKETS * buckets.width)[:1]:
        interval_text = (
            f"{format_time(incident_times[gap_index] + buckets.width)} and {format_time(incident_times[gap_index + 1])}"
        )
        problems.append((BlindSpotKind.DATA_GAP, f"{source} has nothing between {interval_text}"))
    return [BlindSpot(gap=kind, text=text) for kind, text in problems]
