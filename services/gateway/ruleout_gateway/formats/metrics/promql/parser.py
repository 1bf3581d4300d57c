"""Parse the subset of PromQL that the built-in query packs use."""

import json
import re
from dataclasses import dataclass
from typing import NamedTuple

AGGREGATION_OPERATORS = ("sum", "min", "max", "avg", "count")
COMPARISON_OPERATORS = ("==", "!=", ">", "<", ">=", "<=")
_OPERATORS_BY_PRECEDENCE = (("or",), ("and", "unless"), COMPARISON_OPERATORS, ("+", "-"), ("*", "/"))
_TOKEN_PATTERN = re.compile(r'"(?:[^"\\]|\\.)*"|\[\d+s\]|[0-9.]+(?:e[0-9]+)?|[\w:]+|[=!][=~]|[<>]=|\S')


class Matcher(NamedTuple):
    label: str
    operator: str
    value: str


@dataclass(frozen=True)
class Selector:
    metric: str
    matchers: tuple[Matcher, ...]
    range_seconds: int | None


@dataclass(frozen=True)
class FunctionCall:
    name: str
    arguments: tuple["Expression", ...]


@dataclass(frozen=True)
class Aggregate:
    operator: str
    labels: tuple[str, ...]
    operand: "Expression"


@dataclass(frozen=True)
class BinaryOperation:
    operator: str
    left: "Expression"
    right: "Expression"
    returns_bool: bool


Expression = float | Selector | FunctionCall | Aggregate | BinaryOperation


def parse_promql(query: str) -> Expression:
    """Return the syntax tree of `query`. Raise `ValueError` if it is outside the subset."""
    parser = _Parser(query)
    expression = parser.parse_expression()
    parser.expect_token("")
    return expression


class _Parser:
    def __init__(self, query: str) -> None:
        self._query = query
        self._reversed_tokens: list[str] = _TOKEN_PATTERN.findall(query)[::-1]

    def parse_expression(self, precedence: int = 0) -> Expression:
        if precedence == len(_OPERATORS_BY_PRECEDENCE):
            return self._parse_operand()
        left = self.parse_expression(precedence + 1)
        while self._get_next_token() in _OPERATORS_BY_PRECEDENCE[precedence]:
            operator = self._pop_token()
            returns_bool = self._accept_token("bool")
            left = BinaryOperation(operator, left, self.parse_expression(precedence + 1), returns_bool)
        return left

    def expect_token(self, expected: str) -> None:
        if not self._accept_token(expected):
            raise ValueError(f"expected {expected!r} but found {self._get_next_token()!r} in {self._query!r}")

    def _parse_operand(self) -> Expression:
        if self._get_next_token() == "(":
            return self._parse_parenthesized()
        token = self._pop_token()
        if token[0].isdigit():
            return float(token)
        if token in AGGREGATION_OPERATORS:
            self.expect_token("by")
            self.expect_token("(")
            labels = []
            while not self._accept_token(")"):
                labels.append(self._pop_token())
                self._accept_token(",")
            return Aggregate(token, tuple(labels), self._parse_parenthesized())
        if not self._accept_token("("):
            return self._parse_selector(token)
        arguments = []
        while not self._accept_token(")"):
            arguments.append(self.parse_expression())
            self._accept_token(",")
        return FunctionCall(token, tuple(arguments))

    def _parse_parenthesized(self) -> Expression:
        self.expect_token("(")
        expression = self.parse_expression()
        self.expect_token(")")
        return expression

    def _parse_selector(self, metric: str) -> Selector:
        matchers = []
        if self._accept_token("{"):
            while not self._accept_token("}"):
                matchers.append(Matcher(self._pop_token(), self._pop_token(), json.loads(self._pop_token())))
                self._accept_token(",")
        range_seconds = int(self._pop_token()[1:-2]) if self._get_next_token().startswith("[") else None
        return Selector(metric, tuple(matchers), range_seconds)

    def _get_next_token(self) -> str:
        return self._reversed_tokens[-1] if self._reversed_tokens else ""

    def _pop_token(self) -> str:
        if not self._reversed_tokens:
            raise ValueError(f"unexpected end of {self._query!r}")
        return self._reversed_tokens.pop()

    def _accept_token(self, expected: str) -> bool:
        is_match = self._get_next_token() == expected
        if is_match and expected:
            self._reversed_tokens.pop()
        return is_match
