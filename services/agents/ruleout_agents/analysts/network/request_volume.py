"""Measure the request rate of each component from its entry spans."""

import numpy as np

from ruleout.model.analyst import Analyst
from ruleout.model.signals import Signal
from ruleout_agents.detection.onset import SeriesBatch, find_incident_period
from ruleout_agents.detection.shifts import compute_anomaly_scores, find_level_shifts, get_half_score_factor
from ruleout_agents.features.spans.counts import RequestCounts
from ruleout_agents.model.analyzer import define_analyzer
from ruleout_agents.model.charting import SeriesReference
from ruleout_agents.model.measurement import Measurement

SUBJECT = "the rate of traced requests"
FLOOR_REQUESTS_PER_BUCKET = 2.0


@define_analyzer(RequestCounts, Analyst.NETWORK)
def measure_request_volume(counts: RequestCounts) -> list[Measurement]:
    requests, buckets = counts.requests, counts.buckets
    ones = np.ones(len(requests))
    batch = SeriesBatch(requests, FLOOR_REQUESTS_PER_BUCKET * ones, ones, np.zeros(len(requests), np.intp), ones)
    period = find_incident_period(batch, buckets)
    shifts = find_level_shifts(batch, buckets, period)
    anomaly_scores = compute_anomaly_scores(
        shifts.significance, shifts.magnitude, get_half_score_factor(Signal.TRAFFIC)
    )
    return [
        Measurement(
            counts.components[row],
            Signal.TRAFFIC,
            float(anomaly_scores[row]),
            counts.origin.source,
            f"component={counts.components[row]!r}: spans that a request begins with, per second",
            SUBJECT,
            float(requests[row, : period.start].mean() / buckets.width),
            float(requests[row, period.start :].mean() / buckets.width),
            unit="/s",
            magnitude=max(0.0, float(shifts.magnitude[row])),
            onset=float(buckets.times[shifts.onset[row]]),
            resolution=buckets.width,
            window=buckets.window,
            series_reference=SeriesReference(buckets, requests, int(row), scale=1 / buckets.width),
        )
        for row in np.flatnonzero(shifts.is_evaluated)
    ]
