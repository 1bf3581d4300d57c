"""Parse the routes and clusters of a static Envoy configuration."""

import re
from collections.abc import Iterator

from ruleout_agents.features.kubernetes.objects import Json
from ruleout_agents.system.names import Endpoint

_ROUTES_PATH = "static_resources.listeners.filter_chains.filters.typed_config.route_config.virtual_hosts.routes"
_SOCKETS_PATH = "load_assignment.endpoints.lb_endpoints.endpoint.address.socket_address"
_YAML_ALIAS_PATTERN = re.compile(r"[\s\[{,:]\*[\w-]")


def parse_envoy_routes(text: str) -> Iterator[tuple[str, Endpoint, tuple[str, ...]]]:
    """Yield the cluster name, endpoint and URL paths of each route in the YAML `text`."""
    import yaml  # noqa: PLC0415

    # YAML aliases can expand exponentially.
    if _YAML_ALIAS_PATTERN.search(text):
        return
    try:
        config = yaml.safe_load(text)
    except (yaml.YAMLError, RecursionError, ValueError):
        return
    clusters = {str(cluster.get("name")): cluster for cluster in _collect_mappings(config, "static_resources.clusters")}
    for route in _collect_mappings(config, _ROUTES_PATH):
        paths = tuple(
            str(match[key]) for match in _collect_mappings(route, "match") for key in ("prefix", "path") if key in match
        )
        for name in (str(action.get("cluster")) for action in _collect_mappings(route, "route")):
            for socket in _collect_mappings(clusters.get(name), _SOCKETS_PATH):
                host, port = socket.get("address"), socket.get("port_value")
                if isinstance(host, str):
                    yield name, Endpoint(host.lower(), port if isinstance(port, int) else None), paths


def _collect_mappings(value: Json, path: str) -> list[Json]:
    """Return the mappings at the dotted `path` in `value`, flattening any lists along it."""
    mappings = [value] if isinstance(value, dict) else []
    for key in path.split("."):
        values = (mapping.get(key) for mapping in mappings)
        mappings = [
            item
            for child in values
            for item in (child if isinstance(child, list) else [child])
            if isinstance(item, dict)
        ]
    return mappings
