"""Parse and bound the PromQL of an alert rule, and separate the measured value from its threshold."""

import re
from collections.abc import Iterator
from datetime import timedelta
from typing import NamedTuple

import promql_parser
from promql_parser import BinaryExpr, Expr, MatrixSelector, ParenExpr, SubqueryExpr, VectorSelector

from ruleout_gateway.sources.base.errors import SourceError

MAX_EXPRESSION_LENGTH = 2000
MAX_OPERATOR_COUNT = 80
"""Bounds the depth of the syntax tree. It is checked first, since the parser's time grows faster than that depth."""
MAX_SELECTOR_COUNT = 12
MAX_LOOKBACK = timedelta(days=1)
"""The limit on each range plus its offset."""
MAX_SUBQUERY_POINT_COUNT = 1500
DEFAULT_SUBQUERY_STEP = timedelta(minutes=1)
_OPERATOR_PATTERN = re.compile(r"(?i)[-+*/%^<>(]|[=!]=|(?<![a-z_])(?:and|or|unless|atan2)\b")
_STRING_OR_COMMENT_PATTERN = re.compile(r""""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|`[^`]*`|#[^\r\n]*""")
_NEGATIVE_MATCHERS = (promql_parser.MatchOp.NotEqual, promql_parser.MatchOp.NotRe)
_IS_LOW_BY_OPERATOR = {">": False, ">=": False, "<": True, "<=": True}


class AlertExpression(NamedTuple):
    query: str
    """The measured value, printed from the syntax tree."""
    is_adverse_if_low: bool
    is_condition: bool
    """Whether `query` has no threshold to remove, so that it returns a sample only while the alert is active."""
    selectors: tuple[str, ...]
    """The metrics in `query`, each followed by the labels that it selects, as in `requests_total code=5..`."""


def parse_alert_expression(text: str) -> AlertExpression:
    """Return what the rule `text` measures. Raise `SourceError` if it is invalid or exceeds a limit."""
    _check_limit(len(text), MAX_EXPRESSION_LENGTH, "characters")
    _check_limit(
        len(_OPERATOR_PATTERN.findall(_STRING_OR_COMMENT_PATTERN.sub(" ", text))),
        MAX_OPERATOR_COUNT,
        "operators and parentheses",
    )
    try:
        expression = promql_parser.parse(text)
    except (ValueError, OverflowError):
        raise SourceError("it is not valid PromQL") from None
    value, is_adverse_if_low = _remove_threshold(expression)
    measured_expression = value or expression
    selectors = _list_selectors(measured_expression)
    if not selectors:
        raise SourceError("it selects no metric")
    _check_limit(len(selectors), MAX_SELECTOR_COUNT, "selectors")
    for node in _iter_nodes(measured_expression):
        _check_node(node)
    return AlertExpression(
        measured_expression.prettify(), is_adverse_if_low, value is None, tuple(map(_describe_selector, selectors))
    )


def _remove_threshold(expression: Expr) -> tuple[Expr | None, bool]:
    """Return the operand that `expression` compares with a threshold, or None, and whether a low value fires."""
    if isinstance(expression, ParenExpr):
        return _remove_threshold(expression.expr)
    if not isinstance(expression, BinaryExpr) or (expression.modifier and expression.modifier.return_bool):
        return None, False
    operator_text = str(expression.op)
    if operator_text in ("and", "unless"):
        return _remove_threshold(expression.lhs)
    if operator_text not in _IS_LOW_BY_OPERATOR:
        return None, False
    is_low = _IS_LOW_BY_OPERATOR[operator_text]
    return (expression.lhs, is_low) if _list_selectors(expression.lhs) else (expression.rhs, not is_low)


def _iter_nodes(node: Expr) -> Iterator[Expr]:
    """Yield `node` and its descendants, including the parameter of an aggregation."""
    yield node
    if isinstance(node, promql_parser.Call):
        children = node.args
    else:
        children = [getattr(node, name, None) for name in ("param", "expr", "lhs", "rhs", "vector_selector")]
    for child in filter(None, children):
        yield from _iter_nodes(child)


def _list_selectors(expression: Expr) -> list[VectorSelector]:
    return [node for node in _iter_nodes(expression) if isinstance(node, VectorSelector)]


def _check_node(node: Expr) -> None:
    if isinstance(node, VectorSelector) and not node.name:
        raise SourceError("it has a selector without a metric name")
    if isinstance(node, VectorSelector | SubqueryExpr) and node.at:
        raise SourceError("it has the @ modifier")
    lookback = timedelta()
    if isinstance(node, VectorSelector):
        lookback = abs(node.offset or lookback)
    elif isinstance(node, MatrixSelector):
        lookback = node.range + abs(node.vector_selector.offset or lookback)
    elif isinstance(node, SubqueryExpr):
        duration = node.range or lookback
        lookback = duration + abs(node.offset or lookback)
        _check_limit(duration // (node.step or DEFAULT_SUBQUERY_STEP), MAX_SUBQUERY_POINT_COUNT, "points in a subquery")
        if any(isinstance(inner_node, SubqueryExpr) for inner_node in _iter_nodes(node.expr)):
            raise SourceError("it has nested subqueries")
    if lookback > MAX_LOOKBACK:
        raise SourceError(f"it looks back more than the limit of {MAX_LOOKBACK // timedelta(hours=1)} hours")


def _check_limit(count: int, limit: int, unit: str) -> None:
    if count > limit:
        raise SourceError(f"it has more than the limit of {limit:,} {unit}")


def _describe_selector(selector: VectorSelector) -> str:
    matchers = (matcher for matcher in selector.matchers.matchers if matcher.op not in _NEGATIVE_MATCHERS)
    return " ".join([str(selector.name), *(f"{matcher.name}={matcher.value}" for matcher in matchers)])
