"""Find the mechanism modules in the category packages."""

from importlib import import_module
from pkgutil import walk_packages

from ruleout_agents import mechanisms
from ruleout_agents.model.mechanism import Mechanism


class DefinitionError(Exception):
    """A mechanism or signal definition is invalid, or does not match the generated catalog."""


def discover_mechanisms() -> list[Mechanism]:
    """Import every `<category>/<id>.py` and return their `MECHANISM` values, in order of module name."""
    prefix = f"{mechanisms.__name__}."
    module_names = [module.name for module in walk_packages(mechanisms.__path__, prefix) if not module.ispkg]
    return [_import_mechanism(name) for name in module_names if "." in name.removeprefix(prefix)]


def _import_mechanism(module_name: str) -> Mechanism:
    mechanism = getattr(import_module(module_name), "MECHANISM", None)
    if not isinstance(mechanism, Mechanism):
        raise DefinitionError(f"{module_name} must export a Mechanism named MECHANISM")
    expected_name = f"{mechanisms.__name__}.{mechanism.category}.{mechanism.id}"
    if module_name != expected_name:
        raise DefinitionError(f"the category and id in {module_name} require the module name {expected_name}")
    return mechanism
