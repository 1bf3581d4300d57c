"""Detect log patterns of failures that are new or increasing."""

from collections.abc import Iterator

import numpy as np

from ruleout.model.analyst import DOMAIN_ANALYSTS
from ruleout.model.evidence import BlindSpot, BlindSpotKind
from ruleout.model.signals import Signal
from ruleout_agents.detection.quantiles import SortedRows
from ruleout_agents.detection.rates import RateIncreases, find_rate_increases
from ruleout_agents.features.logs.counts import FailurePatterns
from ruleout_agents.features.logs.records import LogPattern
from ruleout_agents.features.logs.summaries import summarize_record
from ruleout_agents.model.analyzer import define_analyzer
from ruleout_agents.model.arrays import FloatArray
from ruleout_agents.model.charting import SeriesReference
from ruleout_agents.model.measurement import NOISE_THRESHOLD, Measurement
from ruleout_agents.model.time_buckets import TimeBuckets

SEVERE_SIGNALS = frozenset({Signal.PROCESS_CRASH, Signal.ALLOCATION_FAILURE, Signal.DISK_FULL, Signal.PORT_IN_USE})
"""Signals for which a single line is anomalous."""
SEVERE_SCORE = 0.85
GENERIC_SIGNALS = frozenset({Signal.ERROR_LOG, Signal.EXCEPTION, Signal.RETRIES, Signal.UPSTREAM_ERROR})
MAX_SCORE_WITHOUT_BASELINE, MAX_GENERIC_SCORE_WITHOUT_BASELINE = 0.6, 0.4
"""Maximum anomaly scores of patterns that have no baseline."""
LOG_START_FRACTION = 0.2
"""A pattern that occurs within this first fraction of a component's log may predate the log."""
MIN_BASELINE_BUCKET_COUNT = 5


@define_analyzer(FailurePatterns, *DOMAIN_ANALYSTS)
def measure_failure_patterns(failures: FailurePatterns) -> Iterator[Measurement]:
    source = failures.origin.source
    if failures.counts is None:
        yield from (_measure_without_baseline(pattern, source) for pattern in failures.patterns)
        return
    buckets, line_counts, exposure = failures.counts.buckets, failures.counts.line_counts, failures.counts.exposure
    increases = find_rate_increases(normalize_to_bursts(line_counts), exposure, buckets.alert_index, bounded=False)
    for row, pattern in enumerate(failures.patterns):
        hit_columns, columns = np.flatnonzero(line_counts[row]), np.flatnonzero(exposure[row])
        if not len(hit_columns):
            yield _measure_without_baseline(pattern, source)
            continue
        measurement = build_rate_measurement(
            pattern, pattern.signal or Signal.ERROR_LOG, source, buckets, increases, row, line_counts[row]
        )
        is_new = hit_columns[0] - columns[0] >= max(1, LOG_START_FRACTION * len(columns))
        if buckets.alert_index is None:
            # Without an alert time, a failure that spans the whole log may be the incident.
            is_baseline_missing = not is_new and hit_columns[-1] >= columns[-1] - LOG_START_FRACTION * len(columns)
        else:
            is_baseline_missing = not is_new and buckets.alert_index - columns[0] < MIN_BASELINE_BUCKET_COUNT
        if is_new and (pattern.is_fatal or pattern.signal in SEVERE_SIGNALS):
            measurement.anomaly_score = max(measurement.anomaly_score, SEVERE_SCORE)
            measurement.magnitude = max(measurement.magnitude, 1)
            measurement.onset = float(buckets.times[hit_columns[0]])
            measurement.custom_summary = f"{_describe_pattern(pattern)}, none before"
        elif (
            is_baseline_missing
            and (fallback := _measure_without_baseline(pattern, source)).anomaly_score > measurement.anomaly_score
        ):
            measurement = fallback
        elif is_new and buckets.alert_index is None:
            measurement.anomaly_score = max(
                measurement.anomaly_score, _measure_without_baseline(pattern, source).anomaly_score
            )
        yield measurement


def normalize_to_bursts(line_counts: FloatArray) -> FloatArray:
    """Divide each row of `line_counts` by the lower quartile of its nonzero buckets: one failure can log many lines."""
    return (
        line_counts
        / np.maximum(SortedRows(np.where(line_counts > 0, line_counts, np.nan)).compute_quantile(0.25), 1)[:, None]
    )


def build_rate_measurement(
    pattern: LogPattern,
    signal: Signal,
    source: str,
    buckets: TimeBuckets,
    increases: RateIncreases,
    row: int,
    line_counts: FloatArray,
) -> Measurement:
    onset, score = int(increases.onset[row]), float(increases.anomaly_score[row])
    before, after = int(line_counts[:onset].sum()), int(line_counts[onset:].sum())
    trend = f"{after} from then on, {before or 'none'} before" if before else "none before"
    return Measurement(
        pattern.component,
        signal,
        score,
        source,
        pattern.query,
        before=before,
        after=after,
        unit="/min",
        magnitude=float(increases.magnitude[row]),
        onset=float(buckets.times[onset]),
        resolution=buckets.width,
        window=buckets.window,
        custom_summary=(
            f"{_describe_pattern(pattern)}, "
            f"{trend if score >= NOISE_THRESHOLD else 'at no clearly higher rate than before'}"
        ),
        quote=pattern.quote,
        series_reference=SeriesReference(buckets, line_counts[None], 0, scale=60 / buckets.width),
    )


def _measure_without_baseline(pattern: LogPattern, source: str) -> Measurement:
    max_score = MAX_GENERIC_SCORE_WITHOUT_BASELINE if pattern.signal in GENERIC_SIGNALS else MAX_SCORE_WITHOUT_BASELINE
    score = (
        SEVERE_SCORE if pattern.is_fatal or pattern.signal in SEVERE_SIGNALS else max_score * (1 - 0.6**pattern.count)
    )
    text = f"{source} has no baseline for {pattern.component}: what it logs may be usual"
    return Measurement(
        pattern.component,
        pattern.signal or Signal.ERROR_LOG,
        score,
        source,
        pattern.query,
        after=pattern.count,
        magnitude=float(np.log1p(pattern.count)),
        custom_summary=_describe_pattern(pattern),
        quote=pattern.quote,
        caveat=BlindSpot(gap=BlindSpotKind.NO_BASELINE, text=text),
    )


def _describe_pattern(pattern: LogPattern) -> str:
    count_text = "once" if pattern.count == 1 else f"{pattern.count:,} times"
    return f"{pattern.component} logged “{summarize_record(pattern.examples[0])}” {count_text}"
