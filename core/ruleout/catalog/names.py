"""Reduce the names of jobs, units, containers, log files and proxy backends to the name of their component."""

import re
from functools import cache, lru_cache

from ruleout.catalog.product_schema import ProductDefinition
from ruleout.catalog.products import load_products

NAME_CACHE_SIZE = 8192
MAX_NAME_LENGTH = 253
"""The limit of a DNS name. Longer names are compared as they are."""

_REPLICA_SUFFIX_PATTERN = re.compile(
    r"-(?=[a-z]*\d|[bcdfghjklmnpqrstvwxz]+-)[a-z0-9]{8,10}-[a-z0-9]{5}$"  # a Deployment's pod
    r"|\.\d+\.[a-z0-9]{25}$"  # a Swarm task
    r"|[-_.]\d+$"
)
_DECORATION_PATTERNS = tuple(
    map(
        re.compile,
        (
            r"^(?:outbound|inbound)\|\d*\|[^|]*\|",  # an Envoy cluster of Istio
            r"\.service$|(?:\.[a-z0-9-]+)?\.svc(?:\..*)?$|\.service\.(?:[a-z0-9-]+\.)?consul$",
            r"@.*$",  # a systemd instance or a Traefik provider
            r"\.(?:[a-z0-9-]+\.)*(?:internal|local|localdomain|lan)$",
            r"[-_.](?:error|err|access|slow|stdout|stderr|out)$",
            _REPLICA_SUFFIX_PATTERN.pattern,
            r"(?<=[a-z]{2})\d{1,2}$",
            r"^(?:be|bk|backend|upstream|cluster|service|svc)[-_]",
            r"[-_](?:be|back|backends?|upstream|cluster|pool|servers?|nodes|service|svc|headless|https?|grpc)$",
        ),
    )
)
_EXPORTER_NAME_PATTERN = re.compile(r"(?:prometheus[-_])?(.+?)(?:[-_]prometheus)?[-_]?exporters?(?:[-_]\d+)?")


def normalize_name(name: str) -> str:
    """Return `name` in lowercase, with hyphens as its only separators."""
    return re.sub(r"[\s_-]+", "-", name.lower())


def strip_replica_number(name: str) -> str:
    """Return `name` without the suffix of a replica, a pod or a Swarm task."""
    return (_REPLICA_SUFFIX_PATTERN.sub("", name) or name) if len(name) <= MAX_NAME_LENGTH else name


def list_name_variants(name: str) -> list[str]:
    """Return the normalized forms of `name`, each with one decoration fewer: `be_api-1` gives `be-api` and `api`."""
    variants = [name.lower()]
    for pattern in _DECORATION_PATTERNS if len(name) <= MAX_NAME_LENGTH else ():
        variants.append(pattern.sub("", variants[-1]) or variants[-1])
    return list(dict.fromkeys(map(normalize_name, variants)))


def strip_exporter_affixes(name: str) -> str | None:
    """Return what the exporter called `name` reports on, or None if `name` is not an exporter's."""
    match = _EXPORTER_NAME_PATTERN.fullmatch(name) if len(name) <= MAX_NAME_LENGTH else None
    return match[1] if match else None


@lru_cache(NAME_CACHE_SIZE)
def find_product_by_name(name: str) -> ProductDefinition | None:
    """Return the product if a variant of `name` is just a product's name, as `mysqld` is and `mysql-backup` is not."""
    products = _index_products_by_name()
    return next((products[variant] for variant in list_name_variants(name) if variant in products), None)


def is_name_of_component(name: str, component: str) -> bool:
    """Return whether the log file, unit or container `name` may belong to `component`."""
    key = normalize_name(component)
    if any(variant == key or variant.endswith(f"-{key}") for variant in list_name_variants(name)):
        return True
    product = find_product_by_name(name)
    return product is not None and product is find_product_by_name(component)


@cache
def _index_products_by_name() -> dict[str, ProductDefinition]:
    return {name: product for product in load_products() for name in product.identity.names}
