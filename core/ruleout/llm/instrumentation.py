"""Spans and metrics of model requests. Neither contains a prompt or a response."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from opentelemetry.trace import get_current_span

from ruleout.model.consultation import LlmUsage
from ruleout.telemetry import metrics
from ruleout.telemetry.spans import start_client_span

BUDGET_EXCEEDED = "over_cap"


def initialize_metrics(models: Iterable[str]) -> None:
    for model in models:
        metrics.initialize_counter(metrics.MODEL_CALLS, (metrics.OK, metrics.FAILED, BUDGET_EXCEEDED), model=model)
        record_usage(model, LlmUsage())


@contextmanager
def measure_request(model: str, agent: str) -> Iterator[None]:
    span = start_client_span(
        f"chat {model}", {"gen_ai.operation.name": "chat", "gen_ai.request.model": model, "gen_ai.agent.name": agent}
    )
    with span, metrics.measure_call(metrics.MODEL_CALLS, metrics.MODEL_SECONDS, model=model):
        yield


def record_usage(model: str, usage: LlmUsage) -> None:
    for direction, tokens in (("input", usage.input_tokens), ("output", usage.output_tokens)):
        metrics.MODEL_TOKENS.add(tokens, {"model": model, "direction": direction})
        get_current_span().set_attribute(f"gen_ai.usage.{direction}_tokens", tokens)
    metrics.MODEL_DOLLARS.add(usage.dollars, {"model": model})


def record_budget_exceeded(model: str) -> None:
    metrics.MODEL_CALLS.add(1, {"model": model, "outcome": BUDGET_EXCEEDED})
