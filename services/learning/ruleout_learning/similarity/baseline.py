"""Signals that are usual in one service's incidents, regardless of their cause."""

import math
from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime, timedelta

from ruleout.model.lesson import FalseAlarm, Lesson, Signature
from ruleout_learning.feedback.patterns import group_by
from ruleout_learning.storage.versioned_collection import CollectionReplica

MAX_HISTORY_COUNT = 200
PRIOR_INCIDENT_COUNT = 2
"""Pseudo-count of incidents without the signal, so that a short history has little effect."""


def compute_decay(age: timedelta, half_life: timedelta) -> float:
    """Return the exponential decay at `age`: 1 at age zero, halved every `half_life`."""
    return math.pow(0.5, max(0, age / half_life))


class FalseAlarmIndex:
    def __init__(self, replica: CollectionReplica[FalseAlarm]) -> None:
        self._replica, self._version = replica, 0
        self._by_service: dict[str | None, list[FalseAlarm]] = {}

    async def list_recent(self, service: str | None) -> Sequence[FalseAlarm]:
        """Return the most recent false alarms of `service`, newest first."""
        alarms = await self._replica.sync()
        if self._version != self._replica.version:
            newest_first = sorted(alarms.values(), key=lambda alarm: alarm.at, reverse=True)
            self._version, self._by_service = self._replica.version, group_by(newest_first, lambda alarm: alarm.service)
        return self._by_service.get(service, [])[:MAX_HISTORY_COUNT]


class ServiceBaseline:
    """Signal statistics of one service's lessons, weighted as of the newest lesson.

    All weights decay at the same rate, so the statistics stay valid until a lesson is added.
    """

    def __init__(self, lessons: Sequence[Lesson], half_life: timedelta) -> None:
        recent_lessons = sorted(lessons, key=lambda lesson: (lesson.at, lesson.id), reverse=True)[:MAX_HISTORY_COUNT]
        self._half_life, self._newest_time = half_life, recent_lessons[0].at if recent_lessons else None
        self._total_weight = self._missed_weight = 0.0
        self._weight_by_cause: dict[str, float] = defaultdict(float)
        self._non_causal_occurrences: dict[str, list[tuple[float, float, str]]] = defaultdict(list)
        """By signal: the weight, anomaly score and actual cause of each occurrence on a suspect that was not the cause.
        """
        for lesson in recent_lessons:
            weight = compute_decay(recent_lessons[0].at - lesson.at, half_life)
            self._total_weight += weight
            self._missed_weight += weight * lesson.missed_probability
            self._weight_by_cause[lesson.component] += weight
            for name, anomaly_score in lesson.signature.items():
                if (component := name.partition(" ")[2]) != lesson.component and component in lesson.suspected:
                    self._non_causal_occurrences[name].append((weight, anomaly_score, lesson.component))

    def compute_noise_fraction(self, component: str, signals: Signature, now: datetime) -> float:
        """Return the fraction of `signals` that `component` also shows when it is not the cause.

        A signal that occurred with only one cause is an effect of that cause, and does not count as noise.
        """
        decay, noise_score = self._compute_decay(now), 0.0
        for name, anomaly_score in signals.items():
            occurrences = self._non_causal_occurrences.get(name, ())
            if (
                len({cause for _, _, cause in occurrences}) > 1
                and (occurrence_weight := sum(occurrence[0] for occurrence in occurrences)) * decay > 1
            ):
                mean_score = sum(weight * past_score for weight, past_score, _ in occurrences) / occurrence_weight
                incident_weight = (
                    self._total_weight - self._weight_by_cause.get(component, 0)
                ) * decay + PRIOR_INCIDENT_COUNT
                noise_score += (occurrence_weight * decay - 1) / incident_weight * min(anomaly_score, mean_score)
        return noise_score / sum(signals.values())

    def compute_true_alert_fraction(self, false_alarms: Sequence[FalseAlarm], now: datetime) -> float:
        """Return the fraction of alerts unexplained by evidence that were real incidents rather than `false_alarms`."""
        false_weight = sum(compute_decay(now - alarm.at, self._half_life) for alarm in false_alarms)
        true_weight = self._missed_weight * self._compute_decay(now)
        return true_weight / (true_weight + false_weight) if false_weight else 1

    def _compute_decay(self, now: datetime) -> float:
        return compute_decay(now - self._newest_time, self._half_life) if self._newest_time else 0
