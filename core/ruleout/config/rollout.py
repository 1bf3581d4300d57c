"""Settings for a gradual rollout: which alerts open an investigation, and whether notifications are sent."""

import re
from fnmatch import fnmatchcase
from hashlib import blake2b
from typing import Annotated

from pydantic import AfterValidator, BeforeValidator, Field
from pydantic_settings import NoDecode

from ruleout.model.base import FrozenModel

_SEVERITY_ALIASES = {
    "critical": "crit fatal emergency disaster page p0 p1 sev0 sev1 0 1",
    "high": "error major p2 sev2 2",
    "warning": "warn medium moderate average p3 sev3 3",
    "low": "minor ticket p4 sev4 4",
    "info": "information informational none p5 sev5 5",
}
_LEVEL_BY_ALIAS = {alias: level for level, aliases in _SEVERITY_ALIASES.items() for alias in (level, *aliases.split())}


def normalize_severity(severity: str) -> str:
    """Return the canonical level for a vendor's `severity`. An unknown severity is its own level."""
    key = re.sub(r"[\W_]", "", severity.casefold())
    return _LEVEL_BY_ALIAS.get(key, key)


def get_severity_rank(severity: str | None) -> int:
    """Return a number that rises with `severity`. A missing or unknown severity ranks as `warning`."""
    levels = list(reversed(_SEVERITY_ALIASES))
    level = normalize_severity(severity or "")
    return levels.index(level if level in levels else "warning")


def _parse_name_list(value: object) -> object:
    """Parse `value` as `a,b` or `["a", "b"]`. Items are converted to str, since YAML parses some names as numbers."""
    if isinstance(value, str | int):
        text = str(value).strip()
        value = re.split(r"[,\n]", text[1:-1] if text.startswith("[") and text.endswith("]") else text)
    if isinstance(value, list | tuple):
        return [name for item in value if (name := str(item).strip().strip("\"'"))]
    return () if value is None else value


def _normalize_severities(severities: tuple[str, ...]) -> tuple[str, ...]:
    """Return the distinct levels of `severities`. `critical high` is two severities, and `Sev 1` is one."""
    names: list[str] = []
    for severity in severities:
        tokens = severity.split()
        names += tokens if all(normalize_severity(token) in _SEVERITY_ALIASES for token in tokens) else [severity]
    return tuple(dict.fromkeys(map(normalize_severity, names)))


def _strip_percent_sign(value: object) -> object:
    return value.strip().removesuffix("%") if isinstance(value, str) else value


NameList = Annotated[tuple[str, ...], NoDecode, BeforeValidator(_parse_name_list)]


class RolloutSettings(FrozenModel, extra="forbid"):
    shadow: bool = False
    """Investigate without sending notifications."""
    percent: Annotated[float, BeforeValidator(_strip_percent_sign)] = Field(100, ge=0, le=100)
    """The percentage to investigate of the incidents that pass the filters."""
    severities: Annotated[NameList, AfterValidator(_normalize_severities)] = ()
    """The severities that open an investigation. Empty means all."""
    without_severity: bool = True
    """Whether an alert without a severity opens an investigation."""
    services: NameList = ()
    """Glob patterns such as `pay*`. Empty means all."""
    exclude_services: NameList = ()

    def get_service_skip_reason(self, service: str | None) -> str | None:
        """Return the reason why alerts of `service` are skipped, or None."""
        if pattern := _find_matching_pattern(self.exclude_services, service):
            return f"the service fits {pattern!r} in rollout.exclude_services"
        if self.services and not _find_matching_pattern(self.services, service):
            return "the service is not in rollout.services" if service else "it names none of rollout.services"
        return None

    def get_severity_skip_reason(self, severity: str | None) -> str | None:
        """Return the reason why an alert with `severity` opens no investigation, or None."""
        if not severity:
            return None if self.without_severity else "it has no severity, and rollout.without_severity is off"
        if self.severities and normalize_severity(severity) not in self.severities:
            return f"severity {severity!r} is not in rollout.severities ({', '.join(self.severities)})"
        return None

    def get_sampling_skip_reason(self, investigation: str) -> str | None:
        """Return the reason why `investigation` is outside the sampled percentage, or None.

        Sampling depends only on the id, so raising `percent` never excludes an incident.
        """
        percentile = int.from_bytes(blake2b(investigation.encode(), digest_size=8).digest()) % 10_000 / 100
        if percentile < self.percent:
            return None
        return f"incident {investigation} drew {percentile:g}, which is not below rollout.percent ({self.percent:g})"


def _find_matching_pattern(patterns: tuple[str, ...], service: str | None) -> str | None:
    return next((pattern for pattern in patterns if fnmatchcase((service or "").casefold(), pattern.casefold())), None)
