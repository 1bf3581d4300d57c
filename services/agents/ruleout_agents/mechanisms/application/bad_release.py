"""A release or another recorded change causes the failure."""

from ruleout.model.analyst import Analyst
from ruleout.model.incident import DataKind
from ruleout.model.mechanisms import Category
from ruleout.model.signals import SATURATION_SIGNALS, Signal
from ruleout_agents.checks.causality import (
    expect_onset_before_symptoms,
    expect_own_degradation,
    expect_path_to_alerting_service,
)
from ruleout_agents.checks.faults import expect_no_rejected_login
from ruleout_agents.checks.origin import expect_healthy_callees
from ruleout_agents.checks.signals import expect_not_caused_by
from ruleout_agents.mechanisms.next_steps import HISTORY_COMMAND, ROLL_BACK
from ruleout_agents.mechanisms.triggers import define_fault_trigger
from ruleout_agents.model.mechanism import BaseRate, Mechanism, Trigger
from ruleout_agents.model.signal_definition import SignalDefinition

CHANGE = SignalDefinition("change", Analyst.APPLICATION)
FAILED_ROLLOUT = SignalDefinition("failed_rollout", Analyst.APPLICATION)

_SPECIFIC_SIGNALS = (*sorted(SATURATION_SIGNALS), Signal.CERTIFICATE_EXPIRY)
"""These name the mechanism, of which the change is then the trigger."""

MECHANISM = Mechanism(
    id="bad_release",
    category=Category.APPLICATION,
    triggers=(
        Trigger(
            signals=(CHANGE,),
            claim="A change to {component} broke it",
            predictions=(
                expect_path_to_alerting_service(),
                expect_onset_before_symptoms(),
                expect_own_degradation(),
                expect_healthy_callees(),
                expect_not_caused_by(*_SPECIFIC_SIGNALS),
                expect_no_rejected_login(),
            ),
            base_rate=BaseRate.NEARLY_ALWAYS,
            next_step="Review the change to {component}, and consider rolling it back.",
        ),
        define_fault_trigger(
            FAILED_ROLLOUT,
            "The new revision of {component} does not work",
            "Compare the revisions of {component}, and consider `kubectl rollout undo`.",
        ),
    ),
    data_kind=DataKind.CHANGES,
    diagnostic_command=HISTORY_COMMAND,
    remediations=(ROLL_BACK,),
    runbook_keywords=("rollback", "roll back", "bad deploy", "bad release"),
)
