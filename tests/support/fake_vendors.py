"""Fake vendor APIs that filter, truncate, paginate and fail as documented. Times are seconds since the epoch."""

import json
import re
from base64 import b64encode
from datetime import UTC, datetime
from itertools import groupby

from aiohttp import web

_MATCHER_PATTERN = re.compile(r'(\w+)=~("(?:[^"\\]|\\.)*")')


def format_iso_time(seconds):
    return datetime.fromtimestamp(seconds, UTC).isoformat().replace("+00:00", "Z")


def build_loki_routes(entries, max_range_seconds=721 * 3600):
    """Return the routes of a fake Loki that serves `entries`, each a (time, labels, line) tuple."""

    def query_range(request):
        start, end, limit = (int(request.query[key]) for key in ("start", "end", "limit"))
        if limit > 5000:
            return web.Response(status=400, text="max entries limit per query exceeded")
        if end - start > max_range_seconds * 1e9:
            return web.Response(
                status=400, text=f"the query time range exceeds the limit (limit: {max_range_seconds}s)"
            )
        selector, _, pattern = request.query["query"].partition("} |~ ")
        matchers = {name: json.loads(value) for name, value in _MATCHER_PATTERN.findall(selector)}
        line_filter = re.compile(json.loads(pattern or '""'))
        streams = {id(labels): labels for _, labels, _ in entries}
        stream_ids = {
            key
            for key, labels in streams.items()
            if all(re.fullmatch(regex, labels.get(name, "")) for name, regex in matchers.items())
        }
        matches = [
            entry
            for entry in entries
            if start <= entry[0] * 1e9 < end and id(entry[1]) in stream_ids and line_filter.search(entry[2])
        ]
        returned_entries = sorted(sorted(matches, key=lambda entry: -entry[0])[:limit], key=lambda entry: id(entry[1]))
        result = [
            {"stream": streams[key], "values": [[f"{round(time * 1e6)}000", line] for time, _, line in group]}
            for key, group in groupby(returned_entries, lambda entry: id(entry[1]))
        ]
        return {"status": "success", "data": {"resultType": "streams", "result": result}}

    names = sorted({name for _, labels, _ in entries for name in labels})
    return {"/loki/api/v1/labels": {"status": "success", "data": names}, "/loki/api/v1/query_range": query_range}


def build_incident_loki_routes(builder):
    streams = {name: {"service_name": name} for name in builder.components}
    return build_loki_routes(
        [(time.timestamp(), streams[name], f"{level.upper()} {text}") for time, name, text, level, _ in builder.logs]
    )


def build_datadog_routes(samples=(), logs=(), page_size=1000):
    """Return the routes of a fake Datadog.

    `samples` are (time, service, metric, value) tuples, and `logs` are (time, service, status, message) tuples.
    """

    def query_metrics(request):
        metric, scope = re.search(r":([\w.]+)\{(.*?)\}", request.query["query"]).groups()
        service_filter = re.search(r"IN \((.*)\)", scope)
        start, end = int(request.query["from"]), int(request.query["to"])
        points = {}
        for time, service, name, value in samples:
            if (
                name == metric
                and start <= time <= end
                and (not service_filter or service in service_filter[1].split(","))
            ):
                points.setdefault(service, []).append([time * 1000, value])
        series = [{"tag_set": [f"service:{service}"], "pointlist": values} for service, values in points.items()]
        return {"status": "ok", "series": series}

    def search_logs(request):
        log_filter, page = request.body["filter"], request.body["page"]
        if page["limit"] > 1000:
            return web.json_response({"errors": ["limit is over 1000"]}, status=400)
        start, end = (datetime.fromisoformat(log_filter[key]).timestamp() for key in ("from", "to"))
        matches = [
            {
                "attributes": {
                    "timestamp": format_iso_time(time),
                    "service": service,
                    "status": status,
                    "message": message,
                }
            }
            for time, service, status, message in sorted(logs, reverse=True)
            if start <= time < end and f"service:{service}" in log_filter["query"].split()
            if status != "info" or "-status:" not in log_filter["query"]
        ]
        start_index = int(page.get("cursor", 0))
        end_index = start_index + min(page["limit"], page_size)
        meta = {"page": {"after": str(end_index)}} if matches[end_index:] else {}
        return {"data": matches[start_index:end_index], "meta": meta}

    active_metrics = {"metrics": sorted({name for _, _, name, _ in samples})}
    return {
        "/api/v1/metrics": active_metrics,
        "/api/v1/query": query_metrics,
        "/api/v2/logs/events/search": search_logs,
    }


def build_otlp_spans(spans, encode_id=str):
    """Convert `spans`, which are `IncidentBuilder` rows whose ids end in a number, to OTLP resource spans."""

    def format_id(name, digits):
        return encode_id(f"{int(name[1:]) + 1000:0{digits}x}") if name else ""

    return [
        {
            "resource": {"attributes": [{"key": "service.name", "value": {"stringValue": component}}]},
            "scopeSpans": [
                {
                    "spans": [
                        {
                            "traceId": format_id(trace, 32),
                            "spanId": format_id(span, 16),
                            "parentSpanId": format_id(parent, 16),
                            "name": operation,
                            "startTimeUnixNano": str(round(time.timestamp() * 1e9)),
                            "endTimeUnixNano": str(round(time.timestamp() * 1e9 + duration_ms * 1e6)),
                            "status": {"code": "STATUS_CODE_ERROR"} if failed else {},
                        }
                    ]
                }
            ],
        }
        for time, component, operation, trace, span, parent, duration_ms, failed in spans
    ]


def build_tempo_routes(spans):
    traces = {f"{int(name[1:]) + 1000:x}": list(rows) for name, rows in groupby(spans, lambda span: span[3])}

    def search_traces(request):
        start, end, limit = (int(request.query[key]) for key in ("start", "end", "limit"))
        names = set(map(json.loads, re.findall(r'"(?:[^"\\]|\\.)*"', request.query["q"])))
        trace_ids = (
            key
            for key, rows in traces.items()
            if start <= rows[0][0].timestamp() < end and names & {span[1] for span in rows}
        )
        matches = [{"traceID": key} for key in trace_ids][:limit]
        return {"traces": matches} if matches else {"metrics": {}}

    def get_trace(request):
        trace_spans = traces[request.path.rpartition("/")[2]]
        return {"batches": build_otlp_spans(trace_spans, lambda digits: b64encode(bytes.fromhex(digits)).decode())}

    return {"/api/search": search_traces, "/api/traces/*": get_trace}


def make_paginated_route(items):
    """Return a route that paginates `items` as GitHub and GitLab do."""

    def get_page(request):
        size, number = min(100, int(request.query.get("per_page", 30))), int(request.query.get("page", 1))
        return items[(number - 1) * size : number * size]

    return get_page


def make_kube_list_route(kind, items, version="v1", page_size=500):
    def get_page(request):
        start_index = int(request.query.get("continue", 0))
        metadata = {"continue": str(start_index + page_size)} if items[start_index + page_size :] else {}
        page_items = items[start_index : start_index + page_size]
        return {"kind": f"{kind}List", "apiVersion": version, "metadata": metadata, "items": page_items}

    return get_page


def build_pod(name, namespace="shop", crashing=False):
    labels = {"app": name, "pod-template-hash": "5d8f7c6b9"}
    owner = {"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": f"{name}-5d8f7c6b9", "uid": "1"}
    status = {"name": name, "image": name, "imageID": "", "ready": not crashing, "restartCount": 7 * crashing}
    status["state"] = {"waiting": {"reason": "CrashLoopBackOff"}} if crashing else {"running": {}}
    status["lastState"] = {"terminated": {"reason": "OOMKilled", "exitCode": 137}} if crashing else {}
    return {
        "metadata": {"name": f"{name}-5d8f7c6b9-x2v4k", "namespace": namespace, "labels": labels}
        | {"ownerReferences": [owner]},
        "spec": {"containers": [{"name": name, "image": name, "resources": {"limits": {"memory": "64Mi"}}}]},
        "status": {"phase": "Running", "containerStatuses": [status]},
    }


def write_kubeconfig(path, url, token="reader-token", ca=None):
    cluster = {"server": url, **({"certificate-authority": str(ca)} if ca else {})}
    config = {
        "apiVersion": "v1",
        "kind": "Config",
        "current-context": "test",
        "clusters": [{"name": "test", "cluster": cluster}],
        "users": [{"name": "test", "user": {"token": token}}],
        "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test", "namespace": "shop"}}],
    }
    path.write_text(json.dumps(config))
    return {"type": "kubernetes", "kubeconfig": str(path), "timeout": 120}
