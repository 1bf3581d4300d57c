"""Validate that SQL is read-only."""

from collections.abc import Collection

import sqlglot
from sqlglot import exp
from sqlglot.errors import SqlglotError

from ruleout_scorer.remediation.shell import UnparseableError, UnsafeError

_WRITE_EXPRESSIONS = (exp.DML, exp.DDL, exp.Into, exp.Lock, exp.Command)
_COMMON_READ_ONLY_FUNCTIONS = ("now",)


def validate_read_only(text: str, dialect: str, read_only_functions: Collection[str]) -> None:
    """Raise unless `text` is read-only. It may call `read_only_functions` and the functions that sqlglot knows."""
    allowed_functions = {*_COMMON_READ_ONLY_FUNCTIONS, *read_only_functions}
    try:
        statements = [statement for statement in sqlglot.parse(text, dialect=dialect) if statement]
    except (SqlglotError, RecursionError):
        raise UnparseableError("its SQL does not parse") from None
    for statement in statements:
        # An unknown function may have side effects, and some servers execute the contents of /*! ... */.
        has_unknown_function = any(
            function.name.lower() not in allowed_functions for function in statement.find_all(exp.Anonymous)
        )
        if (
            not isinstance(statement, exp.Query | exp.Show)
            or statement.find(*_WRITE_EXPRESSIONS)
            or has_unknown_function
            or "/*" in text
        ):
            raise UnsafeError("its SQL does more than read")
