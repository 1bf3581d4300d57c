"""Compare the mean span durations of a domain with their baselines."""

from collections.abc import Iterator

import numpy as np

from ruleout.model.analyst import DOMAIN_ANALYSTS
from ruleout_agents.detection.shifts import (
    DEFAULT_HALF_SCORE_FACTOR,
    LevelShifts,
    compute_anomaly_scores,
    find_level_shifts,
)
from ruleout_agents.features.spans.durations import MIN_SPAN_COUNT, DurationSamples, SpanDurations
from ruleout_agents.model.analyzer import define_analyzer
from ruleout_agents.model.charting import SeriesReference
from ruleout_agents.model.measurement import ANOMALY_THRESHOLD, Measurement

FULL_CONFIDENCE_BUCKETS = 5
"""Every service pauses occasionally, so a few slow calls are discounted unless they are much slower."""
TYPICAL_PAUSE_MAGNITUDE = 1.5


@define_analyzer(SpanDurations, *DOMAIN_ANALYSTS)
def measure_span_durations(durations: SpanDurations) -> Iterator[Measurement]:
    buckets = durations.buckets
    shifts = find_level_shifts(durations.batch, buckets, durations.period)
    sample_weights = (shifts.sample_counts - 1) / FULL_CONFIDENCE_BUCKETS
    confidence = np.minimum(1, sample_weights * np.maximum(1, shifts.magnitude / TYPICAL_PAUSE_MAGNITUDE))
    scores = compute_anomaly_scores(shifts.significance * confidence, shifts.magnitude, DEFAULT_HALF_SCORE_FACTOR)
    for row in np.flatnonzero(shifts.is_evaluated).tolist():
        signal, component, caller, subject = durations.keys[row]
        affected_fraction = None
        if durations.transit_samples and caller is not None and scores[row] >= ANOMALY_THRESHOLD:
            affected_fraction = _compute_affected_fraction(durations.transit_samples, shifts, row)
        endpoints = [(component, caller)] if caller is None else [(component, caller), (caller, component)]
        for endpoint, peer in endpoints:
            yield Measurement(
                endpoint,
                signal,
                float(scores[row]),
                durations.origin.source,
                f"component={component!r}: mean {subject}",
                subject,
                float(shifts.before[row]),
                float(shifts.after[row]),
                unit=" ms",
                magnitude=max(0.0, float(shifts.magnitude[row])),
                onset=float(buckets.times[shifts.onset[row]]),
                resolution=buckets.width,
                window=buckets.window,
                peer=peer,
                affected_fraction=affected_fraction,
                series_reference=SeriesReference(buckets, durations.batch.values, row),
            )


def _compute_affected_fraction(samples: DurationSamples, shifts: LevelShifts, row: int) -> float | None:
    """Return the fraction of the calls of `row` since its onset that are slow, or None if there are too few."""
    milliseconds = samples.milliseconds[(samples.rows == row) & (samples.bucket_indexes > shifts.onset[row])]
    threshold = shifts.before[row] + (shifts.after[row] - shifts.before[row]) / 4
    return float((milliseconds > threshold).mean()) if len(milliseconds) >= MIN_SPAN_COUNT else None
