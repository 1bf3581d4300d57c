"""The settings that all sources share. Each provider defines its additional settings in its own module."""

from typing import Annotated

from pydantic import AfterValidator, Field, FilePath, HttpUrl, PositiveFloat, PositiveInt, SecretStr

from ruleout.config.connections import TlsSettings
from ruleout.model.base import FrozenModel
from ruleout_gateway.formats.limits import MIB


def _validate_base_url(url: HttpUrl) -> HttpUrl:
    if url.username or url.password or url.query or url.fragment:
        raise ValueError(
            "must not contain credentials, a query or a fragment; use token, username, password or headers"
        )
    return url


def _validate_header_value(secret: SecretStr) -> SecretStr:
    text = secret.get_secret_value().strip()
    if not (text and text.isascii() and text.isprintable()):
        raise ValueError("must be one line of ASCII")
    return SecretStr(text)


BaseUrl = Annotated[HttpUrl, AfterValidator(_validate_base_url)]
HeaderValue = Annotated[SecretStr, AfterValidator(_validate_header_value)]


class StrictSettings(FrozenModel, extra="forbid", coerce_numbers_to_str=True):
    """A settings section that rejects unknown keys."""


class SourceSettings(StrictSettings):
    cluster: str | None = None
    """The only cluster that this source covers, under the name that alerts use."""
    timeout: PositiveFloat = 10
    per_second: PositiveFloat = 40
    max_concurrent_requests: PositiveInt = Field(default=6, alias="at_once")
    retries: int = Field(2, ge=0, le=5)
    response_bytes: PositiveInt = 64 * MIB


class GrafanaUiSettings(StrictSettings):
    """The Grafana instance in whose Explore view links open."""

    url: BaseUrl
    datasource: str
    """The UID of the data source."""


class CredentialSettings(SourceSettings):
    token: HeaderValue | None = None
    token_file: FilePath | None = None
    """Read on each request, since token files are rotated."""
    username: str | None = None
    password: SecretStr = SecretStr("")
    headers: dict[Annotated[str, Field(pattern=r"^[A-Za-z0-9_-]+$")], HeaderValue] = Field(default_factory=dict)
    tls: TlsSettings = TlsSettings()


class HttpSettings(CredentialSettings):
    url: BaseUrl
    ui_url: BaseUrl | None = None
    """The URL of the source's web UI, if it differs from `url`."""
    grafana: GrafanaUiSettings | None = None


def format_base_url(url: HttpUrl) -> str:
    return str(url).rstrip("/")
