"""A component's repeated error, with the addresses that it names."""

import re
from dataclasses import dataclass
from functools import cached_property

from ruleout.model.signals import Signal
from ruleout_agents.model.measurement import Measurement
from ruleout_agents.system.names import Endpoint, extract_endpoints

_TELEMETRY_PATTERN = re.compile(
    r"(?i)(?:export|report|send|upload)\w* (?:\w+ )?(?:spans|traces|metrics|telemetry)\b|(?:traces|metrics) export"
    r"|\b(?:otlp|otel-collector|opentelemetry-?collector|zipkin|jaeger)\b"
)


@dataclass(frozen=True)
class ErrorLogGroup:
    component: str
    signal: Signal
    line: str
    count: int
    is_ongoing: bool
    precedes_startup: bool
    """Whether the component completed startup after the last occurrence."""
    is_persistent: bool
    """Whether the error occurs throughout a long log."""
    source: str

    @cached_property
    def endpoints(self) -> list[Endpoint]:
        return extract_endpoints(self.line, is_log_message=True)

    @cached_property
    def is_telemetry_error(self) -> bool:
        """Whether this is a telemetry export error, which is harmless.

        Only the first line is searched, because instrumentation agents appear in every stack trace.
        """
        return bool(_TELEMETRY_PATTERN.search(self.line.partition("\n")[0]))

    def build_evidence(self, statement: str | None = None) -> Measurement:
        count_text = "once" if self.count == 1 else f"{self.count} times"
        target_text = f" for {self.endpoints[0]}" if self.endpoints else ""
        return Measurement(
            self.component,
            self.signal,
            0.0,
            self.source,
            f"component={self.component!r} signal={self.signal.value!r}",
            custom_summary=statement or f"{self.component} logged {self.signal.label}{target_text} {count_text}",
            quote=self.line.strip(),
        )
