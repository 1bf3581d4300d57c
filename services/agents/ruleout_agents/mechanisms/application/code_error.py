"""A component's own code fails or returns invalid responses."""

from ruleout.model.analyst import Analyst
from ruleout.model.incident import DataKind
from ruleout.model.mechanisms import Category
from ruleout.model.signals import SATURATION_SIGNALS, Signal
from ruleout_agents.checks.callers import (
    expect_multiple_deviating_callers,
    expect_no_dominant_sibling,
    expect_no_invalid_callee_response,
)
from ruleout_agents.checks.causality import (
    expect_alerting_service_impact,
    expect_onset_before_symptoms,
    expect_path_to_alerting_service,
    expect_recent_onset,
)
from ruleout_agents.checks.origin import expect_no_callee_anomaly, expect_no_failing_callee
from ruleout_agents.checks.signals import (
    RESOURCE_SIGNALS,
    expect_fast_failures,
    expect_no_preceding_memory_growth,
    expect_not_caused_by,
    expect_not_caused_by_traffic,
)
from ruleout_agents.checks.visibility import expect_direct_evidence, expect_known_callees
from ruleout_agents.mechanisms.next_steps import LOGS_COMMAND, ROLL_BACK
from ruleout_agents.mechanisms.patterns import FAILURE_PATTERN, build_status_pattern
from ruleout_agents.mechanisms.triggers import define_fault_trigger
from ruleout_agents.model.mechanism import BaseRate, Mechanism, Trigger, make_non_decisive
from ruleout_agents.model.signal_definition import LogPattern, MetricPattern, SignalDefinition

ERRORS = SignalDefinition(
    "errors",
    Analyst.APPLICATION,
    metric_patterns=(MetricPattern(rf"{FAILURE_PATTERN}|\b(success\w*|availability)\b", priority=100),),
)
SELF_ERRORS = SignalDefinition("own_errors", Analyst.APPLICATION)
EXCEPTION = SignalDefinition(
    "exception",
    Analyst.APPLICATION,
    log_patterns=(
        LogPattern(
            r"[a-z0-9](?:exception|error)(?:: |(?m:$)| \[)|\.\w+exception\b|traceback \(most recent|exception in thread"
            r"|unhandled (?:promise )?(?:exception|rejection)|panic serving|panic recovered|recovered from panic"
            r"|runtime error: |panicked at|exception (?:was thrown|occurred)|\n\s*at \S+ ?\(",
            priority=50,
        ),
    ),
)
ERROR_LOG = SignalDefinition(
    "error_log",
    Analyst.APPLICATION,
    label="error lines",
    log_patterns=(LogPattern(build_status_pattern("5[01][0-9]"), priority=30),),
)
PATH_CHANGE = SignalDefinition("path_change", Analyst.APPLICATION)
INVALID_RESPONSES = SignalDefinition("bad_answers", Analyst.DEPENDENCIES)
FAILED_JOB = SignalDefinition("failed_job", Analyst.APPLICATION)

_REJECTION_SIGNALS = (
    Signal.READ_ONLY,
    Signal.DISK_FULL,
    Signal.CONNECTION_LIMIT,
    Signal.ALLOCATION_FAILURE,
    Signal.LOCKS,
)
_OWN_FAILURE_SIGNALS = (Signal.SELF_ERRORS, Signal.EXCEPTION, Signal.PATH_CHANGE, Signal.PROCESS_CRASH)

MECHANISM = Mechanism(
    id="code_error",
    category=Category.APPLICATION,
    triggers=(
        Trigger(
            signals=(ERRORS, SELF_ERRORS, EXCEPTION, ERROR_LOG, PATH_CHANGE),
            claim="{component} is failing in its own code",
            predictions=(
                expect_onset_before_symptoms(),
                expect_path_to_alerting_service(),
                expect_no_failing_callee(),
                make_non_decisive(expect_no_callee_anomaly(*_REJECTION_SIGNALS, description="refuses its clients")),
                expect_no_invalid_callee_response(),
                expect_alerting_service_impact(),
                expect_fast_failures(),
                expect_no_dominant_sibling(),
                expect_recent_onset(),
                make_non_decisive(expect_not_caused_by_traffic()),
                expect_not_caused_by(
                    Signal.CHANGE, Signal.RESTARTS, Signal.CONNECTION_LIMIT, Signal.CONNECTION_FAILURE
                ),
                expect_not_caused_by(*sorted(SATURATION_SIGNALS), Signal.DISK_FULL, Signal.ALLOCATION_FAILURE),
                expect_not_caused_by(*RESOURCE_SIGNALS, when_slow=True),
                expect_no_preceding_memory_growth(),
                expect_direct_evidence(*_OWN_FAILURE_SIGNALS, description="a failure in the code of {component}"),
                expect_known_callees(*_OWN_FAILURE_SIGNALS),
            ),
            base_rate=BaseRate.OFTEN,
            next_step="Read the first failing request of {component} in its logs or traces.",
        ),
        Trigger(
            signals=(INVALID_RESPONSES,),
            claim="{component} gives its callers wrong answers",
            predictions=(
                expect_onset_before_symptoms(),
                expect_path_to_alerting_service(),
                make_non_decisive(expect_multiple_deviating_callers()),
                expect_no_failing_callee(),
            ),
            base_rate=BaseRate.OFTEN,
            next_step="Compare an answer of {component} from before and after the onset.",
        ),
        define_fault_trigger(
            FAILED_JOB,
            "{component} starts, and fails in its own code",
            "Read the log of the failed pod of {component}.",
            base_rate=BaseRate.OFTEN,
        ),
    ),
    data_kind=DataKind.LOGS,
    diagnostic_command=LOGS_COMMAND,
    remediations=(ROLL_BACK,),
    runbook_keywords=("exception", "stack trace", "error rate", "500"),
)
