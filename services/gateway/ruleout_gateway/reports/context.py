"""Report sections for the context that the SRE and architect analysts add to a verdict."""

from ruleout.model.context import SimilarIncident
from ruleout.model.hypothesis import Statement
from ruleout.model.lesson import IncidentPattern
from ruleout.model.passage import Passage
from ruleout.model.verdict import Result
from ruleout_gateway.reports.message_text import format_percent

MIN_SIMILARITY = 0.3
"""Less similar incidents appear only in the JSON result."""
MAX_SIMILAR_COUNT = 2
MAX_REMEDY_COUNT = 3
MAX_NAME_COUNT = 6


def build_context_sections(result: Result) -> dict[str, list[Statement]]:
    """Return the non-empty context sections by title."""
    sections = {
        "Seen before": [
            *map(_format_similar_incident, _select_similar_incidents(result)),
            *_describe_lesson_effect(result),
        ],
        "From the team's knowledge": [format_passage(passage) for passage in result.knowledge],
        "Blast radius": _describe_blast_radius(result),
    }
    return {title: [Statement(text=line) for line in lines] for title, lines in sections.items() if lines}


def format_passage(passage: Passage) -> str:
    location = passage.link or (f"{passage.source}:{passage.line}" if passage.line else passage.source)
    return f"{passage.title}: {passage.text} ({', '.join(filter(None, (location, passage.author)))})"


def format_remedies(pattern: IncidentPattern) -> list[str]:
    outcomes = (
        (
            remedy.text,
            [
                f"{outcome} {_format_occurrences(count)}"
                for outcome, count in (("worked", remedy.worked), ("failed", remedy.failed))
                if count
            ],
        )
        for remedy in pattern.remedies[:MAX_REMEDY_COUNT]
    )
    return [f"“{text}” {' and '.join(outcome_texts) or 'was tried'}" for text, outcome_texts in outcomes]


def _select_similar_incidents(result: Result) -> list[SimilarIncident]:
    cause = result.root_cause
    incidents = (
        incident
        for incident in result.similar
        if (incident.similarity or 0) >= MIN_SIMILARITY
        or (cause and (incident.component, incident.mechanism) == cause.key)
    )
    return list(incidents)[:MAX_SIMILAR_COUNT]


def _format_similar_incident(incident: SimilarIncident) -> str:
    date_text = f"{incident.at.day} {incident.at:%B %Y}" if incident.at else "an earlier incident"
    parts = [
        (
            f"Like {date_text} ({format_percent(incident.similarity or 0)} alike, "
            f"{incident.id}): {incident.component}, {incident.mechanism}"
        )
    ]
    if pattern := incident.pattern:
        parts[0] += f", {pattern.count} times so far" if pattern.count > 1 else ""
        parts += format_remedies(pattern)
        minutes = pattern.median_minutes_to_resolve
        parts.append(
            f"Solved by {', '.join(pattern.solved_by[:MAX_NAME_COUNT])}" + (f" in {minutes:g} min" if minutes else "")
        )
    return ". ".join(parts)


def _describe_lesson_effect(result: Result) -> list[str]:
    if not (result.without_lessons and result.suspects):
        return []
    top_without_lessons = result.without_lessons[0]
    if top_without_lessons.component == result.suspects[0].component:
        return []
    return [
        (
            f"By the evidence alone, {top_without_lessons.component} would lead "
            f"({format_percent(top_without_lessons.probability)})"
        )
    ]


def _describe_blast_radius(result: Result) -> list[str]:
    radius = result.blast_radius
    if radius is None:
        return []
    names_by_label = {
        "Affected": radius.affected,
        "At risk, with no symptom yet": radius.at_risk,
        "Single points of failure on the way to it": radius.single_points,
        f"{radius.component} was seen on one node only": (radius.sole_host,) if radius.sole_host else (),
    }
    return [
        f"{label}: {', '.join(names[:MAX_NAME_COUNT])}{' and more' if len(names) > MAX_NAME_COUNT else ''}"
        for label, names in names_by_label.items()
        if names
    ]


def _format_occurrences(count: int) -> str:
    return "once" if count == 1 else f"{count} times"
