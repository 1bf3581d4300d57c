"""Token roles. This module has no slow imports, because `ruleout --help` lists the roles."""

from enum import StrEnum


class Role(StrEnum):
    INGEST = "ingest"
    VIEWER = "viewer"
    RESPONDER = "responder"
    ADMIN = "admin"
