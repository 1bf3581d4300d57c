"""Resolve the callees that labels and logs name, and record each call with its basis and source."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from functools import cached_property

import polars as pl

from ruleout.catalog.names import find_product_by_name, list_name_variants
from ruleout.catalog.product_schema import ProductDefinition
from ruleout.catalog.products import load_products
from ruleout.model.addresses import LOOPBACK_HOST, Address, parse_address
from ruleout.model.system import Attribute, Call, CallBasis, Fact, Role
from ruleout_agents.model.call_graph import CallGraph
from ruleout_agents.model.fault import format_list
from ruleout_agents.system.log_calls import (
    CalleeMention,
    extract_matches,
    extract_request_paths,
    iter_callee_mentions,
    normalize_path,
)
from ruleout_agents.system.registry import ComponentRegistry, get_only_item, get_products_by_stem

MIN_EPHEMERAL_PORT = 32768
"""From here on, a port that no component is known to own is a client's."""
_GENERIC_PATHS = ("/", "/health", "/healthz", "/ready", "/readyz", "/livez", "/ping", "/status", "/metrics")
_BASIS_RANKS = {basis: rank for rank, basis in enumerate(CallBasis)}


class CallResolver:
    def __init__(self, registry: ComponentRegistry) -> None:
        self.registry = registry
        self.calls: dict[tuple[str, str], Call] = {}
        self.peers: dict[str, str] = {}
        """The component of each label value that names a callee."""
        self.paths: dict[str, set[str]] = {
            name: set(map(normalize_path, registry.get_values(name, Attribute.ROUTE))) for name in registry.components
        }
        """The request paths that each component serves."""
        self._inferred_addresses: set[Address] = set()

    def add_call(self, caller: str, callee: str, basis: CallBasis, source: str) -> None:
        """Record a call, unless it is known on a basis that is at least as reliable."""
        known_call = self.calls.get((caller, callee))
        if caller != callee and (not known_call or _BASIS_RANKS[basis] < _BASIS_RANKS[known_call.basis]):
            self.calls[caller, callee] = Call(caller=caller, callee=callee, basis=basis, source=source)

    def build_graph(self) -> CallGraph:
        return CallGraph(self.calls)

    def list_by_kind(self, kind: str | None) -> list[str]:
        """Return the services whose product has `kind`. Applications have the kind None."""
        return self._services_by_kind.get(kind, [])

    @cached_property
    def _services_by_kind(self) -> dict[str | None, list[str]]:
        services = defaultdict(list)
        for name in sorted(self.registry.components):
            product = self.registry.get_product(name)
            # An exporter of an unknown product usually reports on a server that applications are clients of.
            default_kind = "store" if self.registry.get_values(name, Attribute.UNKNOWN_METRICS) else None
            if self.registry.get_role(name) is Role.SERVICE:
                services[product.identity.kind if product else default_kind].append(name)
        return services

    def add_peer(self, caller: str, peer: str, source: str, replicas: Iterable[str] = ()) -> None:
        """Record that `caller` calls the backend or address `peer`, whose servers are `replicas`."""
        callee = self.peers.get(peer) or self._resolve_peer(peer)
        callee = callee or get_only_item({name for replica in replicas if (name := self._resolve_peer(replica))})
        if callee is None:
            address = parse_address(peer)
            if address and address.is_ip_address:
                self.report_unknown_address(caller, address)
                return
            callee = list_name_variants(peer)[-1] if {"@", "|"} & set(peer) else address.host if address else peer
        self.peers[peer] = callee
        if parse_address(peer) in (None, Address.create(peer)) and callee in self.registry.components:
            self.registry.add_fact(Fact(callee, Attribute.ALIAS, peer, source))
        self.add_call(caller, callee, CallBasis.OBSERVED, source)

    def add_product_calls(self, component: str) -> None:
        """Record the calls of `component` that its client metrics, or its being a connection pooler, imply."""
        registry = self.registry
        for name, source in registry.get_values(component, Attribute.USES_PRODUCT).items():
            if used_product := get_products_by_stem().get(name) or find_product_by_name(name):
                self._add_product_call(component, [used_product], source)
        if product := registry.get_product(component):
            backends = [get_products_by_stem()[stem] for stem in product.identity.backend_products]
            self._add_product_call(component, backends, f"{product.name} runs in front of it")

    def add_log_calls(self, logs_by_component: dict[str, pl.DataFrame]) -> None:
        """Record the calls that the logs of proxies and the errors of applications show."""
        for component, logs in logs_by_component.items():
            self.paths.setdefault(component, set()).update(extract_request_paths(logs["message"]))
            if product := self.registry.get_product(component):
                self._read_product_log(component, product, logs["message"])
        for component in self.list_by_kind(None):
            if component in logs_by_component:
                for mention in iter_callee_mentions(logs_by_component[component]):
                    self._add_mention(component, mention)

    def infer_backends_from_paths(self) -> None:
        """Connect each proxy without a known backend to the applications that alone serve one of its paths."""
        graph, applications = self.build_graph(), self.list_by_kind(None)
        for proxy in self.list_by_kind("proxy"):
            for path in () if graph.get_callees(proxy) else sorted(self.paths.get(proxy, set()) - {*_GENERIC_PATHS}):
                if backend := get_only_item(self.list_path_owners(path, applications)):
                    self.add_call(proxy, backend, CallBasis.INFERRED, f"both serve {path}")

    def list_path_owners(self, path: str, candidates: Iterable[str]) -> list[str]:
        return [name for name in candidates if path in self.paths.get(name, ())]

    def resolve_address(self, address: Address) -> str | None:
        """Return the component that has `address`, or whose name is its host, or None."""
        owners = self.registry.list_owners(Attribute.ADDRESS, str(address))
        if owner := get_only_item(name for name in owners if self.registry.get_role(name) is Role.SERVICE):
            return owner
        component = None if address.is_ip_address else self.registry.resolve_name(address.host)
        if component is None and address.host.count(".") == 1:  # <service>.<namespace>, or a public domain
            component = self.registry.resolve_name(address.host.partition(".")[0]) if address.port != 443 else None
        return component if component and self.registry.get_role(component) is Role.SERVICE else None

    def infer_address_owner(self, address: Address) -> str | None:
        """Return the only server with the default port of `address`, else the only service on its host, or None."""
        products = [product for product in load_products() if address.port in product.ports]
        if servers := self._list_servers(products, address):
            return get_only_item(servers)
        if address.host == LOOPBACK_HOST or products:
            return None
        return get_only_item(self.registry.list_owners(Attribute.HOST, address.host))

    def is_possible_owner(self, component: str, address: Address) -> bool:
        """Return whether nothing contradicts that `component` serves at the host of `address`."""
        addresses = map(parse_address, self.registry.get_values(component, Attribute.ADDRESS))
        hosts = {known_address.host for known_address in addresses if known_address}
        if not address.is_ip_address:
            return address.host in hosts or "." not in address.host
        ip_addresses = {host for host in hosts if Address(host).is_ip_address and host != LOOPBACK_HOST}
        return address.host in (LOOPBACK_HOST, *ip_addresses) or not ip_addresses

    def report_unknown_address(self, caller: str, address: Address) -> None:
        self.registry.ambiguities.append(f"{caller} calls {address}, which no component is known to own")

    def _resolve_peer(self, peer: str) -> str | None:
        address = parse_address(peer)
        if address and (address.port or address.is_ip_address):
            return self.resolve_address(address) or self.infer_address_owner(address)
        if peer.endswith("@docker"):  # Traefik calls a Compose service <service>-<project>.
            words = peer.removesuffix("@docker").split("-")
            services = (self.registry.resolve_name("-".join(words[:count])) for count in range(len(words), 0, -1))
            return next(filter(None, services), None)
        # Traefik and ingress-nginx put a namespace first, and a provider or a port last.
        return self.registry.resolve_name(peer, has_prefix="@" in peer or peer.rpartition("-")[2].isdigit())

    def _list_servers(self, products: Sequence[ProductDefinition], address: Address | None) -> list[str]:
        """Return the servers of the first of `products` that has any, except those that cannot be at `address`."""
        for product in products:
            # A product without names, such as a generic SQL driver, stands for any relational database.
            is_generic = product.is_relational and not product.identity.names
            matching_products = [item for item in load_products() if item.is_relational] if is_generic else [product]
            servers = [name for item in matching_products for name in self.registry.list_servers(item)]
            if servers := [name for name in servers if address is None or self.is_possible_owner(name, address)]:
                return servers
        return []

    def _add_product_call(self, caller: str, products: Sequence[ProductDefinition], source: str) -> None:
        servers = self._list_servers(products, None)
        if any((caller, server) in self.calls for server in servers):
            return
        if server := get_only_item(self._replace_with_poolers(servers, caller)):
            self.add_call(caller, server, CallBasis.INFERRED, source)
        elif servers:
            self.registry.ambiguities.append(f"{caller} calls one of {format_list(servers)}; which is unknown")

    def _replace_with_poolers(self, servers: Collection[str], caller: str) -> Collection[str]:
        """Return the connection poolers in front of `servers` other than `caller`, or `servers` if there is none."""
        stems = {product.path.stem for name in servers if (product := self.registry.get_product(name))}
        pooler_products = (item for item in load_products() if stems.intersection(item.identity.backend_products))
        poolers = [name for product in pooler_products for name in self.registry.list_servers(product)]
        return servers if caller in poolers or not poolers else poolers

    def _read_product_log(self, component: str, product: ProductDefinition, messages: pl.Series) -> None:
        identity = product.identity
        for text in extract_matches(messages, identity.log_address) if identity.log_address else ():
            if (address := parse_address(text)) and address.port:
                self.registry.add_fact(Fact(component, Attribute.ADDRESS, str(address), "logs"))
        for peer in extract_matches(messages, identity.log_callee) if identity.log_callee else ():
            self.add_peer(component, peer, f"the log of {component}")

    def _add_mention(self, caller: str, mention: CalleeMention) -> None:
        address, source = mention.address, f"an error in the log of {caller}"
        if address is None:
            self._add_product_call(caller, mention.products, source)
        elif callee := self.resolve_address(address):
            basis = CallBasis.INFERRED if address in self._inferred_addresses else CallBasis.OBSERVED
            self.add_call(caller, callee, basis, source)
        elif address.port and address.port < MIN_EPHEMERAL_PORT:
            if callee := self._infer_mentioned_callee(caller, address, mention):
                self.add_call(caller, callee, CallBasis.INFERRED, source)
                self.registry.add_fact(Fact(callee, Attribute.ADDRESS, str(address), source))
                self._inferred_addresses.add(address)
            elif address.is_ip_address and (mention.path or mention.products):
                self.report_unknown_address(caller, address)

    def _infer_mentioned_callee(self, caller: str, address: Address, mention: CalleeMention) -> str | None:
        # A name that resolves to no component may be the fault itself, so it is not taken for a known server.
        if not address.is_ip_address:
            return None
        if callee := self.infer_address_owner(address):
            return callee
        if servers := self._replace_with_poolers(self._list_servers(mention.products, address), caller):
            return get_only_item(name for name in servers if not self._has_other_port(name, address))
        for kind in ("proxy", None) if mention.path else ():
            owners = self.list_path_owners(mention.path or "", self.list_by_kind(kind))
            if owners := [name for name in owners if name != caller and self.is_possible_owner(name, address)]:
                return get_only_item(owners)
        return None

    def _has_other_port(self, server: str, address: Address) -> bool:
        addresses = map(parse_address, self.registry.get_values(server, Attribute.ADDRESS))
        ports = {known_address.port for known_address in addresses if known_address}
        return bool(ports) and address.port not in ports
