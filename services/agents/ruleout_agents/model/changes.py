"""Conventions for measurements of changes and restarts.

The `subject` of a change is its kind. The `after` of a restart is the most restarts of any one replica.
"""

import math

from ruleout.model.signals import Signal
from ruleout_agents.model.measurement import Measurement

RELEASE_KIND = "release"
RELOAD_KIND = "reload"
RESTART_KIND = "restart"

ROLLOUT_SECONDS = 60
"""A change is often recorded when it ends, after its first effects."""
DECAY_SECONDS = 3 * 3600
"""Time constant of the score's exponential decay. Most harmful changes take effect soon."""
MAX_CHANGE_SCORE = 0.7
"""The anomaly score of a change at the alert time. It is below 1, because a change alone is never conclusive."""
LATE_CHANGE_WEIGHT = 0.5
"""A change after the alert is reported so that it can be ruled out, but must not outrank an earlier one."""


def compute_change_score(age_seconds: float) -> float:
    """Return the anomaly score of a change that happened `age_seconds` before the alert."""
    weight = 1 if age_seconds >= -ROLLOUT_SECONDS else LATE_CHANGE_WEIGHT
    return MAX_CHANGE_SCORE * math.exp(-abs(age_seconds) / DECAY_SECONDS) * weight


def is_single_restart(measurement: Measurement) -> bool:
    """Return whether `measurement` shows restarts, and no replica restarted more than once."""
    return measurement.signal is Signal.RESTARTS and not measurement.subject and measurement.after == 1
