"""Authenticate page requests and protect forms against CSRF."""

from dataclasses import dataclass
from hmac import compare_digest
from typing import Annotated
from urllib.parse import parse_qsl, urlsplit

from fastapi import Depends, Request

from ruleout.errors import InputError
from ruleout_gateway.application.sessions import SessionStore, derive_csrf_token
from ruleout_gateway.auth.access_control import AccessController, parse_bearer_token
from ruleout_gateway.auth.errors import ForbiddenError, UnauthenticatedError
from ruleout_gateway.auth.principals import ACTIONS_BY_ROLE, Action, Principal
from ruleout_gateway.transports.base.middleware import format_origin

SESSION_COOKIE_NAME = "ruleout_session"
MAX_FORM_FIELD_COUNT = 50


@dataclass(frozen=True)
class PageRequest:
    principal: Principal
    csrf: str
    """Empty for a bearer token, which browsers never send automatically."""
    form: dict[str, str]
    """The non-blank form fields."""

    def has_permission(self, action: str) -> bool:
        return Action[action] in ACTIONS_BY_ROLE[self.principal.role]


class SessionAuthenticator:
    def __init__(self, access_controller: AccessController, sessions: SessionStore, public_url: str) -> None:
        self._access_controller, self._sessions = access_controller, sessions
        self._public_host = urlsplit(public_url).netloc if public_url else None

    async def authenticate_request(self, request: Request) -> PageRequest:
        token, csrf = parse_bearer_token(request.headers.get("authorization")), ""
        if token is None and (key := request.cookies.get(SESSION_COOKIE_NAME)):
            token, csrf = await self._sessions.get_token(key), derive_csrf_token(key)
        if token is None:
            raise UnauthenticatedError("")
        principal = await self._access_controller.authenticate_request(token, format_origin(request))
        form = await self.read_form(request) if request.method == "POST" else {}
        submitted_csrf = form.pop("csrf", "")
        if request.method == "POST" and csrf and not compare_digest(submitted_csrf.encode(), csrf.encode()):
            raise ForbiddenError("this form belongs to another session; copy what you typed and reload the page")
        page_request = request.state.page_request = PageRequest(principal, csrf, form)
        return page_request

    async def read_form(self, request: Request) -> dict[str, str]:
        if self._is_cross_site(request):
            raise ForbiddenError("this form was sent from another site")
        try:
            fields = parse_qsl((await request.body()).decode(errors="replace"), max_num_fields=MAX_FORM_FIELD_COUNT)
        except ValueError:
            raise InputError(f"a form has at most {MAX_FORM_FIELD_COUNT} fields") from None
        return {name: value.replace("\r\n", "\n") for name, value in fields if value.strip()}

    def _is_cross_site(self, request: Request) -> bool:
        """Check Sec-Fetch-Site, or else Origin, because browsers send the former only over TLS and on loopback."""
        if fetch_site := request.headers.get("sec-fetch-site"):
            return fetch_site not in ("same-origin", "none")
        origin_header = request.headers.get("origin")
        return origin_header is not None and origin_header.partition("://")[2] not in (
            request.headers.get("host"),
            self._public_host,
        )


async def _get_page_request(request: Request) -> PageRequest:
    page_request: PageRequest = request.state.page_request
    return page_request


CurrentPageRequest = Annotated[PageRequest, Depends(_get_page_request)]
