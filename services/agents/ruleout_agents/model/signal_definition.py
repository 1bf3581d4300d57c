"""Types for defining a signal and the metric names and log lines that are classified as it."""

from typing import NamedTuple

from ruleout.model.analyst import Analyst
from ruleout.model.signals import Signal


class MetricPattern(NamedTuple):
    """A pattern for a metric name as lowercase words: `node_cpu_seconds` is matched as `node cpu seconds`."""

    regex: str
    priority: int
    """The matching pattern with the highest priority wins. Ties are resolved by signal id."""
    context_regex: str | None = None
    """If set, this must match the name too."""


class LogPattern(NamedTuple):
    """A pattern for a lowercase log message."""

    regex: str
    """In the syntax of Rust's `regex` crate, which has no lookaround."""
    priority: int
    """The matching pattern with the highest priority wins, so a cause needs a higher one than its symptoms."""
    is_lifecycle: bool = False
    """Whether it marks a start or a stop. It then applies only to lines that are not errors."""


class SignalDefinition(NamedTuple):
    id: str
    """Stored in lessons and messages, so it is never renamed."""
    domain: Analyst
    """The domain analyst that measures the signal."""
    label: str | None = None
    """The display name for use in a sentence. Defaults to `id` with spaces for underscores."""
    metric_patterns: tuple[MetricPattern, ...] = ()
    log_patterns: tuple[LogPattern, ...] = ()

    @property
    def display_label(self) -> str:
        return self.label or self.id.replace("_", " ")

    @property
    def signal(self) -> Signal:
        """The `Signal` to pass to a prediction or an analyzer."""
        return Signal.get_or_create(self.id, self.domain, self.display_label)
