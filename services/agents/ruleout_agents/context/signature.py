"""Compute an incident's signature: a sparse feature vector for similarity search."""

from zlib import crc32

from ruleout.model.lesson import SIGNATURE_DETAIL_SEPARATOR, Signature
from ruleout.model.signals import Signal
from ruleout_agents.model.findings_index import FindingsIndex
from ruleout_agents.model.measurement import NOISE_THRESHOLD

MAX_SIGNAL_FEATURE_COUNT = 64
MAX_DETAIL_FEATURE_COUNT = 24
MAX_DETAILS_PER_SIGNAL = 3
DETAILED_SIGNALS = (Signal.EXCEPTION, Signal.ERROR_LOG, Signal.LOG_CHANGE, Signal.PATH_CHANGE)
"""Different faults can cause these signals on one component. The log pattern or step distinguishes them."""


def compute_signature(findings: FindingsIndex) -> Signature:
    features: Signature = {}
    detail_features: Signature = {}
    for name in findings.components:
        for signal in findings.get_signals(name):
            measurements = findings.get_measurements(name, signal)
            features[f"{signal} {name}"] = measurements[0].anomaly_score
            for measurement in measurements[:MAX_DETAILS_PER_SIGNAL] if signal in DETAILED_SIGNALS else ():
                checksum = crc32((measurement.subject or measurement.query).encode(errors="replace"))
                detail_features.setdefault(
                    f"{signal}{SIGNATURE_DETAIL_SEPARATOR}{checksum:08x} {name}", measurement.anomaly_score
                )
    return _select_top_features(features, MAX_SIGNAL_FEATURE_COUNT) | _select_top_features(
        detail_features, MAX_DETAIL_FEATURE_COUNT
    )


def _select_top_features(features: Signature, max_count: int) -> Signature:
    ranked = sorted((-round(score, 3), name) for name, score in features.items() if score >= NOISE_THRESHOLD)
    return {name: -score for score, name in ranked[:max_count]}
