"""A component cannot resolve host names."""

from ruleout.model.analyst import Analyst
from ruleout.model.incident import DataKind
from ruleout.model.mechanisms import Category
from ruleout_agents.checks.causality import (
    expect_caller_impact,
    expect_onset_before_symptoms,
    expect_path_to_alerting_service,
)
from ruleout_agents.mechanisms.next_steps import define_edit, define_local_command
from ruleout_agents.mechanisms.patterns import FAILURE_PATTERN
from ruleout_agents.mechanisms.triggers import define_fault_trigger
from ruleout_agents.model.mechanism import BaseRate, Mechanism, Trigger, make_non_decisive
from ruleout_agents.model.signal_definition import LogPattern, MetricPattern, SignalDefinition

DNS_FAILURE = SignalDefinition(
    "dns_failure",
    Analyst.NETWORK,
    label="DNS failure",
    metric_patterns=(
        MetricPattern(rf"{FAILURE_PATTERN}|\b(servfail|nxdomain)\b", priority=220, context_regex=r"dns\b"),
    ),
    log_patterns=(
        LogPattern(
            r"no such host|unknownhostexception|name or service not known|failure in name resolution|\bgaierror\b"
            r"|\benotfound\b|\beai_again\b|(?:dns|name) (?:resolution|lookup|query) (?:failed|failure|error|timed out)"
            r"|(?:could not|couldn't|cannot|can't|unable to|failed to) (?:resolve (?:host|address|dns|server|')"
            r"|translate host)|could not be resolved \(|host not found|nodename nor servname"
            r"|no address associated with hostname"
            r"|\blookup \S+(?: on \S+)?: (?:.*i/o timeout|server misbehaving|read udp|dial udp)"
            r"|name resolver error|nameresolutionerror"
            r"|unresolvedaddressexception|: bad address '|name does not resolve|getaddrinfo(?: for \S+)? failed"
            r"|failed to lookup address information|non-existing domain|dnsnameresolver\w*exception",
            priority=190,
        ),
    ),
)
UNRESOLVED = SignalDefinition("unresolved", Analyst.NETWORK)

MECHANISM = Mechanism(
    id="dns_failure",
    category=Category.INFRASTRUCTURE,
    triggers=(
        Trigger(
            signals=(DNS_FAILURE,),
            claim="{component} cannot resolve names",
            predictions=(
                expect_onset_before_symptoms(),
                expect_path_to_alerting_service(),
                make_non_decisive(expect_caller_impact()),
            ),
            base_rate=BaseRate.OFTEN,
            next_step="Look the name up from inside {component}, and read its resolver settings.",
        ),
        define_fault_trigger(
            UNRESOLVED,
            "A name that {component} needs does not resolve",
            "Look the name up from where {component} runs, and read its dnsPolicy and dnsConfig.",
        ),
    ),
    data_kind=DataKind.LOGS,
    diagnostic_command=define_local_command("cat /etc/resolv.conf"),
    remediations=(define_edit("If its resolver is wrong, correct the DNS settings of {component}."),),
    runbook_keywords=("dns", "coredns", "name resolution"),
)
