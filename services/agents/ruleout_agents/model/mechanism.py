"""Types for defining mechanisms, predictions and check results."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto
from functools import cached_property
from typing import NamedTuple

from ruleout.model.advice import Risk
from ruleout.model.evidence import BlindSpot
from ruleout.model.hypothesis import Outcome
from ruleout.model.incident import DataKind
from ruleout.model.mechanisms import Category
from ruleout.model.signals import Signal
from ruleout_agents.model.analyzer import Analyzer
from ruleout_agents.model.findings_index import FindingsIndex
from ruleout_agents.model.measurement import Measurement
from ruleout_agents.model.signal_definition import SignalDefinition


@dataclass(frozen=True, slots=True)
class CheckContext:
    """The argument of a check: the suspected component and the measurement that triggered the hypothesis."""

    findings: FindingsIndex
    component: str
    trigger_measurement: Measurement


@dataclass(frozen=True, slots=True)
class CheckResult:
    outcome: Outcome
    text: str
    measurements: Sequence[Measurement] = ()
    """Cited as the evidence."""
    blind_spot: BlindSpot | None = None


def make_held(text: str, *measurements: Measurement) -> CheckResult:
    return CheckResult(Outcome.HELD, text, measurements)


def make_refuted(text: str, *measurements: Measurement) -> CheckResult:
    return CheckResult(Outcome.REFUTED, text, measurements)


def make_inconclusive(text: str, *measurements: Measurement) -> CheckResult:
    return CheckResult(Outcome.INCONCLUSIVE, text, measurements)


def make_untested(text: str) -> CheckResult:
    return CheckResult(Outcome.UNTESTED, text)


class FailureScope(Enum):
    """What a failed prediction counts against."""

    HYPOTHESIS = auto()
    """The hypothesis is ruled out."""
    COMPONENT = auto()
    MECHANISM = auto()


@dataclass(frozen=True)
class Prediction:
    """A condition that holds if the hypothesis is true, and the check that can refute it."""

    text: str
    """May contain the placeholder `{component}`."""
    check: Callable[[CheckContext], CheckResult | None]
    """Returns None where the prediction does not apply."""
    failure_scope: FailureScope = FailureScope.HYPOTHESIS

    @property
    def is_decisive(self) -> bool:
        return self.failure_scope is FailureScope.HYPOTHESIS


def make_non_decisive(prediction: Prediction) -> Prediction:
    """Return a copy of `prediction` whose failure lowers confidence but does not rule out the hypothesis."""
    return replace(prediction, failure_scope=FailureScope.COMPONENT) if prediction.is_decisive else prediction


class BaseRate(float, Enum):
    """How often an anomaly in the trigger signal is the cause, as opposed to an effect or a coincidence."""

    SELDOM = 0.0
    SOMETIMES = 0.35
    OFTEN = 0.7
    NEARLY_ALWAYS = 1.0


@dataclass(frozen=True)
class Trigger:
    """One way in which a mechanism shows in the data, and the predictions that follow from it."""

    signals: tuple[SignalDefinition, ...]
    """The trigger fires if any of these signals is anomalous on the component."""
    claim: str
    """`claim` and `next_step` may contain the placeholder `{component}`."""
    predictions: tuple[Prediction, ...]
    base_rate: BaseRate
    next_step: str
    """The text of the diagnostic step."""

    @cached_property
    def signal_ids(self) -> tuple[Signal, ...]:
        return tuple(definition.signal for definition in self.signals)


class PlatformCommand(NamedTuple):
    """The templates of one command, by platform. None where the platform has no equivalent."""

    kubernetes: str | None = None
    compose: str | None = None
    systemd: str | None = None
    unknown: str | None = None


CommandTemplate = str | PlatformCommand
"""A plain string applies to Kubernetes only if it runs `kubectl`, and otherwise to every platform."""


class RemediationTemplate(NamedTuple):
    text: str
    """May contain the placeholder `{component}`."""
    risk: Risk
    rollback_text: str = "Note the present value first, and restore it."
    command: CommandTemplate | None = None
    """`command` and `undo_command` take the same placeholders as `Mechanism.diagnostic_command`."""
    undo_command: CommandTemplate | None = None
    requires_kubernetes: bool = False
    """If False, the text applies on other platforms too, even without a command."""
    requires_change: bool = False
    """Whether it reverts a change, and so applies only if a change triggered the fault."""


@dataclass(frozen=True, kw_only=True)
class Mechanism:
    """The complete definition of a failure mechanism."""

    id: str
    """Public and stored, so it is never renamed."""
    category: Category
    triggers: tuple[Trigger, ...]
    """The earlier trigger wins a tie. The first one describes a hypothesis for which no signal was measured."""
    data_kind: DataKind
    """The data to request if a check is unresolved. Metrics are requested if the first trigger signal is unmeasured."""
    diagnostic_command: CommandTemplate
    """A read-only command, with the placeholders of `reasoner/commands.py`, such as `{kubectl}` and `{workload}`."""
    remediations: tuple[RemediationTemplate, ...] = ()
    has_node_steps: bool = False
    """Whether the command and remediations apply to a node. If not, a node gets `describe` and `drain` instead."""
    analyzers: tuple[Analyzer, ...] = ()
    """Functions that detect the fault in Kubernetes objects or other features."""
    runbook_keywords: tuple[str, ...] = ()
    """Phrases to search runbooks for, in addition to `id`. Without any, runbooks are not searched by mechanism."""

    @cached_property
    def trigger_signals(self) -> tuple[Signal, ...]:
        """The signals of all triggers, in order and without duplicates."""
        return tuple(dict.fromkeys(signal for trigger in self.triggers for signal in trigger.signal_ids))
