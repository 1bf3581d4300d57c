"""Find the lessons that are similar to an incident."""

from collections.abc import Sequence
from datetime import timedelta
from functools import partial
from itertools import islice

from ruleout.model.context import IncidentContext, SimilarIncident
from ruleout.model.incident import Scope
from ruleout.model.lesson import SIGNATURE_DETAIL_SEPARATOR, FalseAlarm, Lesson, Signature
from ruleout.model.mechanisms import MechanismId
from ruleout.model.signals import Signal
from ruleout.ports.vector_index import Point
from ruleout_learning.similarity.baseline import FalseAlarmIndex, ServiceBaseline, compute_decay
from ruleout_learning.similarity.features import FEATURE_VERSION, extract_features, hash_features
from ruleout_learning.similarity.lesson_index import LessonIndex
from ruleout_learning.similarity.precedents import LessonMatch, compute_precedents
from ruleout_learning.storage.search_context import SearchContext
from ruleout_learning.storage.vector_collection import FallbackVectorCollection, VersionsByKey
from ruleout_learning.storage.versioned_collection import CollectionReplica

NEIGHBOUR_COUNT = 48
MAX_CAUSE_COUNT = 8
MIN_SIMILARITY = 0.03
TEXT_SIMILARITY_WEIGHT = 0.25
"""Alert texts are similar regardless of the cause, so text affects retrieval but never a prior."""
MAX_SHARED_SIGNAL_COUNT = 3

_COPIED_FIELDS = SimilarIncident.model_fields.keys() & Lesson.model_fields.keys()
_SIGNAL_LABELS = {signal.value: signal.label for signal in Signal}


class SimilarIncidentSearch:
    def __init__(
        self, replica: CollectionReplica[Lesson], false_alarms: CollectionReplica[FalseAlarm], context: SearchContext
    ) -> None:
        self._replica, self._false_alarms, self._context = replica, FalseAlarmIndex(false_alarms), context
        self._half_life = timedelta(days=context.settings.half_life_days)
        self._index = LessonIndex(replica, None, self._half_life)
        self._signal_collection = context.create_collection(
            f"lessons-signals-{FEATURE_VERSION}", self._build_signal_points
        )
        self._text_collection = context.create_text_collection("lessons", self._build_text_points)

    async def list_sync_targets(self) -> list[tuple[FallbackVectorCollection, VersionsByKey]]:
        versions = (await self._refresh_index()).versions_by_key
        return [(collection, versions) for collection in (self._signal_collection, self._text_collection) if collection]

    async def find_similar(self, investigation: str, scope: Scope, signature: Signature) -> IncidentContext:
        index, incident, services = await self._refresh_index(), scope.incident, scope.services
        features = extract_features(signature, incident.service, incident.title)
        if not (index.lessons and (features or incident.description)):
            return IncidentContext()
        signal_matches = await self._signal_collection.find_nearest(
            index.versions_by_key, hash_features(features), NEIGHBOUR_COUNT, services
        )
        text = _build_embedding_text(incident.title, incident.description, signature) if self._text_collection else ""
        text_matches, problems = await self._context.search_by_text(
            self._text_collection, index.versions_by_key, text, NEIGHBOUR_COUNT, services
        )
        now = self._context.clock()
        # The store is authoritative: another process may not have updated the vector index yet.
        lessons = (
            index.lessons[key]
            for key in sorted({*signal_matches, *text_matches} - {investigation})
            if key in index.lessons
        )
        visible_lessons = [lesson for lesson in lessons if not services or lesson.service in services]
        matrix = index.get_scoped_matrix(frozenset(services)) if services else index.similarity_matrix
        cosines = matrix.compute_cosines(features, [lesson.id for lesson in visible_lessons])
        matches = [
            LessonMatch(lesson, cosine, compute_decay(now - lesson.at, self._half_life))
            for lesson, cosine in zip(visible_lessons, cosines, strict=True)
        ]
        similar = _select_similar_incidents(matches, text_matches, signature, index)
        baseline, true_alert_fraction = ServiceBaseline((), self._half_life), 1.0
        if not services or incident.service in services:
            baseline = index.get_baseline(incident.service)
            true_alert_fraction = baseline.compute_true_alert_fraction(
                await self._false_alarms.list_recent(incident.service), now
            )
        compute_noise = partial(baseline.compute_noise_fraction, now=now)
        return IncidentContext(
            similar=similar,
            precedents=compute_precedents(matches, signature, compute_noise, true_alert_fraction),
            problems=problems,
        )

    async def _refresh_index(self) -> LessonIndex:
        await self._replica.sync()
        if self._index.version != self._replica.version:
            self._index = LessonIndex(self._replica, self._index, self._half_life)
        return self._index

    async def _build_signal_points(self, keys: Sequence[str]) -> list[Point]:
        index = self._index
        existing_keys = [key for key in keys if key in index.lessons]
        return [
            Point(key, index.versions_by_key[key], vector, index.lessons[key].service)
            for key, vector in zip(
                existing_keys, index.similarity_matrix.compute_hashed_vectors(existing_keys), strict=True
            )
        ]

    async def _build_text_points(self, keys: Sequence[str]) -> list[Point]:
        assert self._context.embeddings
        index = self._index
        lessons = [index.lessons[key] for key in keys if key in index.lessons]
        vectors = await self._context.embeddings.embed_texts(
            {lesson.id: _build_embedding_text(lesson.title, lesson.description, lesson.signature) for lesson in lessons}
        )
        return [
            Point(lesson.id, index.versions_by_key[lesson.id], vector, lesson.service)
            for lesson, vector in zip(lessons, vectors, strict=True)
        ]


def _select_similar_incidents(
    matches: Sequence[LessonMatch], text_matches: dict[str, float], signature: Signature, index: LessonIndex
) -> tuple[SimilarIncident, ...]:
    """Return the most similar incident of each cause, with the pattern that summarizes the others."""
    min_text_similarity = min(text_matches.values(), default=0)
    scored_matches = [
        (
            round(
                cosine
                + (
                    TEXT_SIMILARITY_WEIGHT * (text_matches.get(lesson.id, min_text_similarity) - cosine)
                    if text_matches
                    else 0
                ),
                3,
            ),
            lesson.at,
            lesson.id,
        )
        for lesson, cosine, _ in matches
    ]
    closest_by_cause: dict[tuple[str, MechanismId], SimilarIncident] = {}
    for similarity, _, key in sorted(scored_matches, reverse=True):
        if similarity < MIN_SIMILARITY or len(closest_by_cause) == MAX_CAUSE_COUNT:
            break
        if (cause := (lesson := index.lessons[key]).key) not in closest_by_cause:
            closest_by_cause[cause] = SimilarIncident(
                **{name: getattr(lesson, name) for name in _COPIED_FIELDS},
                similarity=similarity,
                shared=_describe_signals(
                    {name: min(signature[name], score) for name, score in lesson.signature.items() if name in signature}
                ),
                pattern=index.get_pattern(lesson.service, cause),
            )
    return tuple(closest_by_cause.values())


def _describe_signals(signature: Signature) -> tuple[str, ...]:
    strongest_first = sorted(signature, key=signature.__getitem__, reverse=True)
    pairs = (name.partition(" ") for name in strongest_first)
    descriptions = (
        f"{_SIGNAL_LABELS.get(signal, signal)} on {component}"
        for signal, _, component in pairs
        if SIGNATURE_DETAIL_SEPARATOR not in signal
    )
    return tuple(islice(descriptions, MAX_SHARED_SIGNAL_COUNT))


def _build_embedding_text(title: str | None, description: str | None, signature: Signature) -> str:
    return ". ".join(filter(None, (title, *_describe_signals(signature), description)))
