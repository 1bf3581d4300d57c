"""The configured models and experts, with defaults from `profiles.toml`."""

import math
import os
import re
import tomllib
from dataclasses import dataclass, field
from importlib.resources import files
from typing import Any
from urllib.parse import urlsplit

from ruleout.config.llm import ExpertSettings, LlmTask, ModelSettings
from ruleout.config.settings import Settings
from ruleout.errors import InputError
from ruleout.llm.capabilities import ModelCapabilities

DEFAULT_MODEL_NAME = "default"
"""The model that `RULEOUT_MODEL` names."""
TOKENS_PER_PRICE_UNIT = 1_000_000
TYPICAL_CALL_TOKENS = (2000, 200)
"""Input and output token counts, for comparing prices."""


@dataclass(frozen=True)
class ModelEndpoint:
    settings: ModelSettings
    base_url: str
    api_key: str | None = field(repr=False)
    key_header: str | None
    capabilities: ModelCapabilities
    prices: tuple[float, float] | None

    @property
    def model(self) -> str:
        return self.settings.model

    def compute_cost(self, input_tokens: int, output_tokens: int) -> float:
        return (
            (self.prices[0] * input_tokens + self.prices[1] * output_tokens) / TOKENS_PER_PRICE_UNIT
            if self.prices
            else 0.0
        )


@dataclass(frozen=True)
class LlmAgent:
    """A named caller with its endpoints and request settings."""

    name: str
    endpoints: tuple[ModelEndpoint, ...]
    """In fallback order."""
    settings: ExpertSettings


class ModelRegistry:
    def __init__(self, settings: Settings) -> None:
        profiles = tomllib.loads((files(__package__) / "profiles.toml").read_text(encoding="utf-8"))
        models, experts = dict(settings.models), dict(settings.experts)
        if settings.model:
            models[DEFAULT_MODEL_NAME] = ModelSettings(model=settings.model)
            experts = experts or {re.sub(r"[^\w.-]+", "-", settings.model): ExpertSettings(model=DEFAULT_MODEL_NAME)}
        self._endpoints = {name: _build_endpoint(name, model, profiles) for name, model in models.items()}
        self.models = {endpoint.model for endpoint in self._endpoints.values()}
        self.experts = {name: self._build_expert(name, expert) for name, expert in experts.items()}

    def select_cheapest_agent(self, task: LlmTask) -> LlmAgent:
        """Return an agent with the models configured for `task`, cheapest first. Models without a price come last."""
        endpoints = [endpoint for endpoint in self._endpoints.values() if task in endpoint.settings.tasks]
        endpoints.sort(
            key=lambda endpoint: endpoint.compute_cost(*TYPICAL_CALL_TOKENS) if endpoint.prices else math.inf
        )
        return LlmAgent(task.value, tuple(endpoints), ExpertSettings(model=""))

    def _build_expert(self, name: str, expert: ExpertSettings) -> LlmAgent:
        model_names = (expert.model, *expert.fallback)
        if unknown_names := [model_name for model_name in model_names if model_name not in self._endpoints]:
            raise InputError(f"setting experts.{name}: there is no {unknown_names[0]!r} under models")
        return LlmAgent(name, tuple(self._endpoints[model_name] for model_name in model_names), expert)


def _build_endpoint(name: str, settings: ModelSettings, profiles: dict[str, Any]) -> ModelEndpoint:
    providers = profiles["providers"]
    url, key_variable = str(settings.base_url or ""), settings.api_key_env
    if not (url or settings.provider):
        url = os.environ.get("OPENAI_BASE_URL") or providers["openai"]["base_url"]
        key_variable = key_variable or "OPENAI_API_KEY"
    url = url or providers[settings.provider].get("base_url", "")
    if not re.match(r"https?://[^/\s]", url):
        raise InputError(f"setting models.{name}: its base_url, or OPENAI_BASE_URL, must be an http or https address")
    host = urlsplit(url).hostname or ""
    host_provider: dict[str, Any] = next(
        (provider for provider in providers.values() if re.fullmatch(provider.get("host", ""), host)), {}
    )
    # A provider's default variable is read only for that provider's host, so that no key is sent to another server.
    api_key = os.environ.get(key_variable or host_provider.get("api_key_env", ""), "").strip()
    if settings.api_key_env and not api_key:
        raise InputError(f"setting models.{name}.api_key_env: the variable that it names is not set")
    family = re.sub(r"-20\d\d-?\d\d-?\d\d$", "", settings.model)
    merged_profile = profiles["default"] | providers.get(settings.provider, host_provider)
    for pattern, profile in profiles["models"].items():
        merged_profile |= profile if re.fullmatch(pattern, family) else {}
    merged_profile |= settings.model_dump(include={"context", "output"}, exclude_none=True)
    list_prices = profiles["prices"].get(family, (None, None))
    configured_prices = (settings.input_price, settings.output_price)
    input_price, output_price = (
        list_price if price is None else price for price, list_price in zip(configured_prices, list_prices, strict=True)
    )
    prices = None if input_price is None or output_price is None else (input_price, output_price)
    return ModelEndpoint(
        settings,
        url.rstrip("/"),
        api_key or None,
        merged_profile.get("key_header"),
        ModelCapabilities(**merged_profile),
        prices,
    )
