"""Discover and load the product files, `products/<name>.yaml`."""

from collections.abc import Callable, Iterable
from functools import cache
from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel, ValidationError

from ruleout.catalog.product_schema import COMPILE_PATTERNS, ProductDefinition

PRODUCTS_DIRECTORY = Path(__file__).parent / "products"
_NEVER_MATCHING_PATTERN = "a^"

_Model = TypeVar("_Model", bound=BaseModel)


class ProductFileError(Exception):
    """A product file is invalid. The message names the file and the key."""

    def __init__(self, path: Path, keys: Iterable[str | int], reason: str) -> None:
        super().__init__(f"{path}: {'.'.join(map(str, keys)) or 'the file'}: {reason}")


@cache
def load_products() -> tuple[ProductDefinition, ...]:
    """Return all products, ordered by `priority` and then by file name."""
    products = map(load_product, sorted(PRODUCTS_DIRECTORY.glob("*.yaml")))
    return tuple(sorted(products, key=lambda product: product.priority))


def load_product(path: Path, *, compile_patterns: bool = False) -> ProductDefinition:
    """Return the product in the file at `path`. With `compile_patterns`, also check the syntax of its patterns."""
    import yaml  # noqa: PLC0415  # Every command imports this module, and many never read the catalog.

    try:
        document = yaml.load(path.read_bytes(), yaml.CSafeLoader)
    except yaml.YAMLError as error:
        raise ProductFileError(path, (), f"not valid YAML: {' '.join(str(error).split())}") from None
    if not isinstance(document, dict):
        raise ProductFileError(path, (), "must be a mapping")
    context = COMPILE_PATTERNS if compile_patterns else None
    return parse_section(ProductDefinition, document | {"path": path}, path, context=context)


def parse_section(model: type[_Model], section: object, path: Path, *keys: str, context: str | None = None) -> _Model:
    """Validate `section` as `model`. An error names `path`, and `keys` as the section's location in that file."""
    try:
        return model.model_validate(section, context=context)
    except ValidationError as error:
        first_error = error.errors()[0]
        location = [key for key in (*keys, *first_error["loc"]) if key != "[key]"]
        raise ProductFileError(path, location, first_error["msg"].removeprefix("Value error, ")) from None


def join_patterns(select_pattern: Callable[[ProductDefinition], str | None]) -> str:
    """Return the alternation of what `select_pattern` returns for each product. An empty one matches nothing."""
    patterns = dict.fromkeys(filter(None, map(select_pattern, load_products())))
    return "|".join(patterns) or _NEVER_MATCHING_PATTERN
