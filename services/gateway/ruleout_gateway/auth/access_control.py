"""Authentication, authorization and rate limiting of callers."""

from typing import NoReturn

from ruleout.config.gateway import ApiSettings
from ruleout.errors import UnavailableError
from ruleout.resilience.rate_limiter import RateLimiter
from ruleout_gateway.auth.audit import AuditLog
from ruleout_gateway.auth.errors import ForbiddenError, RateLimitedError, UnauthenticatedError
from ruleout_gateway.auth.principals import ACTIONS_BY_ROLE, Action, Principal
from ruleout_gateway.auth.tokens import TokenStore

UNKNOWN_ACTOR = "(unknown)"


class AccessController:
    def __init__(self, token_store: TokenStore, audit_log: AuditLog, settings: ApiSettings) -> None:
        self._token_store, self._audit_log = token_store, audit_log
        self._request_limiter = RateLimiter(settings.request_rate.per_second, settings.request_rate.burst)
        self._webhook_limiter = RateLimiter(settings.webhook_rate.per_second, settings.webhook_rate.burst)

    async def identify_principal(self, secret: str | None, origin: str) -> Principal | None:
        token = await self._token_store.find_by_secret(secret) if secret else None
        return Principal(token.name, token.role, token.services, origin) if token else None

    async def authenticate_request(self, secret: str | None, origin: str) -> Principal:
        """Return the principal of `secret` and apply its rate limit. Every request except a webhook starts here."""
        principal = await self.identify_principal(secret, origin) or await self.reject_unauthenticated(
            origin, "a valid bearer token is needed"
        )
        if not await self._request_limiter.try_acquire(principal.name):
            raise RateLimitedError("this token has made too many requests; try again in a second")
        return principal

    async def throttle_webhook(self, principal: Principal) -> None:
        # Alertmanager does not retry after a 429, so the limit is reported as an outage (503).
        if not await self._webhook_limiter.try_acquire(principal.name):
            raise UnavailableError("this sender has exceeded the webhook rate limit")

    async def reject_unauthenticated(self, origin: str, reason: str) -> NoReturn:
        await self._audit_log.add_entry(UNKNOWN_ACTOR, origin, "authenticate", detail=reason, allowed=False)
        raise UnauthenticatedError(reason)

    async def require_permission(self, principal: Principal, action: Action, target: str | None = None) -> None:
        if action not in ACTIONS_BY_ROLE[principal.role]:
            await self._reject_forbidden(
                principal, action, target, f"the {principal.role} role does not allow {action}"
            )

    async def require_service_access(self, principal: Principal, action: Action, service: str | None) -> None:
        if not principal.can_access_service(service):
            await self._reject_forbidden(
                principal, action, service, f"this token is only for {', '.join(principal.services)}"
            )

    async def record_action(self, principal: Principal, action: Action, target: str, detail: str | None = None) -> None:
        """Write an audit entry. Call this before performing `action`, so that no action is missing from the log."""
        await self._audit_log.add_entry(principal.name, principal.origin, action, target, detail)

    async def _reject_forbidden(
        self, principal: Principal, action: Action, target: str | None, reason: str
    ) -> NoReturn:
        await self._audit_log.add_entry(principal.name, principal.origin, action, target, reason, allowed=False)
        raise ForbiddenError(reason)


def parse_bearer_token(authorization: str | None) -> str | None:
    scheme, _, secret = (authorization or "").partition(" ")
    return secret if scheme.lower() == "bearer" else None
