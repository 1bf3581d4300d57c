"""Index an incident's measurements by component and signal, for use by checks."""

from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable, Sequence
from functools import cached_property, wraps
from itertools import chain
from typing import Any, TypeVar, TypeVarTuple

from ruleout.model.alert_rule import ALERT_SERIES
from ruleout.model.analyst import Analyst
from ruleout.model.incident import Incident
from ruleout.model.signals import SATURATION_SIGNALS, SYMPTOM_SIGNALS, Signal
from ruleout_agents.model.call_graph import CallGraph
from ruleout_agents.model.fault import DetectedFaults
from ruleout_agents.model.measurement import Detail, Measurement
from ruleout_agents.model.system import SystemModel

T = TypeVar("T")
Arguments = TypeVarTuple("Arguments")

INFERRED_SIGNALS = frozenset({Signal.CALLS_FAILING, Signal.INVALID_RESPONSES})
CLEAR_SYMPTOM_SCORE = 0.5
RESOURCE_ALERT_SIGNALS = (
    Signal.CPU,
    Signal.MEMORY,
    Signal.DISK,
    Signal.QUEUE,
    Signal.REPLICATION_LAG,
    *sorted(SATURATION_SIGNALS),
)
"""Resource signals that commonly trigger an alert before any request is affected."""


def get_anomaly_sort_key(measurement: Measurement) -> tuple[float, float, str, str]:
    """Return a sort key that puts the highest anomaly score first.

    The order is total, so the input order cannot affect a verdict.
    """
    return -round(measurement.anomaly_score, 9), -round(measurement.magnitude, 9), measurement.query, measurement.source


class FindingsIndex:
    def __init__(
        self,
        incident: Incident,
        system: SystemModel,
        measurements: Iterable[Measurement] = (),
        detected_faults: DetectedFaults | None = None,
        missing_domains: frozenset[Analyst] = frozenset(),
        details: Sequence[Detail] = (),
    ) -> None:
        """Index `measurements` and the faults in `detected_faults`. `missing_domains` are those of failed analysts."""
        self.incident = incident
        self.system = system
        self.aliases = system.aliases
        self.has_data = system.has_data
        self.detected_faults = detected_faults
        self.missing_domains = missing_domains
        self.details = details
        self.hosts = {host: set(map(self.resolve_alias, components)) for host, components in system.hosts.items()}
        self.mentioned_components = set(map(self.resolve_alias, system.components))
        self.graph = CallGraph(
            (self.resolve_alias(caller), self.resolve_alias(callee)) for caller, callee in system.calls
        )
        self._measurements: dict[str, dict[Signal, list[Measurement]]] = defaultdict(dict)
        for measurement in chain(measurements, detected_faults.faults if detected_faults else ()):
            by_signal = self._measurements[self.resolve_alias(measurement.component)]
            by_signal.setdefault(measurement.signal, []).append(measurement)
        self._sorted_keys: set[tuple[str, Signal]] = set()
        self._strongest_by_signal: dict[Signal, list[Measurement]] = {}
        self.cached_results: dict[Hashable, Any] = {}

    def resolve_alias(self, name: str) -> str:
        """Return the component that `name` is an alias of, or `name` itself."""
        return self.aliases.get(name, name)

    @cached_property
    def alerting_service(self) -> str | None:
        return self.resolve_alias(self.incident.service) if self.incident.service else None

    @cached_property
    def components(self) -> list[str]:
        """The sorted names of the components that have measurements."""
        return sorted(self._measurements)

    @cached_property
    def measured_signals(self) -> set[Signal]:
        """The signals that have at least one measurement."""
        return {signal for by_signal in self._measurements.values() for signal in by_signal}

    def get_signals(self, component: str) -> Collection[Signal]:
        return self._measurements.get(component, {}).keys()

    def get_measurements(self, component: str, signal: Signal) -> list[Measurement]:
        """Return the measurements of `signal` on `component`, strongest first. Empty means unknown, not normal."""
        measurements = self._measurements.get(component, {}).get(signal, [])
        if len(measurements) > 1 and (component, signal) not in self._sorted_keys:
            measurements = self._measurements[component][signal] = sorted(measurements, key=get_anomaly_sort_key)
            self._sorted_keys.add((component, signal))
        return measurements

    def get_strongest(self, component: str, signals: Iterable[Signal]) -> Measurement | None:
        by_signal = self._measurements.get(component, {})
        measurements = [self.get_measurements(component, signal)[0] for signal in signals if signal in by_signal]
        return measurements[0] if len(measurements) == 1 else min(measurements, key=get_anomaly_sort_key, default=None)

    def get_comparable(self, component: str, measurement: Measurement) -> Measurement | None:
        """Return the measurement on `component` with the same signal and subject, and thus unit, as `measurement`."""
        return next(
            (
                candidate
                for candidate in self.get_measurements(component, measurement.signal)
                if candidate.subject == measurement.subject
            ),
            None,
        )

    def is_visible(self, component: str) -> bool:
        """Return whether any data comes from `component` itself, as opposed to its callers."""
        return component in self.mentioned_components or any(
            signal not in INFERRED_SIGNALS for signal in self.get_signals(component)
        )

    def is_serving_requests(self, component: str) -> bool:
        return self.get_strongest(component, (Signal.LATENCY, Signal.TRAFFIC, Signal.ERRORS, Signal.CHANGE)) is not None

    def get_strongest_per_component(self, signal: Signal) -> list[Measurement]:
        """Return each component's strongest measurement of `signal`, strongest first."""
        if signal not in self._strongest_by_signal:
            measurements = [
                self.get_measurements(name, signal)[0] for name in self.components if signal in self._measurements[name]
            ]
            self._strongest_by_signal[signal] = sorted(measurements, key=get_anomaly_sort_key)
        return self._strongest_by_signal[signal]

    @cached_property
    def symptoms(self) -> dict[str, Measurement]:
        """The strongest symptom of each component that has one. For the alerting service, the alert's series wins."""
        pairs = [(name, self.get_strongest(name, SYMPTOM_SIGNALS)) for name in self.components]
        if service := self.alerting_service:
            measurements = chain.from_iterable(self.get_measurements(service, signal) for signal in SYMPTOM_SIGNALS)
            pairs += [(service, measurement) for measurement in measurements if measurement.metric_name == ALERT_SERIES]
        return {name: measurement for name, measurement in pairs if measurement and measurement.is_anomalous}

    @cached_property
    def alerting_resource_anomaly(self) -> Measurement | None:
        """The presumed trigger of an alert on a service without symptoms: a clear anomaly in its own resources."""
        if self.alerting_service is None or self.alerting_service in self.symptoms:
            return None
        measurement = self.get_strongest(self.alerting_service, RESOURCE_ALERT_SIGNALS)
        return measurement if measurement and measurement.anomaly_score >= CLEAR_SYMPTOM_SCORE else None

    @cached_property
    def anomalous_components(self) -> set[str]:
        """The components that have an anomalous measurement."""
        return {
            name
            for name, by_signal in self._measurements.items()
            if any(measurement.is_anomalous for measurements in by_signal.values() for measurement in measurements)
        }

    @cached_property
    def symptom_origins(self) -> list[str]:
        """The components with a clear symptom whose transitive callees have none."""
        symptomatic = {name for name, symptom in self.symptoms.items() if symptom.anomaly_score >= CLEAR_SYMPTOM_SCORE}
        return [name for name in sorted(symptomatic) if symptomatic.isdisjoint(self.graph.get_downstream(name))]


def cache_per_index(function: Callable[[FindingsIndex, *Arguments], T]) -> Callable[[FindingsIndex, *Arguments], T]:
    """Memoize `function` on its `FindingsIndex`, which is immutable and is queried by many hypotheses."""

    @wraps(function)
    def call_cached(findings: FindingsIndex, *arguments: *Arguments) -> T:
        key = function, arguments
        if key not in findings.cached_results:
            findings.cached_results[key] = function(findings, *arguments)
        result: T = findings.cached_results[key]
        return result

    return call_cached
