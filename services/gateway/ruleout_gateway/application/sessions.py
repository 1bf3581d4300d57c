"""Browser sessions. The cookie holds a key and the store holds the encrypted token, so neither alone reveals it."""

from datetime import timedelta
from hashlib import sha256

from cryptography.fernet import Fernet
from pydantic import TypeAdapter

from ruleout.clock import Clock
from ruleout.ports.document_store import DocumentStore, Record

SESSIONS_COLLECTION, TICKETS_COLLECTION = "sessions", "sign-in-tickets"
SESSION_TTL = timedelta(days=7)
TICKET_TTL = timedelta(minutes=15)

_CIPHERTEXT_ADAPTER = TypeAdapter(bytes)


class SessionStore:
    """Stores sessions. The token is checked on every request, so revoking it ends its sessions."""

    def __init__(self, document_store: DocumentStore, clock: Clock) -> None:
        self._document_store, self._clock = document_store, clock

    async def create_session(self, token: str) -> str:
        return await self._save_encrypted(SESSIONS_COLLECTION, token, SESSION_TTL)

    async def get_token(self, key: str) -> str | None:
        return await self._load_decrypted(SESSIONS_COLLECTION, key)

    async def delete_session(self, key: str) -> None:
        await self._document_store.delete(SESSIONS_COLLECTION, _hash_key("record", key))

    async def create_ticket(self, token: str) -> str:
        """Return a single-use ticket for a sign-in link, which keeps `token` out of the browser's history."""
        return await self._save_encrypted(TICKETS_COLLECTION, token, TICKET_TTL)

    async def consume_ticket(self, ticket: str) -> str | None:
        if token := await self._load_decrypted(TICKETS_COLLECTION, ticket):
            await self._document_store.delete(TICKETS_COLLECTION, _hash_key("record", ticket))
        return token

    async def _save_encrypted(self, collection: str, token: str, ttl: timedelta) -> str:
        key, now = Fernet.generate_key().decode().rstrip("="), self._clock()
        body = _CIPHERTEXT_ADAPTER.dump_json(Fernet(f"{key}=").encrypt(token.encode())).decode()
        await self._document_store.put(collection, Record(_hash_key("record", key), 1, now, body, expires=now + ttl))
        return key

    async def _load_decrypted(self, collection: str, key: str) -> str | None:
        record = await self._document_store.get(collection, _hash_key("record", key))
        if record is None or record.expires is None or record.expires <= self._clock():
            return None
        return Fernet(f"{key}=").decrypt(_CIPHERTEXT_ADAPTER.validate_json(record.body)).decode()


def derive_csrf_token(key: str) -> str:
    return _hash_key("csrf", key)


def _hash_key(purpose: str, key: str) -> str:
    return sha256(f"{purpose} {key}".encode(errors="replace")).hexdigest()
