"""Settings of the API, webhooks, alert grouping and notifications."""

from base64 import b64decode
from collections.abc import Mapping
from contextlib import suppress
from fnmatch import fnmatchcase
from typing import Annotated

from pydantic import AfterValidator, Field, FilePath, HttpUrl, PositiveFloat, PositiveInt, SecretStr
from pydantic_core import PydanticKnownError

from ruleout.model.base import FrozenModel
from ruleout.model.incident import Mode
from ruleout.model.role import Role

MIB = 2**20
SECRET_SUFFIX = "_secret"


def validate_signing_secret(secret: SecretStr) -> SecretStr:
    """Return `secret`, or raise ValueError unless it is a key in the Standard Webhooks format."""
    with suppress(ValueError):
        if b64decode(secret.get_secret_value().removeprefix("whsec_"), validate=True):
            return secret
    raise ValueError("a signing secret is base64, such as `openssl rand -base64 32` prints")


def _validate_secret_key(key: str) -> str:
    if not key.endswith(SECRET_SUFFIX):
        raise PydanticKnownError("extra_forbidden")
    return key


Secret = Annotated[SecretStr, Field(min_length=1)]
SigningSecret = Annotated[SecretStr, AfterValidator(validate_signing_secret)]
"""A key in the Standard Webhooks format, with or without the `whsec_` prefix."""
SnsTopic = Annotated[str, Field(pattern=r"^arn:aws[a-z-]*:sns:[a-z0-9-]+:\d+:[\w.-]+$")]


class StaticToken(FrozenModel, extra="forbid"):
    token: Secret
    role: Role
    services: tuple[str, ...] = ()


class RateLimit(FrozenModel, extra="forbid"):
    """A rate limit per token and replica."""

    per_second: PositiveFloat
    burst: PositiveInt


class ApiTls(FrozenModel, extra="forbid"):
    certificate: FilePath
    key: FilePath


class ApiSettings(FrozenModel, extra="forbid"):
    host: str = "127.0.0.1"
    grpc_port: int | None = Field(default=None, ge=0, le=65535)
    """If unset, the default port is used if it is free. 0 disables the public gRPC service."""
    tls: ApiTls | None = None
    public_url: HttpUrl | None = None
    """The external URL of this server, for links in notifications."""
    tokens: dict[str, StaticToken] = {}  # noqa: RUF012  (pydantic copies defaults)
    request_rate: RateLimit = RateLimit(per_second=500, burst=5_000)
    webhook_rate: RateLimit = RateLimit(per_second=5_000, burst=50_000)
    max_concurrent_webhooks: PositiveInt = Field(default=2_000, alias="webhooks_at_once")
    max_concurrent_watchers: PositiveInt = Field(default=200, alias="watchers_at_once")
    body_bytes: PositiveInt = 5 * MIB
    upload_bytes: PositiveInt = 256 * MIB


class WebhookSettings(FrozenModel, extra="allow"):
    """Any sender may authenticate with a token. With `<name>_secret`, the receiver `name` also accepts a signature.

    The gateway checks those names at startup, because only it can list the receivers.
    """

    __pydantic_extra__: dict[Annotated[str, AfterValidator(_validate_secret_key)], Secret | None] = Field(init=False)

    grafana_timestamp_header: str | None = None
    sns_topics: tuple[SnsTopic, ...] = ()
    services: dict[str, str] = {}  # noqa: RUF012
    """Maps a sender's service name to the name in the telemetry."""

    def get_secrets(self) -> dict[str, SecretStr | None]:
        """Return the value of each `<name>_secret` key, by name."""
        return {key.removesuffix(SECRET_SUFFIX): secret for key, secret in self.__pydantic_extra__.items()}


class GroupingSettings(FrozenModel, extra="forbid"):
    window_seconds: PositiveFloat = 30 * 60
    """An alert joins its service's incident if it starts within this time of the latest alert start or end."""
    neighbour_seconds: PositiveFloat = 5 * 60
    """Like `window_seconds`, for the incident of a neighboring service."""
    max_age_seconds: PositiveFloat = Field(default=12 * 3600, alias="longest_seconds")
    """An incident of this age accepts no new alerts."""
    calls: dict[str, tuple[str, ...]] = {}  # noqa: RUF012
    """The services that each service calls, for grouping only. `topology` also applies to the analysis."""
    reanalysis_burst: PositiveInt = 3
    """How many re-analyses of one investigation may start without a delay."""
    reanalysis_seconds: PositiveFloat = 60
    """The interval between re-analyses once the burst is used up. A request in between is deferred."""


class OutgoingWebhook(FrozenModel, extra="forbid"):
    url: HttpUrl
    secret: SigningSecret


class PagerDutyNoteSettings(FrozenModel, extra="forbid"):
    token: Secret
    email: str = Field(pattern=r"^[!-~]+@[!-~]+$")
    """PagerDuty requires one of its users as the author of every note."""
    url: HttpUrl = HttpUrl("https://api.pagerduty.com")


class NotifySettings(FrozenModel, extra="forbid"):
    webhooks: dict[str, OutgoingWebhook] = {}  # noqa: RUF012
    pagerduty: PagerDutyNoteSettings | None = None


class Route(FrozenModel, extra="forbid"):
    match: dict[str, str] = Field(min_length=1)
    """Glob patterns such as `pay*`, by alert field or label. All must match."""
    mode: Mode


class SteeringSettings(FrozenModel, extra="forbid"):
    mode: Mode = Mode.AUTO
    """The default for alerts that match no route, and for API requests without a mode."""
    routes: tuple[Route, ...] = ()
    """The first matching route applies."""
    owners: dict[str, str] = {}  # noqa: RUF012
    """Maps a component name or glob pattern to the team or person that owns it."""

    def select_mode(self, alert_fields: Mapping[str, object]) -> Mode:
        for route in self.routes:
            if all(fnmatchcase(str(alert_fields.get(name) or ""), pattern) for name, pattern in route.match.items()):
                return route.mode
        return self.mode

    def find_owner(self, component: str | None) -> str | None:
        return lookup_by_pattern(self.owners, component)


def lookup_by_pattern(values_by_pattern: Mapping[str, str], name: str | None) -> str | None:
    """Return the value whose key equals `name`, else that of the first matching glob pattern, else None."""
    matching_values = (value for pattern, value in values_by_pattern.items() if fnmatchcase(name or "", pattern))
    return values_by_pattern.get(name or "") or next(matching_values, None)
