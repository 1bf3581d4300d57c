import base64
import json
from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ruleout.errors import InputError

T0 = datetime(2025, 3, 14, 10, tzinfo=UTC)
START_US = 1741946400 * 10**6


def build_otlp_resources(spans, encode_id=bytes.hex, error_code=2):
    return [
        {
            "resource": {"attributes": [{"key": "service.name", "value": {"stringValue": service}}]},
            "scopeSpans": [
                {
                    "spans": [
                        {
                            "traceId": encode_id(trace.to_bytes(16)),
                            "spanId": encode_id(number.to_bytes(8)),
                            "parentSpanId": encode_id(parent.to_bytes(8)) if parent else "",
                            "name": "work",
                            "startTimeUnixNano": str((START_US + number) * 1000),
                            "endTimeUnixNano": str((START_US + number + duration_us) * 1000),
                            "status": {"code": error_code} if failed else {},
                        }
                    ]
                }
            ],
        }
        for number, (service, trace, parent, duration_us, failed) in spans
    ]


def build_tempo_resources(spans):
    return build_otlp_resources(spans, lambda raw: base64.b64encode(raw).decode(), "STATUS_CODE_ERROR")


def build_jaeger_traces(spans):
    return [
        {
            "traceID": f"{trace:x}",
            "spans": [
                {
                    "traceID": f"{trace:x}",
                    "spanID": f"{number:x}",
                    "operationName": "work",
                    "references": [{"refType": "CHILD_OF", "traceID": f"{trace:x}", "spanID": f"{parent:x}"}]
                    * bool(parent),
                    "startTime": START_US + number,
                    "duration": duration_us,
                    "tags": [{"key": "error", "type": "bool", "value": True}] * failed,
                    "processID": "p1",
                }
            ],
            "processes": {"p1": {"serviceName": service}},
        }
        for number, (service, trace, parent, duration_us, failed) in spans
    ]


EXPORTS = {
    "otlp": lambda spans: {"resourceSpans": build_otlp_resources(spans)},
    "collector lines": lambda spans: "\n".join(
        json.dumps({"resourceSpans": [resource]}) for resource in build_otlp_resources(spans)
    ),
    "tempo v1": lambda spans: {"batches": build_tempo_resources(spans)},
    "tempo v2": lambda spans: {"trace": {"resourceSpans": build_tempo_resources(spans)}},
    "jaeger": lambda spans: {"data": build_jaeger_traces(spans), "total": 0, "errors": None},
    "jaeger traces": build_jaeger_traces,
}
SPAN = st.tuples(
    st.sampled_from(["web", "db"]), st.integers(1, 2**128 - 1), st.integers(0, 20), st.integers(0, 10**8), st.booleans()
)


@pytest.mark.parametrize("export_format", EXPORTS)
@settings(derandomize=True, max_examples=10, deadline=None)
@given(st.lists(SPAN, min_size=1, max_size=5))
def test_all_trace_export_formats_yield_same_table(read_files, export_format, span_fields):
    spans = list(enumerate(span_fields, 1))
    has_status = any(span[-1] for span in span_fields)
    assert read_files({"download": EXPORTS[export_format](spans)}).tables["spans"].rows() == [
        (
            T0 + timedelta(microseconds=number),
            service,
            "work",
            f"{trace:032x}",
            f"{number:016x}",
            f"{parent:016x}" if parent else None,
            pytest.approx(duration_us / 1000),
            failed if has_status else None,
        )
        for number, (service, trace, parent, duration_us, failed) in spans
    ]


def test_span_without_end_time_is_skipped_and_reported(read_files):
    resources = build_otlp_resources([(1, ("web", 1, 0, 5, False)), (2, ("db", 1, 1, 5, False))])
    del resources[1]["scopeSpans"][0]["spans"][0]["endTimeUnixNano"]
    incident_data = read_files({"t.json": {"resourceSpans": resources}})
    assert incident_data.tables["spans"]["component"].to_list() == ["web"]
    assert [problem.text for problem in incident_data.problems] == [
        "t.json: 1 span left out for having no id, start or end"
    ]


def test_empty_jaeger_response_is_valid_but_error_response_raises(read_files):
    assert read_files({"t.json": {"data": [], "total": 0, "errors": None}}).tables["spans"].is_empty()
    with pytest.raises(InputError, match="holds the error 'trace not found'"):
        read_files({"t.json": {"data": None, "total": 0, "errors": [{"code": 404, "msg": "trace not found"}]}})
