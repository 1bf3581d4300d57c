"""Keep checks from refuting a hypothesis with data that a failed analyst never reported."""

from collections.abc import Collection, Iterable
from functools import cached_property

from ruleout.model.analyst import Analyst
from ruleout.model.signals import Signal
from ruleout_agents.model.findings_index import FindingsIndex
from ruleout_agents.model.measurement import Measurement


class TrackingIndex(FindingsIndex):
    """A view of a `FindingsIndex` that records which of its missing domains a check reads."""

    def __init__(self, findings: FindingsIndex) -> None:
        vars(self).update(vars(findings))
        # A cached value would hide the signals that it was computed from.
        for name, attribute in vars(FindingsIndex).items():
            if isinstance(attribute, cached_property):
                vars(self).pop(name, None)
        self.cached_results = {}
        self.read_missing_domains: set[Analyst] = set()

    def get_signals(self, component: str) -> Collection[Signal]:
        self.read_missing_domains |= self.missing_domains
        return super().get_signals(component)

    def get_measurements(self, component: str, signal: Signal) -> list[Measurement]:
        self._record_reads([signal])
        return super().get_measurements(component, signal)

    def get_strongest(self, component: str, signals: Iterable[Signal]) -> Measurement | None:
        signals = tuple(signals)
        self._record_reads(signals)
        return super().get_strongest(component, signals)

    def get_strongest_per_component(self, signal: Signal) -> list[Measurement]:
        self._record_reads([signal])
        return super().get_strongest_per_component(signal)

    @cached_property
    def anomalous_components(self) -> set[str]:
        self.read_missing_domains |= self.missing_domains
        return super().anomalous_components

    @cached_property
    def measured_signals(self) -> set[Signal]:
        self.read_missing_domains |= self.missing_domains
        return super().measured_signals

    def _record_reads(self, signals: Iterable[Signal]) -> None:
        self.read_missing_domains |= self.missing_domains.intersection(signal.domain for signal in signals)
