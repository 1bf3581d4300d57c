"""Render command templates for an incident. Each value is quoted as one shell argument."""

import json
import re
from dataclasses import dataclass
from datetime import timedelta
from functools import cached_property
from shlex import quote

from ruleout.model.alert import VALID_YEARS
from ruleout.model.incident import Scope
from ruleout.model.system import ComponentProfile, Platform
from ruleout_agents.model.inventory import DataInventory
from ruleout_agents.model.mechanism import CommandTemplate, PlatformCommand

WINDOW_BEFORE_ALERT = timedelta(hours=1)
WINDOW_AFTER_ALERT = timedelta(minutes=15)
CHANGE_LOOKBACK = timedelta(days=1)
METRIC_NAME_PATTERN = (
    "container_(cpu_usage|memory_working_set|fs_usage).*|.*(requests|restarts|retries|dropped)_total"
    "|.*seconds_(sum|count)|.*_(connections|queue|locks|lag).*"
)
"""One query serves every hypothesis on a component."""

_METACHARACTER_PATTERN = re.compile(r"[\\.+*?()|\[\]{}^$]")


@dataclass(frozen=True)
class CommandTarget:
    """The component that a command template is rendered for."""

    component: str
    scope: Scope
    inventory: DataInventory
    profile: ComponentProfile

    @cached_property
    def platform(self) -> Platform:
        """The profile's platform, else Kubernetes if the incident has objects or a namespace."""
        is_on_kubernetes = self.inventory.objects or self.scope.incident.namespace
        if self.profile.platform is Platform.UNKNOWN and is_on_kubernetes:
            return Platform.KUBERNETES
        return self.profile.platform

    @cached_property
    def _object(self) -> tuple[str, str | None, str]:
        """The kind, namespace and name. Defaults to a Deployment in the alert's namespace."""
        namespace_prefix, _, name = self.component.rpartition("/")
        if name not in self.inventory.objects:
            return "Deployment", self.scope.incident.namespace, self.component
        candidates = self.inventory.objects[name]
        preferred_namespace = namespace_prefix or self.scope.incident.namespace
        matches = (candidate for candidate in candidates if candidate[1] == preferred_namespace)
        kind, namespace = next(matches, candidates[0])
        return kind, namespace, name

    @property
    def kind(self) -> str:
        return self._object[0]

    def render_command(self, template: CommandTemplate | None) -> str | None:
        """Return the command that `template` has for the component's platform, or None."""
        if isinstance(template, PlatformCommand):
            template = getattr(template, self.platform.value)
        elif template and "kubectl" in template and self.platform is not Platform.KUBERNETES:
            return None
        return template.format_map(self._template_values) if isinstance(template, str) else None

    @cached_property
    def _template_values(self) -> dict[str, str]:
        kind, namespace, name = self._object
        pod_pattern = json.dumps(_METACHARACTER_PATTERN.sub(r"\\\g<0>", name) + "-.*")
        raw_values = {
            "name": name,
            "unit": _escape_option(self.profile.unit or name),
            "compose_service": _escape_option(name),
            "workload": f"{kind.lower()}/{name}",
            "node": f"node/{name}",
            "service": f"service/{name}",
            "query": f'query={{__name__=~"{METRIC_NAME_PATTERN}",pod=~{pod_pattern}}}',
            "commit_row": f"%cI%x09{self.component.replace('%', '%%')}%x09commit%x09%h %s",
        }
        kubectl = f"kubectl --namespace={_quote_argument(namespace)}" if namespace else "kubectl"
        return {
            "kubectl": kubectl,
            **self._format_time_window(),
            **{key: _quote_argument(value) for key, value in raw_values.items()},
        }

    def _format_time_window(self) -> dict[str, str]:
        """Return the time placeholders as shell arguments, or as shell variables if the incident has no valid time."""
        alert_time = self.scope.incident.started_at or self.scope.incident.captured_at
        if alert_time is None or alert_time.year not in VALID_YEARS:
            return {
                key: f'"${key.upper()}"' for key in ("start", "end", "since", "start_us", "end_us", "start_seconds")
            }
        lookback = max(WINDOW_BEFORE_ALERT, timedelta(seconds=self.scope.seconds_before or 0))
        times = {
            "start": alert_time - lookback,
            "end": alert_time + WINDOW_AFTER_ALERT,
            "since": alert_time - max(lookback, CHANGE_LOOKBACK),
        }
        values = {key: f"{time:%Y-%m-%dT%H:%M:%SZ}" for key, time in times.items()}
        values |= {f"{key}_us": str(round(time.timestamp()) * 10**6) for key, time in times.items()}
        return values | {"start_seconds": str(round(times["start"].timestamp()))}


def _escape_option(name: str) -> str:
    """Return `name` in a form that a program cannot take for an option."""
    return f"_{name[1:]}" if name.startswith("-") else name


def _quote_argument(text: str) -> str:
    return quote("".join(character if character.isprintable() else "?" for character in text))
