"""Requests structured output from a model, with caching, budgets, rate limits, an audit log and provider fallback."""

import asyncio
import json
from dataclasses import dataclass
from functools import partial
from typing import Any

from ruleout.clock import Clock
from ruleout.config.settings import Settings
from ruleout.llm import instrumentation
from ruleout.llm.budget import BudgetExceededError, BudgetTracker
from ruleout.llm.capabilities import ModelCapabilities
from ruleout.llm.prompt import FRAMING_TOKENS, Prompt, sanitize_line
from ruleout.llm.registry import LlmAgent, ModelEndpoint, ModelRegistry
from ruleout.llm.responses import MAX_RESPONSE_LENGTH, ResponseT, build_strict_schema, parse_response
from ruleout.llm.state_store import LlmStateStore, RequestLogEntry, compute_fingerprint
from ruleout.llm.tokens import estimate_tokens
from ruleout.llm.transport import Completion, RequestError, Transport
from ruleout.model.consultation import LlmUsage
from ruleout.ports.document_store import DocumentStore
from ruleout.redaction.truncation import redact_prefix
from ruleout.resilience.rate_limiter import RateLimiter
from ruleout.resilience.retry import RetryPolicy

MAX_ADAPTATIONS = 6
SECONDS_PER_MINUTE = 60
RETRY_POLICY = RetryPolicy(
    RequestError,
    is_retryable=lambda error: error.is_retryable,
    get_retry_after=lambda error: error.retry_after,
    initial_delay_seconds=0.25,
    max_delay_seconds=20,
)


class NoResponseError(Exception):
    """No model returned a response. The message gives the reason for each."""


@dataclass(frozen=True)
class _Request:
    investigation: str
    agent: LlmAgent
    endpoint: ModelEndpoint
    messages: tuple[dict[str, str], ...]
    parameters: dict[str, Any]

    @property
    def cache_key(self) -> str:
        return compute_fingerprint(self.endpoint.base_url, self.endpoint.model, self.messages, self.parameters)

    @property
    def text(self) -> str:
        return "".join(message["content"] for message in self.messages)

    def compute_usage(self, input_tokens: int, output_tokens: int) -> LlmUsage:
        return LlmUsage(
            calls=1,
            input_tokens=input_tokens,
            output_tokens=output_tokens,
            dollars=self.endpoint.compute_cost(input_tokens, output_tokens),
            unpriced=int(self.endpoint.prices is None),
        )


class LlmClient:
    def __init__(self, settings: Settings, document_store: DocumentStore, clock: Clock) -> None:
        self.registry = ModelRegistry(settings)
        self.budget_tracker = BudgetTracker(document_store, clock, settings.spending)
        self._state_store = LlmStateStore(document_store, clock, settings.spending)
        self._transport = Transport()
        self._clock = clock
        self._rate_limiters: dict[str, RateLimiter] = {}
        self._first_request_locks: dict[ModelEndpoint, asyncio.Lock] = {}
        self._attempted_endpoints: set[ModelEndpoint] = set()
        instrumentation.initialize_metrics(self.registry.models)

    async def close(self) -> None:
        await self._transport.close()

    async def request_response(
        self, investigation: str, agent: LlmAgent, prompt: Prompt, response_type: type[ResponseT]
    ) -> tuple[ResponseT, str]:
        """Return the parsed `response_type` and the model's name. Raise NoResponseError or InvalidResponseError."""
        failures = []
        for endpoint in agent.endpoints:
            send_request = partial(self._request_from_endpoint, investigation, agent, endpoint, prompt, response_type)
            try:
                # Serialize the first request to a model, so that each unsupported parameter is discovered only once.
                async with self._first_request_locks.setdefault(endpoint, asyncio.Lock()):
                    if endpoint not in self._attempted_endpoints:
                        self._attempted_endpoints.add(endpoint)
                        return await send_request(), endpoint.model
                return await send_request(), endpoint.model
            except RequestError as error:
                failures.append(f"{endpoint.model}: {sanitize_line(error.reason, 160)}")
            except BudgetExceededError as error:
                instrumentation.record_budget_exceeded(endpoint.model)
                failures.append(f"{endpoint.model}: {error}")
        raise NoResponseError("; ".join(failures) or f"no model is set for the task {agent.name}")

    async def _request_from_endpoint(
        self,
        investigation: str,
        agent: LlmAgent,
        endpoint: ModelEndpoint,
        prompt: Prompt,
        response_type: type[ResponseT],
    ) -> ResponseT:
        capabilities, schema = await self._state_store.load_capabilities(endpoint), build_strict_schema(response_type)
        for _ in range(MAX_ADAPTATIONS):
            messages = prompt.render_messages(capabilities.context - capabilities.max_response_tokens)
            parameters = capabilities.build_parameters(
                response_type.__name__, schema, agent.settings.seed, agent.settings.reasoning_effort
            )
            request = _Request(investigation, agent, endpoint, messages, parameters)
            if cached_response := await self._state_store.load_response(request.cache_key):
                await self.budget_tracker.record_cache_hit(investigation, agent.name)
                await self._log_request(request, LlmUsage(calls=1, cached=1), cached_response)
                return response_type.model_validate_json(cached_response)
            try:
                completion = await self._send_with_retries(request, capabilities)
            except RequestError as error:
                if not error.is_rejected:
                    raise
                adapted_capabilities = capabilities.adapt_to_rejection(error.reason, estimate_tokens(request.text))
                if adapted_capabilities == capabilities:
                    raise
            else:
                adapted_capabilities = (
                    capabilities.expand_output_limit() if completion.is_output_exhausted else capabilities
                )
                if adapted_capabilities == capabilities:
                    response = parse_response(completion.text, response_type)
                    await self._state_store.save_response(request.cache_key, response.model_dump_json())
                    return response
            capabilities = adapted_capabilities
            await self._state_store.save_capabilities(endpoint, capabilities)
        raise RequestError(f"the request was rejected after {MAX_ADAPTATIONS} parameter adjustments")

    async def _send_with_retries(self, request: _Request, capabilities: ModelCapabilities) -> Completion:
        return await RETRY_POLICY.run(
            lambda: self._send_request(request, capabilities), request.endpoint.settings.retries
        )

    async def _wait_for_rate_limit(self, agent: LlmAgent) -> None:
        if agent.name not in self._rate_limiters:
            per_minute = agent.settings.requests_per_minute
            self._rate_limiters[agent.name] = RateLimiter(per_minute / SECONDS_PER_MINUTE, burst=max(1, per_minute))
        await self._rate_limiters[agent.name].acquire()

    async def _send_request(self, request: _Request, capabilities: ModelCapabilities) -> Completion:
        await self._wait_for_rate_limit(request.agent)
        agent = request.agent.name
        # No token is shorter than a byte, so this bound holds for every tokenizer.
        max_input_tokens = len(request.text.encode()) + len(json.dumps(request.parameters)) + FRAMING_TOKENS
        reserved_usage = request.compute_usage(max_input_tokens, capabilities.max_response_tokens)
        day_account = await self.budget_tracker.reserve_budget(request.investigation, agent, reserved_usage)
        actual_usage, response_text, failure = reserved_usage, "", None
        with instrumentation.measure_request(request.endpoint.model, agent):
            try:
                completion = await self._transport.send(request.endpoint, request.messages, request.parameters)
                response_text, actual_usage = completion.text, _compute_actual_usage(request, completion)
                return completion
            except RequestError as error:
                actual_usage, failure = reserved_usage if error.is_billable else LlmUsage(calls=1), error.reason
                raise
            except asyncio.CancelledError:
                failure = "given up at the deadline"
                raise
            finally:
                instrumentation.record_usage(request.endpoint.model, actual_usage)
                await self.budget_tracker.commit_usage(
                    request.investigation, agent, day_account, reserved_usage, actual_usage
                )
                await self._log_request(request, actual_usage, response_text, failure)

    async def _log_request(
        self, request: _Request, usage: LlmUsage, response_text: str, error: str | None = None
    ) -> None:
        log_entry = RequestLogEntry(
            at=self._clock(),
            agent=request.agent.name,
            model=request.endpoint.model,
            messages=request.messages,
            reply=redact_prefix(response_text, MAX_RESPONSE_LENGTH),
            error=error,
            spend=usage,
        )
        await self._state_store.save_log_entry(request.investigation, log_entry)


def _compute_actual_usage(request: _Request, completion: Completion) -> LlmUsage:
    usage = completion.usage
    if usage is None:
        return request.compute_usage(estimate_tokens(request.text), estimate_tokens(completion.text))
    # Some providers count hidden reasoning only in the total.
    return request.compute_usage(
        usage.prompt_tokens, max(usage.completion_tokens, usage.total_tokens - usage.prompt_tokens)
    )
