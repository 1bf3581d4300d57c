"""Use cases for administrators: tokens and the audit log."""

from collections.abc import Mapping

from ruleout.clock import Clock
from ruleout.config.gateway import ApiSettings, StaticToken
from ruleout.ports.document_store import DocumentStore
from ruleout_gateway.auth.access_control import AccessController
from ruleout_gateway.auth.audit import AuditEntry, AuditLog
from ruleout_gateway.auth.pagination import Page
from ruleout_gateway.auth.principals import Action, Principal
from ruleout_gateway.auth.tokens import IssuedToken, NewToken, Token, TokenStore


class Administration:
    def __init__(
        self,
        document_store: DocumentStore,
        clock: Clock,
        settings: ApiSettings,
        declared_tokens: Mapping[str, StaticToken],
    ) -> None:
        self._token_store = TokenStore(document_store, clock, declared_tokens)
        self._audit_log = AuditLog(document_store, clock)
        self.access_controller = AccessController(self._token_store, self._audit_log, settings)

    async def create_token(self, principal: Principal, request: NewToken) -> IssuedToken:
        await self.access_controller.require_permission(principal, Action.CREATE_TOKEN, request.name)
        issued_token = await self._token_store.issue(request)
        # The secret is unusable until this method returns it, so the audit entry may follow the write.
        await self.access_controller.record_action(
            principal, Action.CREATE_TOKEN, request.name, f"{request.role} for {issued_token.service_scope}"
        )
        return issued_token

    async def list_tokens(self, principal: Principal) -> Page[Token]:
        await self.access_controller.require_permission(principal, Action.LIST_TOKENS)
        return Page(items=tuple(await self._token_store.list_all()))

    async def revoke_token(self, principal: Principal, name: str) -> None:
        await self.access_controller.require_permission(principal, Action.REVOKE_TOKEN, name)
        await self._token_store.check_revocable(name)
        await self.access_controller.record_action(principal, Action.REVOKE_TOKEN, name)
        await self._token_store.revoke(name)

    async def list_audit_entries(
        self, principal: Principal, limit: int, cursor: str | None = None, actor: str | None = None
    ) -> Page[AuditEntry]:
        await self.access_controller.require_permission(principal, Action.READ_AUDIT)
        return await self._audit_log.list_entries(limit, cursor, actor)
