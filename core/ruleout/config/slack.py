"""Settings of the Slack app."""

from typing import Annotated, Self

from pydantic import Field, HttpUrl, model_validator

from ruleout.config.gateway import Secret, lookup_by_pattern
from ruleout.model.base import FrozenModel

ChannelId = Annotated[str, Field(pattern=r"^[CG][A-Z0-9]{2,}$")]
"""A channel's id, which is stable across renames."""


class SlackSettings(FrozenModel, extra="forbid"):
    bot_token: Secret
    signing_secret: Secret | None = None
    """Enables the Events API."""
    app_token: Secret | None = None
    """Enables Socket Mode."""
    channel: ChannelId | None = None
    """The default channel for investigations that alerts open."""
    channels: dict[str, ChannelId] = {}  # noqa: RUF012  (pydantic copies defaults)
    """Overrides `channel` by alerting service name or glob pattern."""
    owners: dict[str, Annotated[str, Field(pattern=r"^[CGSUW][A-Z0-9]{2,}$")]] = {}  # noqa: RUF012
    """Maps an owner in `steering.owners` to a channel, user group or user id."""
    responders: tuple[str, ...] = ()
    """The ids of the users who may ask questions and steer. Empty means all full members of the workspace."""
    api_url: HttpUrl = HttpUrl("https://slack.com/api/")

    @model_validator(mode="after")
    def _validate_transport(self) -> Self:
        if not (self.signing_secret or self.app_token):
            raise ValueError("give signing_secret for the Events API, or app_token for Socket Mode")
        return self

    def select_channel(self, service: str | None) -> str | None:
        return lookup_by_pattern(self.channels, service) or self.channel
