"""The source of a table, and the live queries that returned its rows."""

from collections.abc import Iterable
from dataclasses import dataclass

from ruleout.model.evidence import Citation
from ruleout_agents.model.measurement import Measurement


@dataclass(frozen=True)
class Origin:
    source: str
    citations: tuple[Citation, ...] = ()
    """Empty for files."""
    is_sampled: bool = False
    """Whether the rows are a uniform sample, so that their count is not meaningful."""

    def attach_citations(self, measurements: Iterable[Measurement]) -> None:
        """Set the citation of each of `measurements` to the query that returned its component and metric."""
        if not self.citations:
            return
        citations_by_metric: dict[str | None, list[Citation]] = {}
        for citation in self.citations:
            for metric in citation.metrics or (None,):
                citations_by_metric.setdefault(metric, []).append(citation)
        for measurement in measurements:
            candidates = citations_by_metric.get(measurement.metric_name, ())
            matches = [citation for citation in candidates if measurement.component in citation.components]
            matches += [citation for citation in candidates if not citation.components]
            measurement.citation = next(iter(matches), None)
