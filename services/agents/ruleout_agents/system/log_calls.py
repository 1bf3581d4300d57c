"""Extract from logs the callees that errors name, and the request paths that components serve."""

import re
from collections.abc import Iterator
from typing import NamedTuple

import polars as pl

from ruleout.catalog.product_schema import ProductDefinition
from ruleout.catalog.products import load_products
from ruleout.model.addresses import Address
from ruleout_agents.system.names import extract_endpoints

MAX_ERROR_COUNT = 40
"""The limit on distinct errors per component."""
MAX_SCANNED_ROW_COUNT = 5000
"""Per component, the number of latest rows that are searched."""
MAX_LINE_LENGTH = 600
MAX_PATH_COUNT = 200

_REQUEST_PATH_PATTERN = r'"(?:GET|POST|PUT|PATCH|DELETE|HEAD) (/[^ ?"]*)'
_URL_PATH_PATTERN = re.compile(r"(?:://[^/\s\"']+|with url: )(/[^\s?\"')]*)")
_PATH_PARAMETER_PATTERN = re.compile(r"(?<=/)(?:[:<{][^/]*|[^/]*\d[^/]{7,}|\d+)(?=/|$)")
_NUMBER_PATTERN = r"0x[0-9a-f]+|[0-9a-f-]{16,}|[0-9]+"
_PORT_PATTERN = r"(?:[a-z0-9]\]?:|port[ =])[0-9]{4,5}\b"


class CalleeMention(NamedTuple):
    """A line of an error that has an address, a driver's name, or both."""

    address: Address | None
    products: tuple[ProductDefinition, ...]
    """The products whose clients write such a line, most specific first."""
    path: str | None


def normalize_path(path: str) -> str:
    """Return `path` with `*` for each id and route parameter."""
    return _PATH_PARAMETER_PATTERN.sub("*", path).rstrip("/") or "/"


def extract_matches(messages: pl.Series, pattern: str) -> list[str]:
    """Return the distinct values of the group in `pattern` among the latest `messages`."""
    matches = messages.tail(MAX_SCANNED_ROW_COUNT).str.extract(pattern).drop_nulls()
    return matches.unique(maintain_order=True).head(MAX_PATH_COUNT).to_list()


def extract_request_paths(messages: pl.Series) -> set[str]:
    """Return the normalized paths of the access log lines in `messages`."""
    return set(map(normalize_path, extract_matches(messages, _REQUEST_PATH_PATTERN)))


def iter_callee_mentions(logs: pl.DataFrame) -> Iterator[CalleeMention]:
    """Yield the mentions in the distinct warnings and errors of `logs`, which are one application's."""
    message = pl.col("message")
    errors = (
        logs.filter(pl.col("level").is_in(["warning", "error", "fatal"]))
        .tail(MAX_SCANNED_ROW_COUNT)
        .group_by(
            template=message.str.replace_all(_NUMBER_PATTERN, ""),
            port=message.str.extract(_PORT_PATTERN, 0),
            maintain_order=True,
        )
        .agg(message.first(), pl.len())
        .sort("len", descending=True, maintain_order=True)
        .head(MAX_ERROR_COUNT)
    )
    # Indented lines are stack frames, whose file names and line numbers resemble addresses.
    lines = (line for text in errors["message"] for line in text.split("\n") if not line[:1].isspace())
    for line in dict.fromkeys(line[:MAX_LINE_LENGTH] for line in lines):
        lowercase_line = line.lower()
        products = tuple(
            product
            for product in load_products()
            if product.client_pattern and re.search(product.client_pattern, lowercase_line)
        )
        path_match = _URL_PATH_PATTERN.search(line)
        endpoints = extract_endpoints(line, is_log_message=True)
        for endpoint in endpoints:
            yield CalleeMention(
                Address.create(*endpoint), products, normalize_path(path_match[1]) if path_match else None
            )
        if products and not endpoints:
            yield CalleeMention(None, products, None)
