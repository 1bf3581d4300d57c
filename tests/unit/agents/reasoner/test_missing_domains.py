"""A check that reads the signals of a failed analyst is never refuted."""

import pytest

from ruleout.model.analyst import Analyst
from ruleout.model.hypothesis import Cause
from ruleout.model.incident import Incident
from ruleout.model.signals import Signal
from ruleout_agents.model.findings_index import FindingsIndex
from ruleout_agents.model.measurement import Measurement
from ruleout_agents.model.system import SystemModel
from ruleout_agents.reasoner.evaluation import evaluate_cause


def test_refutation_by_absent_symptoms_is_untested_without_a_symptom_domain():
    def get_outcomes(missing_domains):
        measurements = [
            Measurement("cart", Signal.CPU, 0.9, "metrics", "cpu", before=1, after=9, magnitude=2),
            *(Measurement(name, Signal.LATENCY, 0.0, "metrics", "latency") for name in ("cart", "web")),
        ]
        system = SystemModel(calls={("web", "cart")}, has_data=True)
        findings = FindingsIndex(Incident(service="web"), system, measurements, None, missing_domains)
        hypothesis = evaluate_cause(findings, Cause(component="cart", mechanism="cpu_saturation"))
        return {check.prediction: check.outcome for check in hypothesis.checks}

    refuted_predictions = [text for text, outcome in get_outcomes(frozenset()).items() if outcome == "refuted"]
    outcomes = get_outcomes(frozenset({Analyst.DEPENDENCIES}))
    assert {outcomes[text] for text in refuted_predictions} == {"untested"}


@pytest.mark.parametrize(
    ("missing_domains", "expected_outcome"),
    [((), "refuted"), ((Analyst.DATABASE,), "refuted"), ((Analyst.APPLICATION,), "untested")],
)
def test_normal_signal_does_not_refute_mechanism_with_trigger_in_missing_domain(missing_domains, expected_outcome):
    measurements = [Measurement("cart", Signal.RESTARTS, 0.0, "metrics", "restarts")]
    findings = FindingsIndex(Incident(), SystemModel(has_data=True), measurements, None, frozenset(missing_domains))
    hypothesis = evaluate_cause(findings, Cause(component="cart", mechanism="crash_loop"))
    assert [check.outcome for check in hypothesis.checks] == [expected_outcome]
