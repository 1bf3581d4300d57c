"""Bearer tokens. The store holds only their digests."""

from collections.abc import Mapping
from contextlib import suppress
from datetime import timedelta
from hashlib import sha256
from pathlib import Path
from secrets import token_urlsafe
from tempfile import NamedTemporaryFile
from typing import Annotated

from pydantic import Field, SecretStr

from ruleout.clock import Clock
from ruleout.config.gateway import StaticToken
from ruleout.config.settings import Settings
from ruleout.errors import InputError
from ruleout.model.alert import Name
from ruleout.model.base import FrozenModel, UtcDatetime
from ruleout.model.role import Role
from ruleout.ports.document_store import DocumentStore, Record
from ruleout.ports.event_store import ConflictError
from ruleout_gateway.auth.errors import NotFoundError, WrongStateError

TOKENS_COLLECTION = "tokens"
TOKEN_FILE_NAME = "token"
ADMIN_TOKEN_NAME = "admin"
TOKEN_NAME_PATTERN = r"^[A-Za-z0-9][A-Za-z0-9@._-]{0,63}$"
MAX_TOKEN_COUNT = 10_000
TOKEN_CACHE_TTL = timedelta(seconds=1)
"""How long another process may still accept a revoked token. The cache avoids a read per alert in an alert storm."""


class NewToken(FrozenModel, extra="forbid"):
    name: str = Field(pattern=TOKEN_NAME_PATTERN)
    role: Role
    services: tuple[Annotated[Name, Field(min_length=1)], ...] = Field((), max_length=1000)
    days: float | None = Field(None, gt=0, le=36_500, description="How long it lasts. Without this, until revoked.")


class Token(FrozenModel):
    name: str
    role: Role
    services: tuple[str, ...] = ()
    created_at: UtcDatetime | None = None
    """Null for a token that the settings declare."""
    expires_at: UtcDatetime | None = None

    @property
    def service_scope(self) -> str:
        return ", ".join(self.services) or "all services"


class IssuedToken(Token):
    token: str
    """The secret. It is returned only once."""


class TokenStore:
    def __init__(self, document_store: DocumentStore, clock: Clock, declared_tokens: Mapping[str, StaticToken]) -> None:
        self._document_store, self._clock = document_store, clock
        self._declared_by_digest = {
            _hash_secret(token.token.get_secret_value()): Token(name=name, role=token.role, services=token.services)
            for name, token in declared_tokens.items()
        }
        self._cache: dict[str, Token] = {}
        self._cache_cleared_at = clock()

    async def find_by_secret(self, secret: str) -> Token | None:
        digest, now = _hash_secret(secret), self._clock()
        if abs(now - self._cache_cleared_at) > TOKEN_CACHE_TTL:
            self._cache, self._cache_cleared_at = {}, now
        token = self._declared_by_digest.get(digest) or self._cache.get(digest)
        if token is None and (matches := await self._document_store.find(TOKENS_COLLECTION, 1, tag=digest)):
            token = self._cache[digest] = Token.model_validate_json(matches[0].body)
        return None if token is None or (token.expires_at and token.expires_at <= now) else token

    async def issue(self, request: NewToken) -> IssuedToken:
        if request.role is Role.ADMIN and request.services:
            raise InputError("an admin can make any token, so it cannot be limited to services; use responder")
        secret, now = generate_secret(), self._clock()
        expires_at = now + timedelta(days=request.days) if request.days else None
        token = Token(**dict(request), created_at=now, expires_at=expires_at)
        if not self._is_declared(token.name):
            with suppress(ConflictError):
                await self._document_store.put(
                    TOKENS_COLLECTION, Record(token.name, 1, now, token.model_dump_json(), (_hash_secret(secret),))
                )
                return IssuedToken(**dict(token), token=secret)
        raise WrongStateError(f"there is already a token named {token.name}")

    async def list_all(self) -> list[Token]:
        token_records = await self._document_store.find(TOKENS_COLLECTION, MAX_TOKEN_COUNT)
        return [
            *self._declared_by_digest.values(),
            *(Token.model_validate_json(record.body) for record in token_records),
        ]

    async def check_revocable(self, name: str) -> None:
        if await self._document_store.get(TOKENS_COLLECTION, name) is None:
            if self._is_declared(name):
                raise WrongStateError(f"{name} comes from the settings or the token file; change it there")
            raise NotFoundError("there is no token of that name")

    async def revoke(self, name: str) -> None:
        await self._document_store.delete(TOKENS_COLLECTION, name)
        self._cache = {}

    def _is_declared(self, name: str) -> bool:
        return name == ADMIN_TOKEN_NAME or any(token.name == name for token in self._declared_by_digest.values())


def generate_secret() -> str:
    return f"ruleout_{token_urlsafe(32)}"


def load_declared_tokens(settings: Settings) -> dict[str, StaticToken]:
    """Return the tokens in `settings` and the admin token.

    Without an admin token, a single process generates one and saves it to a file; a cluster raises InputError.
    """
    declared_tokens = dict(settings.api.tokens)
    if settings.api_token:
        declared_tokens[ADMIN_TOKEN_NAME] = StaticToken(token=settings.api_token, role=Role.ADMIN)
    if not any(token.role is Role.ADMIN for token in declared_tokens.values()):
        if settings.nats_url:
            raise InputError("a cluster's replicas must share their admin token: set RULEOUT_API_TOKEN")
        declared_tokens[ADMIN_TOKEN_NAME] = StaticToken(
            token=_load_or_create_secret(settings.data / TOKEN_FILE_NAME), role=Role.ADMIN
        )
    return declared_tokens


def read_token_file(path: Path) -> str:
    return path.read_text("utf-8-sig", errors="replace").strip()


def _load_or_create_secret(path: Path) -> SecretStr:
    try:
        if not path.exists():
            # A temporary file has mode 0600. Linking it is atomic, and fails if another process created the file first.
            with NamedTemporaryFile("w", dir=path.parent) as temporary_file, suppress(FileExistsError):
                print(generate_secret(), file=temporary_file, flush=True)
                path.hardlink_to(temporary_file.name)
        secret = read_token_file(path)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}; or set RULEOUT_API_TOKEN") from error
    if not secret:
        raise InputError(f"{path} is empty; remove it, and a new token is made")
    return SecretStr(secret)


def _hash_secret(secret: str) -> str:
    return sha256(secret.strip().encode(errors="replace")).hexdigest()
