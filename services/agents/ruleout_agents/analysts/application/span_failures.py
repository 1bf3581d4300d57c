"""Measure span failures per component, and those that originate in it."""

from collections.abc import Iterator

from ruleout.model.analyst import Analyst
from ruleout.model.signals import Signal
from ruleout_agents.detection.rates import find_rate_increases
from ruleout_agents.features.spans.counts import FailureCounts
from ruleout_agents.model.analyzer import define_analyzer
from ruleout_agents.model.charting import SeriesReference
from ruleout_agents.model.measurement import Measurement


@define_analyzer(FailureCounts, Analyst.APPLICATION)
def measure_span_failures(counts: FailureCounts) -> Iterator[Measurement]:
    buckets = counts.buckets
    for failures, signal, subject in (
        (counts.failures, Signal.ERRORS, "share of requests with a failed span"),
        (counts.own_failures, Signal.SELF_ERRORS, "share of requests that fail though their calls succeed"),
    ):
        increases = find_rate_increases(failures, counts.requests, buckets.alert_index, bounded=True)
        for row, component in enumerate(counts.components):
            if increases.trials_before[row] and increases.trials_after[row]:
                yield Measurement(
                    component,
                    signal,
                    float(increases.anomaly_score[row]),
                    counts.origin.source,
                    f"component={component!r}: {subject}",
                    subject,
                    *increases.get_percentages(row),
                    unit="%",
                    magnitude=float(increases.magnitude[row]),
                    onset=float(buckets.times[increases.onset[row]]),
                    resolution=buckets.width,
                    window=buckets.window,
                    series_reference=SeriesReference(buckets, failures, row, denominators=counts.requests),
                )
