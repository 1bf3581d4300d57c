"""The context that the SRE and architect analysts add to the evidence."""

from ruleout.model.base import FrozenModel, UtcDatetime
from ruleout.model.lesson import IncidentPattern, Precedent, Signature
from ruleout.model.mechanisms import MechanismId
from ruleout.model.passage import Passage


class SimilarIncident(FrozenModel):
    """An earlier investigation. Only `id` is set if it is known only as the previous firing of the same alert."""

    id: str
    title: str | None = None
    service: str | None = None
    at: UtcDatetime | None = None
    similarity: float | None = None
    component: str | None = None
    mechanism: MechanismId | None = None
    """With `component`, the cause that a user confirmed."""
    confirmed_by: str | None = None
    reason: str | None = None
    shared: tuple[str, ...] = ()
    """The strongest signals that both incidents show."""
    pattern: IncidentPattern | None = None
    """All incidents of that service with that cause, and the fixes that were tried."""


class BlastRadius(FrozenModel):
    component: str
    affected: tuple[str, ...] = ()
    """Dependents of `component` that show symptoms."""
    at_risk: tuple[str, ...] = ()
    """Dependents of `component` that show no symptoms."""
    single_points: tuple[str, ...] = ()
    """Every call path from the alerting service to the component passes through these."""
    sole_host: str | None = None
    """The node that `component` runs on, if only one was observed."""


class IncidentContext(FrozenModel):
    signature: Signature = {}  # noqa: RUF012  (pydantic copies defaults)
    similar: tuple[SimilarIncident, ...] = ()
    """Most similar first."""
    precedents: tuple[Precedent, ...] = ()
    passages: tuple[Passage, ...] = ()
    blast_radii: tuple[BlastRadius, ...] = ()
    problems: tuple[str, ...] = ()
