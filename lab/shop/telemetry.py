"""Writes spans and log records to standard output as JSON lines."""

import json
import logging
import secrets
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from pathlib import Path

_current_span: ContextVar["Span | None"] = ContextVar("span", default=None)


@dataclass
class Span:
    trace_id: str
    span_id: str
    error: bool = False

    @property
    def traceparent(self) -> str:
        """The W3C Trace Context header that makes a callee's span a child of this one."""
        return f"00-{self.trace_id}-{self.span_id}-01"


def parse_traceparent(traceparent: str | None) -> Span | None:
    if traceparent is None:
        return None
    _, trace_id, span_id, _ = traceparent.split("-")
    return Span(trace_id, span_id)


@contextmanager
def start_span(operation: str, parent: Span | None, tags: dict[str, str] | None = None) -> Iterator[Span]:
    span = Span(parent.trace_id if parent else secrets.token_hex(16), secrets.token_hex(8))
    token = _current_span.set(span)
    started_at, start_counter = time.time(), time.perf_counter()
    try:
        yield span
    finally:
        _current_span.reset(token)
        _emit_record(
            "spans",
            time=started_at,
            operation=operation,
            trace_id=span.trace_id,
            span_id=span.span_id,
            parent_id=parent.span_id if parent else None,
            duration_ms=round((time.perf_counter() - start_counter) * 1000, 2),
            error=span.error,
            tags=tags or {},
        )


class JsonLogHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        span = _current_span.get()
        _emit_record(
            "logs",
            time=record.created,
            message=_strip_import_roots(self.format(record)) if record.exc_info else record.getMessage(),
            trace_id=span.trace_id if span else None,
            level="fatal" if record.levelno >= logging.CRITICAL else record.levelname.lower(),
        )


def _strip_import_roots(stack_trace: str) -> str:
    """Make the paths in `stack_trace` relative to their import root, because recordings are shared."""
    for root in sorted((str(Path(entry).absolute()) for entry in sys.path), key=len, reverse=True):
        stack_trace = stack_trace.replace(f'File "{root}/', 'File "')
    return stack_trace


def _emit_record(table: str, **row: object) -> None:
    print(json.dumps({"table": table, **row}), flush=True)
