"""Derived data that is computed once per version of the lesson collection."""

from datetime import timedelta
from functools import cache, lru_cache, partial

from ruleout.model.lesson import Lesson
from ruleout_learning.feedback.patterns import group_by, merge_lessons
from ruleout_learning.similarity.baseline import ServiceBaseline
from ruleout_learning.similarity.features import Features, extract_features
from ruleout_learning.similarity.matrix import SimilarityMatrix
from ruleout_learning.storage.versioned_collection import CollectionReplica

SCOPE_CACHE_SIZE, SERVICE_CACHE_SIZE = 16, 1024


class LessonIndex:
    def __init__(
        self, replica: CollectionReplica[Lesson], previous: "LessonIndex | None", half_life: timedelta
    ) -> None:
        self.version, self.lessons = replica.version, dict(replica.items)
        self.versions_by_key = {key: replica.versions[key] for key in self.lessons}
        self.features: dict[str, Features] = {
            key: previous.features[key]
            if previous and previous.versions_by_key.get(key) == self.versions_by_key[key]
            else extract_features(lesson.signature, lesson.service, lesson.title)
            for key, lesson in self.lessons.items()
        }
        self.similarity_matrix = SimilarityMatrix(self.features, [lesson.component for lesson in self.lessons.values()])
        by_service = group_by(self.lessons.values(), lambda lesson: lesson.service)
        self.get_scoped_matrix = lru_cache(SCOPE_CACHE_SIZE)(partial(_build_scoped_matrix, by_service, self.features))
        self.get_baseline = lru_cache(SERVICE_CACHE_SIZE)(
            lambda service: ServiceBaseline(by_service.get(service, ()), half_life)
        )
        by_service_and_cause = group_by(self.lessons.values(), lambda lesson: (lesson.service, lesson.key))
        self.get_pattern = cache(lambda service, cause: merge_lessons(by_service_and_cause[service, cause]))


def _build_scoped_matrix(
    by_service: dict[str | None, list[Lesson]], features_by_id: dict[str, Features], services: frozenset[str]
) -> SimilarityMatrix:
    """Build a similarity matrix from the lessons of `services` only.

    Feature weights depend on the lessons, and lessons outside a token's service scope must not affect any score.
    """
    lessons = [lesson for service in sorted(services) for lesson in by_service.get(service, ())]
    return SimilarityMatrix(
        {lesson.id: features_by_id[lesson.id] for lesson in lessons}, [lesson.component for lesson in lessons]
    )
