"""The error logs that fault detection reads, with the addresses and ports that help to attribute them."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

import polars as pl

from ruleout.model.signals import Signal
from ruleout_agents.features.logs.error_groups import group_error_logs
from ruleout_agents.model.origin import Origin
from ruleout_agents.system.error_targets import ErrorTargetResolver
from ruleout_agents.system.errors import ErrorLogGroup
from ruleout_agents.system.log_metadata import extract_connection_urls, extract_listening_ports
from ruleout_agents.system.names import Endpoint


@dataclass(frozen=True)
class LogFacts:
    error_groups: list[ErrorLogGroup] = field(default_factory=list)
    connection_urls: list[tuple[str, Endpoint]] = field(default_factory=list)
    listening_ports: list[tuple[str, int]] = field(default_factory=list)


@dataclass(frozen=True)
class StandaloneLogs:
    """The facts in logs that come without Kubernetes objects."""

    origin: Origin
    components: set[str]
    facts: LogFacts


@dataclass(frozen=True)
class ActiveErrors:
    """The errors that belong to the incident."""

    origin: Origin
    resolver: ErrorTargetResolver
    error_groups: Sequence[ErrorLogGroup]


@dataclass(frozen=True)
class StandaloneErrors(ActiveErrors):
    """Active errors without Kubernetes objects, so that only logs tell which ports are open."""

    ports: Mapping[str, set[int]]


def extract_standalone_logs(logs: pl.DataFrame, origin: Origin, failing_components: Collection[str]) -> StandaloneLogs:
    """Return the error groups and connection URLs of `failing_components` in `logs`."""
    failing_logs = logs.filter(pl.col("component").is_in(failing_components))
    error_groups = group_error_logs(failing_logs, origin.source, {})
    needs_ports = any(error.signal is Signal.CONNECTION_FAILURE and error.endpoints for error in error_groups)
    facts = LogFacts(
        error_groups, extract_connection_urls(failing_logs), extract_listening_ports(logs) if needs_ports else []
    )
    return StandaloneLogs(origin, set(logs["component"].drop_nulls().unique()), facts)
