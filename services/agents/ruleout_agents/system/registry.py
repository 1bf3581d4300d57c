"""Collect the facts about components, and look a component up by any of its names."""

from collections import defaultdict
from collections.abc import Iterable
from functools import cache

from ruleout.catalog.names import find_product_by_name, list_name_variants, normalize_name
from ruleout.catalog.product_schema import ProductDefinition
from ruleout.catalog.products import load_products
from ruleout.model.system import Attribute, ComponentProfile, Fact, Platform, Role

_NAME_ATTRIBUTES = (Attribute.ALIAS, Attribute.REPLICA, Attribute.UNIT)
_LOOKUP_ATTRIBUTES = (
    *_NAME_ATTRIBUTES,
    Attribute.ADDRESS,
    Attribute.HOST,
    Attribute.PRODUCT,
    Attribute.ROLE,
    Attribute.MONITORS,
)
MAX_PROFILE_VALUE_COUNT = 20
"""The limit on each list in a profile."""


@cache
def get_products_by_stem() -> dict[str, ProductDefinition]:
    return {product.path.stem: product for product in load_products()}


class ComponentRegistry:
    def __init__(self) -> None:
        self.components: set[str] = set()
        self.ambiguities: list[str] = []
        """One sentence for each identity that was not resolved, or was resolved by elimination."""
        self._sources: dict[tuple[str, str], dict[str, str]] = defaultdict(dict)
        self._components_by_key: dict[str, set[str]] = defaultdict(set)
        self._owners: dict[tuple[str, str], set[str]] = defaultdict(set)

    def add_components(self, names: Iterable[str]) -> None:
        for name in names:
            if name not in self.components:
                self.components.add(name)
                self._components_by_key[normalize_name(name)].add(name)
                if product := find_product_by_name(name):
                    self._owners["product_name", product.path.stem].add(name)

    def add_fact(self, fact: Fact) -> None:
        self._sources[fact.component, fact.attribute].setdefault(fact.value, fact.source)
        if fact.attribute in _LOOKUP_ATTRIBUTES:
            value = normalize_name(fact.value) if fact.attribute in _NAME_ATTRIBUTES else fact.value
            self._owners[fact.attribute, value].add(fact.component)

    def get_values(self, component: str, attribute: Attribute) -> dict[str, str]:
        """Return the values of `attribute` of `component`, each mapped to its source."""
        return self._sources.get((component, attribute), {})

    def get_value(self, component: str, attribute: Attribute) -> str | None:
        """Return the value of `attribute` of `component` if it has exactly one, else None."""
        return get_only_item(self.get_values(component, attribute))

    def list_owners(self, attribute: Attribute, value: str) -> list[str]:
        """Return the components whose `attribute` has `value`."""
        return sorted(self._owners.get((attribute, value), ()))

    def get_role(self, component: str) -> Role:
        roles = self.get_values(component, Attribute.ROLE)
        return next((role for role in Role if role in roles), Role.SERVICE)

    def get_product(self, component: str) -> ProductDefinition | None:
        """Return the product that the data of `component` shows, else the one that it is named after, or None."""
        if stem := next(iter(self.get_values(component, Attribute.PRODUCT)), None):
            return get_products_by_stem().get(stem)
        is_application = self.get_values(component, Attribute.ROUTE) or self.get_role(component) is not Role.SERVICE
        return None if is_application else find_product_by_name(component)

    def list_servers(self, product: ProductDefinition) -> list[str]:
        """Return the components that run `product`."""
        stem = product.path.stem
        candidates = {*self.list_owners(Attribute.PRODUCT, stem), *self._owners.get(("product_name", stem), ())}
        return sorted(name for name in candidates if self.get_product(name) is product)

    def resolve_name(self, name: str, *, has_prefix: bool = False) -> str | None:
        """Return the only component that `name` stands for, or None.

        With `has_prefix`, `name` may begin with a Compose project or a namespace.
        """
        if name in self.components:
            return name
        variants = list_name_variants(name)
        if has_prefix:
            words_by_variant = [variant.split("-") for variant in variants]
            variants += [
                "-".join(words[index:])
                for index in range(1, len(words_by_variant[0]))
                for words in words_by_variant
                if words[index:] and not words[index].isdigit()
            ]
        for variant in variants:
            alias_owners = {owner for key in _NAME_ATTRIBUTES for owner in self._owners.get((key, variant), ())}
            if component := get_only_item(self._components_by_key.get(variant) or alias_owners):
                return component
        product = find_product_by_name(name)
        return get_only_item(self.list_servers(product)) if product else None

    def build_profile(self, component: str, default_platform: Platform) -> ComponentProfile:
        def list_values(*attributes: Attribute) -> tuple[str, ...]:
            values = {value for attribute in attributes for value in self.get_values(component, attribute)}
            return tuple(sorted(values - {component})[:MAX_PROFILE_VALUE_COUNT])

        role, product = self.get_role(component), self.get_product(component)
        platforms = self.get_values(component, Attribute.PLATFORM)
        fallback_platform = Platform.UNKNOWN if role is Role.ENDPOINT else default_platform
        hosts = (self.resolve_host(host) for host in self.get_values(component, Attribute.HOST))
        return ComponentProfile(
            name=component,
            role=role,
            product=product.path.stem if product else None,
            platform=next((platform for platform in Platform if platform in platforms), fallback_platform),
            unit=self.get_value(component, Attribute.UNIT),
            host=get_only_item({host for host in hosts if host}),
            monitors=self.get_value(component, Attribute.MONITORS),
            aliases=list_values(Attribute.ALIAS, Attribute.LOG_FILE),
            replicas=list_values(Attribute.REPLICA),
            addresses=list_values(Attribute.ADDRESS),
        )

    def resolve_host(self, host: str) -> str | None:
        """Return the component with the role HOST whose name or IP address is `host`, or None."""
        candidates = {host, *self.list_owners(Attribute.ADDRESS, host)}
        return get_only_item({name for name in candidates if self.get_role(name) is Role.HOST})


def get_only_item(items: Iterable[str]) -> str | None:
    """Return the item of `items` if there is exactly one, else None."""
    iterator = iter(items)
    first_item = next(iterator, None)
    return first_item if next(iterator, None) is None else None
