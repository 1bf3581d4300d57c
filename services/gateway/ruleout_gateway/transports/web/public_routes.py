"""Routes for signing in and out and for static files, outside the authenticated router."""

from fastapi import APIRouter, Request, Response

from ruleout_gateway.application.sessions import SESSION_TTL, SessionStore
from ruleout_gateway.auth.access_control import AccessController
from ruleout_gateway.auth.errors import NotFoundError, UnauthenticatedError
from ruleout_gateway.auth.principals import Action
from ruleout_gateway.reports.html.templating import read_static_file
from ruleout_gateway.transports.base.middleware import format_origin
from ruleout_gateway.transports.base.page_paths import HOME_PATH, SIGN_IN_PATH, sanitize_redirect_path
from ruleout_gateway.transports.web.authentication import SESSION_COOKIE_NAME, SessionAuthenticator
from ruleout_gateway.transports.web.responses import PageRoute, redirect_to, render_page, render_sign_in_page

MEDIA_TYPE_BY_FILE = {"style.css": "text/css", "page.js": "text/javascript", "icon.svg": "image/svg+xml"}


def create_public_router(
    access_controller: AccessController, sessions: SessionStore, authenticator: SessionAuthenticator
) -> APIRouter:
    router = APIRouter(route_class=PageRoute)

    async def start_session(request: Request, token: str | None, redirect_path: str, error_message: str) -> Response:
        try:
            principal = await access_controller.authenticate_request(token, format_origin(request))
        except UnauthenticatedError:
            return render_sign_in_page(request, error_message, redirect_path)
        await access_controller.require_permission(principal, Action.READ)
        await access_controller.record_action(principal, Action.SIGN_IN, principal.name)
        response = redirect_to(redirect_path)
        response.set_cookie(
            SESSION_COOKIE_NAME,
            await sessions.create_session(token or ""),
            max_age=int(SESSION_TTL.total_seconds()),
            # Behind a proxy that terminates TLS, only the Origin header shows that the browser uses HTTPS.
            secure=request.url.scheme == "https" or request.headers.get("origin", "").startswith("https:"),
            httponly=True,
            # Strict would show the sign-in form to everyone who follows a link from a chat or a pager.
            samesite="lax",
        )
        return response

    @router.get("/")
    async def redirect_to_home() -> Response:
        return redirect_to(HOME_PATH)

    @router.get(SIGN_IN_PATH)
    async def show_sign_in_page(request: Request, ticket: str = "", then: str = "") -> Response:
        if not ticket:
            return render_page(request, "sign_in.html", error_message="", redirect_path=sanitize_redirect_path(then))
        token = await sessions.consume_ticket(ticket)
        return await start_session(
            request, token, sanitize_redirect_path(then), "That link has been used or is too old. Sign in with a token."
        )

    @router.post(SIGN_IN_PATH)
    async def sign_in(request: Request) -> Response:
        form = await authenticator.read_form(request)
        return await start_session(
            request, form.get("token"), sanitize_redirect_path(form.get("then")), "That token is not valid."
        )

    @router.post("/sign-out")
    async def sign_out(request: Request) -> Response:
        await authenticator.authenticate_request(request)
        await sessions.delete_session(request.cookies.get(SESSION_COOKIE_NAME, ""))
        response = redirect_to(SIGN_IN_PATH)
        response.delete_cookie(SESSION_COOKIE_NAME)
        return response

    @router.get("/static/{name}")
    async def get_static_file(name: str) -> Response:
        if name not in MEDIA_TYPE_BY_FILE:
            raise NotFoundError("there is no such file")
        return Response(read_static_file(name), media_type=MEDIA_TYPE_BY_FILE[name])

    return router
