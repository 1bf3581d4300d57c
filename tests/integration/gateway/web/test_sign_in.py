import re
from datetime import UTC, datetime, timedelta

import pytest
from fastapi import FastAPI

from ruleout_gateway.application.sessions import SESSION_TTL, SESSIONS_COLLECTION, SessionStore
from ruleout_gateway.transports.web.router import create_web_router
from tests.support.markup import HtmlDocument

PUBLIC_PATHS = {"/", "/sign-in", "/static/{name}"}


async def test_nonpublic_pages_require_sign_in(gateway, anonymous_client):
    app = FastAPI()
    app.include_router(create_web_router(gateway.ruleout.application, gateway.ruleout.settings.api))
    protected_routes = [
        (method, path)
        for path, methods in app.openapi()["paths"].items()
        for method in methods
        if path not in PUBLIC_PATHS
    ]

    assert len(protected_routes) > 10
    for method, path in protected_routes:
        response = await anonymous_client.http.request(method, re.sub(r"\{\w+\}", "html", path))
        assert (response.status_code, HtmlDocument(response.text).get_attribute_values("action")) == (
            401,
            ["/sign-in"],
        ), path


async def test_sign_in_redirects_to_requested_page(gateway, anonymous_client, upload_incident, cpu_incident):
    address = f"/investigations/{await upload_incident(cpu_incident)}"
    form = HtmlDocument((await anonymous_client.http.get(address)).text)

    response = await anonymous_client.http.post(
        "/sign-in", data={"token": f" {gateway.token} ", "then": form.get_field_value("then")}
    )

    assert response.headers["location"] == address
    assert "index is starved of CPU" in (await anonymous_client.get_page(address)).text


@pytest.mark.parametrize(
    "redirect_target", ["//other.test", "https://other.test", "/\\other.test", "//investigations", "/v1/x"]
)
async def test_sign_in_ignores_external_redirect_target(gateway, anonymous_client, redirect_target):
    response = await anonymous_client.http.post("/sign-in", data={"token": gateway.token, "then": redirect_target})
    assert response.headers["location"] == "/investigations"


async def test_session_cookie_and_record_omit_token(gateway, anonymous_client):
    cookie = (await anonymous_client.sign_in(gateway.token)).headers["set-cookie"]
    (record,) = await gateway.ruleout.records.find(SESSIONS_COLLECTION, 10)

    assert "HttpOnly" in cookie and "SameSite=lax" in cookie and "Secure" not in cookie
    assert gateway.token not in cookie + repr(record)
    assert anonymous_client.http.cookies["ruleout_session"] not in repr(record)


async def test_session_cookie_is_secure_behind_tls_proxy(gateway, anonymous_client):
    headers = {"Origin": "https://ruleout.test", "Sec-Fetch-Site": "same-origin"}
    assert "Secure" in (await anonymous_client.sign_in(gateway.token, headers=headers)).headers["set-cookie"]


async def test_sign_in_rejects_invalid_and_ingest_tokens(gateway, anonymous_client):
    ingest = (await gateway.create_auth_headers("ingest"))["Authorization"].split()[1]
    assert [(await anonymous_client.sign_in(token)).status_code for token in ("wrong", "", ingest)] == [401, 401, 403]
    assert not anonymous_client.http.cookies


async def test_api_rejects_session_cookie(signed_in_client):
    assert (await signed_in_client.http.get("/v1/investigations")).status_code == 401


async def test_sign_out_invalidates_copied_cookie(signed_in_client):
    cookie_headers = {"Cookie": f"ruleout_session={signed_in_client.http.cookies['ruleout_session']}"}
    assert (await signed_in_client.submit_form("/sign-out")).status_code == 303
    assert (await signed_in_client.http.get("/investigations", headers=cookie_headers)).status_code == 401


async def test_token_revocation_invalidates_sessions(gateway, anonymous_client):
    await anonymous_client.sign_in((await gateway.create_auth_headers("viewer"))["Authorization"].split()[1])
    await anonymous_client.get_page("/investigations")
    (await gateway.http.delete("/v1/tokens/viewer-1")).raise_for_status()
    assert (await anonymous_client.http.get("/investigations")).status_code == 401


async def test_session_expires_after_ttl(gateway):
    now = [datetime.now(UTC)]
    sessions = SessionStore(gateway.ruleout.records, lambda: now[0])
    key = await sessions.create_session("secret")
    now[0] += SESSION_TTL - timedelta(seconds=1)
    assert await sessions.get_token(key) == "secret"
    now[0] += timedelta(seconds=2)
    assert await sessions.get_token(key) is None


async def test_sign_in_link_is_single_use(gateway, anonymous_client):
    ticket = await SessionStore(gateway.ruleout.records, gateway.ruleout.clock).create_ticket(gateway.token)
    assert [(await anonymous_client.http.get(f"/sign-in?ticket={ticket}")).status_code for _ in range(2)] == [303, 401]


@pytest.mark.parametrize("csrf", ["", "another", "é"])
async def test_form_is_rejected_with_invalid_csrf_token(gateway, signed_in_client, csrf):
    response = await signed_in_client.http.post("/investigations", data={"title": "Slow", "csrf": csrf})
    assert (response.status_code, await gateway.list_investigations()) == (403, [])


@pytest.mark.parametrize(
    "headers",
    [
        {"Sec-Fetch-Site": "cross-site"},
        {"Sec-Fetch-Site": "same-site"},
        {"Origin": "http://x.test"},
        {"Origin": "null"},
    ],
)
async def test_form_is_rejected_from_other_origin(gateway, signed_in_client, headers):
    fields = {"title": "Slow", "csrf": (await signed_in_client.get_page("/investigations")).get_field_value("csrf")}
    assert (await signed_in_client.http.post("/investigations", data=fields, headers=headers)).status_code == 403
    assert (await signed_in_client.sign_in(gateway.token, headers=headers)).status_code == 403
    assert (
        await signed_in_client.http.post("/investigations", data=fields, headers={"Origin": gateway.url})
    ).status_code == 303


@pytest.mark.parametrize("path", ["/sign-in", "/investigations", "/investigations/absent", "/static/page.js"])
async def test_responses_include_content_security_policy(signed_in_client, path):
    policy = (await signed_in_client.http.get(path)).headers["content-security-policy"]
    assert "default-src 'none'" in policy and "frame-ancestors 'none'" in policy
    assert "unsafe" not in policy and "http" not in policy
