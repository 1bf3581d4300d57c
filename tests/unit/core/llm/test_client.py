import asyncio
from contextlib import AsyncExitStack
from datetime import UTC, datetime, timedelta

import pytest

from benchmarks.scripted_model import RawResponse, serve_scripted_model
from ruleout.clock import get_utc_now
from ruleout.config.llm import LlmTask
from ruleout.config.settings import Settings
from ruleout.errors import InputError
from ruleout.llm.client import LlmClient, NoResponseError
from ruleout.llm.prompt import Prompt
from ruleout.llm.registry import ModelRegistry
from ruleout.llm.responses import CitedAnswer
from ruleout.llm.state_store import load_request_log
from ruleout_cli.bootstrap.storage import open_storage
from tests.support.scripted_experts import (
    build_model_settings,
    build_script,
    filter_by_task,
    investigate_with_experts,
    make_agreeing_reply,
)

VALID_REPLY = {"answer": "fine"}
LOW_PRICES = {"input_price": 1, "output_price": 2}
HIGH_PRICES = {"input_price": 1000, "output_price": 2000}


@pytest.fixture
async def create_client(tmp_path):
    """Return a factory of LLM clients that share only the data directory."""
    async with AsyncExitStack() as stack:

        async def start_client(url, model=None, clock=get_utc_now, **settings):
            resolved_settings = build_model_settings(tmp_path, url, model, **settings)
            storage = await stack.enter_async_context(open_storage(resolved_settings))
            client = LlmClient(resolved_settings, storage.records, clock)
            client.records = storage.records
            stack.push_async_callback(client.close)
            return client

        yield start_client


async def send_question(client, text="Question: why?", investigation="one", line_count=1):
    prompt = Prompt("question", [f"{text} {number}" for number in range(line_count)])
    return await client.request_response(investigation, client.registry.experts["ada"], prompt, CitedAnswer)


def reject_unsupported_parameters(request):
    for name in ("temperature", "max_tokens"):
        if name in request.body:
            hint = " Use 'max_completion_tokens' instead." * (name == "max_tokens")
            return RawResponse(400, {"error": {"message": f"Unsupported parameter: '{name}'.{hint}", "param": name}})
    return VALID_REPLY


async def test_client_adapts_to_rejected_parameter_once_and_shares_result_with_replicas(create_client):
    with serve_scripted_model(reject_unsupported_parameters) as server:
        client = await create_client(server.url)
        await asyncio.gather(*(send_question(client, f"Question {number}") for number in range(4)))
        assert len(server.requests) == 2 + 4
        await send_question(await create_client(server.url), "Another")

    assert len(server.requests) == 2 + 4 + 1
    assert "max_completion_tokens" in server.requests[-1].body


async def test_client_falls_back_to_plain_text_without_structured_output_support(create_client):
    with serve_scripted_model(
        lambda request: RawResponse(400, "no response_format") if "response_format" in request.body else VALID_REPLY
    ) as server:
        await send_question(await create_client(server.url))

    assert [request.body.get("response_format", {}).get("type") for request in server.requests] == [
        "json_schema",
        "json_object",
        None,
    ]


@pytest.mark.parametrize(
    "error_body",
    [
        "This model's maximum context length is 4096 tokens. Lower max_tokens or the messages.",
        {"error": {"message": "request (9000 tokens) exceeds the available context size (4096 tokens)"}},
        "prompt is too long: 9000 tokens > 4096 maximum",
    ],
)
async def test_client_learns_smaller_context_window_from_one_error(create_client, error_body):
    def enforce_context_limit(request):
        return (
            RawResponse(400, error_body) if len(request.text) // 3 + request.body["max_tokens"] > 4096 else VALID_REPLY
        )

    with serve_scripted_model(enforce_context_limit) as server:
        client = await create_client(server.url)
        await send_question(client, "E1 latency rose to", line_count=2000)
        await send_question(client, "E2 latency rose to", line_count=2000)

    assert len(server.requests) == 3
    assert "rose to 0\n" in server.requests[-1].data


async def test_prompts_fit_4k_context_when_context_size_is_not_configured(failing_incident, tmp_path):
    result, requests = await investigate_with_experts(
        failing_incident.directory, tmp_path, build_script(proposal=make_agreeing_reply()), {"context": None}
    )

    assert max(len(request.text) // 3 + request.body["max_tokens"] for request in requests) <= 4096
    assert result.consultation.answers[0].passed


async def test_client_raises_max_tokens_after_truncated_empty_reply(create_client):
    truncated_reply = RawResponse(200, {"choices": [{"message": {"content": ""}, "finish_reason": "length"}]})
    with serve_scripted_model(
        lambda request: VALID_REPLY if request.body["max_tokens"] > 2000 else truncated_reply
    ) as server:
        reply, _ = await send_question(await create_client(server.url))

    assert (reply.answer, len(server.requests)) == ("fine", 2)


async def test_client_retries_transient_error_but_not_exhausted_quota(create_client):
    replies = [
        RawResponse(429, headers={"Retry-After": "0"}),
        VALID_REPLY,
        RawResponse(429, {"error": {"code": "insufficient_quota"}}),
    ]
    with serve_scripted_model(build_script(question=replies)) as server:
        client = await create_client(server.url, {"retries": 3})
        await send_question(client)
        with pytest.raises(NoResponseError, match="insufficient_quota"):
            await send_question(client, "Another")

    assert len(server.requests) == 3


async def test_client_uses_fallback_model_when_primary_fails(create_client):
    with (
        serve_scripted_model(lambda _: RawResponse(503)) as failing_server,
        serve_scripted_model(lambda _: VALID_REPLY) as healthy_server,
    ):
        model_settings = {
            "a": {"model": "first", "base_url": failing_server.url, "retries": 0},
            "b": {"model": "second", "base_url": healthy_server.url},
        }
        expert = {"model": "a", "fallback": ["b"], "seed": 7, "reasoning_effort": "low"}
        _, model = await send_question(await create_client("", models=model_settings, experts={"ada": expert}))

    assert (model, len(failing_server.requests)) == ("second", 1)
    assert (healthy_server.requests[0].body["seed"], healthy_server.requests[0].body["reasoning_effort"]) == (7, "low")


async def test_client_waits_when_expert_exceeds_rate_limit(create_client):
    with serve_scripted_model(lambda _: VALID_REPLY) as server:
        client = await create_client(server.url, experts={"ada": {"model": "m", "requests_per_minute": 0.001}})
        await send_question(client)
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(send_question(client, "Another"), 0.2)

    assert len(server.requests) == 1


async def test_repeated_request_is_served_from_cache_until_expiry(create_client):
    now = [datetime(2026, 3, 12, tzinfo=UTC)]
    with serve_scripted_model(lambda _: VALID_REPLY) as server:
        client = await create_client(server.url, LOW_PRICES, clock=lambda: now[0])
        await send_question(client)
        await send_question(client, investigation="two")
        assert len(server.requests) == 1
        now[0] += timedelta(hours=25)
        await send_question(client, investigation="three")

    first_cost, second_cost = await client.budget_tracker.get_cost("one"), await client.budget_tracker.get_cost("two")
    assert first_cost.dollars == pytest.approx((first_cost.input_tokens + 2 * first_cost.output_tokens) / 1e6)
    assert first_cost.input_tokens == first_cost.agents["ada"].input_tokens > 0
    assert (second_cost.calls, second_cost.cached, second_cost.dollars, len(server.requests)) == (1, 1, 0, 2)
    assert [exchange.spend.dollars for exchange in await load_request_log(client.records, "one")] == [
        pytest.approx(first_cost.dollars)
    ]


@pytest.mark.parametrize(
    ("cap", "limit", "attribute"),
    [
        ("dollars_per_investigation", 10, "dollars"),
        ("dollars_per_day", 10, "dollars"),
        ("tokens_per_investigation", 7000, "tokens"),
        ("tokens_per_day", 7000, "tokens"),
    ],
)
async def test_spending_cap_is_enforced_across_replicas_and_concurrent_calls(create_client, cap, limit, attribute):
    def respond_with_max_usage(request):
        usage = {"prompt_tokens": len(request.text), "completion_tokens": request.body["max_tokens"]}
        return RawResponse(200, {"choices": [{"message": {"content": '{"answer": "fine"}'}}], "usage": usage})

    spending = {"dollars_per_investigation": 1e6, "dollars_per_day": 1e6, cap: limit}
    investigation_ids = ["one"] * 12 if "investigation" in cap else [f"case{number}" for number in range(12)]
    with serve_scripted_model(respond_with_max_usage) as server:
        replicas = [await create_client(server.url, HIGH_PRICES, spending=spending) for _ in range(3)]
        calls = (
            send_question(replicas[number % 3], f"Question {number}", name)
            for number, name in enumerate(investigation_ids)
        )
        errors = [
            outcome
            for outcome in await asyncio.gather(*calls, return_exceptions=True)
            if isinstance(outcome, NoResponseError)
        ]

    costs = [await replicas[0].budget_tracker.get_cost(name) for name in set(investigation_ids)]
    assert limit / 3 < sum(getattr(cost, attribute) for cost in costs) <= limit
    assert len(server.requests) == sum(cost.calls for cost in costs) == 12 - len(errors)
    assert "cap of" in str(errors[0])


async def test_exhausted_budget_keeps_verdict_and_reports_cap(slow_incident, tmp_path):
    result, requests = await investigate_with_experts(
        slow_incident.directory, tmp_path, build_script(), LOW_PRICES, spending={"dollars_per_day": 0}
    )

    assert (requests, result.root_cause) == ([], slow_incident.baseline.root_cause)
    assert "cap of $0 per day" in result.consultation.answers[0].problems[0]


async def test_cost_is_reported_per_agent(slow_incident, tmp_path):
    result, requests = await investigate_with_experts(
        slow_incident.directory, tmp_path, build_script(proposal=make_agreeing_reply(fix="Give rates more CPU."))
    )

    assert set(result.cost.agents) == {"ada", "synthesis", "judge"}
    assert result.cost.calls == result.cost.unpriced == len(requests)
    assert result.cost.agents["judge"].calls == len(filter_by_task(requests, "judge")) == 1


def test_registry_selects_cheapest_model_that_supports_task():
    models = {
        "unknown": {"model": "mystery", "provider": "ollama"},
        "large": {"model": "gpt-5-2025-08-07", "provider": "openai"},
        "small": {"model": "gpt-5-nano", "provider": "openai", "tasks": ["judge"]},
    }
    registry = ModelRegistry(Settings(models=models))

    assert [endpoint.model for endpoint in registry.select_cheapest_agent(LlmTask.JUDGE).endpoints] == [
        "gpt-5-nano",
        "gpt-5-2025-08-07",
        "mystery",
    ]
    assert registry.select_cheapest_agent(LlmTask.SYNTHESIS).endpoints[0].model == "gpt-5-2025-08-07"


@pytest.mark.parametrize(
    ("model", "expected_parameters"),
    [
        ({"model": "gpt-4o", "provider": "openai"}, "temperature seed max_completion_tokens response_format"),
        ({"model": "o3", "provider": "openai"}, "seed max_completion_tokens response_format"),
        ({"model": "claude-x", "base_url": "https://api.anthropic.com/v1"}, "temperature max_tokens"),
        ({"model": "llama3", "provider": "ollama"}, "temperature seed max_tokens response_format"),
    ],
)
def test_known_model_capabilities_determine_request_parameters(model, expected_parameters):
    [endpoint] = ModelRegistry(Settings(models={"m": model})).select_cheapest_agent(LlmTask.JUDGE).endpoints

    assert list(endpoint.capabilities.build_parameters("Form", {}, 0, None)) == expected_parameters.split()


async def test_api_key_is_sent_only_to_its_provider_and_never_stored(create_client, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "for-openai")
    monkeypatch.setenv("OURS", "plainword")
    with serve_scripted_model(build_script(question=[VALID_REPLY, RawResponse(401, "plainword is wrong")])) as server:
        await send_question(await create_client(server.url, {"provider": "openai"}))
        azure = await create_client(server.url, {"provider": "azure", "api_key_env": "OURS"})
        with pytest.raises(NoResponseError) as error:
            await send_question(azure, "Another")

    assert "for-openai" not in str(server.requests[0].headers)
    assert server.requests[1].headers["api-key"] == "plainword"
    assert "plainword" not in f"{error.value}{await load_request_log(azure.records, 'one')}"


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"experts": {"ada": {"model": "nope"}}}, "experts.ada: there is no 'nope' under models"),
        ({"models": {"m": {"model": "x", "provider": "azure"}}}, "models.m: its base_url"),
        ({"models": {"m": {"model": "x", "provider": "vllm", "api_key_env": "UNSET_KEY"}}}, "api_key_env"),
    ],
)
def test_registry_rejects_invalid_settings_with_setting_path(settings, message):
    with pytest.raises(InputError, match=message):
        ModelRegistry(Settings(**settings))
