"""Attach a source's credentials to requests, and mask them in responses."""

import ssl
from collections.abc import Generator, Iterable, Iterator, Mapping
from pathlib import Path

import httpx2
from pydantic import BaseModel, SecretStr

from ruleout.config.connections import TlsSettings
from ruleout.redaction import MASK, is_secret_name
from ruleout_gateway.formats.file_io import decode_text
from ruleout_gateway.sources.base.errors import OutageError
from ruleout_gateway.sources.base.settings import CredentialSettings

MIN_CREDENTIAL_LENGTH = 6
"""Masking a shorter credential would corrupt ordinary words."""


def create_http_client(
    url: str, settings: CredentialSettings, default_headers: Mapping[str, str] | None = None
) -> httpx2.AsyncClient:
    headers = {"User-Agent": "ruleout", **(default_headers or {})}
    if settings.token:
        headers["Authorization"] = f"Bearer {settings.token.get_secret_value()}"
    headers |= {name: value.get_secret_value() for name, value in settings.headers.items()}
    auth: httpx2.Auth | None = _TokenFileAuth(settings.token_file) if settings.token_file else None
    if settings.username:
        auth = httpx2.BasicAuth(settings.username, settings.password.get_secret_value())
    return httpx2.AsyncClient(
        base_url=url, headers=headers, auth=auth, verify=_build_tls_verification(settings.tls), timeout=None
    )


class _TokenFileAuth(httpx2.Auth):
    def __init__(self, path: Path) -> None:
        self._path = path

    def auth_flow(self, request: httpx2.Request) -> Generator[httpx2.Request, httpx2.Response, None]:
        try:
            request.headers["Authorization"] = f"Bearer {decode_text(self._path.read_bytes()).strip()}"
        except OSError as error:
            raise OutageError(f"{self._path}: {error.strerror}") from None
        yield request


def _build_tls_verification(tls: TlsSettings) -> ssl.SSLContext | bool:
    return tls.create_client_context() if tls.ca or tls.certificate else True


def iter_credentials(value: object, name: str = "") -> Iterator[str]:
    """Yield the credentials in the settings `value`. A server may echo them in a form that redaction cannot detect."""
    if isinstance(value, SecretStr):
        if is_secret_name(name.replace("-", "_")) or name.lower().endswith(("authorization", "key", "cookie")):
            yield value.get_secret_value()
    elif isinstance(value, BaseModel | dict):
        for key, nested_value in dict(value).items():
            yield from iter_credentials(nested_value, str(key))


class CredentialMasker:
    def __init__(self, credentials: Iterable[str]) -> None:
        # A server may echo a header value without its authentication scheme.
        variants = {variant for credential in credentials for variant in (credential, credential.rpartition(" ")[2])}
        self.credentials = sorted(
            (variant for variant in variants if len(variant) >= MIN_CREDENTIAL_LENGTH), key=len, reverse=True
        )
        """Sorted longest first, since one credential may contain another."""

    def mask_text(self, text: str) -> str:
        for credential in self.credentials:
            text = text.replace(credential, MASK)
        return text
