"""The output of one domain analyst."""

from dataclasses import dataclass, field

from ruleout.model.evidence import BlindSpot
from ruleout_agents.model.fault import FailedRollout, Fault
from ruleout_agents.model.measurement import Detail, Measurement


@dataclass
class Findings:
    measurements: list[Measurement] = field(default_factory=list)
    """Normal and anomalous measurements of the signals in the analyst's domain."""
    faults: list[Fault] = field(default_factory=list)
    """These may have a signal of another domain: a crashing container's log can show a wrong password."""
    rollouts: list[FailedRollout] = field(default_factory=list)
    details: list[Detail] = field(default_factory=list)
    blind_spots: list[BlindSpot] = field(default_factory=list)

    def extend(self, other: "Findings") -> None:
        self.measurements += other.measurements
        self.faults += other.faults
        self.rollouts += other.rollouts
        self.details += other.details
        self.blind_spots += other.blind_spots
