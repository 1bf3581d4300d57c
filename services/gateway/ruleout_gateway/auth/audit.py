"""The append-only audit log. Entries are never modified and do not expire."""

from secrets import token_hex
from time import time_ns

from ruleout.clock import Clock
from ruleout.config.gateway import RateLimit
from ruleout.model.alert import Identifier, Name, OptionalName, OptionalText
from ruleout.model.base import FrozenModel, UtcDatetime
from ruleout.ports.document_store import DocumentStore, Record
from ruleout.resilience.rate_limiter import RateLimiter
from ruleout_gateway.auth.pagination import Page, load_record_page

AUDIT_COLLECTION = "audit"
DENIAL_LOG_RATE = RateLimit(per_second=1 / 60, burst=30)
"""Maximum rate of denial entries per actor, so that an unauthorized caller cannot fill the disk."""


class AuditEntry(FrozenModel):
    at: UtcDatetime
    actor: Identifier
    origin: Name
    action: str
    target: OptionalName = None
    detail: OptionalText = None
    allowed: bool = True


class AuditLog:
    def __init__(self, document_store: DocumentStore, clock: Clock) -> None:
        self._document_store, self._clock = document_store, clock
        self._denial_limiter = RateLimiter(DENIAL_LOG_RATE.per_second, DENIAL_LOG_RATE.burst)

    async def add_entry(
        self,
        actor: str,
        origin: str,
        action: str,
        target: str | None = None,
        detail: str | None = None,
        *,
        allowed: bool = True,
    ) -> None:
        if not allowed and not await self._denial_limiter.try_acquire(actor):
            return
        entry = AuditEntry(
            at=self._clock(), actor=actor, origin=origin, action=action, target=target, detail=detail, allowed=allowed
        )
        # The key orders entries whose timestamps are equal at the store's resolution.
        key = f"{time_ns():x}{token_hex(4)}"
        await self._document_store.put(
            AUDIT_COLLECTION, Record(key, 1, entry.at, entry.model_dump_json(), tags=(actor,))
        )

    async def list_entries(self, limit: int, cursor: str | None, actor: str | None) -> Page[AuditEntry]:
        return await load_record_page(self._document_store, AUDIT_COLLECTION, AuditEntry, limit, cursor, actor)
