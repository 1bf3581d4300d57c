"""S36: a very long line takes bounded memory, and the lines around it are kept."""

import csv
import io
import json
import tracemalloc
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ruleout.errors import InputError
from ruleout.model.incident import DataKind
from ruleout_gateway.formats import file_io, limits
from ruleout_gateway.formats.incident_reader import read_incident
from ruleout_gateway.formats.input_file import InputFile
from ruleout_gateway.formats.truncation import truncate_csv_cells, truncate_json_strings, truncate_long_lines

TIME = "2026-03-02T10:00:00Z"
LINE_LENGTH = 2**16
SMALL_LIMIT = 16


def format_log(messages):
    return "".join(f"{TIME} {message}\n" for message in messages)


def format_json_lines(messages):
    return "".join(json.dumps({"time": TIME, "component": "cart", "message": message}) + "\n" for message in messages)


def format_rows(rows):
    output = io.StringIO()
    csv.writer(output).writerows(rows)
    return output.getvalue()


def format_csv(messages):
    return format_rows([("time", "component", "message"), *((TIME, "cart", message) for message in messages)])


@pytest.fixture
def small_limits(monkeypatch):
    monkeypatch.setattr(limits, "MAX_LINE_LENGTH", LINE_LENGTH)
    monkeypatch.setattr(file_io, "BLOCK_BYTES", 2 * LINE_LENGTH)


@pytest.mark.parametrize("unit", ["word ", 'a, "b" \\ é😀 '])
@pytest.mark.parametrize(
    ("name", "format_text"),
    [
        ("cart.log", format_log),
        ("cart.log.gz", format_log),
        ("cart.jsonl", format_json_lines),
        ("logs.jsonl", format_json_lines),
        ("logs.csv", format_csv),
        ("logs.csv.gz", format_csv),
    ],
)
def test_long_line_is_truncated_while_reading(save_files, small_limits, name, format_text, unit):
    long_message = "huge " + unit * (6_000_000 // len(unit))
    directory = save_files({name: format_text(["first", long_message, "last"])})
    read_incident(save_files({name: format_text(["import the parsers", "x" * 20_000])}))
    tracemalloc.start()
    incident_data = read_incident(directory)
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    first, truncated, last = incident_data.tables[DataKind.LOGS]["message"]
    assert first.startswith("first") and last.startswith("last")
    assert "huge" in truncated and truncated.endswith("…") and len(truncated) <= limits.MAX_MESSAGE_LENGTH
    [problem] = incident_data.problems
    assert problem.text.endswith("longer than the limit of 65,536 characters truncated to 16,000")
    assert peak_bytes < len(long_message) / 2


@pytest.mark.parametrize(("name", "format_text"), [("cart.log", format_log), ("logs.csv", format_csv)])
def test_message_limit_exposes_no_part_of_secret(read_files, name, format_text):
    offsets = range(limits.MAX_MESSAGE_LENGTH - 40, limits.MAX_MESSAGE_LENGTH)
    messages = ["w" * offset + " postgres://app:ZZZ!ZZZ!ZZZ@db:5432 " + "w" * 100 for offset in offsets]
    table = read_files({name: format_text(messages)}).tables[DataKind.LOGS]
    assert table.height == len(messages)
    assert not table["message"].str.contains("Z").any()


@pytest.mark.parametrize(("name", "format_text"), [("cart.log", format_log), ("logs.csv", format_csv)])
def test_carriage_returns_end_lines_in_large_file(read_files, small_limits, monkeypatch, name, format_text):
    monkeypatch.setattr(limits, "MAX_CSV_ROW_LENGTH", 8 * LINE_LENGTH)
    messages = [f"request {index}" for index in range(20_000)]
    incident_data = read_files({name: format_text(messages).replace("\r\n", "\n").replace("\n", "\r")})
    assert (incident_data.tables[DataKind.LOGS]["message"].to_list(), incident_data.problems) == (messages, ())


def test_csv_row_with_endless_cells_is_refused(read_files, small_limits, monkeypatch):
    monkeypatch.setattr(limits, "MAX_CSV_ROW_LENGTH", 8 * LINE_LENGTH)
    with pytest.raises(InputError, match="524,288 characters in one row"):
        read_files({"logs.csv": format_csv(["first"]) + "a," * 500_000})


def split_blocks(text, block_length):
    return [text[offset : offset + block_length] for offset in range(0, len(text), block_length)]


def assert_only_long_values_are_cut(values, expected_values, min_cut_length):
    assert len(values) == len(expected_values)
    for value, expected in zip(values, expected_values, strict=True):
        assert value == expected or (expected.startswith(value) and len(expected) >= min_cut_length)


VALUES = st.lists(st.text('ab,"\\\n\r é😀', max_size=80), min_size=1, max_size=6)


@settings(derandomize=True, deadline=None, max_examples=300)
@given(VALUES, st.integers(1, 40))
def test_truncation_preserves_structure_for_any_block_length(values, block_length):
    file = InputFile(Path("a"), "a")
    with pytest.MonkeyPatch.context() as monkeypatch:
        monkeypatch.setattr(limits, "MAX_LINE_LENGTH", SMALL_LIMIT)
        monkeypatch.setattr(limits, "MAX_MESSAGE_LENGTH", 1)
        json_text = "".join(truncate_json_strings(split_blocks(json.dumps(values), block_length), file))
        assert_only_long_values_are_cut(json.loads(json_text), values, 2)
        json.dumps(json.loads(json_text), ensure_ascii=False).encode()  # Raises if a surrogate pair was split.

        csv_blocks = split_blocks(format_rows([values, values]), block_length)
        first_row, second_row = csv.reader(io.StringIO("".join(truncate_csv_cells(csv_blocks, ",", file)), newline=""))
        assert_only_long_values_are_cut(first_row + second_row, values * 2, SMALL_LIMIT // 2 - 1)

        text = "\n".join(values).replace("\r", "")
        expected_lines = [line if len(line) <= SMALL_LIMIT else "…" for line in text.split("\n")]
        assert "".join(truncate_long_lines(split_blocks(text, block_length))).split("\n") == expected_lines
