"""The ground truth of an incident, used to evaluate verdicts and fit weights."""

from ruleout.model.base import FrozenModel
from ruleout.model.mechanisms import MechanismId


class Label(FrozenModel):
    case: str
    component: str | None
    """None for a false alarm."""
    fault: str
    """The fault type as the labeller named it."""
    mechanisms: tuple[MechanismId, ...] = ()
    """The mechanisms that count as correct. Empty accepts any."""

    def matches_component(self, component: str) -> bool:
        """Return whether `component` is the labelled one, ignoring case because labels are typed manually."""
        return component.casefold() == (self.component or "").casefold()

    def matches_mechanism(self, mechanism: MechanismId) -> bool:
        return not self.mechanisms or mechanism in self.mechanisms
