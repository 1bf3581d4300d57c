"""Settings of network connections: TLS, and the gRPC services that roles offer each other."""

import ssl

from pydantic import FilePath, SecretStr

from ruleout.model.base import FrozenModel


class TlsSettings(FrozenModel, extra="forbid"):
    """Paths of PEM files."""

    ca: FilePath | None = None
    """The CA that signed the server's certificate. It replaces the system trust store."""
    certificate: FilePath | None = None
    key: FilePath | None = None

    def create_client_context(self) -> ssl.SSLContext:
        context = ssl.create_default_context(cafile=self.ca)
        if self.certificate:
            context.load_cert_chain(self.certificate, self.key)
        return context


class ServiceSettings(FrozenModel, extra="forbid"):
    """The connection from agents to a role that runs in another process."""

    address: str
    """The address that agents connect to."""
    listen: str
    token: SecretStr | None = None
    tls: TlsSettings | None = None


class ToolServiceSettings(ServiceSettings):
    address: str = "127.0.0.1:7412"
    listen: str = "127.0.0.1:7412"
