"""Combine the findings of all domains, and apply the rules that need more than one."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from operator import is_not

from ruleout.model.analyst import DOMAIN_ANALYSTS, Analyst
from ruleout.model.evidence import BlindSpot
from ruleout.model.incident import Incident
from ruleout_agents.correlation.callee_inference import infer_call_edges, infer_callee_measurements
from ruleout_agents.correlation.faults import merge_cluster_faults
from ruleout_agents.correlation.health_checks import infer_backend_measurements
from ruleout_agents.correlation.log_faults import detect_log_faults
from ruleout_agents.correlation.monitoring import classify_monitoring_measurements, infer_scrape_failures
from ruleout_agents.correlation.reattribution import resolve_measurement
from ruleout_agents.correlation.seasonality import suppress_seasonal_anomalies
from ruleout_agents.features.incident_features import LiveFeatures, SharedFeatures
from ruleout_agents.model.analyzer import Analyzer
from ruleout_agents.model.fault import DetectedFaults
from ruleout_agents.model.findings import Findings
from ruleout_agents.model.findings_index import FindingsIndex
from ruleout_agents.model.inventory import DataInventory
from ruleout_agents.model.measurement import Detail, Measurement
from ruleout_agents.model.system import SystemModel


@dataclass
class IncidentAnalysis:
    """The input of the reasoner, the context analysts and the experts."""

    incident: Incident
    system: SystemModel = field(default_factory=SystemModel)
    measurements: list[Measurement] = field(default_factory=list)
    detected_faults: DetectedFaults | None = None
    missing_domains: frozenset[Analyst] = frozenset()
    blind_spots: list[BlindSpot] = field(default_factory=list)
    inventory: DataInventory = field(default_factory=DataInventory)
    live: LiveFeatures | None = None
    details: list[Detail] = field(default_factory=list)

    @cached_property
    def findings(self) -> FindingsIndex:
        return FindingsIndex(
            self.incident, self.system, self.measurements, self.detected_faults, self.missing_domains, self.details
        )


def correlate_findings(
    incident: Incident,
    shared: SharedFeatures,
    findings_by_domain: Mapping[Analyst, Findings],
    analyzers: Sequence[Analyzer],
) -> IncidentAnalysis:
    """Return the analysis of `findings_by_domain`, which lacks the domains of failed analysts and is not modified."""
    findings = Findings()
    for domain in sorted(findings_by_domain):
        findings.extend(findings_by_domain[domain])
    if shared.historical_samples is not None:
        findings.measurements = suppress_seasonal_anomalies(findings.measurements, shared.historical_samples)
    findings.measurements = list(classify_monitoring_measurements(findings.measurements, shared.system))
    detected_faults = None
    if shared.cluster:
        detected_faults = merge_cluster_faults(findings, shared.cluster)
    elif shared.standalone_logs and (
        log_findings := detect_log_faults(shared.standalone_logs, findings.measurements, shared.system, analyzers)
    ):
        detected_faults = DetectedFaults(log_findings.faults)
        findings.blind_spots += log_findings.blind_spots
    calls = shared.system.calls | {
        (affected, fault.component)
        for fault in (detected_faults.faults if detected_faults else ())
        if not shared.cluster or fault.component in shared.cluster.workloads
        for affected in fault.affected_components
    }
    analysis = IncidentAnalysis(
        incident,
        replace(shared.system, calls=calls),
        findings.measurements,
        detected_faults,
        DOMAIN_ANALYSTS.difference(findings_by_domain),
        shared.coverage.list_blind_spots(has_call_graph=bool(calls)) + findings.blind_spots,
        shared.inventory,
        shared.live,
        findings.details,
    )
    if inferred_calls := infer_call_edges(analysis.findings):
        analysis = replace(analysis, system=replace(analysis.system, calls=calls | inferred_calls))
    measurements = [resolve_measurement(analysis.findings, measurement) for measurement in analysis.measurements]
    if any(map(is_not, measurements, analysis.measurements)):
        analysis = replace(analysis, measurements=measurements)
    for infer_measurements in (infer_backend_measurements, infer_callee_measurements, infer_scrape_failures):
        if inferred_measurements := list(infer_measurements(analysis.findings)):
            analysis = replace(analysis, measurements=analysis.measurements + inferred_measurements)
    return analysis
