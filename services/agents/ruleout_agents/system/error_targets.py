"""Resolve which component an error log group refers to."""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import takewhile

from ruleout.catalog.products import load_products
from ruleout.model.signals import Signal
from ruleout_agents.model.call_graph import CallGraph
from ruleout_agents.model.system import SystemModel
from ruleout_agents.system.errors import ErrorLogGroup
from ruleout_agents.system.names import Endpoint, split_words


@dataclass(frozen=True)
class Product:
    """A type of server that many components depend on."""

    name: str
    ports: tuple[int, ...]
    server_pattern: str
    """Regular expression for the name or image of the server."""
    client_pattern: str | None
    """Regular expression for the errors of its client libraries and for its own rejections."""
    is_relational: bool = False


_PRODUCTS_BY_FILE_STEM = {
    definition.path.stem: Product(
        definition.name,
        definition.ports,
        definition.server_pattern,
        definition.client_pattern,
        definition.is_relational,
    )
    for definition in load_products()
    if definition.server_pattern
}
PRODUCTS = tuple(_PRODUCTS_BY_FILE_STEM.values())
"""The products that run as a server, in the order in which they are tried."""
GENERIC_SQL = _PRODUCTS_BY_FILE_STEM["generic_sql"]
_AUXILIARY_PATTERN = re.compile(r"exporter|operator|backup|admin|client|migrat|commander")
UNREACHABLE_SIGNALS = (Signal.CONNECTION_FAILURE, Signal.TIMEOUT, Signal.DNS_FAILURE)


def identify_server_product(text: str) -> Product | None:
    """Return the product that `text`, a server's name or image, identifies, or None."""
    text = text.lower()
    if _AUXILIARY_PATTERN.search(text):
        return None
    return next((product for product in PRODUCTS if re.search(product.server_pattern, text)), None)


def identify_component_product(system: SystemModel, component: str) -> Product | None:
    """Return the server product in the profile of `component`, else the one that its name identifies, or None."""
    return _PRODUCTS_BY_FILE_STEM.get(system.get_profile(component).product or "") or identify_server_product(component)


def identify_error_product(error: ErrorLogGroup) -> Product | None:
    """Return the product whose port or client library appears in `error`, or None."""
    line = error.line.lower()
    ports = {endpoint.port for endpoint in error.endpoints}
    for product in PRODUCTS:
        if ports.intersection(product.ports) or (product.client_pattern and re.search(product.client_pattern, line)):
            return product
    return None


@dataclass
class ErrorTargetResolver:
    error_groups: Sequence[ErrorLogGroup]
    components: Collection[str]
    servers: dict[str, Product]
    """The product of each component that runs a known one."""
    graph: CallGraph
    resolve_endpoint: Callable[[str, Endpoint], str | None]
    """Returns the component that an endpoint resolves to from a given client."""
    configured_endpoints: Mapping[tuple[str, str], Sequence[Endpoint]] = field(default_factory=dict)
    """The endpoints that each client is configured with, by (client, server)."""

    @cached_property
    def errors_by_component(self) -> dict[str, list[ErrorLogGroup]]:
        grouped_errors = defaultdict(list)
        for error in self.error_groups:
            grouped_errors[error.component].append(error)
        return grouped_errors

    def find_named_components(self, error: ErrorLogGroup) -> list[str]:
        """Return the components whose addresses appear in `error`, except the one that logged it."""
        names = (self.resolve_endpoint(error.component, endpoint) for endpoint in error.endpoints)
        return [name for name in names if name and name != error.component]

    def resolve_server(self, error: ErrorLogGroup, clients: Collection[str] = ()) -> str | None:
        """Return the data store or registry that `error` refers to, or None.

        `clients` are all components that log the same error.
        """
        product, client = identify_error_product(error), error.component
        if client in self.servers and _matches_product(self.servers[client], product):
            return client
        compatible_servers = [
            name
            for name, server_product in self.servers.items()
            if name != client and _matches_product(server_product, product)
        ]
        if named_servers := [name for name in self.find_named_components(error) if name in compatible_servers]:
            return named_servers[0]
        if called_servers := [name for name in self.graph.get_callees(client) if name in compatible_servers]:
            return self._select_server(called_servers, error, clients)
        return self._select_server(compatible_servers, error, clients) if product else None

    def is_propagated(self, error: ErrorLogGroup) -> bool:
        """Return whether a downstream component logs the same failure, so that `error` only propagates it."""
        if any(
            (error.component, name) in self.configured_endpoints
            for name in self.find_named_components(error)
            if name in self.servers
        ):
            return False
        downstream, hosts = self.graph.get_downstream(error.component), {endpoint.host for endpoint in error.endpoints}
        return any(
            other_error.signal is error.signal
            and (not hosts or hosts.intersection(endpoint.host for endpoint in other_error.endpoints))
            for name in downstream
            if name not in self.servers and error.component not in self.graph.get_downstream(name)
            for other_error in self.errors_by_component.get(name, ())
        )

    def _select_server(self, servers: Sequence[str], error: ErrorLogGroup, clients: Collection[str]) -> str | None:
        failing_clients = {error.component, *(name for name in clients if name not in self.servers)}

        def rank_server(server: str) -> tuple[int, bool, bool, int]:
            server_clients = self._clients_by_server[server]
            has_same_error = any(
                other_error.signal is error.signal and other_error.is_ongoing
                for other_error in self.errors_by_component.get(server, ())
            )
            common_prefix_length = len(
                [*takewhile(lambda pair: pair[0] == pair[1], zip(server, error.component, strict=False))]
            )
            affinity = (
                2
                if error.component in server_clients
                else 1
                if server_clients & failing_clients
                else -1
                if server_clients
                else 0
            )
            # A store whose only known clients are servers, such as a registry, is private to them.
            is_shared = not server_clients or any(name not in self.servers for name in server_clients)
            return affinity, has_same_error, is_shared, common_prefix_length

        ranked_servers = sorted(((rank_server(server), server) for server in servers), reverse=True)
        is_tied = len(ranked_servers) > 1 and ranked_servers[0][0] == ranked_servers[1][0]
        return ranked_servers[0][1] if ranked_servers and not is_tied else None

    @cached_property
    def _clients_by_server(self) -> dict[str, set[str]]:
        """The clients of each server: its known callers, and any component that prefixes its name, as in `wiki-db`."""
        stems = {name: "".join(split_words(name)) for name in self.components}
        return {
            server: {*self.graph.get_callers(server)}
            | {name for name, stem in stems.items() if name != server and "".join(split_words(server)).startswith(stem)}
            for server in self.servers
        }


def _matches_product(server_product: Product, expected_product: Product | None) -> bool:
    return (
        expected_product is None
        or expected_product == server_product
        or (
            GENERIC_SQL in (server_product, expected_product)
            and server_product.is_relational
            and expected_product.is_relational
        )
    )
