from collections import Counter

import pytest

from ruleout.catalog.products import load_products
from ruleout.catalog.series import find_limit_name, find_series, find_series_product
from ruleout.model.signals import Signal

DEFINITIONS = [(name, definition) for product in load_products() for name, definition in product.series.items()]


def test_series_has_one_product():
    assert [name for name, count in Counter(name for name, _ in DEFINITIONS).items() if count > 1] == []
    assert find_series_product("pg_up").name == "PostgreSQL"
    assert find_series("orders_total") is None


def test_signals_and_limits_exist():
    assert {definition.signal for _, definition in DEFINITIONS if definition.signal} <= set(Signal)
    assert {find_series(definition.limit).role for _, definition in DEFINITIONS if definition.limit} == {"limit"}


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("pg_connections", ("pg_max_connections",)),
        ("pg_up", ()),
        ("spool_used_bytes", ("spool_max_bytes", "spool_limit_bytes", "spool_capacity_bytes", "spool_size_bytes")),
        ("orders_reused", ()),
    ],
)
def test_usage_is_paired_with_limit(name, expected):
    assert find_limit_name(name) == expected
