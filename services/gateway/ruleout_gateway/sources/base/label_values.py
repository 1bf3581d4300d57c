"""The response format that Prometheus and Loki share for label names and label values."""

import msgspec

from ruleout_gateway.sources.base.http_client import HttpResponse


class _LabelValuesResponse(msgspec.Struct):
    status: str
    data: list[str] | None = None


def decode_label_values(response: HttpResponse) -> list[str]:
    return response.decode_json(_LabelValuesResponse).data or []
