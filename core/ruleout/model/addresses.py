"""Parse the network addresses in labels and settings."""

import re
from typing import NamedTuple

LOOPBACK_HOST = "127.0.0.1"

_LOOPBACK_NAMES = ("localhost", "0.0.0.0", "[::1]", "[::]")
_ADDRESS_PATTERN = re.compile(
    r"(?:(?P<scheme>[a-z][a-z0-9+]*)://(?:[^/@]*@)?)?(?P<host>\[[0-9a-f:]+\]|[a-z0-9_][a-z0-9_.-]*)"
    r"(?::(?P<port>\d{1,5}))?(?P<path>/[^?#\s]*)?(?:[?#]\S*)?",
    re.ASCII | re.IGNORECASE,
)
_PORTS_BY_SCHEME = {"http": 80, "https": 443}


class Address(NamedTuple):
    host: str
    port: int | None = None

    @classmethod
    def create(cls, host: str, port: int | None = None) -> "Address":
        """Return the address with `host` in lowercase, and with one spelling for all loopback hosts."""
        host = host.lower()
        return cls(LOOPBACK_HOST if host in _LOOPBACK_NAMES else host, port)

    def __str__(self) -> str:
        return f"{self.host}:{self.port}" if self.port else self.host

    @property
    def is_ip_address(self) -> bool:
        return self.host.startswith("[") or self.host.replace(".", "").isdigit()


def parse_address(text: str) -> Address | None:
    """Return the address in `text`, which is a host, `host:port` or a URL. Return None for other text."""
    match = _ADDRESS_PATTERN.fullmatch(text)
    if match is None:
        return None
    default_port = _PORTS_BY_SCHEME.get((match["scheme"] or "").lower())
    return Address.create(match["host"], int(match["port"]) if match["port"] else default_port)


def parse_url_path(text: str) -> str | None:
    """Return the path of the URL `text`, or None."""
    match = _ADDRESS_PATTERN.fullmatch(text)
    return match["path"] if match else None
