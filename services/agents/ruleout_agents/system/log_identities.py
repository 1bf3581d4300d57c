"""Resolve the names of logs, such as `api-1` or `postgresql`, to components."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection

import polars as pl

from ruleout.catalog.names import find_product_by_name, normalize_name, strip_replica_number
from ruleout.catalog.product_schema import ProductDefinition
from ruleout.catalog.products import load_products
from ruleout.model.system import Attribute, Fact, Platform
from ruleout_agents.model.fault import format_list
from ruleout_agents.system.registry import ComponentRegistry, get_only_item

SAMPLE_LINE_COUNT = 20
MAX_SAMPLE_LINE_LENGTH = 300
_MACHINE_NAME_PATTERN = re.compile(r"(?:^|-)(?:node|host|server|vm|worker|master|compute|controller|plane|shard)$")
_SYSTEMD_UNIT_PATTERN = r"systemd\[1\]: (?:Start(?:ed|ing) |Stopp(?:ed|ing) )?([A-Za-z0-9_@.-]+\.service)"


def resolve_log_names(logs: pl.DataFrame, file_names: Collection[str], registry: ComponentRegistry) -> dict[str, str]:
    """Return the component of each name in `logs` and `file_names`, and add the new components to `registry`.

    `file_names` are derived from file names. Unlike other names, numbered ones are merged without further evidence.
    """
    products = _identify_log_products(logs)
    names = sorted({*logs["component"].drop_nulls().unique(), *file_names})
    components = {name: component for name in names if (component := registry.resolve_name(name))}
    components |= _resolve_container_names([name for name in names if name not in components], registry)
    replica_counts = Counter(strip_replica_number(name) for name in names if name in file_names)
    components_with_logs = set(components.values())
    for name in names:
        if name in components:
            continue
        product = products.get(name) or find_product_by_name(name)
        servers = [server for server in registry.list_servers(product) if server not in names] if product else []
        stem = strip_replica_number(name)
        if len(servers) == 1 and servers[0] not in components_with_logs:
            components[name] = servers[0]
        elif name in file_names and replica_counts[stem] > 1 and not _MACHINE_NAME_PATTERN.search(normalize_name(stem)):
            components[name] = stem
        else:
            components[name] = name
            if len(servers) > 1:
                registry.ambiguities.append(f"The log {name} may belong to any of {format_list(servers)}")
    registry.add_components(components.values())
    for name, component in components.items():
        registry.add_fact(Fact(component, Attribute.ALIAS, name, "logs"))
        if name in products and not registry.get_values(component, Attribute.ROUTE):
            registry.add_fact(Fact(component, Attribute.PRODUCT, products[name].path.stem, "logs"))
    return components


def list_systemd_facts(logs: pl.DataFrame) -> list[Fact]:
    """Return the platform and unit of each service that systemd mentions in `logs`."""
    messages = logs["message"]
    units = messages.filter(messages.str.contains("systemd[1]", literal=True)).str.extract(_SYSTEMD_UNIT_PATTERN)
    return [
        Fact(unit, attribute, value, "logs")
        for unit in units.drop_nulls().unique().sort()
        for attribute, value in ((Attribute.PLATFORM, Platform.SYSTEMD), (Attribute.UNIT, unit))
    ]


def _resolve_container_names(names: list[str], registry: ComponentRegistry) -> dict[str, str]:
    """Resolve those of `names` that are `<project>-<service>-<number>`.

    A first word counts as a project only if it precedes two services, since `billing-api-1` need not be `api`.
    """
    components_by_project: dict[str, dict[str, str]] = defaultdict(dict)
    for name in names:
        if strip_replica_number(name) != name and (component := registry.resolve_name(name, has_prefix=True)):
            components_by_project[normalize_name(name).partition("-")[0]][name] = component
    components = {
        name: component
        for project_components in components_by_project.values()
        if len(set(project_components.values())) > 1
        for name, component in project_components.items()
    }
    for component in components.values():
        registry.add_fact(Fact(component, Attribute.PLATFORM, Platform.COMPOSE, "container names"))
    return components


def _identify_log_products(logs: pl.DataFrame) -> dict[str, ProductDefinition]:
    """Return the product of each log of whose first lines at least half have that product's format."""
    lines = logs.select("component", "message").drop_nulls().group_by("component").head(SAMPLE_LINE_COUNT)
    products = {product.path.stem: product for product in load_products() if product.identity.log_pattern}
    text = pl.col("message").str.head(MAX_SAMPLE_LINE_LENGTH)
    matches = lines.group_by("component").agg(
        **{
            stem: text.str.contains(product.identity.log_pattern or "").mean() >= 0.5
            for stem, product in products.items()
        }
    )
    stems_by_name = {
        row["component"]: get_only_item(stem for stem in products if row[stem]) for row in matches.iter_rows(named=True)
    }
    return {name: products[stem] for name, stem in stems_by_name.items() if stem}
