"""The structure of the system, which is resolved once from all data kinds."""

from dataclasses import dataclass, field
from functools import cached_property

from ruleout.catalog.names import find_product_by_name
from ruleout.model.addresses import Address
from ruleout.model.system import Call, ComponentProfile, Platform


@dataclass
class SystemModel:
    components: set[str] = field(default_factory=set)
    """Components that occur in the data, even with too few samples to evaluate."""
    calls: set[tuple[str, str]] = field(default_factory=set)
    """Pairs of caller and callee."""
    aliases: dict[str, str] = field(default_factory=dict)
    """Maps an alias, such as a Service's name, to the component that it represents."""
    hosts: dict[str, set[str]] = field(default_factory=dict)
    """Maps each node and namespace to the components known to run in it."""
    has_data: bool = False
    profiles: dict[str, ComponentProfile] = field(default_factory=dict)
    """The profiles of the components of which more than the name is known."""
    log_components: frozenset[str] = frozenset()
    """Components that have logs. They need not be in `components`."""
    default_platform: Platform = Platform.UNKNOWN
    sourced_calls: list[Call] = field(default_factory=list)
    """The basis and source of `calls`. Correlation adds calls that are not listed here."""
    peers: dict[str, str] = field(default_factory=dict)
    """Maps each label value that names a callee, such as a backend or a probed URL, to its component."""

    def resolve_peer(self, label_value: str) -> str:
        return self.peers.get(label_value, label_value)

    def get_profile(self, component: str) -> ComponentProfile:
        """Return the profile of `component`. If only its name is known, the name may still be a product's."""
        if profile := self.profiles.get(component):
            return profile
        product = find_product_by_name(component)
        stem = product.path.stem if product else None
        return ComponentProfile(name=component, product=stem, platform=self.default_platform)

    def resolve_address(self, host: str, port: int | None) -> str | None:
        """Return the component that serves at `host` and `port`, or None."""
        return self._components_by_address.get(str(Address.create(host, port)))

    @cached_property
    def call_details(self) -> dict[tuple[str, str], Call]:
        return {(call.caller, call.callee): call for call in self.sourced_calls}

    @cached_property
    def _components_by_address(self) -> dict[str, str]:
        return {address: name for name, profile in self.profiles.items() for address in profile.addresses}
