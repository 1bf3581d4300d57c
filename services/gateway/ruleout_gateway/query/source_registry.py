"""Discover source providers by module name, and create sources from the `sources` setting."""

import os
import re
from collections.abc import Mapping
from importlib import import_module
from pkgutil import iter_modules
from typing import TYPE_CHECKING, Any

from pydantic import ValidationError

from ruleout.config.unknown_keys import format_validation_error
from ruleout.errors import InputError
from ruleout_gateway.sources import providers

if TYPE_CHECKING:
    from ruleout_gateway.sources.base.source import LiveSource, SourceDefinition

_VARIABLE_PATTERN = re.compile(r"\$\{([A-Za-z_][A-Za-z0-9_]*)\}")


def create_sources(source_settings: Mapping[str, Mapping[str, Any]]) -> "list[LiveSource[Any]]":
    """Create the sources in `source_settings` without contacting them. Raise `InputError` for an invalid setting."""
    return [_create_source(name, dict(fields)) for name, fields in source_settings.items()]


def list_knowledge_sources(source_settings: Mapping[str, Mapping[str, Any]]) -> list[str]:
    """Return the names of the sources that the SRE analyst searches."""
    definitions = {name: _find_definition(str(fields.get("type", name))) for name, fields in source_settings.items()}
    return [
        name for name, definition in definitions.items() if definition and definition.source_class.is_knowledge_source
    ]


def list_source_types() -> list[str]:
    """Return every valid `type`, aliases included. This imports all providers."""
    return sorted(
        source_type
        for module_name in _list_provider_modules()
        for source_type in (module_name, *_load_definition(module_name).aliases)
    )


def _find_definition(source_type: str) -> "SourceDefinition[Any] | None":
    """Return the definition for `source_type`, or None. Other providers are imported only to resolve an alias."""
    module_names = _list_provider_modules()
    if source_type in module_names:
        return _load_definition(source_type)
    definitions = map(_load_definition, module_names)
    return next((definition for definition in definitions if source_type in definition.aliases), None)


def _list_provider_modules() -> list[str]:
    return [module.name for module in iter_modules(providers.__path__)]


def _load_definition(module_name: str) -> "SourceDefinition[Any]":
    definition: SourceDefinition[Any] = import_module(f"{providers.__name__}.{module_name}").SOURCE
    return definition


def _create_source(name: str, fields: dict[str, Any]) -> "LiveSource[Any]":
    setting_path = f"setting sources.{name}"
    if not re.fullmatch(r"[A-Za-z0-9_-]+", name):
        raise InputError(f"{setting_path}: a source name may contain only letters, digits, - and _")
    definition = _find_definition(str(fields.pop("type", name)))
    if definition is None:
        raise InputError(f"{setting_path}: give a `type`, one of {', '.join(list_source_types())}")
    try:
        settings = definition.settings_model.model_validate(_expand_variables(fields, setting_path))
        return definition.source_class(name, settings)
    except ValidationError as error:
        raise InputError(format_validation_error(error, definition.settings_model, ("sources", name))) from None
    except OSError as error:
        raise InputError(f"{setting_path}: a configured file cannot be read ({error.strerror})") from None


def _expand_variables(value: Any, setting_path: str) -> Any:
    """Replace `${NAME}` in `value` with environment variables, so that the settings file needs no secrets."""
    if isinstance(value, dict):
        return {key: _expand_variables(item, f"{setting_path}.{key}") for key, item in value.items()}
    if isinstance(value, list):
        return [_expand_variables(item, setting_path) for item in value]
    if not isinstance(value, str):
        return value
    try:
        return _VARIABLE_PATTERN.sub(lambda match: os.environ[match[1]], value)
    except KeyError as error:
        raise InputError(f"{setting_path}: the variable {error.args[0]} is not set") from None
