"""Evaluate PromQL on series in memory, as a Prometheus range query would."""

import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from ruleout_gateway.formats.metrics.promql.functions import FloatArray, compute_quantile, compute_rates, select_samples
from ruleout_gateway.formats.metrics.promql.parser import (
    COMPARISON_OPERATORS,
    Aggregate,
    BinaryOperation,
    Expression,
    FunctionCall,
    Matcher,
    Selector,
    parse_promql,
)
from ruleout_gateway.formats.metrics.series_labels import Labels

LabelSet = frozenset[tuple[str, str]]
Vector = dict[LabelSet, FloatArray]
"""The values of each series at the times of the grid. NaN marks an absent sample."""

_UFUNCS_BY_OPERATOR: dict[str, np.ufunc] = {
    "+": np.add,
    "-": np.subtract,
    "*": np.multiply,
    "/": np.divide,
    "==": np.equal,
    "!=": np.not_equal,
    ">": np.greater,
    "<": np.less,
    ">=": np.greater_equal,
    "<=": np.less_equal,
}


class RawSeries(NamedTuple):
    labels: Labels
    """Without `__name__`."""
    times: FloatArray
    """Ascending, in seconds."""
    values: FloatArray


class PromqlEvaluator:
    def __init__(self, load_series: Callable[[str], Sequence[RawSeries]], grid: FloatArray) -> None:
        """`load_series` returns the series of a metric, and `grid` holds the evaluation times."""
        self._load_series = load_series
        self._grid = grid
        self._vector_cache: dict[Expression, Vector] = {}

    def evaluate_query(self, query: str) -> Vector:
        """Return the series of `query` that have a sample. Raise `ValueError` if `query` is not supported."""
        with np.errstate(all="ignore"):
            vector = self._evaluate_vector(parse_promql(query))
        return {labels: values for labels, values in vector.items() if np.isfinite(values).any()}

    def _evaluate_vector(self, expression: Expression) -> Vector:
        if expression not in self._vector_cache:
            self._vector_cache[expression] = self._compute_vector(expression)
        return self._vector_cache[expression]

    def _compute_vector(self, expression: Expression) -> Vector:
        match expression:
            case Selector(range_seconds=None):
                return self._evaluate_selector(expression)
            case FunctionCall("rate", (Selector(range_seconds=int()) as selector,)):
                return self._evaluate_selector(selector)
            case FunctionCall("histogram_quantile", (float(quantile), operand)):
                return _compute_quantiles(quantile, self._evaluate_vector(operand))
            case Aggregate(operator, labels, operand):
                return _aggregate_vector(operator, labels, self._evaluate_vector(operand))
            case BinaryOperation("or" | "and" | "unless" as operator, left, right):
                return _apply_set_operator(operator, self._evaluate_vector(left), self._evaluate_vector(right))
            case BinaryOperation():
                return self._evaluate_operation(expression)
        raise ValueError(f"unsupported PromQL expression: {expression}")

    def _evaluate_selector(self, selector: Selector) -> Vector:
        """Return the samples that `selector` selects, or their rate if it has a range."""
        series_by_times: dict[bytes, list[RawSeries]] = defaultdict(list)
        for series in self._load_series(selector.metric):
            if all(_is_match(matcher, series.labels) for matcher in selector.matchers):
                series_by_times[series.times.tobytes()].append(series)
        vector: Vector = {}
        for group in series_by_times.values():
            times, values = group[0].times, np.array([series.values for series in group])
            if selector.range_seconds:
                rows = compute_rates(times, values, self._grid, selector.range_seconds)
            else:
                rows = select_samples(times, values, self._grid)
            vector.update(zip((frozenset(series.labels.items()) for series in group), rows, strict=True))
        return vector

    def _evaluate_operation(self, operation: BinaryOperation) -> Vector:
        left, right = operation.left, operation.right
        if isinstance(left, float):
            return {key: _apply_operator(operation, left, row) for key, row in self._evaluate_vector(right).items()}
        if isinstance(right, float):
            return {key: _apply_operator(operation, row, right) for key, row in self._evaluate_vector(left).items()}
        right_vector = self._evaluate_vector(right)
        return {
            key: _apply_operator(operation, row, right_vector[key])
            for key, row in self._evaluate_vector(left).items()
            if key in right_vector
        }


def _is_match(matcher: Matcher, labels: Labels) -> bool:
    value = labels.get(matcher.label, "")
    is_equal = bool(re.fullmatch(matcher.value, value)) if "~" in matcher.operator else value == matcher.value
    return is_equal != matcher.operator.startswith("!")


def _apply_operator(operation: BinaryOperation, left: FloatArray | float, right: FloatArray | float) -> FloatArray:
    result: FloatArray = _UFUNCS_BY_OPERATOR[operation.operator](left, right)
    if operation.operator not in COMPARISON_OPERATORS:
        return result
    is_present = ~(np.isnan(left) | np.isnan(right))
    if operation.returns_bool:
        return np.where(is_present, result, np.nan)
    return np.where(is_present & result.astype(bool), right if isinstance(left, float) else left, np.nan)


def _apply_set_operator(operator: str, left: Vector, right: Vector) -> Vector:
    if operator == "or":
        return right | {key: np.where(np.isnan(row), right.get(key, np.nan), row) for key, row in left.items()}
    return {
        key: np.where(np.isnan(right.get(key, np.nan)) == (operator == "unless"), row, np.nan)
        for key, row in left.items()
    }


def _aggregate_vector(operator: str, labels: Sequence[str], vector: Vector) -> Vector:
    groups: dict[LabelSet, list[FloatArray]] = defaultdict(list)
    for key, row in vector.items():
        groups[frozenset(pair for pair in key if pair[0] in labels)].append(row)
    return {key: _aggregate_rows(operator, np.array(rows)) for key, rows in groups.items()}


def _aggregate_rows(operator: str, rows: FloatArray) -> FloatArray:
    if operator in ("min", "max"):
        extremes: FloatArray = (np.fmin if operator == "min" else np.fmax).reduce(rows)
        return extremes
    counts = (~np.isnan(rows)).sum(0)
    totals = counts if operator == "count" else np.nansum(rows, axis=0)
    return np.where(counts > 0, totals / counts if operator == "avg" else totals, np.nan)


def _compute_quantiles(quantile: float, vector: Vector) -> Vector:
    histograms: dict[LabelSet, dict[float, list[FloatArray]]] = defaultdict(lambda: defaultdict(list))
    for key, row in vector.items():
        # Prometheus also skips a bucket without a numeric bound, and adds up `le="1"` and `le="1.0"`.
        with suppress(KeyError, ValueError):
            bound_text = dict(key)["le"]
            bound = float(bound_text)
            histograms[key - {("le", bound_text)}][bound].append(row)
    quantiles = {}
    for key, rows_by_bound in histograms.items():
        bounds = sorted(rows_by_bound)
        counts = np.array([_aggregate_rows("sum", np.array(rows_by_bound[bound])) for bound in bounds])
        quantiles[key] = compute_quantile(quantile, np.array(bounds), counts)
    return quantiles
