from datetime import UTC, datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ruleout import messages
from ruleout.messages import (
    Cancel,
    Conclude,
    Correlate,
    Correlated,
    DeadlinePassed,
    Disprove,
    ExtractFeatures,
    FeaturesExtracted,
    Finished,
    HypothesesProposed,
    Observe,
    Observed,
    OpenInvestigation,
    ProposeHypotheses,
    Scored,
    Shortlist,
    Shortlisted,
    Stage,
    TaskFailed,
    decode_message,
)
from ruleout.model.analyst import DOMAIN_ANALYSTS
from ruleout.model.hypothesis import Candidate, Check, Hypothesis, ScoreTerm
from ruleout.model.incident import Incident, Scope
from ruleout.model.verdict import Verdict
from ruleout_orchestrator.workflow.state_machine import IllegalTransitionError, apply_event
from ruleout_scorer.ranking.shortlist import select_shortlist
from ruleout_scorer.training.fitting import PRIOR_WEIGHTS
from ruleout_scorer.verdict.builder import build_verdict

INVESTIGATION_ID = "abc"
OPEN_EVENT = OpenInvestigation(
    investigation=INVESTIGATION_ID,
    title="Alert",
    scope=Scope(incident=Incident(), snapshot=INVESTIGATION_ID),
    at=datetime(2026, 3, 12, tzinfo=UTC),
)


class FakeServices:
    """Fake services that reply to tasks.

    Each round proposes three new candidates, which are refuted unless they are in `valid_components`.
    """

    def __init__(self, valid_components=("c1-0",)):
        self.valid_components = valid_components

    def handle_task(self, task):
        reply = {"investigation": INVESTIGATION_ID, "round": task.round}
        match task:
            case ExtractFeatures():
                return FeaturesExtracted(**reply)
            case Observe():
                findings = None if task.analyst.is_context_analyst else f"findings-of-{task.analyst}"
                return Observed(**reply, analyst=task.analyst, examined=(f"seen-by-{task.analyst}",), findings=findings)
            case Correlate():
                reports = [
                    Observed(**reply, analyst=domain, examined=("correlated",)) for domain in sorted(DOMAIN_ANALYSTS)
                ]
                return Correlated(**reply, reports=reports, has_log_source=not task.scope.snapshot)
            case ProposeHypotheses():
                terms = dict.fromkeys(
                    (ScoreTerm.ANOMALY_SCORE, ScoreTerm.COVERAGE, ScoreTerm.IMPACT, ScoreTerm.BASE_RATE), 1
                )
                candidates = [
                    Candidate(component=f"c{task.round}-{n}", mechanism="slow_code", terms=terms) for n in range(3)
                ]
                return HypothesesProposed(**reply, candidates=candidates)
            case Shortlist():
                return Shortlisted(**reply, causes=select_shortlist(task.candidates, task.tested, PRIOR_WEIGHTS))
            case Disprove():
                return messages.Tested(**reply, hypothesis=self.build_hypothesis(task.cause))
            case Conclude():
                return Scored(**reply, verdict=build_verdict(task, PRIOR_WEIGHTS))

    def build_hypothesis(self, cause):
        is_valid = cause.component in self.valid_components
        check = Check(prediction="p", outcome="held" if is_valid else "refuted", finding="f", decisive=True)
        terms = dict.fromkeys(
            (
                ScoreTerm.ANOMALY_SCORE,
                ScoreTerm.RELATIVE_MAGNITUDE,
                ScoreTerm.COVERAGE,
                ScoreTerm.IMPACT,
                ScoreTerm.BASE_RATE,
            ),
            1,
        )
        text_fields = dict.fromkeys(("claim", "detail", "next_step"), "text")
        return Hypothesis(
            **dict(cause), **text_fields, terms=terms if is_valid else {ScoreTerm.REFUTED: 1}, checks=(check,)
        )


def run_workflow(
    services,
    pick_event=lambda pending_events, delivered_events: pending_events.pop(0),
    should_stop=lambda state: False,
    open_event=OPEN_EVENT,
):
    """Deliver events in the order that `pick_event` selects, and return the final state and all sent messages."""
    state, pending_events, delivered_events, sent_messages = None, [open_event], [], []
    while pending_events and not (state and should_stop(state)):
        event = pick_event(pending_events, delivered_events)
        delivered_events.append(event)
        state, tasks = apply_event(state, decode_message(event.model_dump_json()))
        sent_messages += tasks
        pending_events += [
            reply for task in tasks if not isinstance(task, Finished) and (reply := services.handle_task(task))
        ]
    return state, sent_messages


def advance_to_stage(stage):
    return run_workflow(FakeServices(), should_stop=lambda state: state.stage is stage)[0]


def build_deadline_event(state):
    return DeadlinePassed(investigation=INVESTIGATION_ID, round=state.round, stage=state.stage, step=state.step)


@settings(derandomize=True, deadline=None, database=None, max_examples=60)
@given(st.randoms(use_true_random=False), st.sampled_from([("c1-0",), ("c1-1", "c1-2"), ("c2-1",), ()]))
def test_verdict_is_independent_of_message_order_and_duplicates(rng, valid_components):
    def pick_random_event(pending_events, delivered_events):
        if delivered_events and len(delivered_events) < 150 and rng.random() < 0.4:
            return rng.choice(delivered_events)
        return pending_events.pop(rng.randrange(len(pending_events)))

    _, ordered_messages = run_workflow(FakeServices(valid_components))
    _, shuffled_messages = run_workflow(FakeServices(valid_components), pick_random_event)

    assert shuffled_messages == ordered_messages
    assert [message.result.status for message in shuffled_messages if isinstance(message, Finished)] == ["concluded"]


def test_new_round_starts_when_all_hypotheses_are_refuted():
    state, _ = run_workflow(FakeServices(valid_components=("c2-1",)))
    assert state.verdict.root_cause.component == "c2-1"
    assert len(state.verdict.hypotheses) == 5


def test_at_most_two_extra_rounds_run():
    state, sent_messages = run_workflow(FakeServices(valid_components=()))
    assert sum(isinstance(message, ProposeHypotheses) for message in sent_messages) == 3
    assert (state.status, state.verdict.root_cause) == ("concluded", None)


@pytest.mark.parametrize("stage", [Stage.ORIENT, Stage.DECIDE, Stage.DISPROVE])
def test_missed_deadline_yields_verdict_with_blind_spot(stage):
    state = advance_to_stage(stage)
    _, (task,) = apply_event(state, build_deadline_event(state))
    verdict = FakeServices().handle_task(task).verdict
    assert verdict.root_cause is None
    assert any("did not" in blind_spot for blind_spot in verdict.blind_spots)


def test_scorer_timeout_fails_investigation():
    state = advance_to_stage(Stage.CONCLUDE)
    _, (finished,) = apply_event(state, build_deadline_event(state))
    assert finished.result.status == "failed"


def test_verdict_with_protocol_violation_is_rejected():
    scored = Scored(investigation=INVESTIGATION_ID, verdict=Verdict(), violations=("the confidences sum to 130%",))
    _, (finished,) = apply_event(advance_to_stage(Stage.CONCLUDE), scored)
    assert finished.result.status == "failed"
    assert "130%" in finished.result.error


def test_premature_event_raises_illegal_transition():
    scored = Scored(investigation=INVESTIGATION_ID, verdict=Verdict())
    for state in (None, advance_to_stage(Stage.OBSERVE), advance_to_stage(Stage.DISPROVE)):
        with pytest.raises(IllegalTransitionError):
            apply_event(state, scored)


def test_cancelled_investigation_ignores_later_events():
    state, (finished,) = apply_event(advance_to_stage(Stage.CONCLUDE), Cancel(investigation=INVESTIGATION_ID))
    assert finished.result.status == "cancelled"
    assert apply_event(state, Scored(investigation=INVESTIGATION_ID, verdict=Verdict())) == (state, [])


@settings(derandomize=True, deadline=None, database=None, max_examples=20)
@given(st.randoms(use_true_random=False))
def test_failed_disproof_is_not_retried_and_other_hypotheses_are_retained(rng):
    class FailingServices(FakeServices):
        def handle_task(self, task):
            if isinstance(task, Disprove) and task.cause.component == "c1-1":
                return TaskFailed(
                    investigation=INVESTIGATION_ID, round=task.round, stage=Stage.DISPROVE, cause=task.cause
                )
            return super().handle_task(task)

    def pick_random_event(pending_events, delivered_events):
        assert len(delivered_events) < 300
        if 0 < len(delivered_events) < 150 and rng.random() < 0.3:
            return rng.choice(delivered_events)
        return pending_events.pop(rng.randrange(len(pending_events)))

    state, sent_messages = run_workflow(FailingServices(), pick_random_event)
    assert [message.cause.component for message in sent_messages if isinstance(message, Disprove)] == [
        "c1-0",
        "c1-1",
        "c1-2",
    ]
    assert sorted(hypothesis.component for hypothesis in state.hypotheses) == ["c1-0", "c1-2"]
    assert ["c1-1" in blind_spot.text for blind_spot in state.blind_spots] == [True]
    assert state.status == "concluded"
