"""Settings, from `RULEOUT_*` variables first and then `ruleout.yaml` in the working directory."""

import logging
import os
from pathlib import Path
from typing import Any, Literal

from pydantic import Field, FilePath, HttpUrl, PositiveFloat, PositiveInt, SecretStr, ValidationError
from pydantic_settings import BaseSettings, PydanticBaseSettingsSource, SettingsConfigDict
from yaml import YAMLError

from ruleout.config.connections import TlsSettings, ToolServiceSettings
from ruleout.config.environment import NESTING_DELIMITER, VARIABLE_PREFIX, check_variables
from ruleout.config.gateway import ApiSettings, GroupingSettings, NotifySettings, SteeringSettings, WebhookSettings
from ruleout.config.learning import LearningSettings, QdrantSettings, QdrantUrl
from ruleout.config.llm import BudgetSettings, ConfigName, ExpertSettings, ModelSettings
from ruleout.config.query import QuerySettings
from ruleout.config.rollout import RolloutSettings
from ruleout.config.settings_file import SETTINGS_FILENAME as SETTINGS_FILENAME
from ruleout.config.settings_file import SettingsFileSource, check_filenames
from ruleout.config.slack import SlackSettings
from ruleout.config.unknown_keys import format_validation_error
from ruleout.errors import InputError
from ruleout.model.base import FrozenModel

log = logging.getLogger(__name__)


class DeadlineSettings(FrozenModel, extra="forbid"):
    """The timeout of each stage in seconds. It starts again after an outage of anything that the stage needs."""

    observe: PositiveFloat = 120
    orient: PositiveFloat = 60
    decide: PositiveFloat = 60
    disprove: PositiveFloat = 60
    conclude: PositiveFloat = 60
    consult: PositiveFloat = 120
    vote: PositiveFloat = 60
    max_outage: PositiveFloat = 3600
    """How long past its deadline a stage waits for a role or pool that is down, before the investigation fails."""


class RetrySettings(FrozenModel, extra="forbid"):
    """The retry policy for message handlers."""

    attempts: PositiveInt = 5
    first_delay: PositiveFloat = 0.25
    """In seconds. The delay doubles after each failure."""
    max_delay: PositiveFloat = Field(default=10, alias="longest_delay")

    def compute_delay(self, failure_count: int) -> float:
        return min(self.first_delay * 2.0 ** min(failure_count - 1, 32), self.max_delay)


class RetentionSettings(FrozenModel, extra="forbid"):
    """Retention periods. What users stored is not deleted while the periods in days are unset."""

    investigation_days: PositiveFloat | None = None
    """Applies to finished investigations and their data."""
    data_days: PositiveFloat | None = None
    """Applies only to uploaded and fetched tables. The verdict and its evidence are retained."""
    cache_hours: PositiveFloat = 24
    """Applies to features, findings and the query results that are not exported. All are recomputed when missing."""

    @property
    def effective_data_days(self) -> float | None:
        """The retention of tables, which also ends with that of their investigation."""
        return min(filter(None, (self.data_days, self.investigation_days)), default=None)


class NatsSettings(FrozenModel, extra="forbid"):
    tls: TlsSettings | None = None
    credentials: FilePath | None = None
    """A `.creds` file. A password or a token goes in the URL."""
    replicas: int | None = Field(default=None, ge=1, le=5)
    """Copies of each stream. If unset, at least three where the NATS cluster is large enough."""
    retention_days: PositiveFloat = Field(default=7, alias="keep_days")
    """How long the stream retains a message, whether or not it was acknowledged."""
    redeliver_after: PositiveFloat = 10
    """Seconds without a heartbeat from a worker before its message is redelivered."""


class TelemetrySettings(FrozenModel, extra="forbid"):
    """Telemetry of server processes. Traces follow the standard `OTEL_*` variables."""

    metrics_port: int | None = Field(default=None, ge=1, le=65535)
    log_format: Literal["text", "json"] = "text"


class Settings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix=VARIABLE_PREFIX,
        env_nested_delimiter=NESTING_DELIMITER,
        env_ignore_empty=True,
        yaml_file=SETTINGS_FILENAME,
    )

    data: Path = Field(default_factory=lambda: Path.home() / ".ruleout")
    deadlines: DeadlineSettings = DeadlineSettings()
    retries: RetrySettings = RetrySettings()
    retention: RetentionSettings = RetentionSettings()
    nats_url: SecretStr | None = None
    nats: NatsSettings = NatsSettings()
    mongo_url: SecretStr | None = None
    qdrant_url: QdrantUrl | None = None
    qdrant: QdrantSettings = QdrantSettings()
    learning: LearningSettings = LearningSettings()
    tools: ToolServiceSettings = ToolServiceSettings()
    telemetry: TelemetrySettings = TelemetrySettings()
    sources: dict[str, dict[str, Any]] = Field(default_factory=dict, repr=False)
    """Source settings by name. The gateway validates them, so that other processes need not import their models."""
    looking: QuerySettings = QuerySettings()
    api_token: SecretStr | None = None
    """For a server, the admin's token. For a client, the token to send."""
    url: HttpUrl | None = None
    """With this set, commands are clients of that server."""
    api: ApiSettings = ApiSettings()
    webhooks: WebhookSettings = WebhookSettings()
    topology: dict[str, tuple[str, ...]] = Field(default_factory=dict)
    """The services that each service calls, in addition to the calls that the sources show."""
    grouping: GroupingSettings = GroupingSettings()
    notify: NotifySettings = NotifySettings()
    steering: SteeringSettings = SteeringSettings()
    rollout: RolloutSettings = RolloutSettings()
    slack: SlackSettings | None = None
    model: str | None = None
    """Enables one expert, at `OPENAI_BASE_URL` with `OPENAI_API_KEY`."""
    models: dict[ConfigName, ModelSettings] = Field(default_factory=dict)
    experts: dict[ConfigName, ExpertSettings] = Field(default_factory=dict)
    spending: BudgetSettings = BudgetSettings()
    playbooks: tuple[Path, ...] = ()
    """Playbook files, or directories that contain them."""
    weights: Path | None = None
    """A file written by `ruleout fit`, to use in place of the shipped weights."""

    @classmethod
    def settings_customise_sources(
        cls,
        settings_cls: type[BaseSettings],
        init_settings: PydanticBaseSettingsSource,
        env_settings: PydanticBaseSettingsSource,
        dotenv_settings: PydanticBaseSettingsSource,
        file_secret_settings: PydanticBaseSettingsSource,
    ) -> tuple[PydanticBaseSettingsSource, ...]:
        return init_settings, env_settings, SettingsFileSource(settings_cls)


def load_settings(*, with_notifications: bool = False) -> Settings:
    """Load the settings and log a warning for each unused variable or misnamed file, or raise InputError.

    `slack` and `notify` are read only if `with_notifications` is set, because other processes share the file but do not
    receive those secrets.
    """
    settings = _read_settings(with_notifications)
    for warning in (*check_filenames(Path()), *check_variables(os.environ, settings)):
        log.warning("%s", warning)
    return settings


def _read_settings(with_notifications: bool) -> Settings:
    try:
        return Settings() if with_notifications else Settings(slack=None, notify=NotifySettings())
    except ValidationError as error:
        raise InputError(format_validation_error(error, Settings)) from error
    except YAMLError as error:
        # The parser's own message quotes the line, which may hold a password.
        mark = getattr(error, "problem_mark", None)
        raise InputError(
            f"{SETTINGS_FILENAME}: not valid YAML" + (f" at line {mark.line + 1}" if mark else "")
        ) from error
    except (OSError, TypeError, ValueError) as error:
        raise InputError(
            f"{SETTINGS_FILENAME} or a RULEOUT_ variable cannot be read as settings ({type(error).__name__})"
        ) from error
