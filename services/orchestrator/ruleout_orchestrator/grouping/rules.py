"""Rules for the alerts of one group. They use the alerts' own timestamps, so a repeated delivery changes nothing."""

from bisect import bisect_left
from collections.abc import Sequence
from datetime import datetime, timedelta

from ruleout.config.gateway import GroupingSettings
from ruleout.config.rollout import get_severity_rank
from ruleout.model.alert import Alert, AlertState
from ruleout.model.alert_group import AlertGroup, AnalysisTrigger, Firing, GroupVerdict, build_member_key
from ruleout.model.revision import ReanalysisReason
from ruleout.model.verdict import Result, Status

MAX_FIRING_COUNT = 2_000
"""The limit per record. Further alerts start another group, which is merged with this one."""
MAX_EARLIER_START_COUNT = 100

_LOCATION_FIELDS = ("cluster", "namespace", "environment")


class GroupingRules:
    def __init__(self, settings: GroupingSettings) -> None:
        self.window = timedelta(seconds=settings.window_seconds)
        self.neighbor_window = timedelta(seconds=settings.neighbour_seconds)
        self.max_age = timedelta(seconds=settings.max_age_seconds)

    def is_repeat(self, group: AlertGroup, alert: Alert, started_at: datetime) -> bool:
        """Return whether `group` already contains this firing of `alert`, or a later one."""
        stored_firing = group.firings.get(build_member_key(alert))
        if stored_firing is None:
            return False
        if has_firing(group, alert, started_at):
            return True
        if stored_firing.started_at < started_at < stored_firing.last_event_at:
            return True
        if started_at < stored_firing.started_at:
            return self._is_within_max_age(group, started_at) and _is_near_group(group, started_at, self.window)
        is_still_firing = not alert.episode and stored_firing.state is AlertState.FIRING
        return is_still_firing and self._is_within_max_age(group, started_at)

    def can_join(self, group: AlertGroup, alert: Alert, started_at: datetime) -> bool:
        """Return whether a new firing on the service of `group` belongs to it.

        Joining is final, so it rests only on facts that no later delivery can retract. That an alert still fires is not
        one: such groups are merged instead.
        """
        if build_member_key(alert) not in group.firings and len(group.firings) >= MAX_FIRING_COUNT:
            return False
        return (
            has_same_location(group.first, alert)
            and self._is_within_max_age(group, started_at)
            and _is_near_group(group, started_at, self.window)
        )

    def can_join_as_neighbor(self, group: AlertGroup, alert: Alert, started_at: datetime) -> bool:
        """Return whether a neighbor's `alert` belongs to `group`. Calls cross namespaces, so those may differ."""
        return (
            has_same_location(group.first, alert, ("cluster", "environment"))
            and self._is_within_max_age(group, started_at)
            and _is_near_group(group, started_at, self.neighbor_window)
        )

    def find_reanalysis_reason(self, group: AlertGroup, alert: Alert, started_at: datetime) -> ReanalysisReason | None:
        """Return why a new firing of `alert` calls for fresh data, or None. `group` does not contain it yet."""
        if build_member_key(alert) in group.firings:
            return ReanalysisReason.REFIRED
        if has_higher_severity(group, alert):
            return ReanalysisReason.HIGHER_SEVERITY
        same_rule_firings = [firing for firing in group.firings.values() if firing.name == alert.name]
        if not same_rule_firings:
            return ReanalysisReason.NEW_RULE
        if not any(firing.ended_at is None or firing.ended_at > started_at for firing in same_rule_firings):
            return ReanalysisReason.REFIRED
        return ReanalysisReason.LATER_ALERT if self.is_after_analysis(group, started_at) else None

    def is_after_analysis(self, group: AlertGroup, started_at: datetime) -> bool:
        return started_at > group.alert_time + self.neighbor_window

    def add_firing(self, group: AlertGroup, alert: Alert, started_at: datetime) -> AlertGroup:
        key = build_member_key(alert)
        stored_firing = group.firings.get(key)
        earlier_starts = (*stored_firing.earlier_starts, stored_firing.started_at) if stored_firing else ()
        firing = Firing(
            **alert.model_dump(include={"source", "identity", "name", "title", "severity", "episode"}),
            started_at=started_at,
            earlier_starts=earlier_starts[-MAX_EARLIER_START_COUNT:],
        )
        # Fill missing location fields from later alerts, or the group would accept alerts from every cluster.
        location = {field: getattr(group.first, field) or getattr(alert, field) for field in _LOCATION_FIELDS}
        changes = {
            "first": group.first.model_copy(update=location),
            "firings": {**group.firings, key: firing},
            "flaps": group.flaps + (stored_firing is not None),
            "start_times": self._insert_time(group.get_start_times(), started_at),
        }
        return group.model_copy(update=changes)

    def update_firing(self, group: AlertGroup, alert: Alert, started_at: datetime) -> AlertGroup:
        """Apply a repeat of `alert`, which may raise its severity or report an earlier firing that arrived late."""
        key = build_member_key(alert)
        firing = group.firings[key]
        if alert.episode and started_at < firing.started_at and not has_firing(group, alert, started_at):
            earlier_starts = tuple(sorted((*firing.earlier_starts, started_at)))[-MAX_EARLIER_START_COUNT:]
            if started_at not in earlier_starts:
                return group
            firing = firing.model_copy(update={"earlier_starts": earlier_starts})
            start_times = self._insert_time(group.get_start_times(), started_at)
            group = group.model_copy(update={"flaps": group.flaps + 1, "start_times": start_times})
        elif get_severity_rank(alert.severity) > _get_firing_rank(group, firing) and alert.severity:
            firing = firing.model_copy(update={"severity": alert.severity, "title": alert.title})
        else:
            return group
        return group.model_copy(update={"firings": {**group.firings, key: firing}})

    def end_firing(self, group: AlertGroup, alert: Alert, ended_at: datetime) -> AlertGroup:
        """Apply the ended `alert`, for which `matches_stored_firing` holds."""
        key = build_member_key(alert)
        firing = group.firings[key]
        if not _is_end_of(firing, alert, ended_at):
            end_times = self._insert_time(group.get_end_times(), ended_at)
            return group if end_times == group.end_times else group.model_copy(update={"end_times": end_times})
        if firing.state in (AlertState.RESOLVED, alert.state):
            return group
        ended_at = max(ended_at, firing.started_at)
        firing = firing.model_copy(update={"state": alert.state, "ended_at": ended_at})
        end_times = self._insert_time(group.get_end_times(), ended_at)
        return group.model_copy(update={"firings": {**group.firings, key: firing}, "end_times": end_times})

    def _insert_time(self, times: Sequence[datetime], time: datetime) -> tuple[datetime, ...]:
        """Return the sorted `times` with `time`, keeping only the first and the last of each window-sized bucket.

        Whether two groups are within a window of each other does not depend on the times in between.
        """
        bucket_seconds = min(self.window, self.neighbor_window).total_seconds()
        buckets: dict[float, list[datetime]] = {}
        for entry in sorted({*times, time}):
            buckets.setdefault(entry.timestamp() // bucket_seconds, []).append(entry)
        return tuple(entry for bucket in buckets.values() for entry in dict.fromkeys((bucket[0], bucket[-1])))

    def _is_within_max_age(self, group: AlertGroup, started_at: datetime) -> bool:
        return -self.window <= started_at - group.started_at <= self.max_age


def are_near(left: AlertGroup, right: AlertGroup, window: timedelta) -> bool:
    """Return whether an alert of one group started at most `window` after an alert of the other started or ended."""
    return any(
        _has_start_after((*earlier.get_start_times(), *earlier.get_end_times()), later.get_start_times(), window)
        for earlier, later in ((left, right), (right, left))
    )


def are_concurrent(left: AlertGroup, right: AlertGroup, rule_name: str | None = None) -> bool:
    """Return whether an alert of one group started while one of the other fired. `rule_name` restricts both."""
    left_firings, right_firings = (
        [firing for firing in group.firings.values() if rule_name in (None, firing.name)] for group in (left, right)
    )
    return _has_start_during(left_firings, right_firings) or _has_start_during(right_firings, left_firings)


def has_same_location(left: Alert, right: Alert, fields: tuple[str, ...] = _LOCATION_FIELDS) -> bool:
    """Return whether the alerts agree on each of `fields` that both have. Vendors report different fields."""
    pairs = ((getattr(left, field), getattr(right, field)) for field in fields)
    return all(left_value == right_value for left_value, right_value in pairs if left_value and right_value)


def has_firing(group: AlertGroup, alert: Alert, started_at: datetime) -> bool:
    """Return whether `group` has counted exactly this firing of `alert`."""
    firing = group.firings.get(build_member_key(alert))
    if firing is None:
        return False
    is_same_episode = alert.episode is not None and alert.episode == firing.episode
    return is_same_episode or started_at in (firing.started_at, *firing.earlier_starts)


def has_higher_severity(group: AlertGroup, alert: Alert) -> bool:
    rank = get_severity_rank(alert.severity)
    return bool(alert.severity) and all(rank > _get_firing_rank(group, firing) for firing in group.firings.values())


def request_analysis(group: AlertGroup, alert: Alert, alert_time: datetime, reason: ReanalysisReason) -> AlertGroup:
    """Make `alert` the subject of the next analysis of `group`. A late arrival does not move the alert time back."""
    number = group.requested_reanalysis + bool(group.is_opened)
    trigger = AnalysisTrigger(number=number, reason=reason, alert=alert, alert_time=max(alert_time, group.alert_time))
    return group.model_copy(update={"trigger": trigger, "needs_reanalysis": number > 0})


def set_verdict(result: Result, group: AlertGroup) -> AlertGroup:
    """Return `group` with the verdict of `result`, unless it has a later one."""
    cause, hypothesis = result.root_cause, result.top_hypothesis
    verdict = GroupVerdict(
        reanalysis=result.reanalysis,
        revision=result.revision,
        component=cause and cause.component,
        confidence=cause.confidence if cause else 0,
        is_failed=result.status is Status.FAILED,
    )
    if group.verdict and (group.verdict == verdict or group.verdict.version > verdict.version):
        return group
    explained_components = (hypothesis.component, *hypothesis.chain) if hypothesis else ()
    if cause and result.blast_radius and result.blast_radius.component == cause.component:
        explained_components += result.blast_radius.affected
    explains = tuple(dict.fromkeys(explained_components))
    return group.model_copy(update={"verdict": verdict, "explains": explains, "needs_regrouping": True})


def update_unlisted_count(group: AlertGroup, count: int) -> AlertGroup:
    """Raise the unlisted count to `count`. It is not summed, because a repeated notification reports it again."""
    return group if count <= group.unlisted else group.model_copy(update={"unlisted": count})


def matches_stored_firing(group: AlertGroup, alert: Alert, ended_at: datetime) -> bool:
    """Return whether the ended `alert` refers to a firing that `group` has counted."""
    firing = group.firings.get(build_member_key(alert))
    return firing is not None and (_is_end_of(firing, alert, ended_at) or alert.started_at in firing.earlier_starts)


def _is_end_of(firing: Firing, alert: Alert, ended_at: datetime) -> bool:
    return alert.episode == firing.episode if alert.episode and firing.episode else ended_at >= firing.started_at


def _get_firing_rank(group: AlertGroup, firing: Firing) -> int:
    # Firings in storage format 1 have no severity.
    return get_severity_rank(firing.severity or group.first.severity)


def _is_near_group(group: AlertGroup, started_at: datetime, window: timedelta) -> bool:
    start_times = group.get_start_times()
    if _has_start_after([started_at], start_times, window):
        return True
    return _has_start_after((*start_times, *group.get_end_times()), [started_at], window)


def _has_start_after(event_times: Sequence[datetime], start_times: Sequence[datetime], window: timedelta) -> bool:
    """Return whether one of the sorted `start_times` is at most `window` after one of `event_times`."""
    for event_time in event_times:
        index = bisect_left(start_times, event_time)
        if index < len(start_times) and start_times[index] - event_time <= window:
            return True
    return False


def _has_start_during(active_firings: Sequence[Firing], starting_firings: Sequence[Firing]) -> bool:
    start_times = sorted(time for firing in starting_firings for time in (*firing.earlier_starts, firing.started_at))
    for firing in active_firings:
        index = bisect_left(start_times, firing.started_at)
        if index < len(start_times) and firing.is_active_at(start_times[index]):
            return True
    return False
