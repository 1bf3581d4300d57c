import asyncio
from datetime import timedelta

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import ValidationError

from ruleout.errors import InputError
from ruleout.model.feedback import NewFeedback
from ruleout_learning.feedback.accuracy import compute_accuracy_statistics
from ruleout_learning.feedback.record import Claim, FeedbackRecord
from tests.support.feedback_driver import build_cpu_incident
from tests.support.incident_builder import ONSET, IncidentBuilder

VERDICT = Claim(by="verdict", component="cart", mechanism="cpu_saturation", confidence=0.9)


def build_feedback_record(*submissions, id="a", **fields):
    record = FeedbackRecord(
        **{"id": id, "title": "Alert", "at": ONSET, "verdict": VERDICT, "components": ("cart",), **fields}
    )
    for number, submission in enumerate(submissions):
        record = record.add_feedback(NewFeedback(**submission), f"person{number}", ONSET)
    return record


@pytest.mark.parametrize(
    ("submissions", "expected_key"),
    [
        ([{"judgement": "right"}], ("cart", "cpu_saturation")),
        ([{"component": " Cart ", "mechanism": "oom_kill"}], ("cart", "oom_kill")),
        ([{"component": "cart"}], ("cart", "other")),
        ([{"judgement": "wrong"}], None),
        ([{"judgement": "right"}, {"judgement": "wrong"}], None),
        ([{"judgement": "right"}, {"judgement": "false_alarm"}], None),
        ([{"component": "db", "mechanism": "slow_query"}, {"judgement": "wrong"}], ("db", "slow_query")),
        ([{"judgement": "right"}, {"ratings": {"speed": 1}}], ("cart", "cpu_saturation")),
    ],
)
def test_lesson_reflects_latest_user_judgement(submissions, expected_key):
    lesson = build_feedback_record(*submissions).lesson
    assert (lesson and lesson.key) == expected_key


def test_fix_outcome_can_be_submitted_later():
    lesson = build_feedback_record(
        {"judgement": "right", "fix": "Restart"}, {"fix_worked": False}, {"fix": "Scale up"}
    ).lesson
    assert [(fix.text, fix.worked, fix.by) for fix in lesson.fixes] == [
        ("Restart", False, "person0"),
        ("Scale up", None, "person2"),
    ]


@pytest.mark.parametrize(
    "fields",
    [
        {},
        {"fix": "  "},
        {"mechanism": "oom_kill"},
        {"judgement": "corrected"},
        {"judgement": "false_alarm", "component": "cart"},
        {"ratings": {"overall": 6}},
        {"minutes_to_resolve": float("nan")},
        {"missed_clues": ["x"] * 21},
    ],
)
def test_empty_or_contradictory_feedback_is_rejected(fields):
    with pytest.raises(ValidationError):
        NewFeedback(**fields)


def test_verdict_without_cause_cannot_be_confirmed():
    with pytest.raises(InputError, match="no cause to confirm"):
        build_feedback_record({"judgement": "right"}, verdict=None)


@settings(derandomize=True, deadline=None, max_examples=60)
@given(
    st.lists(
        st.sampled_from(
            [{"judgement": judgement} for judgement in ("right", "wrong", "false_alarm")]
            + [{"component": "db"}, {"fix": "Restart", "fix_worked": True}, {"reason": "A hunch"}]
        ),
        max_size=6,
    )
)
def test_lesson_comes_from_submitted_feedback_and_resubmission_is_idempotent(submissions):
    record = build_feedback_record(*submissions)
    if lesson := record.lesson:
        assert {"cart": {"judgement": "right"}, "db": {"component": "db"}}[lesson.component] in submissions
    if submissions:
        later_time = ONSET + timedelta(seconds=5)
        assert (
            record.add_feedback(NewFeedback(**submissions[-1]), f"person{len(submissions) - 1}", later_time) == record
        )


async def test_concurrent_feedback_is_not_lost(driver):
    result = await driver.investigate(build_cpu_incident("index"))
    await asyncio.gather(
        *(driver.submit_feedback(result, f"p{n}", judgement="right", fix=f"Fix {n}") for n in range(8))
    )
    assert len((await driver.ruleout.feedback_repository.get_lesson(result.id)).fixes) == 8


async def test_secret_in_feedback_is_not_stored(driver):
    await driver.create_lesson(
        build_cpu_incident("index"), judgement="right", fix="Set password=hunter2-9f8e7d and restart"
    )
    database_bytes = b"".join(path.read_bytes() for path in (driver.directory / "data").glob("ruleout.db*"))
    assert b"and restart" in database_bytes
    assert b"hunter2" not in database_bytes


async def test_misspelled_component_is_stored_with_warning(driver):
    receipt = await driver.submit_feedback(await driver.investigate(build_cpu_incident("index")), component="indx")
    assert receipt.lesson.component == "indx"
    assert "did you mean index" in receipt.note


async def test_accuracy_statistics_cover_analysts_and_checks(driver):
    await driver.create_lesson(build_cpu_incident("index"))
    await driver.create_lesson(build_cpu_incident("rates"), component="orders", mechanism="code_error")
    await driver.create_lesson(IncidentBuilder(), judgement="false_alarm")

    statistics = await driver.ruleout.feedback_repository.get_accuracy_report(())

    assert (statistics.overall.cases, statistics.overall.right) == (3, 2)
    assert [(mechanism.name, mechanism.cases, mechanism.right) for mechanism in statistics.mechanisms] == [
        ("cpu_saturation", 2, 1)
    ]
    assert next(analyst.right for analyst in statistics.analysts if analyst.name == "infrastructure") == 1
    assert statistics.checks[0].settled >= 2
    assert not any(name in check.prediction for check in statistics.checks for name in ("index", "rates", "search"))


def test_accuracy_statistics_list_weak_mechanisms_missed_clues_and_experts():
    experts = (
        Claim(by="bold", component="db", mechanism="lock_contention", confidence=0.7),
        Claim(by="shy", component="cart", mechanism="cpu_saturation", confidence=None),
    )
    correction = {"component": "db", "mechanism": "lock_contention", "missed_clues": ["Lock waits"]}
    records = [
        build_feedback_record(correction, {"missed_clues": ["lock waits."]}, id=f"m{n}", experts=experts)
        for n in range(3)
    ]
    records += [
        build_feedback_record({"judgement": "right", "ratings": {"overall": n + 3}}, id=f"r{n}") for n in range(3)
    ]

    statistics = compute_accuracy_statistics(records)

    assert [(mechanism.name, mechanism.accuracy) for mechanism in statistics.weak_kinds] == [("lock_contention", 0)]
    assert [(expert.name, expert.accuracy, len(expert.reliability)) for expert in statistics.experts] == [
        ("bold", 1, 1),
        ("shy", 0, 0),
    ]
    assert [clue.count for clue in statistics.missed_clues] == [3]
    assert [(bucket.probability, bucket.hit_rate) for bucket in statistics.overall.reliability] == [(0.9, 0.5)]
    assert statistics.ratings == {"overall": 4}
