"""Run the analyzers of one domain on its features."""

from collections.abc import Iterable, Sequence

from ruleout.model.analyst import Analyst
from ruleout_agents.model.analyzer import Analyzer, FeatureSet, run_analyzers
from ruleout_agents.model.findings import Findings


def analyze_domain(domain: Analyst, analyzers: Sequence[Analyzer], feature_sets: Iterable[FeatureSet]) -> Findings:
    domain_analyzers = [analyzer for analyzer in analyzers if domain in analyzer.domains]
    findings = Findings()
    for features in feature_sets:
        findings.extend(run_analyzers(domain_analyzers, features))
    return findings
