"""An analyzer is a function from one type of features to measurements or faults."""

import logging
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, Protocol, TypeVar

from ruleout.model.analyst import Analyst
from ruleout.model.evidence import BlindSpot, BlindSpotKind
from ruleout_agents.model.fault import FailedRollout, Fault
from ruleout_agents.model.findings import Findings
from ruleout_agents.model.measurement import Detail, Measurement
from ruleout_agents.model.origin import Origin

DEFAULT_PRIORITY = 1000

log = logging.getLogger(__name__)


class FeatureSet(Protocol):
    @property
    def origin(self) -> Origin: ...


FeatureSetT = TypeVar("FeatureSetT", bound=FeatureSet)
AnalyzerOutput = Iterable[Measurement | FailedRollout]


@dataclass(frozen=True)
class Analyzer:
    input_type: type[FeatureSet]
    domains: tuple[Analyst, ...]
    """The analysts that run it."""
    analyze: Callable[[Any], AnalyzerOutput]
    priority: int = DEFAULT_PRIORITY
    """Of two equally supported faults with the same component and signal, the one with the lower value is kept."""


def define_analyzer(
    input_type: type[FeatureSetT], domain: Analyst, *other_domains: Analyst, priority: int = DEFAULT_PRIORITY
) -> Callable[[Callable[[FeatureSetT], AnalyzerOutput]], Analyzer]:
    """Return a decorator that makes a function of `input_type` an analyzer, which the analyst of `domain` runs."""
    return lambda analyze: Analyzer(input_type, (domain, *other_domains), analyze, priority)


def run_analyzers(analyzers: Iterable[Analyzer], features: FeatureSet) -> Findings:
    """Run the `analyzers` that accept `features`. One that raises becomes a blind spot, and the others still run."""
    findings = Findings()
    for analyzer in analyzers:
        if not isinstance(features, analyzer.input_type):
            continue
        try:
            results = list(analyzer.analyze(features))
        except Exception as error:  # noqa: BLE001
            findings.blind_spots.append(report_analysis_error(features.origin.source, error))
            continue
        for result in results:
            if isinstance(result, FailedRollout):
                findings.rollouts.append(result)
            elif isinstance(result, Detail):
                findings.details.append(result)
            elif isinstance(result, Fault):
                result.priority = analyzer.priority
                findings.faults.append(result)
            else:
                findings.measurements.append(result)
    features.origin.attach_citations([*findings.measurements, *findings.faults, *findings.details])
    return findings


def report_analysis_error(source: str, error: Exception) -> BlindSpot:
    """Log `error`, which is a bug in the analysis of `source`, and return the blind spot that it causes."""
    log.error("The analysis of %s failed", source, exc_info=error)
    text = f"{source} could not be analysed ({type(error).__name__}); please report this"
    return BlindSpot(gap=BlindSpotKind.UNREADABLE, text=text)
