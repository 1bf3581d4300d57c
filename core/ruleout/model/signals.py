"""Vendor-neutral names for what telemetry can show. Mechanisms reason over these, never over raw names or lines."""

from typing import ClassVar, Self

from ruleout.catalog.mechanisms import load_mechanism_catalog
from ruleout.model.analyst import Analyst
from ruleout.model.catalog_enum import CatalogEnum

# These values are stored in lessons, so they cannot follow the names of their constants.
_NAMES_BY_VALUE = {
    "own_time": "SELF_TIME",
    "own_errors": "SELF_ERRORS",
    "unanswered": "CALLS_FAILING",
    "bad_answers": "INVALID_RESPONSES",
    "quota_spent": "QUOTA_EXHAUSTED",
}


class Signal(CatalogEnum):
    """A signal of the mechanism catalog. A constant is declared here only so that code can refer to it by name."""

    label: str
    """The display name for use in a sentence."""
    domain: Analyst
    """The domain analyst that measures this signal."""

    # Measured by metrics, and some by spans
    LATENCY: ClassVar["Signal"]
    ERRORS: ClassVar["Signal"]
    TRAFFIC: ClassVar["Signal"]
    TRAFFIC_DROP: ClassVar["Signal"]
    AVAILABILITY: ClassVar["Signal"]
    RESTARTS: ClassVar["Signal"]
    CPU: ClassVar["Signal"]
    MEMORY: ClassVar["Signal"]
    HOST_LOAD: ClassVar["Signal"]
    DISK: ClassVar["Signal"]
    CONNECTIONS: ClassVar["Signal"]
    QUEUE: ClassVar["Signal"]
    NETWORK_TRAFFIC: ClassVar["Signal"]
    NETWORK_DELAY: ClassVar["Signal"]
    PACKET_LOSS: ClassVar["Signal"]
    CLIENT_LATENCY: ClassVar["Signal"]
    QUERY_LATENCY: ClassVar["Signal"]
    LOCKS: ClassVar["Signal"]
    REPLICATION_LAG: ClassVar["Signal"]
    THROTTLING: ClassVar["Signal"]
    RETRIES: ClassVar["Signal"]
    OTHER: ClassVar["Signal"]
    ALERT_VALUE: ClassVar["Signal"]

    # Derived from limits, expiry times and scrapes in metrics
    CONNECTION_SATURATION: ClassVar["Signal"]
    MEMORY_SATURATION: ClassVar["Signal"]
    DISK_SATURATION: ClassVar["Signal"]
    QUEUE_SATURATION: ClassVar["Signal"]
    CERTIFICATE_EXPIRY: ClassVar["Signal"]
    SCRAPE_FAILURE: ClassVar["Signal"]

    # Derived from spans
    SELF_TIME: ClassVar["Signal"]
    SELF_ERRORS: ClassVar["Signal"]
    PATH_CHANGE: ClassVar["Signal"]

    # Observed by a component's callers
    CALLS_FAILING: ClassVar["Signal"]
    INVALID_RESPONSES: ClassVar["Signal"]

    # Derived from log lines
    PROCESS_CRASH: ClassVar["Signal"]
    ALLOCATION_FAILURE: ClassVar["Signal"]
    EXCEPTION: ClassVar["Signal"]
    TIMEOUT: ClassVar["Signal"]
    CONNECTION_FAILURE: ClassVar["Signal"]
    UPSTREAM_ERROR: ClassVar["Signal"]
    DNS_FAILURE: ClassVar["Signal"]
    AUTH_FAILURE: ClassVar["Signal"]
    CERTIFICATE_FAILURE: ClassVar["Signal"]
    PERMISSION_FAILURE: ClassVar["Signal"]
    PORT_IN_USE: ClassVar["Signal"]
    DISK_FULL: ClassVar["Signal"]
    READ_ONLY: ClassVar["Signal"]
    CONNECTION_LIMIT: ClassVar["Signal"]
    ERROR_LOG: ClassVar["Signal"]
    LOG_CHANGE: ClassVar["Signal"]
    STARTUP: ClassVar["Signal"]
    SHUTDOWN: ClassVar["Signal"]

    # Reported directly by Kubernetes objects, or attributed from log lines to the component to fix
    IMAGE_NOT_FOUND: ClassVar["Signal"]
    IMAGE_REFUSED: ClassVar["Signal"]
    UNRESOLVED: ClassVar["Signal"]
    MISSING_OBJECT: ClassVar["Signal"]
    PROBE_MISMATCH: ClassVar["Signal"]
    SERVICE_MISMATCH: ClassVar["Signal"]
    WRONG_ADDRESS: ClassVar["Signal"]
    WRONG_ROUTE: ClassVar["Signal"]
    WRONG_CREDENTIALS: ClassVar["Signal"]
    INVALID_CERTIFICATE: ClassVar["Signal"]
    PORT_TAKEN: ClassVar["Signal"]
    ACCESS_REFUSED: ClassVar["Signal"]
    NO_REPLICAS: ClassVar["Signal"]
    UNSCHEDULED: ClassVar["Signal"]
    UNBOUND_CLAIM: ClassVar["Signal"]
    POLICY_BLOCK: ClassVar["Signal"]
    QUOTA_EXHAUSTED: ClassVar["Signal"]
    NODE_FAILURE: ClassVar["Signal"]
    UNROUTED: ClassVar["Signal"]
    CONTROL_PLANE_STALL: ClassVar["Signal"]
    OOM_KILLED: ClassVar["Signal"]
    CRASHING: ClassVar["Signal"]
    FAILED_JOB: ClassVar["Signal"]
    FAILED_ROLLOUT: ClassVar["Signal"]
    OUT_OF_SPACE: ClassVar["Signal"]
    OUT_OF_MEMORY: ClassVar["Signal"]
    WRITES_REFUSED: ClassVar["Signal"]
    CONNECTIONS_REFUSED: ClassVar["Signal"]
    LOCKS_HELD: ClassVar["Signal"]
    LOW_CPU_LIMIT: ClassVar["Signal"]

    # Recorded by users and delivery tools
    CHANGE: ClassVar["Signal"]

    @classmethod
    def get_or_create(cls, value: str, domain: Analyst, label: str) -> Self:
        """Return the member with `value`, or a non-member with `domain` and `label` if the catalog lacks `value`.

        The catalog is generated from the definitions, so a new definition must be importable before it is listed.
        """
        return cls(value) if value in cls else cls._create(value, value.upper(), domain=domain, label=label)


for _value, _entry in load_mechanism_catalog()["signals"].items():
    Signal.add_member(_value, _NAMES_BY_VALUE.get(_value), domain=Analyst(_entry["domain"]), label=_entry["label"])

LATENCY_SIGNALS = frozenset({Signal.LATENCY, Signal.TIMEOUT})
FAILURE_SIGNALS = frozenset(
    {
        Signal.ERRORS,
        Signal.AVAILABILITY,
        Signal.EXCEPTION,
        Signal.ERROR_LOG,
        Signal.UPSTREAM_ERROR,
        Signal.CONNECTION_FAILURE,
        Signal.PATH_CHANGE,
        Signal.PROCESS_CRASH,
        Signal.RESTARTS,
    }
)
SYMPTOM_SIGNALS = LATENCY_SIGNALS | FAILURE_SIGNALS | {Signal.ALERT_VALUE}
"""The user-visible signals, which a cause must explain."""
SATURATION_SIGNALS = frozenset(
    {Signal.CONNECTION_SATURATION, Signal.MEMORY_SATURATION, Signal.DISK_SATURATION, Signal.QUEUE_SATURATION}
)
"""The signals that compare the usage of a resource with its limit."""
