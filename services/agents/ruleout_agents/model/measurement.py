"""A measurement of one signal on one component."""

import re
from dataclasses import dataclass, field
from datetime import UTC, datetime

from ruleout.model.evidence import BlindSpot, Chart, Citation, Evidence, compute_evidence_id
from ruleout.model.mechanisms import MechanismId
from ruleout.model.signals import Signal
from ruleout_agents.model.charting import SeriesReference, downsample_series

ANOMALY_THRESHOLD = 0.2
"""The minimum anomaly score of an anomalous measurement."""
NOISE_THRESHOLD = 0.05
"""A lower anomaly score is normal. From here up to `ANOMALY_THRESHOLD`, checks are inconclusive."""

MAX_QUOTE_LENGTH = 400
_METRIC_PATTERN = re.compile(r"""metric=['"]([^{'"]+)""")


@dataclass(slots=True)
class Measurement:
    """One signal on one component, normal or anomalous. Times are seconds since the epoch.

    There is one instance per series, so the summary text is built lazily.
    """

    component: str
    signal: Signal
    anomaly_score: float
    """From 0 (normal) to 1 (certainly anomalous)."""
    source: str
    query: str
    subject: str = ""
    """The measured quantity. Measurements with the same subject and source share a unit and are comparable."""
    before: float | None = None
    after: float | None = None
    unit: str = ""
    magnitude: float = 0.0
    """The natural logarithm of the factor of change in the adverse direction."""
    onset: float | None = None
    resolution: float = 0.0
    """The uncertainty of `onset`, in seconds."""
    window: tuple[float, float] | None = None
    peer: str | None = None
    """The remote component, for a measurement of calls."""
    custom_summary: str | None = None
    """Replaces the generated summary, for a measurement that is not a change from `before` to `after`."""
    quote: str | None = None
    affected_fraction: float | None = None
    """The fraction of calls affected, if individual calls were measured."""
    instance: str | None = None
    """The replica, if the measurement covers only one."""
    is_missing_data: bool = False
    """Whether the anomaly is that the data stops."""
    caveat: BlindSpot | None = None
    """A data limitation that is reported only if the verdict depends on this measurement."""
    citation: Citation | None = None
    """The query that was sent to a live source."""
    series_reference: SeriesReference | None = field(default=None, compare=False, repr=False)
    _evidence: Evidence | None = field(default=None, init=False, compare=False, repr=False)
    _charted_evidence: Evidence | None = field(default=None, init=False, compare=False, repr=False)

    @property
    def is_anomalous(self) -> bool:
        return self.anomaly_score >= ANOMALY_THRESHOLD

    @property
    def delta(self) -> float:
        return (self.after or 0.0) - (self.before or 0.0)

    @property
    def metric_name(self) -> str | None:
        """The name of the metric in `query`, without labels, if there is one."""
        match = _METRIC_PATTERN.search(self.query)
        return match[1] if match else None

    @property
    def summary(self) -> str:
        if self.custom_summary is not None:
            return self.custom_summary
        label = self.component if self.instance is None else f"{self.component} ({self.instance})"
        before, after = format_number(self.before or 0.0, self.unit), format_number(self.after or 0.0, self.unit)
        if self.anomaly_score < NOISE_THRESHOLD or before == after:
            level = f"flat at {after}" if before == after else f"{after}, against a usual {before}"
            return f"{label}: {self.subject} is {level}"
        return f"{label}: {self.subject} {'rose' if self.delta > 0 else 'fell'} from {before} to {after}"

    def to_charted_evidence(self) -> Evidence:
        """Return the evidence with its chart. It is cached, because every hypothesis cites the same symptom."""
        self._charted_evidence = self._charted_evidence or self.to_evidence().model_copy(
            update={"chart": build_chart(self)}
        )
        return self._charted_evidence

    def to_evidence(self) -> Evidence:
        """Return the evidence. It is cached, because reports and checks cite the same measurements."""
        self._evidence = self._evidence or self._build_evidence()
        return self._evidence

    def _build_evidence(self) -> Evidence:
        summary = self.summary
        start, end = self.window or (None, None)
        return Evidence(
            id=compute_evidence_id(self.source, self.query, summary),
            summary=summary,
            source=(self.citation or self).source,
            query=(self.citation or self).query,
            link=self.citation.link if self.citation else None,
            start=to_datetime(start),
            end=to_datetime(end),
            values={
                name: value for name, value in (("before", self.before), ("after", self.after)) if value is not None
            },
            quote=self.quote and self.quote[:MAX_QUOTE_LENGTH],
        )


@dataclass(slots=True)
class Detail(Measurement):
    """A fact that no check reads, and that the hypothesis of `mechanism` on the component quotes."""

    mechanism: MechanismId = MechanismId.OTHER


def build_chart(measurement: Measurement) -> Chart | None:
    onset = measurement.onset if measurement.anomaly_score >= NOISE_THRESHOLD else None
    if (
        measurement.series_reference is None
        or len(points := downsample_series(measurement.series_reference, onset)) < 2
    ):
        return None
    baseline = measurement.before
    if not measurement.subject:
        # Without a subject, `before` is a total or unknown, so it cannot serve as the baseline level.
        baseline_end = (
            (measurement.onset or 0) - measurement.series_reference.buckets.window[0] - measurement.resolution / 2
        )
        baseline_values = [value for time, value in points if time < baseline_end]
        baseline = sum(baseline_values) / len(baseline_values) if baseline_values else None
    return Chart(points=points, unit=measurement.unit, baseline=baseline, onset=to_datetime(onset))


def to_datetime(seconds: float | None) -> datetime | None:
    return None if seconds is None else datetime.fromtimestamp(seconds, UTC)


def format_number(value: float, unit: str = "") -> str:
    """Format `value` and `unit` with about three significant digits, and an SI prefix from one million."""
    for limit, prefix in ((1e12, "T"), (1e9, "G"), (1e6, "M")):
        if abs(value) >= limit:
            return f"{value / limit:.3g}{prefix}{unit}"
    return f"{value:,.0f}{unit}" if abs(value) >= 100 else f"{value:.3g}{unit}"


def format_time(seconds: float) -> str:
    return f"{datetime.fromtimestamp(seconds, UTC):%H:%M:%S}"
