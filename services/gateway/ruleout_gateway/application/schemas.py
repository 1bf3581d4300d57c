"""Request and response models that all transports share."""

from typing import Annotated, Self

from pydantic import Field, SerializeAsAny, model_validator

from ruleout.messages import Message
from ruleout.model.alert import OptionalName, OptionalText
from ruleout.model.base import FrozenModel, UtcDatetime
from ruleout.model.incident import Incident, Mode
from ruleout.model.incident_alerts import AlertCount
from ruleout.model.verdict import Result, Status
from ruleout_gateway.auth.pagination import DEFAULT_PAGE_SIZE, MAX_PAGE_SIZE

MAX_VERSION = 2**31 - 1

PageSize = Annotated[int, Field(ge=1, le=MAX_PAGE_SIZE)]
SearchText = Annotated[str, Field(max_length=300, pattern=r"^[^\x00]*$")]


class IncidentOverrides(FrozenModel, extra="forbid"):
    """Incident fields set by the caller. With an upload, each overrides that field of `incident.json`."""

    title: OptionalName = None
    description: OptionalText = None
    service: OptionalName = None
    namespace: OptionalName = None
    cluster: OptionalName = None
    started_at: UtcDatetime | None = None
    mode: Mode | None = Field(None, description="By default, what the settings give for this service.")

    @property
    def incident(self) -> Incident:
        return Incident.model_validate(self.model_dump(exclude={"mode"}))


class NewInvestigation(IncidentOverrides):
    """An incident without uploaded data. It requires a title, a description or a service."""

    @model_validator(mode="after")
    def _require_identifying_field(self) -> Self:
        if not (self.title or self.description or self.service):
            raise ValueError("give a title, a description or a service")
        return self


class SearchQuery(FrozenModel):
    status: Status | None = None
    service: SearchText | None = None
    text: SearchText = Field("", description="A part of the title, or of an alert's title, in any case.")
    since: UtcDatetime | None = None
    until: UtcDatetime | None = None
    limit: PageSize = DEFAULT_PAGE_SIZE
    cursor: str | None = Field(None, description="The `next` of the page before.")


class Investigation(Result):
    alerts: AlertCount | None = None
    """Null unless alerts opened it."""


class ProgressEvent(FrozenModel):
    """One entry of an investigation's log."""

    version: int
    at: UtcDatetime
    type: str
    text: str
    event: SerializeAsAny[Message]


class WebhookReceipt(FrozenModel):
    alerts: int = 0
    changes: int = 0
    note: str | None = None
    """Why the request was ignored, or its other effect."""
