"""Build an incident's symptoms, impact scope and timeline from the analysts' reports."""

from collections.abc import Sequence

from ruleout.messages import Observed
from ruleout.model.evidence import Observation
from ruleout.model.hypothesis import Hypothesis, Statement
from ruleout.model.incident import Incident
from ruleout.model.signals import SYMPTOM_SIGNALS, Signal
from ruleout.model.verdict import ImpactScope, SymptomSummary, TimelineEntry
from ruleout_scorer.verdict.citations import CitationRegistry

MAX_SYMPTOM_COUNT = 5
MAX_CHANGE_COUNT = 5
MAX_NORMAL_SIGNAL_COUNT = 6
MIN_SYMPTOM_SCORE = 0.3
KEY_HEALTH_SIGNALS = (Signal.TRAFFIC, Signal.ERRORS, Signal.LATENCY, Signal.CPU, Signal.MEMORY, Signal.RESTARTS)


class IncidentSummaryBuilder:
    def __init__(self, incident: Incident, reports: Sequence[Observed], cause: Hypothesis | None) -> None:
        self._incident, self._cause = incident, cause
        self._observations = sorted(
            (observation for report in reports for observation in report.observations),
            key=lambda observation: -observation.strength,
        )
        self._examined_components = {name for report in reports for name in report.examined}
        strongest_by_component: dict[str, Observation] = {}
        for observation in self._observations:
            if (
                observation.component
                and observation.signal in SYMPTOM_SIGNALS
                and observation.strength >= MIN_SYMPTOM_SCORE
            ):
                strongest_by_component.setdefault(observation.component, observation)
        self._affected_components = list(strongest_by_component)
        causal_path = {incident.service, *(cause.chain if cause else ())}
        self._symptoms = sorted(
            strongest_by_component.values(), key=lambda observation: observation.component not in causal_path
        )[:MAX_SYMPTOM_COUNT]

    def build_symptoms(self, citations: CitationRegistry) -> SymptomSummary:
        normal_observations = [observation for observation in self._observations if observation.component is None]
        normal_observations.sort(key=lambda observation: observation.signal not in KEY_HEALTH_SIGNALS)
        earliest_onset = min((observation.onset for observation in self._symptoms if observation.onset), default=None)
        return SymptomSummary(
            onset=(self._cause and self._cause.onset) or earliest_onset,
            symptoms=tuple(_build_statement(observation, citations) for observation in self._symptoms),
            normal=tuple(
                _build_statement(observation, citations)
                for observation in normal_observations[:MAX_NORMAL_SIGNAL_COUNT]
            ),
        )

    def build_impact_scope(self) -> ImpactScope:
        affected = dict.fromkeys(
            [self._cause.component, *self._affected_components] if self._cause else self._affected_components
        )
        return ImpactScope(
            affected=tuple(affected), unaffected=tuple(sorted(self._examined_components - affected.keys()))
        )

    def build_timeline(self, citations: CitationRegistry) -> tuple[TimelineEntry, ...]:
        changes = [
            observation
            for observation in self._observations
            if observation.signal is Signal.CHANGE and observation.component
        ][:MAX_CHANGE_COUNT]
        entries = []
        if self._cause and self._cause.onset:
            evidence_ids = citations.register_citations(self._cause.trigger_evidence)
            entries.append(TimelineEntry(time=self._cause.onset, text=self._cause.detail, evidence=evidence_ids))
        entries += [
            TimelineEntry(time=observation.onset, **dict(_build_statement(observation, citations)))
            for observation in (*changes, *self._symptoms)
            if observation.onset
        ]
        if self._incident.started_at:
            entries.append(TimelineEntry(time=self._incident.started_at, text="The alert fired"))
        return tuple(
            sorted(
                {(entry.time, entry.text): entry for entry in reversed(entries)}.values(), key=lambda entry: entry.time
            )
        )


def _build_statement(observation: Observation, citations: CitationRegistry) -> Statement:
    return Statement(
        text=observation.evidence.summary, evidence=citations.register_citations([observation.evidence.id])
    )
