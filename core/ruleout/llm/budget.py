"""Enforces token and cost limits. A call's worst case is reserved in advance and replaced by its actual usage."""

import asyncio
from collections.abc import Callable
from datetime import timedelta

from ruleout.clock import Clock
from ruleout.config.llm import BudgetSettings
from ruleout.model.consultation import Cost, LlmUsage
from ruleout.ports.document_store import DocumentStore, update_document

ACCOUNTS_COLLECTION = "model-spending"
ACCOUNT_TTL = timedelta(days=400)


class BudgetExceededError(Exception):
    """A call could exceed the limit that the message names."""


class BudgetTracker:
    """Tracks usage across replicas with versioned writes. If a process dies during a call, its reservation remains."""

    def __init__(self, document_store: DocumentStore, clock: Clock, limits: BudgetSettings) -> None:
        self._document_store, self._clock, self._limits = document_store, clock, limits
        self._lock = asyncio.Lock()

    async def get_cost(self, investigation: str) -> Cost:
        record = await self._document_store.get(ACCOUNTS_COLLECTION, investigation)
        return Cost.model_validate_json(record.body) if record else Cost()

    async def get_daily_cost(self) -> Cost:
        return await self.get_cost(self._get_day_account())

    async def reserve_budget(self, investigation: str, agent: str, reserved_usage: LlmUsage) -> str:
        """Reserve `reserved_usage`, or raise BudgetExceededError.

        Returns the day's account key, which `commit_usage` needs if the call ends after midnight.
        """
        limits, day_account = self._limits, self._get_day_account()
        check_investigation_limit = _create_limit_check(
            limits.dollars_per_investigation, limits.tokens_per_investigation, "investigation"
        )
        await self._add_usage(investigation, agent, reserved_usage, check_investigation_limit)
        try:
            await self._add_usage(
                day_account,
                agent,
                reserved_usage,
                _create_limit_check(limits.dollars_per_day, limits.tokens_per_day, "day"),
            )
        except BudgetExceededError:
            await self._add_usage(investigation, agent, _compute_refund(reserved_usage))
            raise
        return day_account

    async def commit_usage(
        self, investigation: str, agent: str, day_account: str, reserved_usage: LlmUsage, actual_usage: LlmUsage
    ) -> None:
        for account in (investigation, day_account):
            await self._add_usage(account, agent, actual_usage + _compute_refund(reserved_usage))

    async def record_cache_hit(self, investigation: str, agent: str) -> None:
        await self._add_usage(investigation, agent, LlmUsage(calls=1, cached=1))

    def _get_day_account(self) -> str:
        return f"day.{self._clock():%Y-%m-%d}"

    async def _add_usage(
        self, account: str, agent: str, usage: LlmUsage, check_limit: Callable[[LlmUsage], None] | None = None
    ) -> None:
        def apply_usage(body: str) -> str:
            old_cost = Cost.model_validate_json(body)
            agents = old_cost.agents | {agent: old_cost.agents.get(agent, LlmUsage()) + usage}
            new_cost = Cost(**dict(old_cost + usage), agents=agents)
            if check_limit:
                check_limit(new_cost)
            return new_cost.model_dump_json()

        async with self._lock:
            now = self._clock()
            await update_document(
                self._document_store, ACCOUNTS_COLLECTION, account, now, apply_usage, expires=now + ACCOUNT_TTL
            )


def _create_limit_check(max_dollars: float, max_tokens: int, period: str) -> Callable[[LlmUsage], None]:
    def check_limit(total: LlmUsage) -> None:
        if total.dollars > max_dollars:
            raise BudgetExceededError(f"the call could pass the cap of ${max_dollars:g} per {period}")
        if total.tokens > max_tokens:
            raise BudgetExceededError(f"the call could pass the cap of {max_tokens:,} tokens per {period}")

    return check_limit


def _compute_refund(usage: LlmUsage) -> LlmUsage:
    return LlmUsage(**{name: -amount for name, amount in usage})
