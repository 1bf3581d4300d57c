import json
import random
import uuid

import pytest

from ruleout_agents.features.logs.summaries import MAX_SUMMARY_LENGTH, summarize_record

ID = "3f2b8c1e-7a90-4d55-b6e2-0c9d1a4f8e37"


def build_irrelevant_fields(rng):
    fields = {f"{name}_id": str(uuid.UUID(int=rng.getrandbits(128))) for name in ("request", "tenant", "visit")}
    return fields | {"ts": "2026-03-02T10:00:00.123456789Z", "level": "debug", "bytes": rng.randrange(9999)}


def format_logfmt(fields):
    return " ".join(f"{key}={json.dumps(value)}" for key, value in fields.items())


@pytest.mark.parametrize(
    "serialize", [json.dumps, lambda fields: json.dumps(fields, separators=(",", ":")), format_logfmt]
)
@pytest.mark.parametrize("seed", range(10))
def test_summary_retains_message_status_and_peer_in_any_field_order(serialize, seed):
    rng = random.Random(seed)
    fields = [
        *build_irrelevant_fields(rng).items(),
        ("msg", "loan not renewed"),
        ("resp.status", 503),
        ("upstream", "fines:80"),
    ]
    rng.shuffle(fields)
    summary = summarize_record(serialize(dict(fields)))
    assert all(fragment in summary for fragment in ("loan not renewed", "resp.status=503", "fines:80"))
    assert len(summary) <= MAX_SUMMARY_LENGTH
    assert summary.endswith(" …")


def test_long_error_summary_retains_cause_and_drops_trailing_ids():
    error = "could not renew the loan: " + "calling the fines service: " * 5 + "connection refused"
    summary = summarize_record(f'request failed error="{error}" request="{ID}" visit="{ID}"')
    assert summary.startswith('request failed error="could not renew')
    assert summary.endswith('connection refused"')


@pytest.mark.parametrize(
    "line",
    [
        f'{{"request":"{ID}","visit":"{ID}","message":"shelf scanned","payload":"abc',
        '{"request":"<*>","took":<*>,"message":"shelf scanned"}',
    ],
    ids=["cut short", "a template"],
)
def test_summary_of_invalid_json_starts_with_message(line):
    assert summarize_record(line).startswith("shelf scanned")


@pytest.mark.parametrize(
    ("record", "expected"),
    [
        ("2026-03-02 10:00:00 ERROR renewal failed for loan=7 after=2s", "renewal failed for loan=7 after=2s"),
        ('Traceback (most recent call last):\n  File "a.py", line 1\nKeyError: 7', "KeyError: 7"),
        ("renewal failed at=10:00:00 error=overdrawn", "renewal failed at=10:00:00 error=overdrawn"),
        (
            'renewal failed error="ERROR 1205: lock wait timeout"',
            'renewal failed error="ERROR 1205: lock wait timeout"',
        ),
        ("10:00:00 WARN trace=0123456789abcdef renewal failed again", "renewal failed again"),
        ("10:00:00.1234|ERROR|Loans.Renewer|Renewal failed again", "Renewal failed again"),
        ("ERROR:loans:Renewal failed again", "Renewal failed again"),
        ("fail: Loans.Renewer[7]\n      Renewal failed\n      System.Exception: no", "Renewal failed"),
        ("fail: Loans.Renewer[7]\n      => SpanId:ab => ConnectionId:0H\n      Renewal failed", "Renewal failed"),
        ("a.Loans renew\nSEVERE: Renewal failed\njava.lang.Error: no", "SEVERE: Renewal failed"),
        ('{"', '{"'),
    ],
)
def test_short_record_summary_removes_only_header(record, expected):
    assert summarize_record(record) == expected


def test_summary_retains_fields_of_printed_object():
    line = f"could not save Loan(id={ID}, member={ID}, copies=2, shelf=north)"
    assert summarize_record(line).startswith(f"could not save Loan(id={ID[:20]}")
    assert summarize_record(line).endswith("copies=2, shelf=north)")


@pytest.mark.parametrize("indent", ["", "  "])
@pytest.mark.parametrize(
    ("last_line", "expected"),
    [
        ("socket.timeout: timed out", "socket.timeout: timed out"),
        ("KeyboardInterrupt", "KeyboardInterrupt"),
        ("db.errors.Duplicate: key exists\nDETAIL: Key (id)=(7)", "db.errors.Duplicate: key exists"),
        ("rpc._Inactive: <call ended with:\n\tstatus = 14\n>", "rpc._Inactive: <call ended with:"),
        ("", "renewal failed"),
    ],
)
def test_traceback_summary_is_last_exception(indent, last_line, expected):
    frame = f'Traceback (most recent call last):\n{indent}File "a.py", line 1\n{indent}renew()\n{indent}^^^^^^^\n'
    assert summarize_record(f"renewal failed\n{frame}KeyError: 7\n{frame}{last_line}") == expected
