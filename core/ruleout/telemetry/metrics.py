"""All counters and histograms. No label contains text from an alert, so cardinality is bounded."""

from collections.abc import Iterator
from contextlib import contextmanager
from time import perf_counter

from opentelemetry.metrics import Counter, Histogram, get_meter

DURATION_BUCKETS_SECONDS = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 120, 300, 600)

meter = get_meter("ruleout")


def _create_counter(name: str, description: str) -> Counter:
    return meter.create_counter(f"ruleout.{name}", description=description)


def _create_histogram(name: str, description: str) -> Histogram:
    return meter.create_histogram(
        f"ruleout.{name}.duration", "s", description, explicit_bucket_boundaries_advisory=DURATION_BUCKETS_SECONDS
    )


ALERTS = _create_counter("alerts", "Alerts that reached grouping, by state.")
SKIPPED_ALERTS = _create_counter(
    "alerts.skipped", "Alerts that a roll-out control kept from starting an investigation."
)
INVESTIGATIONS = _create_counter("investigations", "Investigations that ended, by their first outcome.")
INVESTIGATION_SECONDS = _create_histogram("investigation", "From the request to the first verdict, if no person acted.")
MISSED_DEADLINES = _create_counter("missed_deadlines", "Stages that went on without an answer.")
MESSAGES = _create_counter("messages", "Attempts to handle a message, by group and outcome.")
MESSAGE_SECONDS = _create_histogram("message", "Time in a handler, by group.")
SOURCE_CALLS = _create_counter("source.calls", "Requests to back ends, by source and outcome.")
SOURCE_SECONDS = _create_histogram("source.call", "Time of a request to a back end.")
MODEL_CALLS = _create_counter("model.calls", "Requests to language models, by model and outcome.")
MODEL_SECONDS = _create_histogram("model.call", "Time of a request to a language model.")
MODEL_TOKENS = _create_counter("model.tokens", "Tokens, by model and direction.")
MODEL_DOLLARS = _create_counter("model.cost.dollars", "Cost of the models that have a price.")

OK, FAILED = "ok", "failed"


def initialize_counter(counter: Counter, outcomes: tuple[str, ...] = (OK, FAILED), **labels: str) -> None:
    """Initialize the series for each of `outcomes` to 0. Prometheus reports no increase for one that starts at 1."""
    for outcome in outcomes:
        counter.add(0, labels | {"outcome": outcome})


@contextmanager
def measure_call(counter: Counter, histogram: Histogram, **labels: str) -> Iterator[dict[str, str]]:
    """Count and time the block. An exception counts as `failed`, unless the block set `outcome` in the yielded dict."""
    start_time, outcome_label = perf_counter(), {"outcome": FAILED}
    try:
        yield outcome_label
        outcome_label["outcome"] = OK
    finally:
        counter.add(1, labels | outcome_label)
        histogram.record(perf_counter() - start_time, labels)
