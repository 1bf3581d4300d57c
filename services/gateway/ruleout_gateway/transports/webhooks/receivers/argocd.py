"""Parse Argo CD notifications that use the template in docs/webhooks.md."""

from ruleout.model.alert import Change, OptionalTime
from ruleout.model.fingerprint import compute_fingerprint
from ruleout_gateway.formats.alerts.payload import Payload
from ruleout_gateway.transports.webhooks.model import ParsedWebhook, Receiver, WebhookRequest

_CHANGE_KIND_BY_TRIGGER = {
    "on-deployed": "deployment",
    "on-sync-succeeded": "deployment",
    "on-sync-failed": "failed deployment",
    "on-health-degraded": "degraded",
}


class _Notification(Payload):
    trigger: str
    app: str
    service: str = ""
    revision: str = ""
    finishedAt: OptionalTime = None
    url: str = ""


def parse_request(request: WebhookRequest) -> ParsedWebhook:
    notification = _Notification.model_validate(request.decode_json())
    if (kind := _CHANGE_KIND_BY_TRIGGER.get(notification.trigger)) is None:
        return ParsedWebhook(ignore_reason="this trigger is not used")
    change = Change(
        # The sync time makes a rollback to an earlier revision a separate change.
        id=compute_fingerprint(notification.app, notification.revision, kind, str(notification.finishedAt)),
        source="argocd",
        time=notification.finishedAt,
        component=notification.service or notification.app,
        kind=kind,
        summary=f"{notification.app}: {kind}, revision {notification.revision or 'unknown'}",
        revision=notification.revision,
        url=notification.url,
    )
    return ParsedWebhook(changes=[change])


RECEIVER = Receiver(parse_request)
