"""Resolve the addresses that a blackbox exporter probes to components."""

from collections.abc import Collection

from ruleout.model.addresses import Address, parse_address
from ruleout.model.system import Attribute, Fact, Role
from ruleout_agents.system.calls import CallResolver
from ruleout_agents.system.log_calls import normalize_path
from ruleout_agents.system.registry import get_only_item


def resolve_probed_addresses(resolver: CallResolver) -> dict[Address, str]:
    """Return the component of each probed address. One that has no known owner becomes a component itself."""
    registry = resolver.registry
    probes = {
        address: probe
        for probe in registry.list_owners(Attribute.ROLE, Role.ENDPOINT)
        if (address := parse_address(registry.get_value(probe, Attribute.ADDRESS) or ""))
    }
    owners = {address: owner for address, probe in probes.items() if (owner := _find_owner(resolver, probe, address))}
    unresolved_addresses = [address for address in probes if address not in owners]
    for address in unresolved_addresses:
        proxy = _select_proxy(resolver, probes[address], owners.values(), is_last=len(unresolved_addresses) == 1)
        if proxy and resolver.is_possible_owner(proxy, address):
            owners[address] = proxy
            registry.ambiguities.append(f"The probe of {address} is attributed to {proxy} by elimination")
        else:
            owners[address] = name = str(address) if address.is_ip_address else address.host
            registry.add_components([name])
            registry.add_fact(Fact(name, Attribute.ROLE, Role.ENDPOINT, "probe"))
            registry.ambiguities.append(f"No component is known to own the probed address {address}")
    for address, owner in owners.items():
        registry.add_fact(Fact(owner, Attribute.ADDRESS, str(address), "probe"))
    return owners


def _find_owner(resolver: CallResolver, probe: str, address: Address) -> str | None:
    registry = resolver.registry
    host = None if address.port else registry.resolve_host(address.host)
    if owner := host or resolver.resolve_address(address) or resolver.infer_address_owner(address):
        return owner
    certificate_name = registry.get_value(probe, Attribute.CERTIFICATE_NAME)
    service = registry.resolve_name(certificate_name) if certificate_name else None
    if service is None:
        return None
    # The service has another address, so a proxy in front of it terminates TLS.
    proxies = set(resolver.list_by_kind("proxy")).intersection(resolver.build_graph().get_callers(service))
    return get_only_item(proxies) if proxies else service


def _select_proxy(
    resolver: CallResolver, probe: str, probed_components: Collection[str], *, is_last: bool
) -> str | None:
    """Return the only proxy without a probe that serves the probed path, or, if `is_last`, that is left."""
    proxies = [name for name in resolver.list_by_kind("proxy") if name not in probed_components]
    path = resolver.registry.get_value(probe, Attribute.ROUTE)
    path_owners = resolver.list_path_owners(normalize_path(path), proxies) if path else []
    return get_only_item(path_owners or (proxies if path and is_last else ()))
