"""Exports spans as the standard `OTEL_*` variables specify. Without them, nothing is exported."""

import os
from collections.abc import Sequence
from importlib.metadata import entry_points, version

from opentelemetry.context import Context
from opentelemetry.instrumentation.grpc import GrpcAioInstrumentorClient, GrpcAioInstrumentorServer, filters
from opentelemetry.instrumentation.pymongo import PymongoInstrumentor
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import Event, ReadableSpan, TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor, SpanExporter, SpanExportResult
from opentelemetry.sdk.trace.sampling import ALWAYS_OFF, Sampler, SamplingResult
from opentelemetry.trace import Link, SpanKind, Status, TraceState, get_current_span, set_tracer_provider
from opentelemetry.util.types import Attributes

from ruleout.errors import InputError
from ruleout.redaction import redact

OTLP_EXPORTERS = {"http/protobuf": "otlp_proto_http", "grpc": "otlp_proto_grpc"}
EXCLUDED_ATTRIBUTES = ("url.query",)
"""The query string contains search terms and the ticket of a sign-in link."""


def export_traces(exporter: str, service: str) -> TracerProvider:
    service_attributes = {"service.name": service, "service.version": version("ruleout")}
    detected_resource = Resource.create()
    if not str(detected_resource.attributes["service.name"]).startswith("unknown_service"):
        del service_attributes["service.name"]
    provider = TracerProvider(resource=detected_resource.merge(Resource(service_attributes)))
    provider.sampler = _PollingFilterSampler(provider.sampler)
    provider.add_span_processor(BatchSpanProcessor(RedactingSpanExporter(_load_exporter(exporter))))
    set_tracer_provider(provider)
    PymongoInstrumentor().instrument()
    GrpcAioInstrumentorClient().instrument()  # type: ignore[no-untyped-call]
    GrpcAioInstrumentorServer(filters.negate(filters.health_check())).instrument()  # type: ignore[no-untyped-call]
    return provider


def _load_exporter(name: str) -> SpanExporter:
    if name == "otlp":
        protocol = os.getenv("OTEL_EXPORTER_OTLP_TRACES_PROTOCOL") or os.getenv("OTEL_EXPORTER_OTLP_PROTOCOL")
        if (protocol := protocol or "http/protobuf") not in OTLP_EXPORTERS:
            raise InputError(f"OTEL_EXPORTER_OTLP_PROTOCOL: choose from {', '.join(OTLP_EXPORTERS)}")
        name = OTLP_EXPORTERS[protocol]
    exporter_entry_points = entry_points(group="opentelemetry_traces_exporter")
    name = "zipkin_json" if name == "zipkin" else name
    if name not in exporter_entry_points.names:
        raise InputError(f"OTEL_TRACES_EXPORTER: there is no {name!r}; choose from otlp, zipkin, console, none")
    exporter: SpanExporter = exporter_entry_points[name].load()()
    return exporter


class _PollingFilterSampler(Sampler):
    """Drops client spans without a parent. Otherwise every health probe and outbox poll would start a trace."""

    def __init__(self, delegate: Sampler) -> None:
        self._delegate = delegate

    def should_sample(
        self,
        parent_context: Context | None,
        trace_id: int,
        name: str,
        kind: SpanKind | None = None,
        attributes: Attributes = None,
        links: Sequence[Link] | None = None,
        trace_state: TraceState | None = None,
    ) -> SamplingResult:
        is_polling = kind is SpanKind.CLIENT and not get_current_span(parent_context).get_span_context().is_valid
        sampler = ALWAYS_OFF if is_polling else self._delegate
        return sampler.should_sample(parent_context, trace_id, name, kind, attributes, links, trace_state)

    def get_description(self) -> str:
        return f"WithoutPolling{{{self._delegate.get_description()}}}"


class RedactingSpanExporter(SpanExporter):
    """Redacts spans before export, because libraries attach error messages that may contain secrets."""

    def __init__(self, exporter: SpanExporter) -> None:
        self._exporter = exporter

    def export(self, spans: Sequence[ReadableSpan]) -> SpanExportResult:
        return self._exporter.export([_redact_span(span) for span in spans])

    def shutdown(self) -> None:
        self._exporter.shutdown()


def _redact_span(span: ReadableSpan) -> ReadableSpan:
    description = span.status.description
    return ReadableSpan(
        name=span.name,
        context=span.context,
        parent=span.parent,
        resource=span.resource,
        attributes={name: value for name, value in (span.attributes or {}).items() if name not in EXCLUDED_ATTRIBUTES},
        events=[
            Event(
                event.name,
                {name: redact(str(text)) for name, text in (event.attributes or {}).items()},
                event.timestamp,
            )
            for event in span.events
        ],
        links=span.links,
        kind=span.kind,
        status=Status(span.status.status_code, description and redact(description)),
        start_time=span.start_time,
        end_time=span.end_time,
        instrumentation_scope=span.instrumentation_scope,
    )
