"""Merge lessons that have the same cause into patterns."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable
from statistics import median
from typing import TypeVar

from ruleout.model.lesson import AttemptedFix, IncidentPattern, Lesson, Remedy
from ruleout_learning.feedback.record import normalize_text

MAX_LIST_LENGTH = 10

Item = TypeVar("Item")
Key = TypeVar("Key", bound=Hashable)


def group_by(items: Iterable[Item], key: Callable[[Item], Key]) -> dict[Key, list[Item]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return dict(groups)


def build_patterns(lessons: Iterable[Lesson]) -> list[IncidentPattern]:
    patterns = map(merge_lessons, group_by(lessons, lambda lesson: lesson.key).values())
    return sorted(patterns, key=lambda pattern: (pattern.count, pattern.last_seen, pattern.key), reverse=True)


def merge_lessons(same_cause_lessons: Iterable[Lesson]) -> IncidentPattern:
    lessons = sorted(same_cause_lessons, key=lambda lesson: (lesson.at, lesson.id), reverse=True)
    fixes = [fix for lesson in lessons for fix in lesson.fixes]
    remedies = map(_build_remedy, group_by(fixes, lambda fix: normalize_text(fix.text)).values())
    minutes = [lesson.minutes_to_resolve for lesson in lessons if lesson.minutes_to_resolve is not None]
    resolver_counts = Counter(item.by for item in fixes if item.worked) or Counter(
        item.confirmed_by for item in lessons
    )
    return IncidentPattern(
        component=lessons[0].component,
        mechanism=lessons[0].mechanism,
        count=len(lessons),
        first_seen=lessons[-1].at,
        last_seen=lessons[0].at,
        remedies=tuple(sorted(remedies, key=lambda remedy: remedy.failed - remedy.worked)[:MAX_LIST_LENGTH]),
        median_minutes_to_resolve=median(minutes) if minutes else None,
        solved_by=tuple(name for name, _ in resolver_counts.most_common(MAX_LIST_LENGTH)),
        lessons=tuple(lesson.id for lesson in lessons[:MAX_LIST_LENGTH]),
    )


def _build_remedy(attempts: list[AttemptedFix]) -> Remedy:
    outcomes = Counter(fix.worked for fix in attempts)
    return Remedy(text=attempts[0].text, worked=outcomes[True], failed=outcomes[False])
