"""Compare the expiry time of each certificate with the time of the incident."""

from collections.abc import Iterator
from datetime import UTC, datetime

from ruleout.model.analyst import Analyst
from ruleout.model.signals import Signal
from ruleout_agents.features.metrics.metadata import ProcessMetadata
from ruleout_agents.model.analyzer import define_analyzer
from ruleout_agents.model.measurement import NOISE_THRESHOLD, Measurement

EXPIRED_SCORE = 0.95
MIN_EXPIRY_TIME, MAX_EXPIRY_TIME = 1e9, 1e11
"""A value outside this range is no Unix time, but a remaining lifetime or a placeholder."""
MAX_EXPIRED_SECONDS = 86400
"""A certificate that was served for longer after it expired is not what changed."""


@define_analyzer(ProcessMetadata, Analyst.NETWORK)
def measure_certificate_expiry(metadata: ProcessMetadata) -> Iterator[Measurement]:
    for series in metadata.series:
        if series.role != "certificate_expiry":
            continue
        is_expired = (series.values > MIN_EXPIRY_TIME) & (series.values <= series.times)
        # A prober stops reporting the expiry once the handshake fails.
        is_expired[-1] |= MIN_EXPIRY_TIME < series.values[-1] <= metadata.alert_time
        index = int(is_expired.argmax()) if is_expired.any() else -1
        expiry_time = float(series.values[index])
        if not MIN_EXPIRY_TIME < expiry_time < MAX_EXPIRY_TIME:
            continue
        score, onset = 0.0, None
        if is_expired.any():
            onset = max(expiry_time, float(series.times[index])) if index else expiry_time
            score = EXPIRED_SCORE if metadata.alert_time - onset < MAX_EXPIRED_SECONDS else NOISE_THRESHOLD
        state_text = "expired at" if score else "is valid until"
        expiry_text = f"{datetime.fromtimestamp(expiry_time, UTC):%Y-%m-%d %H:%M:%S}"
        yield Measurement(
            series.key.component,
            Signal.CERTIFICATE_EXPIRY,
            score,
            metadata.origin.source,
            series.key.format_query(),
            magnitude=score,
            onset=onset,
            resolution=metadata.resolution,
            custom_summary=f"the certificate of {series.key.component} {state_text} {expiry_text}",
        )
