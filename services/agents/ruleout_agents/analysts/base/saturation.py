"""Compare the usage of each limited resource with its limit."""

from collections.abc import Iterator

import numpy as np

from ruleout.model.analyst import DOMAIN_ANALYSTS
from ruleout.model.signals import Signal
from ruleout_agents.features.metrics.limits import SIGNALS_BY_RESOURCE, LimitedUsage, LimitedUsages
from ruleout_agents.model.analyzer import define_analyzer
from ruleout_agents.model.charting import SeriesReference
from ruleout_agents.model.measurement import NOISE_THRESHOLD, Measurement, format_number

MAX_UNSATURATED_UTILIZATION = 0.5
"""Usage that peaks below this fraction of its limit refutes saturation."""
MIN_SATURATED_UTILIZATION, MIN_EXHAUSTED_UTILIZATION = 0.9, 0.96
SATURATED_SCORE, EXHAUSTED_SCORE = 0.7, 0.95
MAX_BASELINE_UTILIZATION = 0.95
"""Usage that was already higher is normal, as for a cache that evicts. This does not apply to a disk."""
INCONCLUSIVE_SCORE = NOISE_THRESHOLD / 2
"""Above zero, so that it refutes nothing, and too low to raise a hypothesis."""
SUSTAINED_QUANTILE = 0.75


@define_analyzer(LimitedUsages, *DOMAIN_ANALYSTS)
def measure_saturation(features: LimitedUsages) -> Iterator[Measurement]:
    return filter(None, (_measure_usage(features, usage) for usage in features.usages))


def _measure_usage(features: LimitedUsages, usage: LimitedUsage) -> Measurement | None:
    buckets, period, signal = features.buckets, features.period, SIGNALS_BY_RESOURCE[usage.resource]
    utilization = usage.values / usage.limits
    indexes = np.flatnonzero(np.isfinite(utilization))
    incident_indexes = indexes[(indexes >= period.start) & (indexes < period.end)]
    if not len(incident_indexes):
        # A server at its connection limit also refuses its exporter, so the series ends at the onset.
        incident_indexes = indexes[(indexes >= period.event_start) & (indexes < period.end)][-1:]
        incident_indexes = incident_indexes[utilization[incident_indexes] >= MIN_SATURATED_UTILIZATION]
    if not len(incident_indexes):
        return None
    baseline_indexes = indexes[indexes < max(1, period.event_start // 2)]
    before = float(np.median(utilization[baseline_indexes])) if len(baseline_indexes) else 0.0
    ranked_indexes = incident_indexes[np.argsort(utilization[incident_indexes], kind="stable")]
    index = ranked_indexes[round(SUSTAINED_QUANTILE * (len(ranked_indexes) - 1))]
    if utilization[incident_indexes[-1]] >= MIN_EXHAUSTED_UTILIZATION:
        index = incident_indexes[-1]
    after = float(utilization[index])
    has_risen = 1 - min(after, 1) < (1 - before) / 2 and (
        before < MAX_BASELINE_UTILIZATION or signal is Signal.DISK_SATURATION
    )
    score, onset = INCONCLUSIVE_SCORE, None
    if after >= MIN_SATURATED_UTILIZATION and has_risen:
        score = EXHAUSTED_SCORE if after >= MIN_EXHAUSTED_UTILIZATION else SATURATED_SCORE
        onset = float(buckets.times[np.argmax(utilization >= (before + after) / 2)])
    elif utilization[ranked_indexes[-1]] < MAX_UNSATURATED_UTILIZATION:
        score = 0.0
    key = usage.key
    usage_text = f"{format_number(usage.values[index])} of {usage.limit_name}={format_number(usage.limits[index])}"
    summary = f"{key.format_label()}: {key.metric} is {usage_text} ({after:.0%})"
    if parts := [(values[index], labels) for labels, values in usage.breakdown.items() if values[index] > 0]:
        count, labels = max(parts)
        summary += f", {format_number(count)} of them with {labels}"
    return Measurement(
        key.component,
        signal,
        score,
        features.origin.source,
        key.format_query(),
        key.metric,
        100 * before,
        100 * after,
        "%",
        magnitude=score,
        onset=onset,
        resolution=buckets.width,
        window=buckets.window,
        custom_summary=summary,
        instance=key.instance,
        series_reference=SeriesReference(buckets, utilization[None], 0, scale=100),
    )
