"""Helpers that run investigations with scripted experts through the production wiring."""

import re
from contextlib import asynccontextmanager

from benchmarks.scripted_model import serve_scripted_model
from ruleout.config.settings import Settings
from ruleout_cli.bootstrap.lifecycle import run_in_process
from ruleout_cli.client.local import LocalClient
from tests.support.incident_builder import CALLS, IncidentBuilder

LENIENT_DEADLINES = {"consult": 600, "vote": 600}
NO_PROBE_REPLY = {"belief": 0.5, "test": None}


def build_slow_rates_incident():
    """Build an incident whose cause the rule-based analysis identifies with high confidence."""
    builder = IncidentBuilder(delays={"rates": 900}, factors={("rates", "cpu_cores"): 6})
    builder.add_routine_logs("web", "cart", "rates")
    return builder


def build_failing_orders_incident():
    """Build an incident in which orders fails, and levy, which it calls, has no telemetry."""
    builder = IncidentBuilder((*CALLS, ("orders", "levy")), uninstrumented_components=("levy",), failures={"orders": 8})
    builder.add_routine_logs("web", "orders")
    return builder


def build_script(**replies):
    """Return a reply function for the scripted model.

    Each of `replies`, keyed by task, is a value, a function of the request, or a list whose last item repeats.
    """
    replies = {
        "probe": NO_PROBE_REPLY,
        "proposal": {"component": None},
        "synthesis": "",
        "judge": {"relevance": 1},
    } | replies
    replies = {task: list(reply) if isinstance(reply, list) else [reply] for task, reply in replies.items()}

    def get_reply(request):
        remaining_replies = replies[request.task]
        reply = remaining_replies.pop(0) if len(remaining_replies) > 1 else remaining_replies[0]
        return reply(request) if callable(reply) else reply

    return get_reply


def find_evidence_id(request, evidence_text):
    return re.search(rf"^([EX]\d+) .*{re.escape(evidence_text)}", request.data, re.MULTILINE)[1]


def make_proposal_reply(component, mechanism, evidence_text=None, **overrides):
    """Return a reply function that proposes a cause and cites the first evidence line that contains `evidence_text`."""

    def build_proposal(request):
        evidence = [find_evidence_id(request, evidence_text or f"{component}: ")]
        defaults = {"explanation": f"{component} is at fault.", "evidence": evidence, "confidence": 0.99}
        return {"component": component, "mechanism": mechanism} | defaults | overrides

    return build_proposal


def make_agreeing_reply(**overrides):
    def build_proposal(request):
        component, mechanism = re.search(r"^H1 (\S+) (\w+)", request.data, re.MULTILINE).groups()
        return make_proposal_reply(component, mechanism, **overrides)(request)

    return build_proposal


def build_model_settings(data_directory, url, model=None, **settings):
    endpoint = {"model": "scripted", "base_url": url, "context": 32_000, "retries": 0, "timeout": 300} | (model or {})
    defaults = {"models": {"m": endpoint}, "experts": {"ada": {"model": "m"}}, "deadlines": LENIENT_DEADLINES}
    return Settings(data=data_directory, **defaults | settings)


@asynccontextmanager
async def run_with_experts(data_directory, replies, model=None, **settings):
    with serve_scripted_model(replies) as server:
        async with run_in_process(build_model_settings(data_directory, server.url, model, **settings)) as ruleout:
            yield ruleout, server.requests


async def investigate_with_experts(incident_directory, data_directory, replies, model=None, **settings):
    """Return the final revision of the result, and all requests that the model received."""
    async with run_with_experts(data_directory, replies, model, **settings) as (ruleout, requests):
        result = await LocalClient(ruleout).investigate_path(incident_directory)
        assert not await ruleout.bus.list_dead_letters(1)
    assert (result.status, result.error) == ("concluded", None)
    return result, requests


def extract_scores(result):
    hypotheses = [(hypothesis.key, hypothesis.confidence, hypothesis.status) for hypothesis in result.hypotheses]
    return result.root_cause, result.suspects, hypotheses, result.uncertainty


def filter_by_task(requests, task):
    return [request for request in requests if request.task == task]
