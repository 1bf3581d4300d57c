"""The schema of a product file, `products/<name>.yaml`."""

import re
from pathlib import Path
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PositiveFloat,
    ValidationInfo,
    model_validator,
)

COMPILE_PATTERNS = "compile_patterns"
"""The validation context that also compiles each pattern, which is too slow for every start of a command."""
SECRET_PLACEHOLDER = "SECRET"

_ESCAPE_PATTERN = re.compile(r"\\.")
_CHARACTER_CLASS_PATTERN = re.compile(r"\[[^]]*\]")
_CAPTURING_GROUP_PATTERN = re.compile(r"\((?!\?)")
_GROUP_NAME_PATTERN = re.compile(r"\(\?P<(\w+)>")
_LOOKAROUND_PATTERN = re.compile(r"\(\?<?[=!]")


def _join_alternatives(value: object) -> object:
    if isinstance(value, list) and all(isinstance(item, str) and item for item in value):
        return "|".join(value)
    return value


def _wrap_string(value: object) -> object:
    return [value] if isinstance(value, str) else value


def _validate_syntax(pattern: str, info: ValidationInfo) -> str:
    if info.context == COMPILE_PATTERNS:
        try:
            compiled_pattern = re.compile(f"(?:{pattern})")
        except re.error as error:
            raise ValueError(f"not a valid regular expression: {error.msg}") from None
        if compiled_pattern.search(""):
            raise ValueError("must not match the empty string")
    return pattern


def _validate_lowercase(pattern: str) -> str:
    if (literal_text := _ESCAPE_PATTERN.sub("", pattern)) != literal_text.lower():
        raise ValueError("must be lowercase, since it is matched against lowercase text")
    return pattern


def _validate_no_lookaround(pattern: str) -> str:
    if _LOOKAROUND_PATTERN.search(pattern):
        raise ValueError("must not use look-ahead or look-behind, which polars does not support")
    return pattern


def _validate_no_capturing_group(pattern: str) -> str:
    if _CAPTURING_GROUP_PATTERN.search(_CHARACTER_CLASS_PATTERN.sub("_", _ESCAPE_PATTERN.sub("_", pattern))):
        raise ValueError("must not have capturing groups; write (?:...)")
    return pattern


def _validate_group_names(pattern: str, required_names: set[str], allowed_names: tuple[str, ...]) -> None:
    names = set(_GROUP_NAME_PATTERN.findall(pattern))
    if missing_names := required_names - names:
        raise ValueError(f"pattern must capture the group {min(missing_names)}")
    if unknown_names := names.difference(allowed_names):
        raise ValueError(f"pattern has the group {min(unknown_names)}, which is not one of {', '.join(allowed_names)}")


Pattern = Annotated[str, Field(min_length=1), BeforeValidator(_join_alternatives), AfterValidator(_validate_syntax)]
"""A regular expression. A file may give a list of alternatives."""
LowercasePattern = Annotated[Pattern, AfterValidator(_validate_lowercase), AfterValidator(_validate_no_capturing_group)]
ColumnPattern = Annotated[Pattern, AfterValidator(_validate_no_lookaround)]
"""A pattern that polars also runs."""
SecretPartPattern = Annotated[ColumnPattern, AfterValidator(_validate_no_capturing_group)]
LogPattern = Annotated[LowercasePattern, AfterValidator(_validate_no_lookaround)]

RejectionSignal = Literal["allocation_failure", "auth_failure", "connection_limit", "disk_full", "locks", "read_only"]
ErrorSubtype = Literal["rejected_login", "unknown_database", "missing_grant", "server_side_rejection"]
DurationField = Literal["duration_s", "duration_ms", "duration_us", "duration_ns"]
AccessLogField = Literal["method", "status", "upstream", "replica", "outbound", DurationField]
QueryLanguage = Literal["promql", "datadog"]
SettingKind = Literal["connection_limit", "read_only"]
MetricTokenKind = Literal["database", "connection_pool"]
SeriesRole = Literal[
    "measurement",
    "up",
    "peer_up",
    "exporter_up",
    "limit",
    "version",
    "start_time",
    "uptime",
    "reload_time",
    "reload_success",
    "certificate_expiry",
    "detail",
    "identity",
]
Resource = Literal["connections", "pool", "memory", "disk", "inodes", "descriptors", "queue", "threads"]
_LowercaseWord = Annotated[str, Field(pattern=r"^[a-z0-9_.:-]+$")]
_ProgramName = Annotated[str, Field(pattern=r"^[a-z0-9_.-]+\*?$")]
_SecretOption = Annotated[str, Field(pattern=rf"^--?[A-Za-z][A-Za-z0-9-]*[ =]?{SECRET_PLACEHOLDER}$")]


class _Section(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True, extra="forbid")


class LogLevelFormat(_Section):
    """How the product's log states a level. Each alternative of a pattern captures the level in one group."""

    line_pattern: ColumnPattern | None = None
    """Matches from the start of a line, and takes precedence over the generic layouts."""
    label_pattern: ColumnPattern | None = None
    """Matches after any header fields, if they contain no standard level."""
    aliases: dict[str, Literal["debug", "info", "warning", "error", "fatal"]] = {}


class IdentityRules(_Section):
    """How to recognize the product's servers, and what they call."""

    kind: Literal["store", "proxy", "monitoring", "other"] = "other"
    """A store is any server that applications are clients of: a database, a cache or a broker."""
    names: tuple[_LowercaseWord, ...] = ()
    """What its jobs, units and log files are called. The first is the default name of a component."""
    abbreviations: tuple[_LowercaseWord, ...] = ()
    """Those of `names` that occur in an exporter's name, and that a component is not named after."""
    metrics: tuple[str, ...] = ()
    """Metrics that only the server or its exporter serves."""
    is_sidecar: bool = Field(default=False, alias="sidecar")
    """Whether a pod that serves `metrics` may be an application."""
    address_labels: dict[str, str] = {}
    """By metric, the label with the server's address or port."""
    callee_labels: dict[str, Annotated[tuple[str, ...], Field(min_length=1, max_length=2)]] = {}
    """By metric, the label with a callee's name or host, and optionally the one with its port."""
    caller_labels: dict[str, str] = {}
    """By metric, the label with the name that a client reports."""
    client_metrics: tuple[str, ...] = ()
    """Metrics of the product's client libraries."""
    backend_products: tuple[_LowercaseWord, ...] = ()
    """For a connection pooler, the file stems of the products that it runs in front of."""
    log_pattern: ColumnPattern | None = None
    """Matches most lines of the product's log, after any leading timestamp."""
    log_callee: ColumnPattern | None = None
    log_address: ColumnPattern | None = None
    """These capture, in one group, a callee's name or address and the server's own address in its log."""


class AccessLogFormat(_Section):
    """One format of an HTTP access log: a `pattern` for text, or the `fields` of JSON and logfmt."""

    pattern: ColumnPattern | None = None
    """Captures each `AccessLogField` in a group of that name."""
    fields: dict[AccessLogField, tuple[Annotated[str, Field(pattern=r"^[A-Za-z0-9_.]+$")], ...]] = {}
    """The keys under which each field may appear. A line needs `method` and `status`."""

    @model_validator(mode="after")
    def _validate_fields(self) -> Self:
        if bool(self.pattern) == bool(self.fields):
            raise ValueError("exactly one of pattern and fields is required")
        if self.pattern:
            _validate_group_names(self.pattern, {"status"}, get_args(AccessLogField))
        elif not {"method", "status"} <= self.fields.keys():
            raise ValueError("fields must include method and status")
        return self


class SlowQueryLogFormat(_Section):
    hint: Annotated[str, Field(min_length=1)]
    """A substring of every record."""
    pattern: ColumnPattern
    """Captures the group `statement`, and the duration in one group of `DurationField`."""

    @model_validator(mode="after")
    def _validate_groups(self) -> Self:
        _validate_group_names(self.pattern, {"statement"}, ("statement", *get_args(DurationField)))
        if "(?P<duration_" not in self.pattern:
            raise ValueError("pattern must capture a duration, as in (?P<duration_ms>...)")
        return self


class MultilineRecordFormat(_Section):
    """A record that spans unindented lines, up to the next record or the next line with a date."""

    start_pattern: ColumnPattern
    """Matches the start of the record's first line. Adjacent matching lines are one record's."""
    epoch_pattern: ColumnPattern
    """Captures the record's time, in seconds since the epoch, in its only group."""


class SecretPattern(_Section):
    """A secret in a syntax that only this product uses. The patterns ignore case."""

    hint: _LowercaseWord
    """A substring of every match. Text without it skips the patterns."""
    prefix: SecretPartPattern
    secret: SecretPartPattern
    suffix: SecretPartPattern | None = None


class SeriesDefinition(_Section):
    """The meaning of one series that the product's queries yield."""

    role: SeriesRole = "measurement"
    signal: str | None = None
    """The signal that a measurement shows. The roles `up` and `peer_up` imply theirs."""
    higher_is_better: bool = False
    floor: PositiveFloat | None = None
    """The level below which the series is negligible, in its own unit."""
    resource: Resource | None = None
    limit: str | None = None
    """The series that holds the limit of `resource`, with the same component, labels and instance."""
    setting: str | None = None
    """The product's own name for a limit, such as `max_connections`."""
    version_label: str = "version"
    peer_label: Annotated[tuple[str, ...], BeforeValidator(_wrap_string)] = ()
    """If the series is the component's view of a callee, the first of these labels that exists names the callee."""
    peer_instance_label: str | None = None
    """The label that names the callee's replica."""

    @model_validator(mode="after")
    def _validate_role(self) -> Self:
        if (self.role == "measurement") != (self.signal is not None):
            raise ValueError("signal is required with the role measurement, and not allowed with any other")
        if (self.limit is None) != (self.resource is None):
            raise ValueError("limit and resource must be given together")
        if self.role == "peer_up" and not self.peer_label:
            raise ValueError("peer_label is required with the role peer_up")
        return self


class LogDetail(_Section):
    """A fact in the product's log that a verdict quotes, such as the process that holds a lock."""

    pattern: Pattern
    """Case-sensitive, with the fact in its first group."""
    text: Annotated[str, Field(pattern=r"^[^{}]*\{\}[^{}]*$")]
    """A clause in which `{}` stands for the fact."""


class ProductDefinition(_Section):
    path: Path
    """The product's file. The loader sets it."""
    name: str

    # Recognition
    priority: int = 500
    """Of several products that match one name or error, the one with the lowest value is chosen."""
    is_relational: bool = Field(default=False, alias="relational")
    ports: tuple[Annotated[int, Field(ge=1, le=65535)], ...] = ()
    url_schemes: tuple[_LowercaseWord, ...] = ()
    address_prefix: LowercasePattern | None = None
    """Precedes `host:port` in a connection string that is not a URL."""
    server_pattern: LowercasePattern | None = None
    """Matches the name or image of a data store, broker or registry."""
    client_pattern: LowercasePattern | None = None
    """Matches the errors of its client libraries and its own rejections."""
    dns_server_pattern: LowercasePattern | None = None
    """Matches the name of a workload that is a cluster's DNS server."""

    identity: IdentityRules = Field(default_factory=IdentityRules)

    # Logs
    rejections: dict[RejectionSignal, LogPattern] = {}
    """Errors with which the server refuses a client, by signal. They classify a line and implicate the server."""
    log_patterns: dict[str, LogPattern] = {}
    """Other messages, by signal. They only classify a line."""
    fallback_log_patterns: dict[str, LogPattern] = {}
    """Messages that join the last rule of their signal instead of the first, so that a stated cause wins."""
    error_keywords: LogPattern | None = None
    """Marks a line as an error if it has none of the usual words, such as "error", "failed" or "denied"."""
    error_subtypes: dict[ErrorSubtype, LogPattern] = {}
    """Patterns that refine the diagnosis of a line that is already classified."""
    log_levels: LogLevelFormat | None = None
    access_logs: tuple[AccessLogFormat, ...] = ()
    """A line has the first format that it matches, in the order of the products' `priority`."""
    slow_query_log: SlowQueryLogFormat | None = None
    multiline_record: MultilineRecordFormat | None = None

    # Server settings, metrics and spans
    settings: dict[SettingKind, LowercasePattern] = {}
    metric_tokens: dict[MetricTokenKind, LowercasePattern] = {}
    span_tokens: LowercasePattern | None = None
    """Words in an operation's name that make the span a database query."""
    call_metrics: dict[str, tuple[str, str]] = {}
    """The caller label and the callee label of each PromQL metric that counts calls."""
    series: dict[str, SeriesDefinition] = {}
    """The meaning of the series that `queries` yield, by series name."""
    exporter_metric: str | None = None
    """A metric that only a separate exporter serves. The `up` and process metrics of its target are the exporter's."""
    is_runtime: bool = Field(default=False, alias="runtime")
    """Whether the product is a runtime, library or host that any component may run on."""

    # Verdicts
    details: dict[str, tuple[LogDetail, ...]] = {}
    """The facts to quote from the product's log, by mechanism."""
    next_steps: dict[str, str] = {}
    """A read-only shell command that shows the fault, by mechanism."""

    # Sections that the gateway and the scorer validate
    queries: dict[QueryLanguage, dict[str, Any]] = {}
    commands: dict[str, dict[str, Any]] = {}

    # Redaction
    secret_options: dict[_ProgramName, tuple[_SecretOption, ...]] = {}
    """The options that take a secret, as in `-a SECRET` or `-pSECRET`, by program. `name*` matches a name prefix."""
    secret_settings: tuple[_LowercaseWord, ...] = ()
    """Settings whose value is a password, and may follow the name after a space."""
    secret_patterns: tuple[SecretPattern, ...] = ()

    @model_validator(mode="after")
    def _validate_recognition(self) -> Self:
        if (self.ports or self.client_pattern) and not self.server_pattern:
            raise ValueError("server_pattern is required with ports or client_pattern")
        return self
