"""The settings of language models, experts and spending."""

from enum import StrEnum
from typing import Annotated, Literal

from pydantic import Field, HttpUrl, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from ruleout.model.base import FrozenModel

MIN_CONTEXT_TOKENS = 2048

ConfigName = Annotated[str, Field(pattern=r"^[A-Za-z0-9][\w.-]{0,39}$")]


class LlmTask(StrEnum):
    """A task that is routed to the cheapest model configured for it."""

    SYNTHESIS = "synthesis"
    JUDGE = "judge"
    QUESTION = "question"


class ModelSettings(FrozenModel, extra="forbid", coerce_numbers_to_str=True):
    model: str
    """The provider's name for the model; on Azure, the deployment name."""
    provider: Literal["openai", "azure", "anthropic", "gemini", "ollama", "vllm", "llamacpp"] | None = None
    base_url: HttpUrl | None = None
    """With neither this nor a provider, the model is at `OPENAI_BASE_URL` with `OPENAI_API_KEY`."""
    api_key_env: str | None = None
    """The name of the environment variable that holds the API key."""
    context: int | None = Field(None, ge=MIN_CONTEXT_TOKENS)
    output: PositiveInt | None = None
    """The maximum token count of one response, including reasoning tokens."""
    input_price: NonNegativeFloat | None = None
    output_price: NonNegativeFloat | None = None
    """Dollars per million tokens."""
    tasks: frozenset[LlmTask] = frozenset(LlmTask)
    timeout: PositiveFloat = 60
    retries: int = Field(1, ge=0, le=5)


class ExpertSettings(FrozenModel, extra="forbid"):
    model: str
    """A name under `models`."""
    fallback: tuple[str, ...] = ()
    """Models that are tried in order when the previous one fails."""
    seed: int = 0
    reasoning_effort: str | None = None
    requests_per_minute: PositiveFloat = 120
    focus: str = Field("", max_length=300)
    """This expert's specialty, in one sentence."""


class BudgetSettings(FrozenModel, extra="forbid"):
    """Hard limits across all replicas. Token limits also apply to models without a price. Days are in UTC."""

    dollars_per_investigation: NonNegativeFloat = 1.0
    dollars_per_day: NonNegativeFloat = 20.0
    tokens_per_investigation: NonNegativeInt = 250_000
    tokens_per_day: NonNegativeInt = 5_000_000
    cache_hours: NonNegativeFloat = 24
    prompt_days: PositiveFloat = 30
    """The retention of prompts and responses for audit."""
