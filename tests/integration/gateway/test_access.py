import json
import ssl
from base64 import b64encode
from datetime import UTC, datetime, timedelta

import httpx2
import pytest
import trustme
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import padding
from pydantic import SecretStr

from ruleout.config.settings import Settings
from ruleout.errors import InputError
from ruleout_gateway.auth.tokens import NewToken, TokenStore, load_declared_tokens
from ruleout_gateway.transports.webhooks.model import WebhookRequest
from ruleout_gateway.transports.webhooks.sns import SnsClient

ANONYMOUS_HEADERS = {"Authorization": ""}
TOPIC = "arn:aws:sns:eu-west-1:111122223333:alarms"


async def test_api_requires_token_except_for_probes(gateway):
    paths = (await gateway.get_json("/openapi.json"))["paths"]
    for path, method in [(route, method) for route in paths if route.startswith("/v1") for method in paths[route]]:
        for headers in (ANONYMOUS_HEADERS, {"Authorization": "Bearer guess"}):
            assert (await gateway.http.request(method, path, headers=headers)).status_code == 401, path
    assert (await gateway.http.get("/readyz", headers=ANONYMOUS_HEADERS)).status_code == 200


@pytest.mark.parametrize(
    ("role", "statuses"),
    [("ingest", [202, 403, 403, 403]), ("viewer", [403, 200, 403, 403]), ("responder", [403, 200, 202, 403])],
)
async def test_api_authorizes_requests_by_role(gateway, role, statuses):
    headers = await gateway.create_auth_headers(role)
    responses = [
        await gateway.deliver_sample("grafana-test", headers=headers),
        await gateway.http.get("/v1/investigations", headers=headers),
        await gateway.http.post("/v1/investigations", json={"title": "Slow"}, headers=headers),
        await gateway.http.get("/v1/audit", headers=headers),
    ]
    assert [response.status_code for response in responses] == statuses


async def test_scoped_token_cannot_access_other_services(gateway):
    await gateway.send_webhook(
        "generic", [{"title": f"On {service}", "service": service} for service in ("ledger", "mailer", None)]
    )
    headers = await gateway.create_auth_headers("responder", "ledger")
    assert [row["service"] for row in (await gateway.get_json("/v1/investigations", headers=headers))["items"]] == [
        "ledger"
    ]
    assert (await gateway.get_json("/v1/investigations?service=mailer", headers=headers))["items"] == []
    for other_id in (row["id"] for row in await gateway.list_investigations() if row["title"] != "On ledger"):
        for method, suffix in [("GET", ""), ("GET", "/events"), ("GET", "/report"), ("POST", "/retry")]:
            response = await gateway.http.request(method, f"/v1/investigations/{other_id}{suffix}", headers=headers)
            assert response.status_code == 404
    assert (await gateway.http.post("/v1/investigations", json={"service": "x"}, headers=headers)).status_code == 403
    assert (await gateway.http.get("/v1/changes", headers=headers)).status_code == 403
    assert (
        await gateway.deliver_sample("grafana-firing", headers=await gateway.create_auth_headers("ingest", "x"))
    ).status_code == 403


async def test_audit_log_records_token_lifecycle(gateway):
    headers = await gateway.create_auth_headers("responder")
    await gateway.http.post("/v1/investigations", json={"title": "Slow"}, headers=headers)
    await gateway.http.get("/v1/tokens", headers=headers)
    await gateway.http.delete("/v1/tokens/responder-1")
    assert (await gateway.http.get("/v1/investigations", headers=headers)).status_code == 401
    assert [
        (entry["actor"], entry["action"], entry["allowed"]) for entry in (await gateway.get_json("/v1/audit"))["items"]
    ] == [
        ("(unknown)", "authenticate", False),
        ("admin", "token.revoke", True),
        ("responder-1", "token.list", False),
        ("responder-1", "investigation.create", True),
        ("admin", "token.create", True),
    ]
    secret = headers["Authorization"].split()[1].encode()
    assert not any(secret in file.read_bytes() for file in gateway.ruleout.settings.data.glob("*.db*"))


async def test_token_is_rejected_after_expiry(gateway):
    now = datetime(2024, 1, 1, tzinfo=UTC)
    tokens = TokenStore(gateway.ruleout.records, lambda: now, {})
    secret = (await tokens.issue(NewToken(name="ada", role="viewer", days=1))).token
    assert await tokens.find_by_secret(secret)
    now += timedelta(days=1)
    assert await tokens.find_by_secret(secret) is None


def test_admin_token_is_generated_locally_and_required_in_cluster(tmp_path):
    first, second = (load_declared_tokens(Settings(data=tmp_path, api_token=None))["admin"].token for _ in range(2))
    assert first == second == SecretStr((tmp_path / "token").read_text().strip())
    assert (tmp_path / "token").stat().st_mode & 0o777 == 0o600
    with pytest.raises(InputError, match="RULEOUT_API_TOKEN"):
        load_declared_tokens(Settings(data=tmp_path, api_token=None, nats_url="nats://unused"))


async def test_rate_limit_returns_429_for_api_and_503_for_webhook(start_gateway):
    low_rate = {"per_second": 1e-6, "burst": 1}
    gateway = await start_gateway(api={"request_rate": low_rate, "webhook_rate": low_rate})
    assert [(await gateway.http.get("/v1/investigations")).status_code for _ in range(2)] == [200, 429]
    assert [(await gateway.deliver_sample("grafana-test")).status_code for _ in range(2)] == [202, 503]


async def test_api_rejects_oversized_body_with_or_without_content_length(start_gateway):
    async def iter_chunks():
        yield b" " * 2000

    gateway = await start_gateway(api={"body_bytes": 1000})
    for path in ("/v1/webhooks/generic", "/v1/investigations"):
        for body in (b" " * 2000, iter_chunks()):
            assert (await gateway.http.post(path, content=body)).status_code == 413


async def test_api_accepts_token_as_basic_password_over_tls(start_gateway, tmp_path):
    authority, ssl_context, pem = trustme.CA(), ssl.create_default_context(), tmp_path / "server.pem"
    authority.configure_trust(ssl_context)
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(pem)
    gateway = await start_gateway(verify=ssl_context, grpc=True, api={"tls": {"certificate": pem, "key": pem}})
    assert (
        (await gateway.deliver_sample("cloudwatch-ok", headers=ANONYMOUS_HEADERS))
        .headers["www-authenticate"]
        .startswith("Basic")
    )
    assert (await gateway.deliver_sample("cloudwatch-ok", auth=("sns", gateway.token))).status_code == 202


@pytest.mark.parametrize(("version", "digest"), [("1", hashes.SHA1), ("2", hashes.SHA256)])
async def test_sns_trusts_only_configured_topic_and_amazon_hosts(gateway, version, digest):
    certificate, fetched_urls = trustme.CA().issue_cert("sns.test", key_type=trustme.KeyType.RSA), []

    def handle_sns_request(request):
        fetched_urls.append(request.url)
        return httpx2.Response(200, content=certificate.cert_chain_pems[0].bytes())

    def build_request(**changes):
        return WebhookRequest(json.dumps(message | changes).encode(), {})

    host = "https://sns.eu-west-1.amazonaws.com"
    message = json.loads(gateway.read_sample("cloudwatch-subscription-confirmation"))
    message |= {"SubscribeURL": f"{host}/?Token=t", "SigningCertURL": f"{host}/c.pem", "SignatureVersion": version}
    names = ("Message", "MessageId", "SubscribeURL", "Timestamp", "Token", "TopicArn", "Type")
    key = serialization.load_pem_private_key(certificate.private_key_pem.bytes(), None)
    signature = key.sign("".join(f"{name}\n{message[name]}\n" for name in names).encode(), padding.PKCS1v15(), digest())
    message["Signature"] = b64encode(signature).decode()
    async with httpx2.AsyncClient(transport=httpx2.MockTransport(handle_sns_request)) as http:
        sns = SnsClient([TOPIC], http)
        assert not await sns.verify_signature(build_request(SigningCertURL=f"{host}.example/c.pem"))
        assert not await sns.verify_signature(build_request(TopicArn=f"{TOPIC}2"))
        assert not await sns.confirm_subscription(build_request(SubscribeURL="https://other.example/"))
        assert fetched_urls == []
        assert not await sns.verify_signature(build_request(Message="altered"))
        assert await sns.verify_signature(build_request())
        assert await sns.confirm_subscription(build_request())
    assert [(url.host, url.params.get("Action")) for url in fetched_urls] == [
        (host[8:], None),
        (host[8:], "ConfirmSubscription"),
    ]
