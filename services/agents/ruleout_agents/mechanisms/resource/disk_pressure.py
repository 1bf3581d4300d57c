"""A disk has no free space or no spare throughput."""

from ruleout.model.advice import Risk
from ruleout.model.analyst import Analyst
from ruleout.model.incident import DataKind
from ruleout.model.mechanisms import Category
from ruleout_agents.checks.causality import (
    expect_caller_impact,
    expect_onset_before_symptoms,
    expect_path_to_alerting_service,
)
from ruleout_agents.checks.limits import expect_usage_near_limit
from ruleout_agents.checks.signals import expect_not_caused_by_traffic
from ruleout_agents.mechanisms.next_steps import define_local_command
from ruleout_agents.mechanisms.triggers import define_fault_trigger, define_saturation_trigger
from ruleout_agents.model.mechanism import BaseRate, Mechanism, RemediationTemplate, Trigger, make_non_decisive
from ruleout_agents.model.signal_definition import LogPattern, MetricPattern, SignalDefinition

DISK = SignalDefinition(
    "disk",
    Analyst.INFRASTRUCTURE,
    metric_patterns=(
        MetricPattern(r"\b(disk\w*|fs|filesystem|blkio|iops|iowait|io|inodes?|volume|storage)\b", priority=230),
    ),
)
DISK_FULL = SignalDefinition(
    "disk_full",
    Analyst.INFRASTRUCTURE,
    log_patterns=(
        LogPattern(
            r"no space left on|\benospc\b|dis[ck] (?:is )?full|disk quota exceeded|not enough (?:disk )?space"
            r"|(?:insufficient|out of) (?:free )?disk space|outofdiskspace",
            priority=240,
        ),
    ),
)
DISK_SATURATION = SignalDefinition("disk_saturation", Analyst.INFRASTRUCTURE)
OUT_OF_SPACE = SignalDefinition("out_of_space", Analyst.INFRASTRUCTURE)

MECHANISM = Mechanism(
    id="disk_pressure",
    category=Category.RESOURCE,
    triggers=(
        Trigger(
            signals=(DISK, DISK_FULL),
            claim="{component} is short of disk space or throughput",
            predictions=(
                expect_onset_before_symptoms(),
                expect_path_to_alerting_service(),
                expect_not_caused_by_traffic(),
                expect_usage_near_limit(),
                make_non_decisive(expect_caller_impact()),
            ),
            base_rate=BaseRate.OFTEN,
            next_step="Find what writes to the disk of {component}, and how much room is left.",
        ),
        define_saturation_trigger(
            DISK_SATURATION,
            "{component} is out of disk space or inodes",
            "Free or add disk space for {component}, and find what filled it.",
        ),
        define_fault_trigger(
            OUT_OF_SPACE,
            "{component} is out of disk space",
            "Free or add disk space for {component}, and find what filled it.",
        ),
    ),
    data_kind=DataKind.METRICS,
    diagnostic_command=define_local_command("df -h"),
    remediations=(
        RemediationTemplate("Enlarge the volume of {component}.", Risk.MEDIUM, "None: a volume cannot shrink again."),
    ),
    runbook_keywords=("disk", "no space", "volume full"),
)
