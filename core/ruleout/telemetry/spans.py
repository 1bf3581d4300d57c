"""One trace per investigation. Its context is stored in messages, so it survives outboxes and restarts."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from typing import TypeVar

from opentelemetry.context import Context
from opentelemetry.trace import Link, Span, SpanKind, get_current_span, get_tracer
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

from ruleout.messages import Message

INVESTIGATION_ATTRIBUTE = "ruleout.investigation"
"""The span attribute that holds the investigation id."""

tracer = get_tracer("ruleout")
current_investigation = ContextVar("investigation", default="")

_PROPAGATOR, _TRACE_HEADER = TraceContextTextMapPropagator(), "traceparent"

MessageT = TypeVar("MessageT", bound=Message)


def inject_trace_context(message: MessageT) -> MessageT:
    """Return `message` with the current span's context, unless it already has a trace context."""
    carrier: dict[str, str] = {}
    if not message.trace:
        _PROPAGATOR.inject(carrier)
    return message.model_copy(update={"trace": carrier[_TRACE_HEADER]}) if carrier else message


@contextmanager
def start_consumer_span(group: str, message: Message) -> Iterator[None]:
    attributes = {"messaging.consumer.group.name": group, "messaging.destination.name": message.subject}
    if message.investigation:
        attributes[INVESTIGATION_ATTRIBUTE] = message.investigation
    context_token = current_investigation.set(message.investigation)
    try:
        with tracer.start_as_current_span(
            f"{group} {message.type}", _extract_context(message.trace), SpanKind.CONSUMER, attributes
        ):
            yield
    finally:
        current_investigation.reset(context_token)


def start_client_span(name: str, attributes: dict[str, str]) -> AbstractContextManager[Span]:
    return tracer.start_as_current_span(name, kind=SpanKind.CLIENT, attributes=attributes)


def resume_trace(trace: str | None) -> AbstractContextManager[object]:
    """Continue the investigation's `trace` from another trace, such as a user request's, and link the two."""
    target_context, current_span_context = _extract_context(trace), get_current_span().get_span_context()
    if (
        target_context is None
        or get_current_span(target_context).get_span_context().trace_id == current_span_context.trace_id
    ):
        return nullcontext()
    return tracer.start_as_current_span("resume", target_context, links=[Link(current_span_context)])


def start_linked_trace(message: MessageT) -> MessageT:
    """Return `message` as the root of a new trace that links to the current one."""
    with tracer.start_as_current_span(message.type, Context(), links=[Link(get_current_span().get_span_context())]):
        return inject_trace_context(message)


def _extract_context(trace: str | None) -> Context | None:
    return _PROPAGATOR.extract({_TRACE_HEADER: trace}) if trace else None
