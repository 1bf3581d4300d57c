"""Parse CloudWatch alarms inside an SNS envelope."""

from pydantic import AliasPath, Field, ValidationError

from ruleout.errors import InputError
from ruleout.model.alert import AlertState, OptionalTime
from ruleout.model.fingerprint import compute_fingerprint
from ruleout_gateway.formats.alerts.labels import build_alert
from ruleout_gateway.formats.alerts.payload import Payload
from ruleout_gateway.transports.webhooks.model import (
    ParsedWebhook,
    Receiver,
    WebhookRequest,
    parse_json,
)
from ruleout_gateway.transports.webhooks.sns import SnsEnvelope

_STATES = {"ALARM": AlertState.FIRING, "OK": AlertState.RESOLVED}
_SERVICE_DIMENSIONS = ("ServiceName", "Service", "FunctionName", "DBInstanceIdentifier", "QueueName", "TableName")


class _Dimension(Payload):
    name: str
    value: str


class _Metric(Payload):
    dimensions: tuple[_Dimension, ...] = Field((), validation_alias=AliasPath("MetricStat", "Metric", "Dimensions"))


class _Alarm(Payload):
    AlarmName: str
    NewStateValue: str
    AlarmArn: str = ""
    AlarmDescription: str = ""
    NewStateReason: str = ""
    StateChangeTime: OptionalTime = None
    dimensions: tuple[_Dimension, ...] = Field((), validation_alias=AliasPath("Trigger", "Dimensions"))
    metrics: tuple[_Metric, ...] = Field((), validation_alias=AliasPath("Trigger", "Metrics"))


def parse_request(request: WebhookRequest) -> ParsedWebhook:
    envelope = SnsEnvelope.model_validate(request.decode_json())
    if envelope.Type == "SubscriptionConfirmation":
        return ParsedWebhook(subscription_topic=envelope.TopicArn)
    try:
        alarm = _Alarm.model_validate(parse_json(envelope.Message))
    except (InputError, ValidationError):
        return ParsedWebhook(ignore_reason="not a CloudWatch alarm")
    dimensions = (*alarm.dimensions, *(dimension for metric in alarm.metrics for dimension in metric.dimensions))
    labels = {dimension.name: dimension.value for dimension in dimensions}
    state = _STATES.get(alarm.NewStateValue, AlertState.LAPSED)
    changed_at = alarm.StateChangeTime
    is_firing = state is AlertState.FIRING
    alert = build_alert(
        labels,
        source="cloudwatch",
        identity=compute_fingerprint(alarm.AlarmArn or alarm.AlarmName),
        episode=is_firing and changed_at and changed_at.isoformat(),
        state=state,
        name=alarm.AlarmName,
        description=f"{alarm.AlarmDescription}\n{alarm.NewStateReason}",
        service=next(filter(None, map(labels.get, _SERVICE_DIMENSIONS)), None),
        namespace=labels.get("Namespace"),
        cluster=labels.get("ClusterName"),
        started_at=changed_at if is_firing else None,
        ended_at=None if is_firing else changed_at,
    )
    return ParsedWebhook([alert])


RECEIVER = Receiver(parse_request, uses_sns=True)
