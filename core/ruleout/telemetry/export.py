"""Enables the telemetry exporters that the settings request. The SDK is imported only then."""

import os
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager

from ruleout.config.settings import Settings
from ruleout.errors import InputError


@contextmanager
def export_telemetry(settings: Settings, service: str) -> Iterator[None]:
    """Export traces and metrics for `service` within the context, and flush the remaining spans on exit."""
    with ExitStack() as stack:
        if exporter := select_trace_exporter(os.environ):
            from ruleout.telemetry.trace_export import export_traces  # noqa: PLC0415

            stack.callback(export_traces(exporter, service).shutdown)
        if port := settings.telemetry.metrics_port:
            _serve_metrics(settings.api.host, port)
        yield


def select_trace_exporter(environment: Mapping[str, str]) -> str | None:
    """Return the exporter name that `environment` requests, or None. The SDK would default to a localhost collector."""
    endpoint = environment.get("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT") or environment.get("OTEL_EXPORTER_OTLP_ENDPOINT")
    name = environment.get("OTEL_TRACES_EXPORTER", "").strip().lower() or ("otlp" if endpoint else "none")
    return None if name == "none" else name


def _serve_metrics(host: str, port: int) -> None:
    from opentelemetry.exporter.prometheus import PrometheusMetricReader  # noqa: PLC0415
    from opentelemetry.metrics import set_meter_provider  # noqa: PLC0415
    from opentelemetry.sdk.metrics import AlwaysOffExemplarFilter, MeterProvider  # noqa: PLC0415
    from prometheus_client import start_http_server  # noqa: PLC0415

    reader = PrometheusMetricReader(disable_target_info=True, scope_info_enabled=False)
    set_meter_provider(MeterProvider([reader], exemplar_filter=AlwaysOffExemplarFilter(), shutdown_on_exit=False))
    try:
        start_http_server(port, host)
    except OSError as error:
        raise InputError(f"telemetry.metrics_port: cannot listen on {host} port {port}: {error.strerror}") from error
