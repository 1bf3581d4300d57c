"""Simulates a collector and a release pipeline: sends spans to Jaeger and changes to Ruleout."""

import asyncio
import json
from datetime import UTC, datetime
from typing import Any, NoReturn

from lab.cluster import Change, Cluster
from lab.live.monitoring_stack import MonitoringStack

FORWARD_INTERVAL_SECONDS = 0.25


async def forward_telemetry(cluster: Cluster, stack: MonitoringStack) -> NoReturn:
    headers = {"Authorization": f"Bearer {stack.ingest_token}"}
    while True:
        await asyncio.sleep(FORWARD_INTERVAL_SECONDS)
        while cluster.changes:
            await _post_json(
                cluster,
                f"{stack.ruleout_url}/v1/webhooks/cloudevents",
                _build_cloud_event(cluster.changes.pop(0)),
                headers,
            )
        spans = []
        for name, service in cluster.services.items():
            spans += [
                _build_zipkin_span(name, row) for row in map(json.loads, service.output) if row["table"] == "spans"
            ]
            service.output.clear()
        if spans:
            await _post_json(cluster, stack.zipkin_url, spans)


async def _post_json(cluster: Cluster, url: str, body: object, headers: dict[str, str] | None = None) -> None:
    async with cluster.session.post(url, json=body, headers=headers, raise_for_status=True) as response:
        await response.read()


def _build_cloud_event(change: Change) -> dict[str, Any]:
    return {
        "specversion": "1.0",
        "id": f"{change.component}-{change.time}",
        "source": "shop/pipeline",
        "type": f"shop.{change.kind}",
        "time": datetime.fromtimestamp(change.time, UTC).isoformat(),
        "data": {"service": change.component, "summary": change.summary},
    }


def _build_zipkin_span(service: str, span: dict[str, Any]) -> dict[str, Any]:
    return {
        "traceId": span["trace_id"],
        "id": span["span_id"],
        "name": span["operation"],
        "timestamp": round(span["time"] * 1e6),
        "duration": round(span["duration_ms"] * 1000),
        "localEndpoint": {"serviceName": service},
        "tags": span["tags"] | ({"error": "true"} if span["error"] else {}),
    } | ({"parentId": span["parent_id"]} if span["parent_id"] else {})
