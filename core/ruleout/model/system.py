"""The model of the monitored system: its components and the calls between them."""

from enum import StrEnum
from typing import NamedTuple

from ruleout.model.base import FrozenModel


class Platform(StrEnum):
    KUBERNETES = "kubernetes"
    COMPOSE = "compose"
    SYSTEMD = "systemd"
    UNKNOWN = "unknown"


class Role(StrEnum):
    SERVICE = "service"
    HOST = "host"
    MONITORING = "monitoring"
    """An exporter or a prober."""
    ENDPOINT = "endpoint"
    """An address that is probed or called, and that no other component is known to own."""


class CallBasis(StrEnum):
    """How a call is known, most reliable first."""

    OBSERVED = "observed"
    """A span, a metric or a log line names both ends."""
    DECLARED = "declared"
    """A setting states it."""
    INFERRED = "inferred"
    """The callee follows from a driver's error, a default port or a request path."""
    ASSUMED = "assumed"
    """The data shows no client of a data store, or no backend of a proxy."""


class Attribute(StrEnum):
    """The attributes in the identities table."""

    PRODUCT = "product"
    ROLE = "role"
    PLATFORM = "platform"
    UNIT = "unit"
    ALIAS = "alias"
    REPLICA = "replica"
    ADDRESS = "address"
    HOST = "host"
    """The name or IP address of the machine that the component runs on."""
    MONITORS = "monitors"
    LOG_FILE = "log_file"
    ROUTE = "route"
    """A request path that the component serves, or that is probed on an endpoint."""
    CERTIFICATE_NAME = "certificate_name"
    CALLS = "calls"
    """The name or address of a callee."""
    CALLED_BY = "called_by"
    """The name under which a client identifies itself to the component."""
    USES_PRODUCT = "uses_product"
    """The product for which the component has client metrics."""
    UNKNOWN_METRICS = "unknown_metrics"
    """The prefix of an exporter's metrics that no product file describes."""


class Fact(NamedTuple):
    """A row of the identities table."""

    component: str
    attribute: str
    value: str
    source: str


class ComponentProfile(FrozenModel):
    name: str
    role: Role = Role.SERVICE
    product: str | None = None
    """The stem of the product's catalog file."""
    platform: Platform = Platform.UNKNOWN
    unit: str | None = None
    """The systemd unit or the container."""
    host: str | None = None
    monitors: str | None = None
    """For an exporter, the component that it reports on."""
    aliases: tuple[str, ...] = ()
    """Other names in the data: jobs, backends, containers and log files."""
    replicas: tuple[str, ...] = ()
    addresses: tuple[str, ...] = ()


class Call(FrozenModel):
    caller: str
    callee: str
    basis: CallBasis
    source: str


class SystemSummary(FrozenModel):
    components: tuple[ComponentProfile, ...] = ()
    calls: tuple[Call, ...] = ()
    omitted_component_count: int = 0
    """The number of components that a result leaves out because of its size limit."""
