import pytest

from ruleout.errors import InputError
from ruleout.model.hypothesis import Candidate, ScoreTerm
from ruleout.model.label import Label
from ruleout_scorer.ranking.weight_versions import WeightVersionRepository
from ruleout_scorer.ranking.weights import load_weights
from ruleout_scorer.training.calibration import calibrate_weights
from ruleout_scorer.training.fitting import PRIOR_WEIGHTS, TrainingExample
from tests.support.feedback_driver import build_cpu_incident


def generate_examples(count, get_true_component):
    """Yield `count` examples with two candidates of similar prior score: one from coverage, one from diversity."""
    for number in range(count):
        candidates = [
            Candidate(
                component=name,
                mechanism="slow_code",
                terms={
                    ScoreTerm.ANOMALY_SCORE: 1,
                    ScoreTerm.IMPACT: 1,
                    ScoreTerm.BASE_RATE: 1,
                    ScoreTerm.ALERT_CONFIRMED: 1,
                    term: 1,
                },
            )
            for name, term in (("a", ScoreTerm.COVERAGE), ("b", ScoreTerm.SIGNAL_DIVERSITY))
        ]
        yield TrainingExample(
            "team", Label(case=str(number), component=get_true_component(number), fault="any"), candidates
        )


def test_calibration_accepts_weights_that_improve_held_out_cases():
    calibration = calibrate_weights(list(generate_examples(20, lambda _: "b")), PRIOR_WEIGHTS, PRIOR_WEIGHTS)
    assert calibration.wins
    assert calibration.after.top1 == 1
    assert calibration.weights.terms[ScoreTerm.SIGNAL_DIVERSITY] > calibration.weights.terms[ScoreTerm.COVERAGE]


def test_calibration_rejects_weights_that_fit_noise():
    calibration = calibrate_weights(
        list(generate_examples(15, lambda number: "ab"[number // 3 % 2])), PRIOR_WEIGHTS, PRIOR_WEIGHTS
    )
    assert not calibration.wins


def test_calibration_rejects_too_few_incidents():
    with pytest.raises(InputError, match="there are 9"):
        calibrate_weights(list(generate_examples(9, lambda _: "b")), PRIOR_WEIGHTS, PRIOR_WEIGHTS)


async def test_newest_weight_version_is_applied_and_can_be_reverted(driver):
    default_weights = load_weights()
    versions = WeightVersionRepository(driver.ruleout.records, default_weights)
    initial_result = await driver.investigate(build_cpu_incident("index"))

    await versions.add_version(
        default_weights.model_copy(update={"none": 40.0, "terms": {ScoreTerm.ANOMALY_SCORE: 1.0}}),
        "doubt",
        driver.advance_clock(),
    )
    assert (await driver.investigate(build_cpu_incident("index"))).root_cause is None
    assert (await versions.get_active_weights()).terms == default_weights.terms | {ScoreTerm.ANOMALY_SCORE: 1.0}
    assert (
        await WeightVersionRepository(driver.ruleout.records, default_weights, pinned=True).get_active_weights()
        == default_weights
    )

    await versions.add_version(None, "as shipped", driver.advance_clock())
    assert (await driver.investigate(build_cpu_incident("index"))).suspects == initial_result.suspects
    assert [(version.number, version.note) for version in await versions.list_versions()] == [
        (2, "as shipped"),
        (1, "doubt"),
    ]
