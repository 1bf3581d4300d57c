import asyncio
from datetime import timedelta

from ruleout.errors import UnavailableError
from ruleout.model.hypothesis import Dimension
from ruleout_gateway.reports import markdown
from ruleout_learning.knowledge_search import StoredKnowledgeSearch
from tests.support.feedback_driver import (
    build_ambiguous_incident,
    build_cpu_incident,
    get_probability,
    open_feedback_driver,
)
from tests.support.incident_builder import CALLS, IncidentBuilder


async def test_repeat_incident_reports_similar_incident_and_its_fix(driver):
    first_result = await driver.create_lesson(
        build_cpu_incident("index"), judgement="right", fix="Add replicas", fix_worked=True
    )
    await driver.create_lesson(build_cpu_incident("rates"))
    await driver.create_lesson(IncidentBuilder(failures={"orders": 12}))

    repeat_result = await driver.investigate(build_cpu_incident("index", seed=1))

    best_match = repeat_result.similar[0]
    assert (best_match.id, best_match.component, best_match.mechanism) == (first_result.id, "index", "cpu_saturation")
    assert best_match.similarity > 0.8
    assert all(match.similarity < best_match.similarity - 0.3 for match in repeat_result.similar[1:])
    assert "“Add replicas” worked once. Solved by ana" in markdown.render_markdown_report(repeat_result)
    assert "Like 12 March 2026" in markdown.render_markdown_report(repeat_result)
    assert (
        repeat_result.top_hypothesis.dimensions[Dimension.PRECEDENT]
        > first_result.top_hypothesis.dimensions[Dimension.PRECEDENT]
    )


async def test_unconfirmed_verdict_creates_no_lesson(driver):
    first_result = await driver.investigate(build_cpu_incident("index"))
    await driver.submit_feedback(first_result, ratings={"overall": 5}, fix="Add replicas")

    repeat_result = await driver.investigate(build_cpu_incident("index"))

    assert (repeat_result.similar, repeat_result.without_lessons, repeat_result.suspects) == (
        (),
        (),
        first_result.suspects,
    )


async def test_correction_breaks_tie_between_suspects(driver):
    first_result = await driver.investigate(build_ambiguous_incident())
    top_component, runner_up = (suspect.component for suspect in first_result.suspects[:2])
    await driver.submit_feedback(first_result, component=runner_up, mechanism="cpu_saturation")

    repeat_result = await driver.investigate(build_ambiguous_incident())

    assert repeat_result.root_cause.component == runner_up
    assert repeat_result.without_lessons[0].component == top_component
    assert f"By the evidence alone, {top_component} would lead" in markdown.render_markdown_report(repeat_result)


async def test_current_evidence_outweighs_three_past_causes(driver):
    for seed in range(3):
        evictions = IncidentBuilder(seed=seed, failures={"cart": 12}, factors={("cart", "memory_bytes"): 5})
        await driver.create_lesson(evictions, component="cart", mechanism="memory_pressure", reason="cache eviction")
    builder = IncidentBuilder(seed=7, failures={"cart": 12})
    builder.add_routine_logs("cart", "rates")
    builder.add_logs("cart", "call {n} to https://rates:443 failed: x509: certificate has expired", range(0, 300, 3))

    result = await driver.investigate(builder)

    assert result.root_cause.mechanism == "bad_certificate"
    assert result.similar[0].reason == "cache eviction"
    assert [hypothesis.status for hypothesis in result.hypotheses if hypothesis.key == ("cart", "memory_pressure")] == [
        "ruled_out"
    ]


async def test_past_cause_without_evidence_is_tested_and_ruled_out(driver):
    await driver.create_lesson(build_cpu_incident("index"), component="orders", mechanism="memory_pressure")

    result = await driver.investigate(build_cpu_incident("index", seed=1))

    past_hypothesis = next(
        hypothesis for hypothesis in result.hypotheses if hypothesis.key == ("orders", "memory_pressure")
    )
    assert past_hypothesis.status == "ruled_out"
    assert past_hypothesis.evidence_against
    assert result.suspects[0].component == "index"


async def test_one_correction_of_confident_verdict_has_less_effect_than_three(driver):
    residuals = [
        1 - get_probability(await driver.create_lesson(build_cpu_incident("index"), component="search"), "index")
        for _ in range(4)
    ]

    assert residuals[0] < residuals[1] < 0.5
    assert residuals[3] - residuals[0] > 3 * (residuals[1] - residuals[0])


async def test_lessons_add_no_root_cause_to_false_alarm(driver):
    for seed in range(3):
        await driver.create_lesson(build_cpu_incident("index", seed))

    assert (await driver.investigate(IncidentBuilder(seed=9))).root_cause is None


async def test_lesson_weight_decays_with_age(driver):
    first_result = await driver.investigate(build_ambiguous_incident())
    runner_up = first_result.suspects[1].component
    await driver.submit_feedback(first_result, component=runner_up, mechanism="cpu_saturation")

    recent_result = await driver.investigate(build_ambiguous_incident())
    driver.now += timedelta(days=5 * 365)
    aged_result = await driver.investigate(build_ambiguous_incident())

    assert get_probability(recent_result, runner_up) > get_probability(first_result, runner_up) + 0.3
    assert abs(get_probability(aged_result, runner_up) - get_probability(first_result, runner_up)) < 0.05
    assert aged_result.similar[0].id == first_result.id


async def test_deleted_lesson_has_no_effect(driver):
    first_result = await driver.create_lesson(build_cpu_incident("index"), component="search")
    assert (await driver.investigate(build_cpu_incident("index"))).similar

    await driver.ruleout.feedback_repository.delete_lesson(first_result.id)

    repeat_result = await driver.investigate(build_cpu_incident("index"))
    assert (repeat_result.similar, repeat_result.suspects) == ((), first_result.suspects)


async def test_repeated_incidents_merge_into_one_pattern(driver):
    await driver.create_lesson(
        build_cpu_incident("index"), judgement="right", fix="Restart it", fix_worked=False, minutes_to_resolve=50
    )
    await driver.create_lesson(
        build_cpu_incident("index", 1), judgement="right", fix="Scale up", fix_worked=True, minutes_to_resolve=10
    )
    await driver.create_lesson(
        build_cpu_incident("index", 2), judgement="right", fix="scale  up.", fix_worked=True, minutes_to_resolve=12
    )

    (match,) = (await driver.investigate(build_cpu_incident("index", 3))).similar

    assert (match.pattern.count, match.pattern.median_minutes_to_resolve) == (3, 12)
    assert [(remedy.worked, remedy.failed) for remedy in match.pattern.remedies] == [(2, 0), (0, 1)]


async def test_similar_incident_search_can_be_disabled(tmp_path):
    async with open_feedback_driver(tmp_path, {"recall": False}) as driver:
        await driver.create_lesson(build_cpu_incident("index"))
        assert (await driver.investigate(build_cpu_incident("index"))).similar == ()


async def test_search_outage_keeps_verdict_and_adds_blind_spot(driver, monkeypatch):
    baseline_result = await driver.investigate(build_cpu_incident("index"))

    async def raise_unavailable(*_):
        raise UnavailableError("it is down")

    monkeypatch.setattr(StoredKnowledgeSearch, "find_similar_incidents", raise_unavailable)
    result = await driver.investigate(build_cpu_incident("index"))

    assert result.suspects == baseline_result.suspects
    assert "Past incidents could not be searched: it is down" in result.blind_spots


async def test_search_times_out_and_adds_blind_spot(tmp_path, monkeypatch):
    monkeypatch.setattr(StoredKnowledgeSearch, "find_similar_incidents", lambda *_: asyncio.Event().wait())
    async with open_feedback_driver(tmp_path, {"patience": 0.05}) as driver:
        result = await driver.investigate(build_cpu_incident("index"))

    assert result.root_cause.component == "index"
    assert any(
        blind_spot.startswith("Past incidents could not be searched within") for blind_spot in result.blind_spots
    )


async def test_blast_radius_lists_affected_at_risk_and_single_points_of_failure(driver):
    calls = (*CALLS, ("reports", "index"))
    blast_radius = (
        await driver.investigate(build_cpu_incident("index", calls=calls, uninstrumented_components=("reports",)))
    ).blast_radius
    assert (blast_radius.affected, blast_radius.at_risk, blast_radius.single_points) == (
        ("search", "web"),
        ("reports",),
        ("search",),
    )

    redundant_calls = (*CALLS, ("orders", "index"))
    assert (
        await driver.investigate(build_cpu_incident("index", calls=redundant_calls))
    ).blast_radius.single_points == ()
