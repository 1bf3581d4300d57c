"""Derive the component and the metric from a series title, such as a column header or a Grafana legend."""

import re
from collections import Counter
from collections.abc import Sequence

from ruleout_gateway.formats.kubernetes.pod_names import strip_replica_suffix
from ruleout_gateway.formats.metrics.series_labels import SeriesName, derive_series_names, parse_labels

# Separators, most reliable first. Workload names contain many hyphens, so a bare hyphen comes last.
_SEPARATOR_PATTERNS = (r"\s+[-|:/]\s+|\s*\|\s*|:\s+|__", r"[\s_./]|(?<!:):(?!:)", "::", "-")
_MAX_SPLIT_COUNT = 12
_METRIC_TERM_PATTERN = re.compile(
    r"(?:cpu|mem|memory|heap|disk|latency|duration|p\d{2,3}|errors?|failures?|requests?|rps|qps|throughput|usage|used"
    r"|utili[sz]ation|rate|count|total|bytes|seconds|ms|percent|pct|restarts?|connections?|availability|saturation"
    r"|lag|depth|time|timeouts?|[45]xx|up|load|success|avg|max|mean)"
)
_EXPORTER_PREFIX_PATTERN = re.compile(r"container|node|process|jvm|http|grpc|go|kube|net|network|response")


def parse_legends(legends: Sequence[str], title: str) -> list[SeriesName]:
    """Return a series name for each of `legends`. The file's `title` is the metric if they name only components."""
    labels_by_legend = {legend: labels for legend in legends if (labels := parse_labels(legend)) is not None}
    names = dict(zip(labels_by_legend, derive_series_names(list(labels_by_legend.values()), title), strict=True))
    plain_legends = [legend for legend in dict.fromkeys(legends) if legend not in labels_by_legend]
    # An all-uppercase header row does not indicate the real case of the names.
    normalized_legends = (
        [legend.lower() for legend in plain_legends] if all(map(str.isupper, plain_legends)) else plain_legends
    )
    for legend, (subject, metric) in zip(plain_legends, _split_legends(normalized_legends, title), strict=True):
        component = subject and strip_replica_suffix(subject)
        names[legend] = SeriesName(component, metric, None if component == subject else subject)
    return [names[legend] for legend in legends]


def _split_legends(legends: list[str], title: str) -> list[tuple[str | None, str]]:
    candidate_splits = [_list_splits(legend) for legend in legends]
    left_counts = Counter(left for splits in candidate_splits for left, _ in splits)
    right_counts = Counter(right for splits in candidate_splits for _, right in splits)
    # Components tend to have the same metrics, so the correct split yields parts that recur.
    best_splits = [
        max(splits, key=lambda parts: left_counts[parts[0]] * right_counts[parts[1]], default=None)
        for splits in candidate_splits
    ]
    term_flags = list(map(has_metric_term, legends))
    has_recurring_suffix = any(parts and right_counts[parts[1]] > 1 for parts in best_splits)
    if not (all(term_flags) if has_metric_term(title) else any(term_flags) or has_recurring_suffix):
        return [(legend, title) for legend in legends]
    if all(has_metric_term(legend) and _has_metric_prefix(legend) for legend in legends) and not any(
        re.search(_SEPARATOR_PATTERNS[0], legend) and parts and not has_metric_term(parts[0])
        for legend, parts in zip(legends, best_splits, strict=True)
    ):
        if all(parts and not has_metric_term(parts[1]) for parts in best_splits):
            return [(parts[1], parts[0]) for parts in best_splits if parts]
        return [(None, legend) for legend in legends]
    return [
        parts or ((None, legend) if has_metric_term(legend) else (legend, title))
        for legend, parts in zip(legends, best_splits, strict=True)
    ]


def _list_splits(legend: str) -> list[tuple[str, str]]:
    # The dots of an IP address and the slash of a unit are not separators.
    masked_legend = re.sub(r"\d+(?:\.\d+){3}(?::\d+)?|\([^()]*\)", lambda match: "x" * len(match[0]), legend)
    for pattern in _SEPARATOR_PATTERNS:
        separators = [
            separator
            for separator in re.finditer(pattern, masked_legend)
            if separator.start() > 0 and separator.end() < len(masked_legend)
        ]
        separators = separators[:_MAX_SPLIT_COUNT]
        metric_start_indexes = [
            index for index, separator in enumerate(separators) if _has_leading_metric_term(legend[separator.end() :])
        ]
        if pattern == "-":
            separators = [separators[index] for index in metric_start_indexes[:1]]
        elif metric_start_indexes and pattern != _SEPARATOR_PATTERNS[0]:
            separators = separators[
                : metric_start_indexes[0] + 1
            ]  # `latency` is part of the metric, however often `p99` recurs.
        if separators:
            return [(legend[: separator.start()], legend[separator.end() :]) for separator in separators]
    return []


def _tokenize_name(text: str) -> list[str]:
    return re.findall(r"[a-z0-9]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text).lower())


def has_metric_term(text: str) -> bool:
    return any(map(_METRIC_TERM_PATTERN.fullmatch, _tokenize_name(text)))


def _has_leading_metric_term(text: str) -> bool:
    return any(map(_METRIC_TERM_PATTERN.fullmatch, _tokenize_name(text)[:1]))


def _has_metric_prefix(text: str) -> bool:
    first_token = re.split(r"[\s_./:(]|(?<=[a-z])(?=[A-Z])", text)[0].lower()
    return bool(_METRIC_TERM_PATTERN.fullmatch(first_token) or _EXPORTER_PREFIX_PATTERN.fullmatch(first_token))
