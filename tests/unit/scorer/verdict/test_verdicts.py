import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ruleout.messages import Conclude, Observed
from ruleout.model.context import IncidentContext
from ruleout.model.evidence import BlindSpot, BlindSpotKind
from ruleout.model.hypothesis import Check, Hypothesis, ScoreTerm
from ruleout.model.incident import Incident, Scope
from ruleout.model.lesson import Precedent
from ruleout.model.mechanisms import MechanismId
from ruleout_scorer.ranking.shortlist import select_shortlist
from ruleout_scorer.ranking.weights import Weights, load_weights
from ruleout_scorer.verdict.builder import build_verdict
from ruleout_scorer.verdict.validation import find_protocol_violations

PROPERTY_SETTINGS = settings(derandomize=True, deadline=None, database=None, max_examples=150)
DEFAULT_WEIGHTS = load_weights()
NEGATIVE_TERMS = (ScoreTerm.REFUTED, ScoreTerm.COMPONENT_CHECKS_FAILED, ScoreTerm.MECHANISM_CHECKS_FAILED)


def build_hypothesis(component="a", mechanism="slow_code", terms=None, decisive=True, trigger_evidence=()):
    terms = {term: 1 for term in DEFAULT_WEIGHTS.terms if term not in NEGATIVE_TERMS} if terms is None else terms
    check = Check(
        prediction="p", outcome="refuted" if terms.get(ScoreTerm.REFUTED) else "held", finding="f", decisive=decisive
    )
    text_fields = dict.fromkeys(("claim", "detail", "next_step"), "text")
    return Hypothesis(
        component=component,
        mechanism=mechanism,
        terms=terms,
        checks=(check,),
        trigger_evidence=trigger_evidence,
        **text_fields,
    )


def compute_verdict(hypotheses, blind_spots=(), weights=DEFAULT_WEIGHTS, candidates=(), history_priors=None):
    precedents = [
        Precedent(component=name, hidden={"code_error": prior}) for name, prior in (history_priors or {}).items()
    ]
    sre_report = Observed(investigation="x", analyst="sre", context=IncidentContext(precedents=precedents))
    task_fields = {
        "hypotheses": hypotheses,
        "candidates": candidates,
        "blind_spots": blind_spots,
        "reports": [sre_report],
    }
    return build_verdict(Conclude(investigation="x", scope=Scope(incident=Incident()), **task_fields), weights)


HYPOTHESES = st.lists(
    st.builds(
        build_hypothesis,
        st.sampled_from("abcdefghijkl"),
        st.sampled_from(list(MechanismId)),
        st.dictionaries(st.sampled_from(ScoreTerm), st.floats(0, 1)),
    ),
    max_size=20,
    unique_by=lambda hypothesis: hypothesis.key,
)
HISTORY_PRIORS = st.dictionaries(st.sampled_from("abcdefghijkl"), st.floats(0, 0.25), max_size=2)
BLIND_SPOTS = st.lists(st.builds(BlindSpot, gap=st.sampled_from(BlindSpotKind), text=st.text(max_size=3)), max_size=8)
WEIGHTS = st.builds(
    Weights,
    terms=st.dictionaries(st.sampled_from(ScoreTerm), st.floats(-500, 500)),
    none=st.floats(-500, 500),
    other_mechanism=st.floats(0, 0.9),
)


@PROPERTY_SETTINGS
@given(HYPOTHESES, BLIND_SPOTS, WEIGHTS, HISTORY_PRIORS)
def test_confidence_never_sums_above_one(hypotheses, blind_spots, weights, history_priors):
    verdict = compute_verdict(
        hypotheses[:8], blind_spots, weights, candidates=hypotheses, history_priors=history_priors
    )
    confidences = [hypothesis.confidence for hypothesis in verdict.hypotheses]

    assert find_protocol_violations(verdict) == []
    assert all(confidence >= 0 for confidence in confidences)
    assert confidences == sorted(confidences, reverse=True)
    assert verdict.uncertainty == pytest.approx(1 - sum(confidences), abs=1e-9)
    assert verdict.uncertainty >= 0
    assert all(0 <= score <= 10 for hypothesis in verdict.hypotheses for score in hypothesis.dimensions.values())
    probabilities = {suspect.component: suspect.probability for suspect in verdict.suspects}
    assert all(hypothesis.confidence <= probabilities.get(hypothesis.component, 1) for hypothesis in verdict.hypotheses)
    assert list(probabilities.values()) == sorted(probabilities.values(), reverse=True)
    assert verdict.root_cause is None or probabilities[verdict.root_cause.component] == max(probabilities.values())


@PROPERTY_SETTINGS
@given(HYPOTHESES)
def test_shortlist_has_three_to_five_distinct_causes_in_two_categories(candidates):
    causes = select_shortlist(candidates, (), DEFAULT_WEIGHTS)
    assert min(3, len(candidates)) <= len(set(causes)) == len(causes) <= 5
    assert len({cause.mechanism.category for cause in causes}) >= min(
        2, len({cause.mechanism.category for cause in candidates})
    )


def test_blind_spot_penalties_are_added_to_uncertainty():
    blind_spots = [
        BlindSpot(gap=kind, text=kind)
        for kind in (BlindSpotKind.NOT_SUPPLIED, BlindSpotKind.UNREADABLE, BlindSpotKind.SHORT_BASELINE)
    ]
    baseline, penalized = compute_verdict([build_hypothesis()]), compute_verdict([build_hypothesis()], blind_spots)

    assert [penalty.reason for penalty in penalized.penalties] == ["unreadable", "short_baseline"]
    assert sum(penalty.cost for penalty in penalized.penalties) == pytest.approx(
        penalized.uncertainty - baseline.uncertainty, abs=1e-3
    )
    assert (baseline.top_hypothesis.status, penalized.top_hypothesis.status) == ("confirmed", "possible")


@pytest.mark.parametrize(
    ("build_invalid_verdict", "reason"),
    [
        (lambda: compute_verdict([build_hypothesis(decisive=False)]), "no check that could refute it"),
        (lambda: compute_verdict([build_hypothesis(trigger_evidence=("E99",))]), "evidence that does not exist"),
        (
            lambda: (verdict := compute_verdict([build_hypothesis()])).model_copy(
                update={"hypotheses": verdict.hypotheses * 2}
            ),
            "sum to",
        ),
    ],
)
def test_protocol_rejects_invalid_verdict(build_invalid_verdict, reason):
    (violation,) = find_protocol_violations(build_invalid_verdict())
    assert reason in violation


def test_verdict_warns_about_too_few_hypotheses():
    assert compute_verdict([build_hypothesis()]).warnings == (
        "Fewer than 3 hypotheses were considered",
        "No hypothesis could be ruled out",
    )


@pytest.mark.parametrize(
    "blind_spots", [(), [BlindSpot(gap=BlindSpotKind.NO_CALL_GRAPH, text="no graph")]], ids=["clear", "clouded"]
)
@pytest.mark.parametrize(
    ("history_priors", "top_component", "expects_warning"),
    [({"a": 0.5}, "a", False), ({"b": 0.1}, "b", True), ({"b": 0.01}, "a", False), ({"c": 0.5}, "c", True)],
    ids=["mostly evidence", "tips the balance", "too slight", "mostly memory"],
)
def test_verdict_warns_only_when_history_prior_determines_top_suspect(
    history_priors, top_component, expects_warning, blind_spots
):
    weights = Weights(terms={ScoreTerm.ANOMALY_SCORE: -1}, none=0, other_mechanism=0)
    hypotheses = [
        build_hypothesis(name, terms={ScoreTerm.ANOMALY_SCORE: score})
        for name, score in (("a", 0.5), ("b", 0.6), ("c", 1.5))
    ]

    verdict = compute_verdict(hypotheses, blind_spots, weights, history_priors=history_priors)

    assert verdict.suspects[0].component == top_component
    assert any("caused similar incidents" in warning for warning in verdict.warnings) is expects_warning
