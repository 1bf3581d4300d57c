"""Settings of the `learning` role, the vector index and the optional embedding model."""

from typing import Annotated

from pydantic import AfterValidator, Field, HttpUrl, PositiveFloat, SecretStr

from ruleout.config.connections import ServiceSettings
from ruleout.model.base import FrozenModel

IN_MEMORY_URL = ":memory:"
"""The Qdrant URL that selects the client's local mode."""


def _validate_qdrant_url(url: SecretStr) -> SecretStr:
    if url.get_secret_value() != IN_MEMORY_URL and not url.get_secret_value().startswith(("http://", "https://")):
        raise ValueError("give a URL such as http://qdrant:6333")
    return url


QdrantUrl = Annotated[SecretStr, AfterValidator(_validate_qdrant_url)]


class QdrantSettings(FrozenModel, extra="forbid"):
    api_key: SecretStr | None = None
    prefix: str = Field("ruleout", pattern=r"^[A-Za-z0-9_-]{1,64}$")
    """The prefix of collection names. Deployments with different stores need different prefixes."""


class EmbeddingSettings(FrozenModel, extra="forbid"):
    model: str = Field(min_length=1)
    url: HttpUrl | None = None
    """The base URL of an OpenAI-compatible API. If unset, fastembed runs the model in this process."""
    api_key: SecretStr | None = None
    file: str = "onnx/model.onnx"
    """The path within the model's repository, for a model that fastembed does not list."""


class LearningSettings(ServiceSettings):
    address: str = "127.0.0.1:7413"
    listen: str = "127.0.0.1:7413"
    recall: bool = True
    """Whether lessons affect verdicts. Feedback is stored either way."""
    half_life_days: PositiveFloat = 180
    timeout_seconds: PositiveFloat = Field(default=5, alias="patience")
    """How long an investigation waits for lessons, runbooks and searches."""
    embeddings: EmbeddingSettings | None = None
