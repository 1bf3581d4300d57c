"""Routes for `/v1/tokens` and `/v1/audit`."""

from typing import Annotated

from fastapi import APIRouter, Path

from ruleout_gateway.application.administration import Administration
from ruleout_gateway.application.schemas import PageSize, SearchText
from ruleout_gateway.auth.audit import AuditEntry
from ruleout_gateway.auth.pagination import DEFAULT_PAGE_SIZE, Page
from ruleout_gateway.auth.tokens import TOKEN_NAME_PATTERN, IssuedToken, NewToken, Token
from ruleout_gateway.transports.base.middleware import CurrentPrincipal


def create_admin_router(administration: Administration) -> APIRouter:
    router = APIRouter(tags=["administration"])

    @router.post("/v1/tokens", status_code=201)
    async def create_token(principal: CurrentPrincipal, request: NewToken) -> IssuedToken:
        return await administration.create_token(principal, request)

    @router.get("/v1/tokens")
    async def list_tokens(principal: CurrentPrincipal) -> Page[Token]:
        return await administration.list_tokens(principal)

    @router.delete("/v1/tokens/{name}", status_code=204)
    async def revoke_token(principal: CurrentPrincipal, name: Annotated[str, Path(pattern=TOKEN_NAME_PATTERN)]) -> None:
        await administration.revoke_token(principal, name)

    @router.get("/v1/audit")
    async def read_audit_log(
        principal: CurrentPrincipal,
        actor: SearchText | None = None,
        limit: PageSize = DEFAULT_PAGE_SIZE,
        cursor: str | None = None,
    ) -> Page[AuditEntry]:
        """List audit entries, newest first."""
        return await administration.list_audit_entries(principal, limit, cursor, actor)

    return router
