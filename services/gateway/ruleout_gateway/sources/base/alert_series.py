"""Query the series that made an alert fire, as a metric of the alerting service."""

import math
import re
from collections.abc import Mapping, Sequence
from datetime import timedelta

import msgspec
import polars as pl

from ruleout.model.alert_rule import ADVERSE_IF_HIGH, ADVERSE_IF_LOW, ALERT_SERIES, AlertRule
from ruleout.model.incident import Incident
from ruleout.tables import TIME_DTYPE
from ruleout_gateway.formats.alerts.labels import infer_service
from ruleout_gateway.formats.quoting import quote_string
from ruleout_gateway.sources.base.alert_expression import AlertExpression, parse_alert_expression
from ruleout_gateway.sources.base.errors import SourceError
from ruleout_gateway.sources.base.http_client import SourceHttpClient, decode_response
from ruleout_gateway.sources.base.metric_fetcher import MAX_POINT_COUNT, PrometheusApi
from ruleout_gateway.sources.base.query_context import QueryContext, TimeWindow

MIN_STEP_SECONDS = 15
MAX_CANDIDATE_COUNT = 1000
FIRING_ALERTS_QUERY = 'max_over_time(ALERTS{alertstate="firing"}[2m])'
FIRING_DELAY = timedelta(minutes=1)
"""The alert time may precede the first sample of `ALERTS` by an evaluation interval."""
_SELECTOR_NOISE_PATTERN = re.compile(r'["\\{}\s]+')
_LABEL_NAME_PATTERN = re.compile(r"(?!__)[A-Za-z_][A-Za-z0-9_]*")


class _Rule(msgspec.Struct):
    name: str
    query: str
    type: str = "alerting"
    labels: dict[str, str] = {}


class _RuleGroup(msgspec.Struct):
    rules: list[_Rule] = []


class _Series(msgspec.Struct):
    metric: dict[str, str]
    value: tuple[float, float] = (0, math.nan)
    values: list[tuple[float, float]] = []


class _Data(msgspec.Struct):
    groups: list[_RuleGroup] = []
    result: list[_Series] = []


class _Response(msgspec.Struct):
    data: _Data


async def fetch_alert_series(api: PrometheusApi, http: SourceHttpClient, context: QueryContext) -> None:
    """Append the series of the alert's expression to `context`, if the incident has a service and a known rule."""
    service = context.incident.service
    if not service or (ALERT_SERIES not in context.metrics if context.metrics else context.components):
        return
    with context.capture_failure("the alert's expression"):
        rule = context.incident.alert
        if not (rule and rule.expression):
            rule = await _find_rule(api, http, context)
        if not (rule and rule.expression):
            return
        expression = parse_alert_expression(rule.expression)
        # The query packs read `up`, and tell an exporter's failure from that of its service.
        if all(selector.split()[0] == "up" for selector in expression.selectors):
            return
        if (labels := await _select_series(api, context, rule, expression)) is not None:
            await _fetch_series(api, context, rule, expression, labels)


async def _find_rule(api: PrometheusApi, http: SourceHttpClient, context: QueryContext) -> AlertRule | None:
    """Return the alert's rule from the rules API. Without the alert's name, take the title or `ALERTS` for it."""
    try:
        response = await http.get(context, "/api/v1/rules", {"type": "alert"})
        groups = response.decode_json(_Response).data.groups
    except SourceError:
        return None  # A backend may have no ruler, or a token may not cover it.
    rules = [rule for group in groups for rule in group.rules if rule.type == "alerting"]
    alert = context.incident.alert
    if rules and not alert:
        time = min(context.alert_time + FIRING_DELAY, context.window.end)
        content = await api.query_instant(context, FIRING_ALERTS_QUERY, time)
        firing_labels = [series.metric for series in decode_response(content, _Response).data.result]
        alert = _identify_alert(context.incident, {rule.name for rule in rules}, firing_labels)
    if not alert:
        return None
    # Rules may share a name and differ in a label such as `severity`.
    queries = {rule.query for rule in rules if rule.name == alert.name and _is_compatible(rule.labels, alert.labels)}
    return alert.model_copy(update={"expression": queries.pop()}) if len(queries) == 1 else None


def _identify_alert(
    incident: Incident, rule_names: set[str], firing_labels: Sequence[dict[str, str]]
) -> AlertRule | None:
    """Return the rule that the title of `incident` names, or else the only one that fires for its service."""
    alerts = [
        AlertRule(name=labels.get("alertname", ""), labels=labels)
        for labels in firing_labels
        if infer_service(labels) == incident.service and _is_compatible(labels, _get_location_labels(incident))
    ]
    names = rule_names.intersection(re.findall(r"\w+", incident.title or "")) or {alert.name for alert in alerts}
    if len(names) != 1:
        return None
    name = names.pop()
    return next((alert for alert in alerts if alert.name == name), AlertRule(name=name))


def _get_location_labels(incident: Incident) -> dict[str, str]:
    return {name: value for name, value in (("namespace", incident.namespace), ("cluster", incident.cluster)) if value}


def _is_compatible(labels: Mapping[str, str], other_labels: Mapping[str, str]) -> bool:
    """Return whether `labels` and `other_labels` have equal values where both have one. A template matches any."""
    return all(other_labels.get(name, value) == value or "{{" in value for name, value in labels.items())


async def _select_series(
    api: PrometheusApi, context: QueryContext, rule: AlertRule, expression: AlertExpression
) -> dict[str, str] | None:
    """Return the labels of the most adverse series that can be the alert's, or None if there is none."""
    query = f"{'bottomk' if expression.is_adverse_if_low else 'topk'}({MAX_CANDIDATE_COUNT}, {expression.query})"
    content = await api.query_instant(context, query, context.alert_time)
    known_labels = _get_location_labels(context.incident) | rule.labels
    candidates = [
        series
        for series in decode_response(content, _Response).data.result
        if _is_compatible(series.metric, known_labels)
        and (rule.labels or infer_service(series.metric) in (None, context.incident.service))
        and not math.isnan(series.value[1])
    ]
    sign = -1 if expression.is_adverse_if_low else 1
    return max(candidates, key=lambda series: sign * series.value[1]).metric if candidates else None


def _restrict_query(query: str, labels: Mapping[str, str]) -> str:
    """Return `query` restricted to the series with `labels`, and aggregated to one series."""
    names = sorted(filter(_LABEL_NAME_PATTERN.fullmatch, labels))
    selection = "vector(1)"
    for name in names:
        selection = f'label_replace({selection}, "{name}", {quote_string(labels[name].replace("$", "$$"))}, "", "")'
    return f"max(({query}) and on ({', '.join(names)}) {selection})" if names else f"max({query})"


async def _fetch_series(
    api: PrometheusApi, context: QueryContext, rule: AlertRule, expression: AlertExpression, labels: dict[str, str]
) -> None:
    query = _restrict_query(expression.query, labels)
    if expression.is_condition:
        query = f"count({query}) or vector(0)"
    duration_seconds, end = context.window.duration_seconds, context.window.end
    step_seconds = max(MIN_STEP_SECONDS, math.ceil(duration_seconds / MAX_POINT_COUNT))
    start = end - timedelta(seconds=duration_seconds // step_seconds * step_seconds)
    window = TimeWindow(start, end).shift_back(context.time_shift)
    content = await api.query_range(context, query, window, step_seconds)
    samples = [sample for series in decode_response(content, _Response).data.result for sample in series.values]
    metric_labels = {
        "adverse": ADVERSE_IF_LOW if expression.is_adverse_if_low else ADVERSE_IF_HIGH,
        "alertname": rule.name,
        "selectors": "" if expression.is_condition else "; ".join(expression.selectors),
    }
    label_text = ",".join(f'{name}="{_SELECTOR_NOISE_PATTERN.sub(" ", text)}"' for name, text in metric_labels.items())
    table = pl.DataFrame(samples, {"time": pl.Float64, "value": pl.Float64}, orient="row").with_columns(
        (pl.col("time") * 1e6).round().cast(pl.Int64).cast(TIME_DTYPE),
        component=pl.lit(context.incident.service),
        metric=pl.lit(f"{ALERT_SERIES}{{{label_text}}}"),
        instance=pl.lit(None, pl.String),
    )
    context.tables.append(table.filter(pl.col("value").is_finite()))
    context.add_citation(query, api.build_graph_link(query, window), metrics=[ALERT_SERIES])
