"""Discover the analyzers: those in the modules of `analysts`, and those that mechanisms bring."""

import pkgutil
from functools import cache
from importlib import import_module

from ruleout_agents import analysts
from ruleout_agents.mechanisms.registry import ALL_MECHANISMS
from ruleout_agents.model.analyzer import Analyzer


@cache
def discover_analyzers() -> tuple[Analyzer, ...]:
    """Return all analyzers in order of priority."""
    modules = pkgutil.walk_packages(analysts.__path__, f"{analysts.__name__}.")
    members = (member for module in modules for member in vars(import_module(module.name)).values())
    analyzers = [member for member in members if isinstance(member, Analyzer)]
    analyzers += [analyzer for mechanism in ALL_MECHANISMS for analyzer in mechanism.analyzers]
    return tuple(sorted(dict.fromkeys(analyzers), key=lambda analyzer: analyzer.priority))
