"""A process crashes and restarts repeatedly."""

from ruleout.model.analyst import Analyst
from ruleout.model.incident import DataKind
from ruleout.model.mechanisms import Category
from ruleout.model.signals import Signal
from ruleout_agents.checks.causality import (
    expect_caller_impact,
    expect_onset_before_symptoms,
    expect_path_to_alerting_service,
)
from ruleout_agents.checks.restarts import expect_repeated_restarts
from ruleout_agents.checks.signals import expect_not_caused_by
from ruleout_agents.mechanisms.next_steps import PREVIOUS_LOGS_COMMAND, ROLL_BACK
from ruleout_agents.mechanisms.signals import RESTARTS
from ruleout_agents.mechanisms.triggers import define_fault_trigger
from ruleout_agents.model.mechanism import BaseRate, Mechanism, Trigger, make_non_decisive
from ruleout_agents.model.signal_definition import LogPattern, SignalDefinition

PROCESS_CRASH = SignalDefinition(
    "process_crash",
    Analyst.APPLICATION,
    log_patterns=(
        LogPattern(
            r"(?m:^|\]: )(?:panic|fatal error): |\bpanic:  |kernel panic|segmentation fault|segfault at|core dumped"
            r"|\bsig(?:segv|abrt)\b|exception in thread \"main\"|thread 'main' panicked|unhandled exception\. "
            r"|\buncaught ?exception\b"
            r"|(?:terminated|killed|exited|crashed) (?:by|on|with) signal:? (?:4|6|7|9|11|sigkill)\b"
            r"|fatal python error|(?:exited|exiting|terminated) with (?:exit )?(?:code|status):? ?[1-9]"
            r"|code=(?:exited, status=[1-9]|dumped)"
            r"|application (?:run failed|failed to start)|terminate called after|exited (?:abnormally|unexpectedly)"
            r"|not properly shut down|not shut ?down normally|unclean shutdown|worker failed to boot"
            r"|(?m:^)node\.js v[0-9.]+$|(?:app|process|server|worker) crashed",
            priority=80,
        ),
    ),
)
CRASHING = SignalDefinition("crashing", Analyst.APPLICATION)

MECHANISM = Mechanism(
    id="crash_loop",
    category=Category.APPLICATION,
    triggers=(
        Trigger(
            signals=(RESTARTS, PROCESS_CRASH),
            claim="{component} keeps crashing",
            predictions=(
                expect_onset_before_symptoms(),
                expect_path_to_alerting_service(),
                expect_repeated_restarts(),
                make_non_decisive(expect_caller_impact()),
                expect_not_caused_by(Signal.ALLOCATION_FAILURE, Signal.CHANGE, Signal.MEMORY),
            ),
            base_rate=BaseRate.NEARLY_ALWAYS,
            next_step="Read the last lines that {component} logged before it stopped.",
        ),
        define_fault_trigger(
            CRASHING,
            "{component} keeps crashing",
            "Read the last run of {component} with `kubectl logs --previous`.",
            base_rate=BaseRate.OFTEN,
        ),
    ),
    data_kind=DataKind.METRICS,
    diagnostic_command=PREVIOUS_LOGS_COMMAND,
    remediations=(ROLL_BACK,),
    runbook_keywords=("crash", "restart loop"),
)
