import polars as pl
import pytest

from ruleout.model.alert import MAX_TEXT_LENGTH, Alert
from ruleout.redaction import truncation
from ruleout.redaction.truncation import MARGIN_LENGTH, redact_prefix, truncate_column, truncate_text

MAX_LENGTH = 300
SECRET_TEXTS = ["postgres://app:ZZZZ7ZZZZZZZ@db:5432", "AKIAZZZZZZZZZZZZZZZZ", "<password>ZZZZ7ZZZ</password>"]


@pytest.mark.parametrize("secret_text", SECRET_TEXTS)
@pytest.mark.parametrize("prefix", ["", f"password={'7' * (MARGIN_LENGTH + 100)} "], ids=["plain", "shrinking"])
def test_no_cut_position_exposes_part_of_secret(secret_text, prefix):
    texts = [
        prefix.ljust(cut_offset - overlap) + secret_text + " " * 3000
        for cut_offset in (MAX_LENGTH, MAX_LENGTH + MARGIN_LENGTH)
        for overlap in range(len(secret_text) + 2)
    ]
    truncated_texts = [truncate_text(text, MAX_LENGTH) for text in texts]
    assert truncate_column(pl.Series([*texts, None, "short"]), MAX_LENGTH).to_list() == [
        *truncated_texts,
        None,
        "short",
    ]
    for text in (*truncated_texts, *(redact_prefix(text, MAX_LENGTH) for text in texts)):
        assert "Z" not in text
        assert len(text) <= MAX_LENGTH


def test_truncated_text_does_not_end_inside_token():
    assert truncate_text("sent to sink k3yk3yk3yk3y and more", 20) == "sent to sink …"


def test_long_alert_description_is_cut_before_redaction(monkeypatch):
    """S36."""
    lengths, redact = [], truncation.redact
    monkeypatch.setattr(truncation, "redact", lambda text: lengths.append(len(text)) or redact(text))
    alert = Alert(identity="a", name="a", description="password=hunter2 " + "disk full " * 400_000)
    assert alert.description.startswith("password=[redacted] disk full")
    assert MAX_TEXT_LENGTH - 10 < len(alert.description) <= MAX_TEXT_LENGTH
    assert max(lengths) == MAX_TEXT_LENGTH + MARGIN_LENGTH
