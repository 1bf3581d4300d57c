"""Read the fields of Kubernetes API objects, any of which may be absent or null."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

Json = Any

_SUFFIX_MULTIPLIERS = {"": 1.0, "m": 1e-3} | {suffix: 1e3**exponent for exponent, suffix in enumerate("kMGTPE", 1)}
_SUFFIX_MULTIPLIERS |= {f"{suffix}i": 1024.0**exponent for exponent, suffix in enumerate("KMGTPE", 1)}
_QUANTITY_PATTERN = re.compile(r"(\d*\.?\d+(?:[eE][+-]?\d+)?)([a-zA-Z]*)")


def get_field(value: Json, path: str) -> Json:
    """Return the field at the dotted `path` in `value`, or an empty mapping, which is falsy and iterable, if absent."""
    for key in path.split("."):
        value = value.get(key) if isinstance(value, dict) else None
    return {} if value is None else value


def parse_timestamp(text: Json) -> float | None:
    """Return the ISO 8601 `text` as seconds since the epoch, or None if it is invalid."""
    try:
        parsed_time = datetime.fromisoformat(text)
    except (TypeError, ValueError):
        return None
    return parsed_time.replace(tzinfo=parsed_time.tzinfo or UTC).timestamp() or None


def parse_quantity(text: Json) -> float:
    match = _QUANTITY_PATTERN.fullmatch(str(text))
    return float(match[1]) * _SUFFIX_MULTIPLIERS.get(match[2], 1.0) if match else 0.0


def format_labels(labels: Mapping[str, Json]) -> str:
    return ",".join(f"{key}={value}" for key, value in labels.items())


def has_labels(labels: Mapping[str, Json], required_labels: Mapping[str, Json]) -> bool:
    return all(key in labels and str(labels[key]) == str(value) for key, value in required_labels.items())


def matches_selector(selector: Json, labels: Mapping[str, Json]) -> bool:
    """Return whether `labels` match `selector`, a label selector or node selector term. An empty one matches all."""
    return has_labels(labels, get_field(selector, "matchLabels")) and all(
        _matches_expression(
            labels.get(expression.get("key")), expression.get("operator"), get_field(expression, "values")
        )
        for expression in get_field(selector, "matchExpressions")
    )


def _matches_expression(value: Json, operator: str, values: Json) -> bool:
    if operator in ("Gt", "Lt"):
        difference = parse_quantity(value) - parse_quantity(next(iter(values), 0))
        return value is not None and (difference > 0 if operator == "Gt" else difference < 0)
    is_present = value in values if operator in ("In", "NotIn") else value is not None
    return is_present == (operator in ("In", "Exists"))


@dataclass(frozen=True, slots=True)
class Event:
    reason: str
    message: str
    count: int
    last_timestamp: float | None
    is_warning: bool
    uid: str | None
    """The UID of the involved object."""

    @classmethod
    def from_json(cls, raw: Json) -> "Event":
        """Parse an Event of either the core or the `events.k8s.io` API group."""
        timestamps = (
            get_field(raw, path) for path in ("series.lastObservedTime", "lastTimestamp", "deprecatedLastTimestamp")
        )
        last_timestamp = (
            next(filter(None, timestamps), None) or raw.get("eventTime") or get_field(raw, "metadata.creationTimestamp")
        )
        return cls(
            reason=str(raw.get("reason") or ""),
            message=str(raw.get("message") or raw.get("note") or ""),
            count=int(get_field(raw, "series.count") or raw.get("count") or raw.get("deprecatedCount") or 1),
            last_timestamp=parse_timestamp(last_timestamp),
            is_warning=raw.get("type") != "Normal",
            uid=get_field(raw, "involvedObject.uid") or get_field(raw, "regarding.uid") or None,
        )


@dataclass(eq=False)
class Resource:
    kind: str
    namespace: str
    name: str
    raw: Json
    events: list[Event] = field(default_factory=list)
    """Oldest first."""

    def __getitem__(self, path: str) -> Json:
        return get_field(self.raw, path)

    def __str__(self) -> str:
        return f"{self.kind} {self.name}"

    @property
    def labels(self) -> Json:
        return self["metadata.labels"]

    @property
    def created_at(self) -> float | None:
        return parse_timestamp(self["metadata.creationTimestamp"])

    def get_condition(self, name: str) -> Json:
        return next((condition for condition in self["status.conditions"] if condition.get("type") == name), {})

    def get_events(self, *reasons: str) -> list[Event]:
        return [event for event in self.events if event.reason in reasons]

    def format_kubectl_command(self, path: str) -> str:
        """Return the kubectl command that prints the field at `path`, or the Events if `path` is `events`."""
        namespace_option = f" -n {self.namespace}" if self.namespace else ""
        if path == "events":
            return f"kubectl events --for {self.kind.lower()}/{self.name}{namespace_option}"
        return f"kubectl get {self.kind.lower()} {self.name}{namespace_option} -o jsonpath='{{.{path}}}'"
