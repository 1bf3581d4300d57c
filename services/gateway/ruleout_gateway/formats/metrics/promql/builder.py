"""Build the PromQL for one series request from the labels that its metric has."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from string import Template

from ruleout_gateway.formats.metrics.exporter_targets import ExporterTargets
from ruleout_gateway.formats.metrics.label_conventions import DISCOVERY_LABELS
from ruleout_gateway.formats.metrics.query_packs import Aggregation, SeriesRequest
from ruleout_gateway.formats.metrics.series_labels import Labels, SeriesName
from ruleout_gateway.formats.metrics.targets import TargetIndex
from ruleout_gateway.formats.quoting import quote_string

MAX_SERIES_COUNT = 300
"""The limit per query. Above it, the source ranks the series."""
SAMPLES_PER_RATE = 4
SERVICE_LABELS = (
    *("component", "workload", "deployment", "k8s_deployment_name", "exported_service", "service_name", "service"),
    *("app_kubernetes_io_name", "app", "application", *DISCOVERY_LABELS),
)
_JOB_LABELS = ("exported_job", "job")
_POD_LABELS = ("exported_pod", "pod", "k8s_pod_name", "kubernetes_pod_name")
_FAILURE_PATTERN_BY_LABEL = {
    "classification": "failure",
    "envoy_response_code_class": "5",
    **dict.fromkeys(("http_response_status_code", "http_status_code", "response_code"), "5..|0"),
    **dict.fromkeys(
        ("status_code", "statusCode", "code", "status", "http_status", "status_class"),
        "(?i)5..|(status_code_)?error|fail.*",
    ),
    **dict.fromkeys(("grpc_code", "grpc_status"), "(?i)unknown|internal|unavailable|deadline_?exceeded|data_?loss"),
    "rpc_grpc_status_code": "2|4|13|14|15",
    "error_type": ".+",
}


@dataclass(frozen=True)
class MetricMetadata:
    """The labels, series count and sample interval of one metric."""

    example_series: Sequence[Labels]
    """The labels of one series per job."""
    series_count: int
    replica_count: int
    interval_seconds: float

    @cached_property
    def labels(self) -> set[str]:
        return {label for example in self.example_series for label in example}

    def is_on_all_series(self, label: str) -> bool:
        return all(label in example for example in self.example_series)


@dataclass(frozen=True)
class PromqlBuilder:
    request: SeriesRequest
    metadata: MetricMetadata
    exporters: ExporterTargets
    targets: TargetIndex
    component_label: str | None = None
    extra_kept_labels: tuple[str, ...] = ()

    @cached_property
    def configured_labels(self) -> tuple[str, ...]:
        override_labels = self._filter_existing_labels([self.component_label] if self.component_label else [])
        return self.request.rule.by or self.request.pack.by or tuple(override_labels)

    @cached_property
    def identity_labels(self) -> list[str]:
        """The labels that identify a series' component, most specific first."""
        if self.configured_labels:
            return self._filter_existing_labels(self.configured_labels)[:1]
        service_labels = self._filter_existing_labels(SERVICE_LABELS)
        if service_labels and self.metadata.is_on_all_series(service_labels[0]):
            return service_labels[:1]
        pod_labels = self._filter_existing_labels(_POD_LABELS)[:1]
        labels = service_labels + pod_labels + self._filter_existing_labels(_JOB_LABELS)
        has_shared_job = any(self.targets.is_shared_job(example.get("job")) for example in self.metadata.example_series)
        return labels + self._filter_existing_labels(["instance"] if has_shared_job or not labels else [])

    @cached_property
    def kept_labels(self) -> list[str]:
        keep = self.request.rule.keep
        extra_labels = [label for label in self.extra_kept_labels if label not in self.identity_labels]
        # The example series may lack a label that others have. Grouping by an absent label is harmless.
        return [*(self._filter_existing_labels(keep) or keep), *extra_labels]

    @cached_property
    def group_by_labels(self) -> list[str]:
        replica_labels = []
        if self.request.keeps_replicas and self.metadata.replica_count <= MAX_SERIES_COUNT:
            replica_labels = self._filter_existing_labels((*_POD_LABELS, "instance"))[:1]
        return list(dict.fromkeys([*self.identity_labels, *replica_labels, *self.kept_labels]))

    @cached_property
    def failure_matchers(self) -> list[str]:
        """One matcher list for each status label in use, since jobs that share a metric may differ in that label."""
        first_labels = {
            next((label for label in _FAILURE_PATTERN_BY_LABEL if label in example), None)
            for example in self.metadata.example_series
        }
        labels = [label for label in _FAILURE_PATTERN_BY_LABEL if label in first_labels]
        return [
            "".join(f'{preferred_label}="",' for preferred_label in labels[:index])
            + f"{label}=~{quote_string(_FAILURE_PATTERN_BY_LABEL[label])}"
            for index, label in enumerate(labels)
        ]

    @property
    def is_buildable(self) -> bool:
        if self.request.targets == "exporters" and not self.exporters.build_exclusion_matchers():
            return False
        return bool(self.identity_labels) and (
            self.request.aggregation is not Aggregation.FAILURES or bool(self.failure_matchers)
        )

    def build_expression(self, step_seconds: float, scope_matchers: Sequence[str] = ()) -> str:
        """Return the PromQL for a range query with `step_seconds`, over the series that `scope_matchers` select."""
        request, group_by = self.request, ", ".join(self.group_by_labels)
        matchers = [*filter(None, (request.pack.where, request.rule.where)), *scope_matchers]
        service_matchers = [*matchers, *self.exporters.build_exclusion_matchers()]
        if request.targets == "services":
            matchers = service_matchers
        interval_seconds = self.metadata.interval_seconds
        rate_window = f"{math.ceil(max(SAMPLES_PER_RATE * interval_seconds, step_seconds + interval_seconds))}s"
        if request.rule.query:
            values = {"metric": request.metric, "by": group_by, "scope": ",".join(matchers), "rate": rate_window}
            return Template(request.rule.query).safe_substitute(values)

        def build_rate(*extra_matchers: str, group_by: str = group_by) -> str:
            return (
                f"sum by ({group_by}) "
                f"(rate({_build_selector(request.metric, [*matchers, *extra_matchers])}[{rate_window}]))"
            )

        match request.aggregation:
            case Aggregation.RATE:
                return build_rate()
            case Aggregation.FAILURES:
                failure_rate = " or ".join(map(build_rate, self.failure_matchers))
                return f"100 * ({failure_rate} or 0 * {build_rate()}) / {build_rate()}"
            case Aggregation.P50 | Aggregation.P95:
                return f"histogram_quantile(0.{request.aggregation[1:]}, {build_rate(group_by=f'{group_by}, le')})"
        operator = Aggregation.MAX if request.aggregation is Aggregation.CHANGES else request.aggregation
        selector = _build_selector(request.metric, matchers)
        if request.targets == "exporters":
            selector += f" unless {_build_selector(request.metric, service_matchers)}"
        return f"{operator} by ({group_by}) ({selector})"

    def derive_names(self, series: Sequence[Labels], _default_metric: str = "") -> list[SeriesName]:
        """Return a name for each of `series`. The instance is set if the component has several replicas."""
        names = [(self._derive_component(labels), self._derive_metric(labels)) for labels in series]
        name_counts = Counter(names)
        min_replica_count = 1 if self.request.rule.replicas == "always" else 2
        return [
            SeriesName(*name, self._derive_replica(labels) if name_counts[name] >= min_replica_count else None)
            for name, labels in zip(names, series, strict=True)
        ]

    def _derive_component(self, labels: Labels) -> str | None:
        identity_values = {label: labels[label] for label in self.identity_labels if label in labels}
        if self.configured_labels and self.identity_labels[0] not in (*_POD_LABELS, "instance", "job"):
            return identity_values.get(self.identity_labels[0])
        return self.targets.identify_group(identity_values, labels, self.request.metric)

    def _derive_metric(self, labels: Labels) -> str:
        kept_labels = ",".join(
            f"{label}={quote_string(labels[label])}" for label in self.kept_labels if label in labels
        )
        return _build_selector(self.request.name, [kept_labels] if kept_labels else [])

    def _derive_replica(self, labels: Labels) -> str:
        pod = next((labels[label] for label in (*_POD_LABELS, "instance") if label in labels), None)
        return pod or ",".join(labels[label] for label in self.identity_labels if label in labels)

    def _filter_existing_labels(self, labels: Sequence[str]) -> list[str]:
        return [label for label in labels if label in self.metadata.labels]


def _build_selector(metric: str, matchers: Sequence[str]) -> str:
    return f"{metric}{{{','.join(matchers)}}}" if matchers else metric


def is_valid_metric_name(metric: str) -> bool:
    return re.fullmatch(r"[A-Za-z_:][A-Za-z0-9_:]*", metric) is not None
