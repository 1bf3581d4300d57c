"""Instruments bus handlers with a span, metrics and the investigation id for logs."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from ruleout.messages import Message, OpenInvestigation
from ruleout.ports.bus import Handler, Subscription
from ruleout.telemetry.metrics import MESSAGE_SECONDS, MESSAGES, initialize_counter, measure_call
from ruleout.telemetry.spans import inject_trace_context, start_consumer_span, start_linked_trace


def instrument_subscription(subscription: Subscription) -> Subscription:
    if subscription.broadcast:
        return subscription
    group, fallback = subscription.group, subscription.fallback
    initialize_counter(MESSAGES, group=group)

    async def handle_with_metrics(message: Message) -> Sequence[Message]:
        with measure_call(MESSAGES, MESSAGE_SECONDS, group=group):
            return await subscription.handler(message)

    return replace(
        subscription,
        handler=_trace_handler(group, handle_with_metrics),
        fallback=fallback and _trace_handler(group, fallback),
    )


def _trace_handler(group: str, handler: Handler) -> Handler:
    async def handle_in_span(message: Message) -> Sequence[Message]:
        with start_consumer_span(group, message):
            return list(_assign_traces(await handler(inject_trace_context(message))))

    return handle_in_span


def _assign_traces(replies: Sequence[Message]) -> Iterator[Message]:
    """Yield `replies` with trace context. Each OpenInvestigation after the first starts a new trace."""
    has_opened = False
    for reply in replies:
        is_open_request = isinstance(reply, OpenInvestigation)
        yield start_linked_trace(reply) if is_open_request and has_opened else inject_trace_context(reply)
        has_opened |= is_open_request
