from datetime import UTC, datetime, timedelta, timezone

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ruleout_gateway.transports.slack.question_parser import parse_question

NOW = datetime(2026, 3, 12, 10, 30, tzinfo=UTC)
UTC_PLUS_ONE = timezone(timedelta(hours=1))


def parse_text(text):
    return parse_question(text, NOW, UTC_PLUS_ONE, known_services={"Ledger", "api"})


@pytest.mark.parametrize(
    ("text", "service", "namespace"),
    [
        ("why is checkout slow?", "checkout", None),
        ("Why is checkout-v2 slow in prod?", "checkout-v2", "prod"),
        ("cart is throwing 500s in the shop namespace", "cart", "shop"),
        ("what's wrong with `mail.sender` ns=ops", "mail.sender", "ops"),
        ("the payments service seems off, namespace money", "payments", "money"),
        ("investigate search -n shop", "search", "shop"),
        ("customers say that ledger loses entries", "Ledger", None),
        ("why is checkout failing on api calls in the last hour", "checkout", None),
        ("why is latency so high on cart?", "cart", None),
        ("why are we seeing errors from rates", "rates", None),
        ("why is it so slow? service=web", "web", None),
        ("cart", "cart", None),
    ],
)
def test_parser_extracts_service_and_namespace(text, service, namespace):
    assert (parse_text(text).service, parse_text(text).namespace) == (service, namespace)


@pytest.mark.parametrize("text", ["", "help", "why is everything slow?", "what is going on?", "is it down"])
def test_parser_returns_none_without_service(text):
    assert parse_text(text) is None


@pytest.mark.parametrize(
    ("time_phrase", "minutes_ago"),
    [
        ("since 11:05", 25),
        ("since 10:05 UTC", 25),
        ("at 9am", 150),
        ("at 11:45", 24 * 60 - 15),
        ("20 minutes ago", 20),
        ("half an hour ago", 30),
        ("for the last 2h", 120),
        ("in the past hour", 60),
        ("at 2026-03-12T10:00:00Z", 30),
        ("at 25:99", None),
        ("at 500 requests", None),
        ("for days", None),
    ],
)
def test_time_is_parsed_in_user_time_zone_and_never_in_future(time_phrase, minutes_ago):
    time = parse_text(f"why is cart slow {time_phrase}?").started_at
    assert time == (minutes_ago and NOW - timedelta(minutes=minutes_ago))


@settings(derandomize=True, deadline=None, database=None, max_examples=150)
@given(
    st.lists(
        st.sampled_from(
            ["why is", "cart", "in", "since", "99:99", "9999d", "ago", "at", "12pm", "0001-01-01T00:00+05:00", "`", "é"]
        )
    )
)
def test_any_text_yields_request_or_none(tokens):
    request = parse_text(" ".join(tokens))
    assert request is None or request.service in " ".join(tokens)
