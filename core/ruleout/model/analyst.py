"""The analysts. Five of them each own a domain of signals, and two add context."""

from enum import StrEnum


class Analyst(StrEnum):
    APPLICATION = "application"
    DATABASE = "database"
    NETWORK = "network"
    INFRASTRUCTURE = "infrastructure"
    DEPENDENCIES = "dependencies"
    SRE = "sre"
    ARCHITECT = "architect"

    @property
    def is_context_analyst(self) -> bool:
        """Whether this analyst adds context instead of collecting evidence."""
        return self in (Analyst.SRE, Analyst.ARCHITECT)


DOMAIN_ANALYSTS = frozenset(analyst for analyst in Analyst if not analyst.is_context_analyst)
