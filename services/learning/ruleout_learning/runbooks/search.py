"""Find the runbook step for a cause or an alert, by BM25 over sections and by embeddings if enabled."""

import math
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence

from ruleout.model.hypothesis import Cause
from ruleout.model.incident import Incident
from ruleout.model.passage import Passage
from ruleout.ports.vector_index import Point
from ruleout_learning.runbooks.documents import Document, RunbookStep, Section
from ruleout_learning.runbooks.keywords import ACTION_TOKENS, GENERIC_TOKENS, REMEDIATION_TOKENS, get_mechanism_keywords
from ruleout_learning.storage.search_context import SearchContext
from ruleout_learning.storage.tokenizer import tokenize_text
from ruleout_learning.storage.vector_collection import FallbackVectorCollection, VersionsByKey
from ruleout_learning.storage.versioned_collection import CollectionReplica

MAX_PASSAGE_COUNT = 3
HEADING_WEIGHT = 3
BM25_K1, BM25_B = 1.2, 0.5
MIN_TEXT_SIMILARITY = 0.4
"""Cosine similarity from which a section matches without sharing a token."""
TEXT_WEIGHT = 4
MAX_TEXT_MATCH_COUNT = 20
MIN_RELATIVE_SCORE = 0.6
"""Minimum score of a passage, as a fraction of the best score."""
MAX_ALERT_TOKEN_COUNT = 60


class _InvertedIndex:
    def __init__(self, replica: CollectionReplica[Document]) -> None:
        self.version = replica.version
        self.sections: dict[str, tuple[Document, Section]] = {}
        self.versions_by_key: dict[str, int] = {}
        self.postings: dict[str, dict[str, int]] = defaultdict(dict)
        self._lengths: dict[str, int] = {}
        for document_key, document in sorted(replica.items.items()):
            for section_index, section in enumerate(document.sections):
                key = f"{document_key}.{section_index}"
                self.sections[key], self.versions_by_key[key] = (document, section), replica.versions[document_key]
                tokens = tokenize_text(" ".join(section.headings)) * HEADING_WEIGHT
                tokens += tokenize_text(" ".join(step.text for step in section.steps))
                self._lengths[key] = len(tokens)
                for token, count in Counter(tokens).items():
                    self.postings[token][key] = count
        self._average_length = max(1, sum(self._lengths.values())) / max(1, len(self._lengths))

    def compute_scores(self, query_tokens: Collection[str]) -> Counter[str]:
        scores: Counter[str] = Counter()
        for token in sorted(query_tokens):
            term_counts = self.postings.get(token, {})
            idf = math.log(1 + (len(self.sections) - len(term_counts) + 0.5) / (len(term_counts) + 0.5))
            for key, count in term_counts.items():
                length_norm = 1 - BM25_B + BM25_B * self._lengths[key] / self._average_length
                scores[key] += idf * count * (BM25_K1 + 1) / (count + BM25_K1 * length_norm)  # type: ignore[assignment]
        return scores

    def find_sections(self, phrase: Collection[str]) -> set[str]:
        """Return the keys of the sections that contain every token of `phrase`."""
        return set.intersection(*(set(self.postings.get(token, ())) for token in phrase)) if phrase else set()


class RunbookSearch:
    def __init__(self, replica: CollectionReplica[Document], context: SearchContext) -> None:
        self._replica, self._context = replica, context
        self._index = _InvertedIndex(replica)
        self._text_collection = context.create_text_collection("knowledge", self._build_points)

    async def list_sync_targets(self) -> list[tuple[FallbackVectorCollection, VersionsByKey]]:
        return [(self._text_collection, (await self._refresh_index()).versions_by_key)] if self._text_collection else []

    async def find_passages(
        self, incident: Incident, cause: Cause | None, components: Collection[str] = ()
    ) -> tuple[Passage, ...]:
        index = await self._refresh_index()
        if not index.sections:
            return ()
        alert_text = " ".join(filter(None, (incident.title, incident.description)))
        subject = cause.component if cause else incident.service or ""
        subject_tokens = _tokenize_component(subject)
        if cause:
            phrases = [set(tokenize_text(keyword)) for keyword in get_mechanism_keywords(cause.mechanism)]
            topic_tokens, query = (
                set().union(*phrases),
                f"{subject}: {', '.join(get_mechanism_keywords(cause.mechanism))}",
            )
            matching_keys = set().union(*map(index.find_sections, phrases))
        else:
            topic_tokens, query = (
                set(tokenize_text(alert_text)[:MAX_ALERT_TOKEN_COUNT]) - subject_tokens - GENERIC_TOKENS,
                alert_text,
            )
            overlap_counts = Counter(key for token in topic_tokens for key in index.postings.get(token, ()))
            matching_keys = {key for key, count in overlap_counts.items() if count >= min(2, len(topic_tokens))}
        text_matches, _ = await self._context.search_by_text(
            self._text_collection, index.versions_by_key, query, MAX_TEXT_MATCH_COUNT
        )
        matching_keys |= {
            key
            for key, similarity in text_matches.items()
            if similarity >= MIN_TEXT_SIMILARITY and key in index.sections
        }
        other_names = [
            tokens
            for component in components
            if component != subject and (tokens := _tokenize_component(component)) and not tokens <= subject_tokens
        ]
        titles = {key: set(tokenize_text(index.sections[key][1].headings[0])) for key in matching_keys}
        matching_keys = {
            key
            for key, title in titles.items()
            if subject_tokens <= title or not any(tokens <= title for tokens in other_names)
        }
        # Prefer the component's runbook to a general one.
        matching_keys = matching_keys & index.find_sections(subject_tokens) or matching_keys
        bm25_scores = index.compute_scores(topic_tokens | subject_tokens)
        scores = {key: bm25_scores[key] + TEXT_WEIGHT * max(0, text_matches.get(key, 0)) for key in matching_keys}
        top_keys = sorted(scores, key=lambda key: (-scores[key], key))[:MAX_PASSAGE_COUNT]
        top_sections = (
            index.sections[key] for key in top_keys if scores[key] >= MIN_RELATIVE_SCORE * scores[top_keys[0]]
        )
        return tuple(
            dict.fromkeys(_build_passage(document, section, topic_tokens) for document, section in top_sections)
        )

    async def _refresh_index(self) -> _InvertedIndex:
        await self._replica.sync()
        if self._index.version != self._replica.version:
            self._index = _InvertedIndex(self._replica)
        return self._index

    async def _build_points(self, keys: Sequence[str]) -> list[Point]:
        assert self._context.embeddings
        index = self._index
        sections = {key: index.sections[key][1] for key in keys if key in index.sections}
        texts = {
            key: ". ".join([*section.headings, *(step.text for step in section.steps)])
            for key, section in sections.items()
        }
        vectors = await self._context.embeddings.embed_texts(texts)
        return [Point(key, index.versions_by_key[key], vector) for key, vector in zip(texts, vectors, strict=True)]


def _tokenize_component(component: str) -> set[str]:
    return set(tokenize_text(component)) - GENERIC_TOKENS or set(tokenize_text(component))


def _build_passage(document: Document, section: Section, topic_tokens: set[str]) -> Passage:
    if not _is_remediation_section(section):
        # A "Symptoms" section matches best, but the reader needs the adjacent "Mitigation" section.
        siblings = [
            candidate
            for candidate in document.sections
            if section.headings[:-1] == candidate.headings[:-1] and _is_remediation_section(candidate)
        ]
        children = [
            candidate
            for candidate in document.sections
            if section.headings == candidate.headings[:-1] and _is_remediation_section(candidate)
        ]
        section = next(
            iter(children or (siblings if not topic_tokens & set(tokenize_text(section.headings[-1])) else ())), section
        )

    def score_step(step: RunbookStep) -> tuple[bool, int]:
        tokens = tokenize_text(step.text)
        return step.listed or not ACTION_TOKENS.isdisjoint(tokens[:1]), len(topic_tokens.intersection(tokens))

    step = max(section.steps, key=score_step)
    title = " / ".join(section.headings)
    return Passage(source=document.name, title=title, text=step.text, line=step.line, author=document.owner)


def _is_remediation_section(section: Section) -> bool:
    return not REMEDIATION_TOKENS.isdisjoint(tokenize_text(section.headings[-1]))
