"""Effect of lessons when the evidence was misleading, absent, or the same in every incident."""

from datetime import timedelta

import pytest

from ruleout.adapters.memory.vector_index import InMemoryVectorIndex
from ruleout.config.learning import LearningSettings
from ruleout.model.incident import Incident, Scope
from ruleout_gateway.reports import markdown
from ruleout_learning.knowledge_search import StoredKnowledgeSearch
from ruleout_scorer.verdict.builder import MIN_PROBABILITY_WHEN_HEALTHY
from tests.support.feedback_driver import LENIENT_LEARNING_SETTINGS, build_cpu_incident, get_probability
from tests.support.incident_builder import IncidentBuilder

UNDETECTED_CAUSE = {"component": "orders", "mechanism": "code_error"}


def build_weak_signal_incident(seed=0):
    return IncidentBuilder(seed=seed, factors={("rates", "memory_bytes"): 1.3})


def build_incident_with_noisy_component(component, seed=0):
    return IncidentBuilder(
        seed=seed, delays={component: 300}, factors={(component, "cpu_cores"): 6, ("rates", "cpu_cores"): 4}
    )


def build_incident_with_error_logs(text, seed=0):
    builder = IncidentBuilder(seed=seed, failures={"cart": 12})
    builder.add_routine_logs("cart")
    builder.add_logs("cart", text, range(0, 300, 3))
    return builder


async def search_similar(driver, signature, services=()):
    search = StoredKnowledgeSearch(
        driver.ruleout.records,
        lambda: driver.now,
        LearningSettings(**LENIENT_LEARNING_SETTINGS),
        driver.directory,
        InMemoryVectorIndex(),
    )
    return await search.find_similar_incidents(
        "new", Scope(incident=Incident(service="web"), services=services), signature
    )


async def get_false_positive_score(driver, component, services=()):
    search_result = await search_similar(driver, {f"cpu {component}": 0.5}, services)
    return sum(precedent.misleading for precedent in search_result.precedents if precedent.component == component)


async def test_past_undetected_cause_is_suspect_but_never_root_cause(driver):
    first_result = await driver.create_lesson(build_weak_signal_incident(), **UNDETECTED_CAUSE)
    await driver.create_lesson(build_weak_signal_incident(1), **UNDETECTED_CAUSE)

    repeat_result = await driver.investigate(build_weak_signal_incident(2))

    assert get_probability(first_result, "orders") < 0.01
    assert (repeat_result.suspects[0].component, repeat_result.suspects[0].mechanism) == ("orders", "code_error")
    assert 0.2 < repeat_result.suspects[0].probability < 0.5
    assert repeat_result.root_cause is None
    assert [hypothesis.status for hypothesis in repeat_result.hypotheses if hypothesis.component == "orders"] == [
        "ruled_out"
    ]
    assert repeat_result.without_lessons[0].component != "orders"
    assert "orders is the first suspect mainly because it caused similar incidents" in markdown.render_markdown_report(
        repeat_result
    )


async def test_past_undetected_cause_does_not_reduce_confidence_of_evidenced_cause(driver):
    initial_result = await driver.investigate(build_cpu_incident("index"))
    for seed in range(3):
        await driver.create_lesson(build_weak_signal_incident(seed), **UNDETECTED_CAUSE)

    result = await driver.investigate(build_cpu_incident("index"))

    assert result.root_cause.component == "index"
    assert result.root_cause.confidence == pytest.approx(initial_result.root_cause.confidence, abs=0.01)


async def test_false_alarms_reduce_history_prior_until_retracted(driver):
    await driver.create_lesson(build_weak_signal_incident(), **UNDETECTED_CAUSE)
    initial_probability = get_probability(await driver.investigate(build_weak_signal_incident(9)), "orders")
    false_alarms = [
        await driver.create_lesson(build_weak_signal_incident(seed), judgement="false_alarm") for seed in (1, 2, 3)
    ]

    assert get_probability(await driver.investigate(build_weak_signal_incident(9)), "orders") == pytest.approx(
        initial_probability / 4, abs=0.01
    )

    await driver.submit_feedback(false_alarms[0], judgement="wrong")
    for result in false_alarms[1:]:
        await driver.ruleout.feedback_repository.delete_lesson(result.id)
    assert get_probability(await driver.investigate(build_weak_signal_incident(9)), "orders") == pytest.approx(
        initial_probability, abs=0.001
    )


async def test_correction_applies_only_when_evidence_points_to_same_component(driver):
    baseline_result = await driver.investigate(build_incident_with_noisy_component("orders"))
    first_result = await driver.investigate(build_incident_with_noisy_component("index"))
    await driver.submit_feedback(first_result, component="rates", mechanism="cpu_saturation")

    same_cause_result, other_cause_result = [
        await driver.investigate(build_incident_with_noisy_component(component)) for component in ("index", "orders")
    ]

    assert get_probability(same_cause_result, "rates") > 10 * get_probability(first_result, "rates")
    assert get_probability(other_cause_result, "rates") < 3 * get_probability(baseline_result, "rates")


async def test_signal_common_to_all_causes_is_discounted_until_lessons_decay(driver):
    for seed, component in enumerate(("index", "search", "orders", "index", "search")):
        await driver.create_lesson(build_incident_with_noisy_component(component, seed))

    result = await driver.investigate(build_incident_with_noisy_component("search"))

    baseline_probability = next(
        suspect.probability for suspect in result.without_lessons if suspect.component == "rates"
    )
    assert get_probability(result, "rates") < baseline_probability / 5
    assert await get_false_positive_score(driver, "rates") > 0.4
    assert await get_false_positive_score(driver, "rates", services=("search",)) == 0
    driver.now += timedelta(days=5 * 365)
    assert await get_false_positive_score(driver, "rates") == 0


async def test_lessons_outside_service_scope_do_not_affect_search(driver):
    signature = {"cpu index": 0.9, "cpu rates": 0.5, "memory cart": 0.4}
    await driver.create_lesson(build_incident_with_noisy_component("index"))
    scoped_only = await search_similar(driver, signature, ("web",))
    for component in ("cart", "rates"):
        await driver.create_lesson(build_cpu_incident("rates", service="cart"), component=component)

    with_other_services = await search_similar(driver, signature, ("web",))

    assert len(scoped_only.similar) == 1
    assert with_other_services.similar == scoped_only.similar
    assert len((await search_similar(driver, signature)).similar) == 3


async def test_deleting_lessons_restores_original_suspects(driver):
    initial_result = await driver.investigate(build_incident_with_noisy_component("search"))
    reviewed_results = [
        await driver.create_lesson(build_incident_with_noisy_component(component))
        for component in ("index", "search", "orders", "index")
    ]
    reviewed_results.append(
        await driver.create_lesson(build_incident_with_noisy_component("search"), **UNDETECTED_CAUSE)
    )
    retained_result = await driver.create_lesson(IncidentBuilder(failures={"cart": 12}))
    result_with_lessons = await driver.investigate(build_incident_with_noisy_component("search"))

    for result in reviewed_results:
        await driver.ruleout.feedback_repository.delete_lesson(result.id)

    final_result = await driver.investigate(build_incident_with_noisy_component("search"))
    assert result_with_lessons.suspects != initial_result.suspects
    assert final_result.suspects == initial_result.suspects
    assert {match.id for match in final_result.similar} <= {retained_result.id}


async def test_signal_seen_with_single_cause_is_not_treated_as_noise(driver):
    for seed in range(5):
        await driver.create_lesson(build_incident_with_noisy_component("index", seed))

    assert await get_false_positive_score(driver, "rates") < 0.1


async def test_noisy_component_is_still_detected_as_root_cause(driver):
    for seed, component in enumerate(("index", "search", "orders", "index", "search")):
        await driver.create_lesson(build_incident_with_noisy_component(component, seed))

    assert (await driver.investigate(build_cpu_incident("rates"))).root_cause.component == "rates"


async def test_log_pattern_distinguishes_two_faults_of_one_component(driver):
    basket, coupon = "basket {n} could not be totalled", "coupon table is missing a row for request {n}"
    first_result = await driver.create_lesson(
        build_incident_with_error_logs(basket), component="cart", mechanism="code_error"
    )
    second_result = await driver.create_lesson(
        build_incident_with_error_logs(coupon), component="cart", mechanism="bad_release"
    )

    results = [
        await driver.investigate(build_incident_with_error_logs(message, seed=1)) for message in (basket, coupon)
    ]

    assert [result.similar[0].id for result in results] == [first_result.id, second_result.id]
    assert all(result.similar[0].similarity > result.similar[1].similarity + 0.1 for result in results)
    assert not any("#" in feature for result in results for feature in result.similar[0].shared)


async def test_lessons_add_no_root_cause_when_alerting_service_is_healthy(driver):
    def build_busy_incident(seed):
        factors = {"cpu_cores": 3.7, "latency_p50_ms": 1.4, "latency_p95_ms": 1.4}
        return IncidentBuilder(seed=seed, factors={("orders", metric): factor for metric, factor in factors.items()})

    initial_result = await driver.investigate(build_busy_incident(9))
    for seed in range(3):
        await driver.create_lesson(build_busy_incident(seed), component="orders", mechanism="cpu_saturation")

    result = await driver.investigate(build_busy_incident(9))

    assert (initial_result.root_cause, result.root_cause) == (None, None)
    assert result.hypotheses[0].confidence > MIN_PROBABILITY_WHEN_HEALTHY
