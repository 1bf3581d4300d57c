"""Classify a metric by its catalog entry, or else by the tokens in its name."""

import re
from dataclasses import dataclass, replace
from functools import cache, lru_cache

from ruleout.catalog.mechanisms import load_mechanism_catalog
from ruleout.catalog.product_schema import SeriesDefinition
from ruleout.catalog.products import join_patterns
from ruleout.catalog.series import find_series
from ruleout.model.alert_rule import ADVERSE_IF_LOW, ALERT_SERIES
from ruleout.model.signals import Signal

_LABEL_PATTERN = re.compile(r'\b(\w+)="((?:[^"\\]|\\.)*)"')
_TOKEN_PATTERN = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\dxx|\d+")
_RESOURCE_PATTERN = r"\b(cpu|mem|memory|disk|fs|filesystem|net|network|load|pressure)\b"
_SETTING_PATTERN = re.compile(
    r"\b(spec|settings|variables|info|created|start time|boot time|last seen|timestamp|uptime|generation"
    r"|resource (limits|requests)|mem total|cfs periods)\b"
    r"|\b(limit|quota|capacity|max)( bytes| cores| fds| connections| replicas)$|\bconnections (max|min)$"
)
_HIGHER_IS_BETTER_PATTERN = re.compile(r"\b(free|avail|available|idle|up|ready|healthy|alive|remaining)\b")
_SUCCESS_PATTERN = re.compile(r"\b(success\w*|availability)\b")
_HOST_PATTERN = re.compile(rf"^(node|host)\b.*{_RESOURCE_PATTERN}")
_FAILED_LABEL_PATTERN = re.compile(
    r"(?i)5\d\d|5xx|(status_code_)?error|fail\w*|internal|unavailable|deadline_?exceeded"
)
_STATUS_LABEL_PATTERN = re.compile(r"(?i)code|status|outcome|result")
_FAILURE_SELECTOR_PATTERN = re.compile(r"(?i) \w*(?:code|status|outcome|result)\w*=[(^]*(?:5|error|fail)")
_ALERT_SIGNALS = {
    **{signal: signal for signal in (Signal.CPU, Signal.MEMORY, Signal.DISK, Signal.QUEUE, Signal.REPLICATION_LAG)},
    **dict.fromkeys((Signal.ERRORS, Signal.UPSTREAM_ERROR), Signal.ERRORS),
    **dict.fromkeys((Signal.LATENCY, Signal.CLIENT_LATENCY), Signal.LATENCY),
}
_PERCENTILE_PATTERN = re.compile(r"\b(50|75|90|95|99)\b")
_SIGNALS_BY_ROLE = {"up": Signal.AVAILABILITY, "peer_up": Signal.UPSTREAM_ERROR}


@dataclass(frozen=True)
class MetricClassification:
    signal: Signal
    higher_is_better: bool = False
    is_success_rate: bool = False
    """A success ratio, which is analyzed as its complement."""
    is_ratio: bool = False
    """The value may be a ratio or a percentage instead of a count."""
    is_cumulative: bool = False
    """The name suggests a counter. The values determine whether it is one."""
    is_host_metric: bool = False
    is_setting: bool = False
    """A limit, a timestamp or similar metadata, as opposed to a measurement."""
    percentile: int | None = None
    stem: str = ""
    """The normalized name without the percentile, shared by all percentiles of a metric."""
    subject: str | None = None
    """How reports name the series, if not by its metric."""
    definition: SeriesDefinition | None = None
    """The catalog's entry, if a product defines the series."""
    peer: str | None = None
    """The callee that the series describes, as the component's label spells it."""
    peer_instance: str | None = None


def parse_metric_name(metric: str) -> tuple[str, dict[str, str]]:
    """Return the name and the labels of a `metric` in the format `name{key="value"}`."""
    name, _, labels = metric.partition("{")
    return name, dict(_LABEL_PATTERN.findall(labels))


@lru_cache(maxsize=4096)
def classify_metric(metric: str) -> MetricClassification:
    name, labels = parse_metric_name(metric)
    if name == ALERT_SERIES:
        return _classify_alert_series(labels)
    classification = _classify_by_name(name, labels)
    if (definition := find_series(name)) is None:
        return classification
    signal = Signal(definition.signal) if definition.signal else _SIGNALS_BY_ROLE.get(definition.role)
    return replace(
        classification,
        signal=signal or Signal.OTHER,
        higher_is_better=definition.higher_is_better or definition.role in _SIGNALS_BY_ROLE,
        is_success_rate=False,
        is_cumulative=name.endswith("_total"),
        is_setting=signal is None,
        definition=definition,
        peer=next(filter(None, map(labels.get, definition.peer_label)), None),
        peer_instance=labels.get(definition.peer_instance_label or ""),
    )


def _classify_alert_series(labels: dict[str, str]) -> MetricClassification:
    """Classify an alert's expression by its first selector, which is the numerator of a ratio."""
    is_adverse_if_low = labels.get("adverse") == ADVERSE_IF_LOW
    selector = labels.get("selectors", "").partition(";")[0]
    signal = _classify_by_name(selector.partition(" ")[0], {}).signal
    if _FAILURE_SELECTOR_PATTERN.search(selector):
        signal = Signal.ERRORS
    # A falling count of requests or of fast requests is a symptom, but not of the kind that its name suggests.
    if is_adverse_if_low and signal not in (Signal.MEMORY, Signal.DISK):
        signal = Signal.OTHER
    return MetricClassification(
        _ALERT_SIGNALS.get(signal, Signal.ALERT_VALUE),
        higher_is_better=is_adverse_if_low,
        is_ratio=True,
        subject=f"the expression of {labels.get('alertname', 'the alert')}",
    )


def _classify_by_name(name: str, labels: dict[str, str]) -> MetricClassification:
    normalized_name = " ".join(_TOKEN_PATTERN.findall(name)).lower()
    signal = _match_signal(_generalize_product_tokens(normalized_name))
    is_latency = signal in (Signal.LATENCY, Signal.CLIENT_LATENCY, Signal.QUERY_LATENCY)
    if is_latency and normalized_name.endswith(" count"):
        signal = Signal.TRAFFIC if signal is Signal.LATENCY else Signal.OTHER
        is_latency = False
    if "dns" in normalized_name and any(
        value.upper() in ("SERVFAIL", "NXDOMAIN", "REFUSED") for value in labels.values()
    ):
        signal = Signal.DNS_FAILURE
    statuses = [value for key, value in labels.items() if _STATUS_LABEL_PATTERN.search(key)]
    if signal is Signal.TRAFFIC and "429" in statuses:
        signal = Signal.THROTTLING
    elif signal is Signal.TRAFFIC and any(_FAILED_LABEL_PATTERN.fullmatch(status) for status in statuses):
        signal = Signal.ERRORS
    is_success_rate = signal is Signal.ERRORS and bool(_SUCCESS_PATTERN.search(normalized_name))
    is_cumulative = bool(re.search(r"\b(total|count|sum|bucket|counter)\b", normalized_name))
    if is_success_rate and is_cumulative:
        signal, is_success_rate = Signal.TRAFFIC, False
    quantile = labels.get("quantile", "").removeprefix("0.").ljust(2, "0")
    percentile = (
        _PERCENTILE_PATTERN.search(f"{normalized_name} {quantile}".replace("median", "50")) if is_latency else None
    )
    return MetricClassification(
        signal,
        higher_is_better=bool(
            _HIGHER_IS_BETTER_PATTERN.search(f"{normalized_name} {labels.get('mode') or labels.get('state')}")
        ),
        is_success_rate=is_success_rate,
        is_ratio=is_success_rate
        or "%" in name
        or bool(re.search(r"\b(rate|ratio|percent\w*|pct|share|fraction)\b", normalized_name)),
        is_cumulative=is_cumulative,
        is_host_metric=bool(_HOST_PATTERN.search(normalized_name)),
        is_setting=bool(_SETTING_PATTERN.search(normalized_name)),
        percentile=int(percentile[1]) if percentile else None,
        stem=_PERCENTILE_PATTERN.sub("", normalized_name),
    )


def _generalize_product_tokens(normalized_name: str) -> str:
    """Replace each product's `metric_tokens` with the generic word that the signals' patterns match."""
    for generic_token, pattern in _compile_product_tokens().items():
        normalized_name = pattern.sub(generic_token, normalized_name)
    return normalized_name


@cache
def _compile_product_tokens() -> dict[str, re.Pattern[str]]:
    database_tokens = join_patterns(lambda product: product.metric_tokens.get("database"))
    pool_tokens = join_patterns(lambda product: product.metric_tokens.get("connection_pool"))
    return {"database": re.compile(rf"\b(?:{database_tokens})\b"), "pool": re.compile(rf"\b(?:{pool_tokens})\b")}


def _match_signal(normalized_name: str) -> Signal:
    """Return the signal of the first metric rule that matches `normalized_name`, or `Signal.OTHER`."""
    for signal, patterns in _compile_rules():
        if all(pattern.search(normalized_name) for pattern in patterns):
            return signal
    return Signal.OTHER


@cache
def _compile_rules() -> list[tuple[Signal, list[re.Pattern[str]]]]:
    rules = load_mechanism_catalog()["metric_rules"]
    return [(Signal(rule["signal"]), [re.compile(regex) for regex in rule["regexes"]]) for rule in rules]
