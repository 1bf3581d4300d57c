"""Parse GitHub pushes and deployments. The body determines the type, because the event header is not signed."""

from urllib.parse import parse_qs

from pydantic import AliasPath, Field

from ruleout.model.alert import Change, OptionalTime
from ruleout.model.fingerprint import compute_fingerprint
from ruleout_gateway.formats.alerts.payload import Payload
from ruleout_gateway.transports.webhooks.model import (
    ParsedWebhook,
    Receiver,
    SignatureContext,
    WebhookRequest,
    parse_json,
)
from ruleout_gateway.transports.webhooks.signatures import compute_hmac_hex, matches_any_signature

_SHORT_SHA_LENGTH = 7


class _Repository(Payload):
    name: str
    full_name: str
    default_branch: str = "main"
    pushed_at: OptionalTime = None


class _Push(Payload):
    repository: _Repository
    ref: str
    after: str
    compare: str = ""
    message: str | None = Field(None, validation_alias=AliasPath("head_commit", "message"))


class _Status(Payload):
    id: str
    state: str
    environment: str = ""
    target_url: str = ""
    created_at: OptionalTime = None


class _Deployment(Payload):
    repository: _Repository
    deployment_status: _Status
    sha: str = Field(validation_alias=AliasPath("deployment", "sha"))


def parse_request(request: WebhookRequest) -> ParsedWebhook:
    # GitHub sends a form-encoded body by default.
    form = parse_qs(request.body.decode(errors="replace")) if request.body.startswith(b"payload=") else {}
    body = parse_json(form["payload"][0]) if "payload" in form else request.decode_json()
    Payload.model_validate(body)
    if "deployment_status" in body:
        return _convert_deployment(_Deployment.model_validate(body))
    if "pusher" in body and "after" in body:
        return _convert_push(_Push.model_validate(body))
    return ParsedWebhook(ignore_reason="this type of event is not used")


def _convert_push(push: _Push) -> ParsedWebhook:
    repository = push.repository
    if push.message is None or push.ref != f"refs/heads/{repository.default_branch}":
        return ParsedWebhook(ignore_reason="not a commit on the default branch")
    change = Change(
        id=compute_fingerprint(repository.full_name, push.after),
        source="github",
        time=repository.pushed_at,
        component=repository.name,
        kind="commit",
        summary=push.message.partition("\n")[0],
        revision=push.after,
        url=push.compare,
    )
    return ParsedWebhook(changes=[change])


def _convert_deployment(event: _Deployment) -> ParsedWebhook:
    status = event.deployment_status
    if status.state != "success":
        return ParsedWebhook(ignore_reason="the deployment has not succeeded")
    change = Change(
        id=compute_fingerprint(event.repository.full_name, status.id),
        source="github",
        time=status.created_at,
        component=event.repository.name,
        kind="deployment",
        summary=f"Deployed {event.sha[:_SHORT_SHA_LENGTH]} to {status.environment or 'an unnamed environment'}",
        revision=event.sha,
        environment=status.environment,
        url=status.target_url,
    )
    return ParsedWebhook(changes=[change])


def verify_signature(request: WebhookRequest, context: SignatureContext) -> bool:
    expected = f"sha256={compute_hmac_hex(context.secret, request.body)}"
    return matches_any_signature(expected, [request.headers.get("x-hub-signature-256", "")])


RECEIVER = Receiver(parse_request, verify_signature)
