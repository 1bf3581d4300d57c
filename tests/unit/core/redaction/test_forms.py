"""Test each line of `sensitive_forms.txt` and `look_alikes.txt` on both regex engines."""

import json
import re
from pathlib import Path

import polars as pl
import pytest

from ruleout.redaction import MASK, NumberedMasks, is_sensitive_field, redact, redact_secrets
from ruleout.redaction.columns import redact_column


def read_lines(file_name):
    lines = Path(__file__).with_name(file_name).read_text(encoding="utf-8").replace("¦", "").splitlines()
    return [line for line in lines if line and not line.startswith("# ")]


FORMS = read_lines("sensitive_forms.txt")
LOOK_ALIKES = read_lines("look_alikes.txt")


def remove_markers(form):
    return re.sub("[«»]", "", form)


def mask_marked_values(form):
    return re.sub("«.*?»", MASK, form)


@pytest.mark.parametrize("form", FORMS)
def test_only_marked_values_are_masked(form):
    text, expected = remove_markers(form), mask_marked_values(form)
    assert [redact(text), redact(expected)] == [expected, expected]
    assert redact_column(pl.Series([text, expected])).to_list() == [expected, expected]


@pytest.mark.parametrize("text", LOOK_ALIKES)
def test_look_alike_is_unchanged(text):
    assert redact(text) == text
    assert redact_column(pl.Series([text])).to_list() == [text]


def test_rows_of_one_column_do_not_affect_each_other():
    column = pl.Series([*map(remove_markers, FORMS), None, *LOOK_ALIKES])
    assert redact_column(column).to_list() == [*map(mask_marked_values, FORMS), None, *LOOK_ALIKES]


def test_numbered_masks_are_stable_when_redacted_again():
    for form in FORMS:
        numbered_text = redact(remove_markers(form), NumberedMasks().mask_value)
        assert redact(numbered_text) == numbered_text


def test_masked_json_number_becomes_string():
    text = json.dumps({"phone": 4155552671, "cvv": 123, "count": 4155552671})
    assert json.loads(redact(text)) == {"phone": MASK, "cvv": MASK, "count": 4155552671}


def test_literals_are_masked_on_every_line_of_statement():
    text = "SELECT id\nFROM users\nWHERE name = '{}'\n  AND city = '{}'\nstate='failed'"
    assert redact(text.format("Ann", "Oslo")) == text.format(MASK, MASK)


def test_redact_secrets_preserves_personal_data():
    assert redact_secrets("ann@example.com password=swordfish") == f"ann@example.com password={MASK}"


@pytest.mark.parametrize(
    ("name", "value", "expected"),
    [
        ("GITHUB_TOKEN_READONLY", "swordfish", True),
        ("customer_phone", "030 901820", True),
        ("session_id", "q8Zr2LmX0pT5vN7w", True),
        ("customer_phone", "unknown", False),
        ("token_validation", "failed", False),
        ("key", "node.kubernetes.io/not-ready", False),
        ("code", "503", False),
    ],
)
def test_is_sensitive_field_uses_name_and_value(name, value, expected):
    assert is_sensitive_field(name, value) is expected
