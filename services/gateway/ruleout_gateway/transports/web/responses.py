"""Response handling that all pages share: security headers and error pages."""

from collections.abc import Awaitable, Callable, Coroutine
from typing import Any

from fastapi import HTTPException, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import HTMLResponse, RedirectResponse
from fastapi.routing import APIRoute
from pydantic import ValidationError

from ruleout_gateway.auth.errors import format_validation_error
from ruleout_gateway.reports.html.templating import render_template
from ruleout_gateway.transports.base.error_responses import STATUS_BY_ERROR, get_http_status
from ruleout_gateway.transports.base.page_paths import HOME_PATH

_SECURITY_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
    "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    "Referrer-Policy": "same-origin",
    "Cross-Origin-Opener-Policy": "same-origin",
}


class PageRoute(APIRoute):
    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handler: Callable[[Request], Awaitable[Response]] = super().get_route_handler()

        async def handle_page_request(request: Request) -> Response:
            try:
                response = await handler(request)
            except (RequestValidationError, ValidationError) as error:
                response = _render_error_page(
                    request, 400, format_validation_error(error.errors()).replace("Value error, ", "")
                )
            except HTTPException as error:
                response = _render_error_page(request, error.status_code, error.detail)
            except tuple(STATUS_BY_ERROR) as error:
                response = _render_error_page(request, get_http_status(error), str(error))
            response.headers.update(_SECURITY_HEADERS)
            return response

        return handle_page_request


def render_page(request: Request, template: str, status: int = 200, **values: object) -> HTMLResponse:
    page_request = getattr(request.state, "page_request", None)
    return HTMLResponse(render_template(template, page_request=page_request, path=request.url.path, **values), status)


def redirect_to(url: str) -> RedirectResponse:
    return RedirectResponse(url, 303)


def render_sign_in_page(request: Request, error_message: str, redirect_path: str) -> HTMLResponse:
    """Render the sign-in form with status 401, so that scripts get an error and users get the form."""
    response = render_page(request, "sign_in.html", 401, error_message=error_message, redirect_path=redirect_path)
    response.headers["WWW-Authenticate"] = "Bearer"
    return response


def _render_error_page(request: Request, status: int, error_message: str) -> Response:
    if status != 401:
        return render_page(request, "error.html", status, error_message=error_message)
    if request.method != "GET":
        return render_sign_in_page(
            request, "You are signed out. Sign in again in another tab to keep what you typed.", HOME_PATH
        )
    current_url = f"{request.url.path}?{request.url.query}".rstrip("?")
    return render_sign_in_page(request, error_message and "That token is no longer valid.", current_url)
