"""Fetch a component's pod logs from the API server, including those of terminated containers."""

import asyncio
import re
from collections.abc import Iterator, Sequence
from typing import Any

import polars as pl

from ruleout_gateway.formats.limits import MIB
from ruleout_gateway.formats.logs.parser import parse_log
from ruleout_gateway.sources.base.errors import SourceError
from ruleout_gateway.sources.base.http_client import SourceHttpClient, encode_path_segment
from ruleout_gateway.sources.base.links import build_url
from ruleout_gateway.sources.base.query_context import QueryContext, format_iso_time
from ruleout_gateway.sources.base.query_session import gather_or_cancel

MAX_PODS_PER_COMPONENT = 3
MAX_DEFAULT_COMPONENT_COUNT = 8
"""The number of unhealthy components that are read if the alert names no service."""
MAX_LINE_COUNT = 5000
MAX_LOG_BYTES = 8 * MIB

Pod = dict[str, Any]


async def fetch_pod_logs(http: SourceHttpClient, context: QueryContext, pods: Sequence[Pod]) -> None:
    pods_by_component: dict[str, list[Pod]] = {}
    for pod in sorted(pods, key=_compute_unhealthy_rank, reverse=True):
        pods_by_component.setdefault(_get_workload_name(pod), []).append(pod)
    components = (
        context.target_components
        or [
            name
            for name, component_pods in pods_by_component.items()
            if any(_compute_unhealthy_rank(component_pods[0]))
        ][:MAX_DEFAULT_COMPONENT_COUNT]
    )
    await gather_or_cancel(
        *(
            _fetch_component_logs(http, context, name, pods_by_component.get(name, [])[:MAX_PODS_PER_COMPONENT])
            for name in components
        )
    )


async def _fetch_component_logs(
    http: SourceHttpClient, context: QueryContext, component: str, pods: Sequence[Pod]
) -> None:
    fetches = (
        _fetch_container_log(http, context, component, pod, name, is_previous=is_previous)
        for pod in pods
        for name, is_previous in _iter_container_logs(pod)
    )
    if requests := list(filter(None, await gather_or_cancel(*fetches))):
        context.add_citation("; ".join(requests), None, [component])


async def _fetch_container_log(
    http: SourceHttpClient, context: QueryContext, component: str, pod: Pod, container: str, *, is_previous: bool
) -> str | None:
    """Append one container's log to `context`. Return the request line for the citation, or None on failure."""
    name = pod["metadata"]["name"]
    path = (
        f"/api/v1/namespaces/{encode_path_segment(pod['metadata']['namespace'])}/pods/{encode_path_segment(name)}/log"
    )
    parameters: dict[str, str | int] = {
        "container": container,
        "sinceTime": format_iso_time(context.window.start),
        "timestamps": "true",
    }
    parameters |= {
        "tailLines": MAX_LINE_COUNT,
        "limitBytes": MAX_LOG_BYTES,
        **({"previous": "true"} if is_previous else {}),
    }
    with context.capture_failure(f"logs of {component}"):
        try:
            content = (await http.get(context, path, parameters)).content
        except SourceError as error:
            if error.status in (400, 404):
                return None  # The container never ran, or was deleted after the pods were listed.
            raise (
                SourceError("HTTP 403 (Ruleout's account may not get pods/log)", 403) if error.status == 403 else error
            ) from None
        if content.count(b"\n") >= MAX_LINE_COUNT or len(content) >= MAX_LOG_BYTES:
            context.warnings.append(f"a busy pod's log was cut to its last {MAX_LINE_COUNT:,} lines")
        table = await asyncio.to_thread(
            parse_log, content.decode(errors="replace"), component, reference=context.window.end
        )
        in_window = (pl.col("time") <= context.window.end).fill_null(True)
        stream = pl.lit(f"{name}/{container}" + (" (previous)" if is_previous else ""))
        context.tables.append(table.filter(in_window).with_columns(stream=stream))
        return f"GET {build_url(path, parameters)}"
    return None


def _list_container_statuses(pod: Pod) -> list[dict[str, Any]]:
    status = pod.get("status", {})
    pending_init_statuses = [
        container for container in status.get("initContainerStatuses", []) if not container.get("ready")
    ]
    return [*pending_init_statuses, *status.get("containerStatuses", [])]


def _iter_container_logs(pod: Pod) -> Iterator[tuple[str, bool]]:
    """Yield the container name of each available log, and whether the log is from the previous run."""
    for status in _list_container_statuses(pod):
        has_terminated = "terminated" in status.get("lastState", {})
        if "waiting" not in status.get("state", {}):
            yield status["name"], False
        if has_terminated:
            yield status["name"], True


def _compute_unhealthy_rank(pod: Pod) -> tuple[bool, int]:
    statuses = _list_container_statuses(pod) if pod.get("status", {}).get("phase") != "Succeeded" else []
    return any(not status.get("ready") for status in statuses), sum(
        status.get("restartCount", 0) for status in statuses
    )


def _get_workload_name(pod: Pod) -> str:
    metadata = pod["metadata"]
    owner = next(iter(metadata.get("ownerReferences", [])), metadata)
    name: str = owner["name"]
    if owner.get("kind") == "Job":
        return re.sub(r"-\d{8,}$", "", name)
    labels = metadata.get("labels", {})
    template_hash = labels.get("pod-template-hash") or labels.get("rollouts-pod-template-hash")
    return name.removesuffix(f"-{template_hash}") if owner.get("kind") != "Node" else str(metadata["name"])
