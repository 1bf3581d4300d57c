"""Telemetry export from a one-process server, which must send nothing unless configured to."""

import re
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import grpc
import httpx2
import pytest
from opentelemetry.proto.collector.trace.v1 import trace_service_pb2 as otlp
from opentelemetry.proto.collector.trace.v1 import trace_service_pb2_grpc as otlp_grpc
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

from lab.deployment import TOKEN, create_api_client, create_ruleout_server, run_processes, upload_incident
from lab.programs import HOST, find_free_ports
from ruleout.rpc.investigations_pb2 import GetRequest, WatchRequest
from ruleout.rpc.investigations_pb2_grpc import InvestigationServiceStub
from ruleout.telemetry.export import select_trace_exporter
from ruleout.telemetry.trace_export import RedactingSpanExporter
from ruleout_cli.commands.investigate import DEMO_DIRECTORY


@contextmanager
def run_http_collector(port, requests):
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            assert self.path == "/v1/traces"
            requests.append(
                otlp.ExportTraceServiceRequest.FromString(self.rfile.read(int(self.headers["Content-Length"])))
            )
            self.send_response(200)
            self.end_headers()

    with ThreadingHTTPServer((HOST, port), Handler) as server:
        Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield
        server.shutdown()


@contextmanager
def run_grpc_collector(port, requests):
    class Collector(otlp_grpc.TraceServiceServicer):
        def Export(self, request, context):
            requests.append(request)
            return otlp.ExportTraceServiceResponse()

    server = grpc.server(ThreadPoolExecutor(1))
    otlp_grpc.add_TraceServiceServicer_to_server(Collector(), server)
    server.add_insecure_port(f"{HOST}:{port}")
    server.start()
    yield
    server.stop(0)


@pytest.mark.parametrize(("protocol", "collector"), [("", run_http_collector), ("grpc", run_grpc_collector)])
def test_server_serves_metrics_and_flushes_otlp_traces_on_exit(tmp_path, protocol, collector):
    (port, metrics_port, grpc_port), requests = find_free_ports(3), []
    variables = {
        "OTEL_EXPORTER_OTLP_ENDPOINT": f"http://{HOST}:{port}",
        "OTEL_EXPORTER_OTLP_PROTOCOL": protocol,
        "OTEL_BSP_SCHEDULE_DELAY": "3600000",
        "RULEOUT_TELEMETRY__METRICS_PORT": str(metrics_port),
        "RULEOUT_API__GRPC_PORT": str(grpc_port),
    }
    server = create_ruleout_server(tmp_path, "", variables)
    with collector(port, requests), run_processes(server), create_api_client(server) as api:
        investigation = upload_incident(api, DEMO_DIRECTORY)
        api.get(f"/v1/investigations/{investigation}/events").raise_for_status()
        api.get("/v1/investigations", params={"text": "a-private-search"})
        with grpc.insecure_channel(f"{HOST}:{grpc_port}") as channel:
            stub, metadata = InvestigationServiceStub(channel), [("authorization", f"Bearer {TOKEN}")]
            assert list(stub.Watch(WatchRequest(id=investigation), metadata=metadata))[-1].result.id == investigation
            with pytest.raises(grpc.RpcError, match="UNAUTHENTICATED"):
                stub.Get(GetRequest(id=investigation))
        api.get("/readyz").raise_for_status()
        metrics = httpx2.get(f"http://{HOST}:{metrics_port}/metrics", trust_env=False).text
        assert api.get("/metrics").status_code == 404
        server.child.terminate()
        assert server.child.wait(120) == 0
    spans = [
        span
        for batch in requests
        for resource in batch.resource_spans
        for scope in resource.scope_spans
        for span in scope.spans
    ]
    traces = {span.name: span.trace_id for span in spans}
    assert traces["POST /v1/uploads"] == traces["agents-network Observe"] == traces["orchestrator Scored"]
    assert "GET /v1/investigations" in traces and "GET /readyz" not in traces
    assert "/ruleout.v1.InvestigationService/Watch" in traces
    assert TOKEN not in str(requests)
    assert "a-private-search" not in str(requests)
    assert 'ruleout_investigations_total{outcome="cause"} 1.0' in metrics
    assert float(re.search(r'ruleout_storage_bytes\{kind="data"\} (.+)', metrics)[1]) > 0
    assert float(re.search(r"(?m)^ruleout_storage_daily_growth_bytes (.+)", metrics)[1]) > 0
    assert 'ruleout_backlog_messages{group="orchestrator"} 0.0' in metrics
    assert f"[{investigation}]: Concluded after" in server.log.read_text()


@pytest.mark.parametrize(
    ("variables", "expected_exporter"),
    [
        ({}, None),
        ({"OTEL_SERVICE_NAME": "mine"}, None),
        ({"OTEL_EXPORTER_OTLP_TRACES_ENDPOINT": "http://collector"}, "otlp"),
        ({"OTEL_EXPORTER_OTLP_ENDPOINT": "http://collector", "OTEL_TRACES_EXPORTER": "None"}, None),
        ({"OTEL_TRACES_EXPORTER": "zipkin"}, "zipkin"),
    ],
)
def test_trace_exporter_is_selected_by_environment_variables(variables, expected_exporter):
    assert select_trace_exporter(variables) == expected_exporter


def test_span_exporter_redacts_secret_in_error():
    collector, provider = InMemorySpanExporter(), TracerProvider()
    provider.add_span_processor(SimpleSpanProcessor(RedactingSpanExporter(collector)))
    with pytest.raises(ValueError), provider.get_tracer("test").start_as_current_span("work"):
        raise ValueError("cannot reach postgres://app:hunter2-hunter2@db/orders")
    (span,) = collector.get_finished_spans()
    assert "cannot reach" in span.status.description
    assert "hunter2" not in span.to_json()


def test_serve_reports_unknown_exporter_or_port_in_use(tmp_path):
    with socket.create_server((HOST, 0)) as listener:
        invalid_variables = {
            "OTEL_TRACES_EXPORTER": "jeager",
            "RULEOUT_TELEMETRY__METRICS_PORT": str(listener.getsockname()[1]),
        }
        for (name, value), expected_error in zip(
            invalid_variables.items(), ("there is no 'jeager'", "metrics_port"), strict=True
        ):
            server = create_ruleout_server(tmp_path, "", {name: value})
            process = subprocess.run(
                list(map(str, server.command)), env=server.environment, capture_output=True, text=True
            )
            assert (process.returncode, expected_error in process.stderr, "Traceback" in process.stderr) == (
                2,
                True,
                False,
            )
