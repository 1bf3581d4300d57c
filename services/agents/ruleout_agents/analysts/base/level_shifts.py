"""Compare every metric series of a domain with its own baseline."""

from collections.abc import Iterator

import numpy as np

from ruleout.model.analyst import DOMAIN_ANALYSTS
from ruleout.model.signals import Signal
from ruleout_agents.analysts.base.metric_events import EVENT_COUNTER_SIGNALS
from ruleout_agents.detection.shifts import compute_anomaly_scores, find_level_shifts, get_half_score_factor
from ruleout_agents.features.metrics.classification import classify_metric
from ruleout_agents.features.metrics.extraction import MetricSeries
from ruleout_agents.model.analyzer import define_analyzer
from ruleout_agents.model.charting import SeriesReference
from ruleout_agents.model.measurement import NOISE_THRESHOLD, Measurement

TRAFFIC_DROP_HALF_SCORE_FACTOR = 2.5


@define_analyzer(MetricSeries, *DOMAIN_ANALYSTS, priority=0)
def measure_level_shifts(series: MetricSeries) -> Iterator[Measurement]:
    batch, buckets = series.batch, series.buckets
    shifts = find_level_shifts(batch, buckets, series.period)
    directions = batch.adverse_directions
    magnitudes = np.where(directions == 0, np.abs(shifts.magnitude), shifts.magnitude * directions)
    half_score_factors = np.array([get_half_score_factor(signal or Signal.OTHER) for signal in series.signals])
    anomaly_scores = compute_anomaly_scores(shifts.significance, magnitudes, half_score_factors).tolist()
    drop_scores = compute_anomaly_scores(shifts.significance, -magnitudes, TRAFFIC_DROP_HALF_SCORE_FACTOR).tolist()
    before, after, onsets = shifts.before.tolist(), shifts.after.tolist(), buckets.times[shifts.onset].tolist()
    magnitude_list, counters, window = magnitudes.tolist(), series.counters.tolist(), buckets.window
    for row in np.flatnonzero(shifts.is_evaluated).tolist():
        key, signal = series.keys[row], series.signals[row]
        if signal is None:
            continue
        if signal in EVENT_COUNTER_SIGNALS and counters[row] and anomaly_scores[row] >= NOISE_THRESHOLD:
            continue
        classification = classify_metric(key.metric)
        is_failure_ratio = classification.is_success_rate
        variants = [(signal, anomaly_scores[row], magnitude_list[row])]
        if signal is Signal.TRAFFIC and drop_scores[row] >= NOISE_THRESHOLD:
            variants.append((Signal.TRAFFIC_DROP, drop_scores[row], -magnitude_list[row]))
        for variant_signal, anomaly_score, magnitude in variants:
            yield Measurement(
                key.component,
                variant_signal,
                anomaly_score,
                series.origin.source,
                key.format_query(),
                f"the failure share by {key.metric}" if is_failure_ratio else classification.subject or key.metric,
                before[row],
                after[row],
                "%" if is_failure_ratio else "/s" if counters[row] else "",
                max(0.0, magnitude),
                onsets[row],
                buckets.width,
                window,
                instance=key.instance,
                series_reference=SeriesReference(buckets, batch.values, row),
            )
