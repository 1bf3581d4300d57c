"""Recognize the errors in which a server rejects a client."""

import re

from ruleout.model.signals import Signal
from ruleout_agents.features.logs.datastore_patterns import LOGIN_FAILURE_PATTERN, LOGIN_HINT_PATTERN

MIN_REJECTED_CLIENT_COUNT = 3
"""This many clients are unlikely to misconfigure their passwords at the same time."""
LOGIN_REJECTED_PATTERN = re.compile(f"(?i){LOGIN_FAILURE_PATTERN}|{LOGIN_HINT_PATTERN}")

REJECTION_SIGNALS = frozenset(
    {
        Signal.READ_ONLY,
        Signal.CONNECTION_LIMIT,
        Signal.DISK_FULL,
        Signal.ALLOCATION_FAILURE,
        Signal.LOCKS,
        Signal.AUTH_FAILURE,
    }
)
DIAGNOSTIC_SIGNALS = REJECTION_SIGNALS | {Signal.CERTIFICATE_FAILURE, Signal.DNS_FAILURE, Signal.CONNECTION_FAILURE}
"""The log signals that can identify a fault without Kubernetes objects."""
