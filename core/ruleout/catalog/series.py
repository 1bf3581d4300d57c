"""Look up the meaning of a metric series in the product catalog."""

import re
from functools import cache

from ruleout.catalog.product_schema import ProductDefinition, SeriesDefinition
from ruleout.catalog.products import load_products

_USAGE_TOKEN_PATTERN = re.compile(r"(?<=_)(?:used|in_use|active|busy|checked_out|current|open)(?=_|$)")
_LIMIT_TOKENS = ("max", "limit", "capacity", "size")


def find_series(name: str) -> SeriesDefinition | None:
    """Return the definition of the series `name`, given without labels, or None if no product defines it."""
    product = find_series_product(name)
    return product.series[name] if product else None


def find_series_product(name: str) -> ProductDefinition | None:
    """Return the product that defines the series `name`, or None."""
    return _index_products_by_series().get(name)


def find_limit_name(name: str) -> tuple[str, ...]:
    """Return the names that the limit of the usage series `name` may have, most likely first.

    A series outside the catalog is paired by convention, as `pool_used` is with `pool_max`.
    """
    if definition := find_series(name):
        return (definition.limit,) if definition.limit else ()
    if not _USAGE_TOKEN_PATTERN.search(name):
        return ()
    return tuple(_USAGE_TOKEN_PATTERN.sub(token, name, count=1) for token in _LIMIT_TOKENS)


@cache
def _index_products_by_series() -> dict[str, ProductDefinition]:
    return {name: product for product in load_products() for name in product.series}
