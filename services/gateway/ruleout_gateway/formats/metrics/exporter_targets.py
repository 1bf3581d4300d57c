"""Tell the scrape targets that are exporters from those that are the service itself."""

from dataclasses import dataclass

from ruleout_gateway.formats.metrics.targets import TargetIndex
from ruleout_gateway.formats.quoting import build_alternation, quote_string


@dataclass(frozen=True)
class ExporterTargets:
    jobs: frozenset[str] = frozenset()
    """The jobs that scrape only exporters."""
    instances: frozenset[str] = frozenset()
    """The exporters in jobs that also scrape services, as `kubernetes-pods` does."""

    def build_exclusion_matchers(self) -> list[str]:
        """Return the label matchers that select all other targets."""
        return [
            f"{label}!~{quote_string(build_alternation(sorted(values)))}"
            for label, values in (("job", self.jobs), ("instance", self.instances))
            if values
        ]


def group_exporter_targets(index: TargetIndex) -> ExporterTargets:
    """Return the exporters in `index`, by job unless the job also scrapes a service."""
    service_jobs = {target.labels.get("job") for target in index.targets if not target.is_exporter}
    exporters = [target.labels for target in index.targets if target.is_exporter and "job" in target.labels]
    return ExporterTargets(
        frozenset(labels["job"] for labels in exporters if labels["job"] not in service_jobs),
        frozenset(labels["instance"] for labels in exporters if labels["job"] in service_jobs),
    )
