import json

import pytest

from tests.integration.test_command import ruleout  # noqa: F401  (a fixture)
from tests.support.feedback_driver import build_ambiguous_incident, build_cpu_incident


@pytest.fixture
def run(ruleout, monkeypatch):  # noqa: F811
    monkeypatch.setenv("RULEOUT_LEARNING__PATIENCE", "600")
    return ruleout


def investigate_incident(run, path):
    return json.loads(run("investigate", path, "--format", "json")[1])


def test_feedback_command_creates_lesson_used_by_later_commands(run, tmp_path):
    path = build_cpu_incident("index").write(tmp_path / "incident")
    first = investigate_incident(run, path)["id"]

    code, out, _ = run("feedback", first[:6], "--component", "index", "--mechanism", "cpu_saturation")
    run(
        "feedback", first, "--fix", "[bold]Scale\x1b[2J up", "--worked", "--rating", "speed=5", "--missed", "throttling"
    )

    assert (code, out) == (0, "Recorded. Learned: index, cpu_saturation.\n")
    assert investigate_incident(run, path)["similar"][0]["id"] == first
    for command in (["lessons"], ["lessons", "patterns"], ["investigate", path]):
        assert "[bold]Scale [2J up" in run(*command)[1]
    assert "Right in 1 of 1" in run("stats")[1]
    assert json.loads(run("stats", "--json")[1])["missed_clues"] == [{"text": "throttling", "count": 1}]

    run("lessons", "correct", first, "--component", "search", "--mechanism", "slow-code")
    assert json.loads(run("lessons", "list", "--json")[1])["mechanism"] == "slow_code"
    assert run("lessons", "reindex")[1] == "Vectors in the index: 1\n"
    run("lessons", "delete", first)
    assert investigate_incident(run, path)["similar"] == []


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["feedback", "abc", "--right"], "no investigation"),
        (["feedback", "abc", "--component", "x", "--mechanism", "cpu_saturaton"], "try cpu_saturation"),
        (["feedback", "abc", "--right", "--wrong"], "only one"),
        (["feedback", "abc", "--rating", "9"], "ratings: overall"),
        (["lessons", "delete", "abc"], "no such lesson"),
        (["calibrate"], "there are 0"),
        (["calibrate", "--restore", "3"], "no version 3"),
        (["knowledge", "add", "nowhere"], "no such file"),
    ],
)
def test_learning_commands_print_one_line_error_for_invalid_input(run, arguments, cause):
    code, _, error = run(*arguments)
    assert (code, error.count("\n")) == (2, 1)
    assert cause in error


def test_knowledge_add_synchronizes_with_directory(run, tmp_path):
    directory = tmp_path / "runbooks"
    directory.mkdir()
    (directory / "disk.md").write_text("# Disk full\r\nDelete the café's old segments.\r\n", "utf-16")
    (directory / "old.md").write_text("# Queue backlog\nAdd consumers.\n")
    (tmp_path / "private.md").write_text("# Salaries\nAll of them.\n")
    (directory / "link.md").symlink_to(tmp_path / "private.md")
    assert run("knowledge", "add", directory)[1] == "Files: 2 indexed\n"

    (directory / "old.md").unlink()
    (directory / "huge.md").write_text("x " * 2**21)
    code, out, error = run("knowledge", "add", directory)

    assert (code, out) == (2, "Files: 1 unchanged, 1 unreadable, 1 removed\n")
    assert "huge.md: is over 2 MiB" in error
    assert (
        run("knowledge", "search", "disk is full")[1]
        == "Disk full: Delete the café's old segments. (runbooks/disk.md:2)\n"
    )
    run("knowledge", "remove", directory)
    assert run("knowledge", "list")[1] == ""


@pytest.fixture
def suite(run, tmp_path):
    """Ten cases in which the true cause is the second-ranked suspect."""
    paths = [build_ambiguous_incident().write(tmp_path / "suite" / "cases" / f"c{n}") for n in range(10)]
    expected_component = investigate_incident(run, paths[0])["suspects"][1]["component"]
    rows = "".join(f"{path.name},{expected_component},cpu_saturation\n" for path in paths)
    (tmp_path / "suite" / "labels.csv").write_text(f"case,component,mechanisms\n{rows}")
    return tmp_path / "suite", paths


def test_eval_measures_learning_gain_without_storing_lessons(run, suite):
    gains = json.loads(run("eval", "--learn", suite[0], "--format", "json")[1])["overall"]
    assert gains["second_half"] == {"cases": 5, "without": 5, "with_lessons": 0}
    assert gains["new_faults"] == {"cases": 1, "without": 1, "with_lessons": 1}
    assert (gains["repeats"], gains["recalled"]) == (9, 9)
    assert run("lessons", "--json")[1] == ""


def test_calibrate_stores_better_fit_as_revertible_version(run, suite):
    paths = suite[1]
    results = [json.loads(line) for line in run("investigate", *paths, "--format", "json")[1].splitlines()]
    for result in results:
        run("feedback", result["id"], "--false-alarm")

    assert "would be kept" in run("calibrate", "--dry-run")[1]
    assert "Version 1 is now in force" in run("calibrate")[1]
    assert investigate_incident(run, paths[0])["uncertainty"] > results[0]["uncertainty"]
    run("calibrate", "--restore", "0")
    assert investigate_incident(run, paths[0])["suspects"] == results[0]["suspects"]
    assert run("calibrate", "--history")[1].count("\n") == 3
