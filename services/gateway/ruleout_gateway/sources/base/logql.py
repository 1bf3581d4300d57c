"""Build LogQL queries from the labels that exist in a Loki instance."""

from collections.abc import Collection, Mapping, Sequence

from ruleout_gateway.formats.metrics.label_conventions import derive_component_and_instance
from ruleout_gateway.formats.quoting import (
    CLUSTER_LABELS,
    NAMESPACE_LABELS,
    build_component_matcher,
    build_scope_matchers,
    quote_string,
)
from ruleout_gateway.sources.base.errors import SourceError
from ruleout_gateway.sources.base.log_fetcher import ERROR_KEYWORDS, LogLine, LogSearch
from ruleout_gateway.sources.base.query_context import QueryContext

_COMPONENT_LABELS = (
    *("service_name", "service", "app", "app_kubernetes_io_name", "k8s_deployment_name", "pod", "k8s_pod_name"),
    *("compose_service", "container", "job"),
)


class LogqlBuilder:
    def __init__(self, labels: Collection[str], component_label: str | None) -> None:
        self._labels = labels
        label = component_label or next((candidate for candidate in _COMPONENT_LABELS if candidate in labels), None)
        if label is None or label not in labels:
            raise SourceError(f"no stream has {label or 'a label that names a service'}; set component_label")
        self._component_label = label

    def build_query(self, context: QueryContext, search: LogSearch) -> str:
        matchers = [
            build_component_matcher(self._component_label, [search.component])
            if search.component
            else f'{self._component_label}=~".+"'
        ]
        matchers += build_scope_matchers(self._labels, CLUSTER_LABELS, context.incident.cluster)
        matchers += build_scope_matchers(self._labels, NAMESPACE_LABELS, context.incident.namespace)
        line_filter = f" |~ {quote_string('(?i)' + '|'.join(ERROR_KEYWORDS))}" if search.errors_only else ""
        return f"{{{','.join(matchers)}}}{line_filter}"

    def convert_entries(
        self, search: LogSearch, labels: Mapping[str, str], entries: Sequence[tuple[int, str]]
    ) -> list[LogLine]:
        """Convert one stream's `entries`, whose times are in nanoseconds, to log lines."""
        label_value = labels.get(self._component_label, "unknown")
        component = (
            search.component or derive_component_and_instance({self._component_label: label_value})[0] or label_value
        )
        trace_id = labels.get("trace_id")
        stream = labels.get("pod") or labels.get("k8s_pod_name") or labels.get("instance")
        level = labels.get("level") or labels.get("detected_level")
        return [LogLine(time // 1000, component, text, trace_id, stream, level) for time, text in entries]
