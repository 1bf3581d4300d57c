"""Assign each metric series an adverse direction, a noise floor and a weight."""

from collections.abc import Sequence

import numpy as np

from ruleout.model.signals import Signal
from ruleout_agents.detection.onset import SeriesBatch
from ruleout_agents.detection.quantiles import SortedRows, compute_group_quantile
from ruleout_agents.features.metrics.classification import MetricClassification
from ruleout_agents.features.metrics.series import SeriesMatrix
from ruleout_agents.model.arrays import FloatArray, IntArray

FLOOR_FRACTION = 0.15
"""A level below this fraction of the metric's typical level across components is negligible."""
MEMORY_FLOOR_FRACTION = 0.7
"""Higher for memory, because one more thread or buffer can double the usage of a small process."""
MEMORY_FLOOR_BYTES, MIN_BYTE_VALUED_PEAK = 2**26, 2**21
PEAK_FLOOR_FRACTION = 0.03
"""For a series that is often zero, the floor is this fraction of the metric's peak on any component."""
CATALOG_FLOOR_FRACTION = 0.5
"""A level below this fraction of the catalog's `floor` is negligible, so that reaching `floor` is a change."""
MAX_CHANGE_FACTOR = 1000
FAILURE_FLOOR_FRACTION = 0.0025
"""A fraction of the component's requests, counted as at least `MIN_TRAFFIC_FRACTION` of the busiest one's."""
MIN_TRAFFIC_FRACTION = 0.3

PER_REQUEST_SIGNALS = frozenset({Signal.LATENCY, Signal.CLIENT_LATENCY, Signal.ERRORS, Signal.TRAFFIC})
BUSY_TRAFFIC_FRACTION, IDLE_TRAFFIC_FRACTION = 0.06, 0.008
"""Fractions of a busy component's traffic, between which the weight of per-request signals decreases."""
MIN_WEIGHT = 0.25
WEIGHTS_BY_SIGNAL = {Signal.OTHER: 0.7, Signal.NETWORK_TRAFFIC: 0.6, Signal.HOST_LOAD: 0.6, Signal.CLIENT_LATENCY: 0.7}


def build_series_batch(
    series: SeriesMatrix, classifications: Sequence[MetricClassification], signals: Sequence[Signal]
) -> SeriesBatch:
    families = _assign_ids([key.metric for key in series.keys])
    is_memory = np.array([signal is Signal.MEMORY for signal in signals]) & ~series.counters
    levels = SortedRows(np.abs(series.values))
    has_samples, peaks = levels.counts > 0, levels.compute_quantile(1)
    typical_levels = compute_group_quantile(levels.compute_quantile(0.4), families, 0.5, has_samples)
    floors = np.where(is_memory, MEMORY_FLOOR_FRACTION, FLOOR_FRACTION) * typical_levels
    family_peaks = compute_group_quantile(levels.compute_quantile(0.95), families, 1, has_samples)
    floors = np.maximum(floors, PEAK_FLOOR_FRACTION * family_peaks * (levels.compute_quantile(0.1) == 0))
    floors = np.maximum(floors, MEMORY_FLOOR_BYTES * (is_memory & (peaks > MIN_BYTE_VALUED_PEAK)))
    floors = np.maximum(np.maximum(floors, peaks / MAX_CHANGE_FACTOR), 1e-12)
    floors = np.maximum(
        floors, FAILURE_FLOOR_FRACTION * _get_request_rates(series, classifications, levels.compute_quantile(0.5))
    )
    floors[np.array([classification.is_success_rate for classification in classifications])] = (
        100 * FAILURE_FLOOR_FRACTION
    )
    adverse_directions = [
        0 if signal is Signal.OTHER else -1 if classification.higher_is_better else 1
        for classification, signal in zip(classifications, signals, strict=True)
    ]
    weights = np.array([WEIGHTS_BY_SIGNAL.get(signal, 1.0) for signal in signals]) * _compute_volume_weights(
        series, signals, families
    )
    catalog_floors = np.array([_get_catalog_floor(classification) for classification in classifications])
    floors = np.maximum(floors, CATALOG_FLOOR_FRACTION * catalog_floors)
    weights[peaks < catalog_floors] = 0
    return SeriesBatch(series.values, floors, np.array(adverse_directions, float), families, weights)


def _get_catalog_floor(classification: MetricClassification) -> float:
    """Return the level that the series must reach to count, or 0 if the catalog gives none."""
    return (classification.definition.floor or 0.0) if classification.definition else 0.0


def _get_request_rates(
    series: SeriesMatrix, classifications: Sequence[MetricClassification], medians: FloatArray
) -> FloatArray:
    """Return the component's traffic for each error-count series, and 0 for every other series."""
    traffic: dict[str, float] = {}
    for key, classification, median in zip(series.keys, classifications, medians.tolist(), strict=True):
        if classification.signal is Signal.TRAFFIC:
            traffic[key.component] = max(traffic.get(key.component, 0), median)
    min_traffic = MIN_TRAFFIC_FRACTION * max(traffic.values(), default=0)
    pairs = zip(series.keys, classifications, strict=True)
    return np.array(
        [
            max(traffic.get(key.component, 0), min_traffic)
            * (classification.signal is Signal.ERRORS and not classification.is_ratio)
            for key, classification in pairs
        ]
    )


def _compute_volume_weights(series: SeriesMatrix, signals: Sequence[Signal], families: IntArray) -> FloatArray:
    """Return weights that discount per-request signals of low-traffic components, whose percentiles are noisy."""
    is_traffic = np.array([signal is Signal.TRAFFIC for signal in signals])
    if not is_traffic.any():
        return np.ones(len(signals))
    recent_volumes = np.nan_to_num(series.values[is_traffic, -max(3, series.values.shape[1] // 16) :]).mean(1)
    volumes = np.zeros(len(signals))
    # A component whose traffic has stopped is weighted by its mean over the whole window.
    volumes[is_traffic] = np.where(recent_volumes > 0, recent_volumes, np.nan_to_num(series.values[is_traffic]).mean(1))
    fractions = volumes / np.maximum(compute_group_quantile(volumes, families, 0.8, is_traffic & (volumes > 0)), 1e-12)
    components = _assign_ids([key.component for key in series.keys])
    component_fractions = compute_group_quantile(fractions, components, 1, is_traffic)
    weights = (
        np.log(np.maximum(component_fractions, IDLE_TRAFFIC_FRACTION) / IDLE_TRAFFIC_FRACTION)
        / np.log(BUSY_TRAFFIC_FRACTION / IDLE_TRAFFIC_FRACTION)
    ).clip(MIN_WEIGHT, 1)
    has_traffic = np.bincount(components, is_traffic)[components] > 0
    return np.where(has_traffic & np.array([signal in PER_REQUEST_SIGNALS for signal in signals]), weights, 1)


def _assign_ids(names: list[str]) -> IntArray:
    ids_by_name: dict[str, int] = {}
    return np.array([ids_by_name.setdefault(name, len(ids_by_name)) for name in names], np.intp)
