"""Server log formatters for text and JSON. Both redact secrets and add the investigation id."""

import json
import logging
from datetime import UTC, datetime

from opentelemetry.trace import format_span_id, format_trace_id, get_current_span

from ruleout.redaction import redact
from ruleout.telemetry.spans import current_investigation

PACKAGES = (
    "ruleout",
    *(f"ruleout_{service}" for service in ("orchestrator", "agents", "scorer", "learning", "gateway", "cli")),
)


class TextFormatter(logging.Formatter):
    """Redacts the whole line, because an error message or traceback may contain a secret."""

    def __init__(self) -> None:
        super().__init__("%(asctime)s %(levelname)s %(name)s%(about)s: %(message)s")

    def format(self, record: logging.LogRecord) -> str:
        record.about = f" [{investigation}]" if (investigation := current_investigation.get()) else ""
        return redact(super().format(record))


class JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        fields = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
            "message": redact(record.getMessage()),
        }
        if investigation := current_investigation.get():
            fields["investigation"] = investigation
        if (span := get_current_span().get_span_context()).is_valid:
            fields |= {"trace_id": format_trace_id(span.trace_id), "span_id": format_span_id(span.span_id)}
        if record.exc_info:
            fields["exception"] = redact(self.formatException(record.exc_info))
        return json.dumps(fields)


def configure_logging(log_format: str) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(JsonFormatter() if log_format == "json" else TextFormatter())
    logging.basicConfig(handlers=[handler])
    logging.captureWarnings(True)
    for name in PACKAGES:
        logging.getLogger(name).setLevel(logging.INFO)
