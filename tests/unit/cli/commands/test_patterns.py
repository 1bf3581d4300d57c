import gzip
import json

import pytest

from ruleout.errors import InputError
from ruleout_cli.commands.patterns import PatternFormat, show_log_patterns
from ruleout_gateway.formats import limits


@pytest.fixture
def run_patterns(tmp_path, capsys):
    def run_patterns(content, output_format=PatternFormat.JSON):
        (tmp_path / "app.log").write_bytes(content)
        show_log_patterns(tmp_path / "app.log", output_format)
        stdout = capsys.readouterr().out
        return json.loads(stdout) if output_format is PatternFormat.JSON else stdout

    return run_patterns


@pytest.mark.parametrize("line_break", [b"\n", b"\r\n", b"\r"])
@pytest.mark.parametrize("compress", [bytes, gzip.compress])
def test_every_physical_line_belongs_to_one_pattern(run_patterns, line_break, compress):
    assert run_patterns(compress(line_break.join([b"up\x0cnow", b"paid 1", b"", b"paid 22", b""]))) == [
        {"template": "paid <*>", "count": 2, "lines": [2, 4]},
        {"template": "up\x0cnow", "count": 1, "lines": [1]},
        {"template": "", "count": 1, "lines": [3]},
    ]


def test_empty_file_has_no_pattern(run_patterns):
    assert run_patterns(b"") == []


def test_terminal_control_sequences_are_removed_from_output(run_patterns):
    stdout = run_patterns("\x1b[31m[bold]red\x1b[0m \x1b]x;title\x07 \u202eab\x9bc".encode(), PatternFormat.TEXT)
    assert "[bold]red" in stdout
    assert stdout.replace("\n", "").isprintable()


def test_secret_is_not_printed(run_patterns):
    assert "swordfish" not in str(run_patterns(b"login with password=swordfish"))


def test_file_over_line_limit_is_rejected(run_patterns, monkeypatch):
    monkeypatch.setattr(limits, "MAX_LINE_COUNT", 3)
    assert run_patterns(b"\n" * 3) == [{"template": "", "count": 3, "lines": [1, 2, 3]}]
    with pytest.raises(InputError, match=r"app\.log: has more than the limit of 3 lines"):
        run_patterns(b"\n" * 3 + b"x")


def test_missing_file_is_named_in_error(tmp_path):
    with pytest.raises(InputError, match=r"gone\.log"):
        show_log_patterns(tmp_path / "gone.log")
